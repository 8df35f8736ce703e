"""The cost against the step."""

from collections.abc import Mapping

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from jaxml.errors import InputError, counted
from jaxml.report.plot import style
from jaxml.report.plot.plot_data import PlotData, Trained, plot_data
from jaxml.report.plot.runs import Line, add_scale, lines_of_entries, lines_of_runs
from jaxml.training import Run

MOST_RUNS = 128
BUCKETS = 600


def history(result: Trained | Mapping[str, Trained], ax: Axes | None = None) -> Axes:
    """J against the step, for every run. A dict of names and results compares the best run of each.

    The runs that did not diverge set the scale, and the others leave through the top.
    """
    data = None if isinstance(result, Mapping) else plot_data(result)
    lines = lines_of_entries(result) if isinstance(result, Mapping) else lines_of_runs(plot_data(result), MOST_RUNS)
    if not lines:
        raise InputError("There is no run to draw. Give a result, or a dict of names and results.")
    ax, named = style.axes(ax), len(lines) <= style.MOST_IN_LEGEND or data is None
    lead = next((line for line in lines if line.is_best), lines[0]).run
    held = lead.validation_history if len(lines) == 1 or any(line.is_best for line in lines) else None
    style.cost_scale(ax, *_range(lines, held))
    last = max(int(line.run.history_steps[~np.isnan(line.run.history)].max(initial=0)) for line in lines)
    for line in lines:
        _draw(ax, line, named, last)
    if held is not None and last:
        name = "held-out loss" if len(lines) == 1 else "best, held out"
        ax.plot(*_thinned(lead.history_steps, held), ":", color=style.INK, linewidth=1.4, label=name, zorder=5)
    is_log = any(_falls_at_once(line.run) for line in lines)
    _step_scale(ax, last, is_log)
    style.legend(ax, below=not named)
    note = "" if data is None else _note(data, lines)
    if data is not None and not named:
        add_scale(ax, data.result)
    title = "Cost at each step" if last else "Cost, with no step taken"
    return style.label(ax, title, "step (log scale)" if is_log else "step", "cost J", note)


def ceiling(start: float, costs: np.ndarray) -> float:
    """The highest of some costs, but never so far above the start that the descent from it looks flat."""
    low = min(costs.min(), start)
    return min(costs.max(), start + (4 * (start - low) or 10 * abs(start) or np.inf))


def _range(lines: list[Line], held: np.ndarray | None) -> tuple[float, float]:
    sound = [line.run.history for line in lines if not line.diverged]
    shown = sound + ([] if held is None else [held]) if sound else [line.run.history for line in lines]
    costs = np.concatenate(shown, dtype=float)
    costs = costs[np.abs(costs) < 1e150]
    if not costs.size:
        return 0, 1
    start = np.clip(np.nan_to_num([line.run.history[0] for line in lines]).max(), costs.min(), costs.max())
    low = costs.min()
    if not sound:
        return low, min(costs.max(), start + 1e6 * (abs(start) or 1))
    return low, max(ceiling(start, costs), start + (start - low) / 2 * (len(sound) < len(lines)))


def _draw(ax: Axes, line: Line, named: bool, last: int) -> None:
    steps, costs = _thinned(line.run.history_steps, line.run.history.astype(float))
    (low, high), look = ax.get_ylim(), line.keywords(named)
    if not last:
        look |= {"marker": "o", "linestyle": ""}
        if named:
            place = {"xytext": (9, 0), "textcoords": "offset points", "va": "center", "fontsize": 9}
            ax.annotate(f"J = {style.short(costs[0], 6)}", (0, costs[0]), **place)  # type: ignore[arg-type]
    elif len(steps) == 1:  # an exact solve, among runs that take steps
        steps, costs = np.array([0, last]), costs.repeat(2)
    reach = 1e4 * (high - low)
    ax.plot(steps, np.clip(costs, low - reach, high + reach), **look)


def _thinned(steps: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first points, and then the lowest and highest of each short stretch, so that no spike is lost."""
    if len(steps) <= 4 * BUCKETS:
        return steps, costs
    kept, first = [np.arange(BUCKETS), np.flatnonzero(~np.isnan(costs))[-1:]], BUCKETS
    while first < len(costs):  # stretches grow with the step, for the sake of a log scale
        width = min(2 * first, len(costs)) // BUCKETS
        part = costs[first : 2 * first]
        stretches = np.pad(part, (0, -len(part) % width), "edge").reshape(-1, width)
        starts = first + width * np.arange(len(stretches))
        kept += [starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]
        first *= 2
    points = np.unique(np.concatenate(kept))
    return steps[points], costs[points]


def _falls_at_once(run: Run) -> bool:
    """Whether a linear axis would press nine tenths of the descent against its left edge."""
    if run.status == "diverged" or run.history_steps[-1] < 50:
        return False
    early = run.history[run.history_steps <= run.history_steps[-1] / 25]
    return bool(run.history[0] - early[-1] > 0.9 * (run.history[0] - run.cost) > 0)


def _step_scale(ax: Axes, last: int, is_log: bool) -> None:
    if is_log:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 2.5, 5, 10], min_n_ticks=1))
    ax.set_xlim((0, last) if last else (-0.3, 0.9))
    style.plain_ticks(ax.xaxis)


def _note(data: PlotData, lines: list[Line]) -> str:
    if len(lines) == 1:
        run = lines[0].run
        ended = "diverged" if lines[0].diverged else f"J = {style.short(run.cost, 6)}, {run.status}"
        return f"After {counted(run.steps, 'step')}: {ended}"
    result = data.result
    parts = [(f"{len(lines)} of " if len(lines) < len(result) else "") + counted(len(result), "run")]
    if diverged := np.count_nonzero(result.status == "diverged"):
        parts.append(f"{diverged:,} diverged (dashed)")
    if result.fold_losses is not None:
        parts.append(f"means of {result.fold_losses.shape[1]} folds")
    return "; ".join(parts)
