"""How the outcome of training depends on the settings and on the number of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.patches import Rectangle

from jaxml.errors import InputError, NoBestRunError, suggestion
from jaxml.models.structure import DIRECT
from jaxml.report.plot import style
from jaxml.report.plot.descent import ceiling
from jaxml.report.plot.plot_data import PlotData, Trained, plot_data
from jaxml.report.plot.runs import Values, name_of, title_of
from jaxml.settings import ChosenBy, groups_by
from jaxml.training import LearningCurve, Result

MOST_MARKED = 48
MOST_LINES = 6


def sweep(result: Trained, ax: Axes | None = None) -> Axes:
    """The final cost, and the held-out loss if there is one, against the learning rate. Diverged rates are shaded.

    If other settings vary too, each of their combinations gets a curve.
    """
    data = plot_data(result)
    whole, best = data.result, data.chosen
    if np.isnan(whole.learning_rate).all():
        raise InputError(f"The {whole.execution.optimizer} optimizer has no learning rate. Sweep gd, momentum or adam.")
    runs = whole.take(~np.isnan(whole.learning_rate))
    ax, rates, others = style.axes(ax), Values.of(runs, "learning_rate"), _besides(runs, ["learning_rate"])
    x, groups = np.array(rates.distinct), groups_by(runs.settings, others)
    if others:
        shown = [groups[index] for index in style.spread(len(groups), MOST_LINES)]
        curves = {name_of(runs, runs[group[0]], others): (group, runs.rank_by) for group in shown}
    else:
        curves = {"training cost": (groups[0], runs.cost), runs.selected_by: (groups[0], runs.rank_by)}
    drawn = []
    for (name, (group, values)), colour, marker in zip(curves.items(), style.PALETTE, "osD^vP", strict=False):
        tried = np.unique(rates.places[group])
        drawn.append(_lowest(runs.take(group), values[group], rates._replace(places=rates.places[group]))[tried])
        _curve(ax, x[tried], drawn[-1], name, colour, marker)
    _loss_scale(ax, runs, np.concatenate(drawn))
    _shade(ax, x, np.isnan(_lowest(runs, runs.rank_by, rates)))
    _landmarks(ax, data, with_optimum=not others)
    if best and not np.isnan(best.learning_rate):
        label = f"best: {name_of(whole, best, ['learning_rate'], 4)}"
        ax.plot(best.learning_rate, whole.rank_by[best.index], label=label, **style.STAR)
    style.legend(ax, below=True)
    name = runs.selected_by if others else "cost J or loss" if len(curves) > 1 else "cost J"
    with_rates = runs.take(np.isfinite(runs.learning_rate))
    optimizers = ", ".join(dict.fromkeys(with_rates.settings["optimizer"]))
    note = f"After up to {with_rates.steps.max():,} steps of {optimizers}{_hidden(runs, ['learning_rate', *others])}"
    return style.label(ax, "Where each learning rate ends", title_of(runs, "learning_rate"), name, note)


def heatmap(result: Trained, ax: Axes | None = None, *, settings: Sequence[str] | None = None) -> Axes:
    """What ranks the runs, over two settings. Lighter is better, and diverged cells are hatched.

    `settings` names the one across and the one up. By default they are the first two that vary.
    """
    data = plot_data(result)
    runs = data.result
    names = _chosen(runs, settings, 2)
    if len(names) != 2:
        raise InputError("A heat map needs several values of two settings, such as both learning_rate and l2.")
    ax, (across, up) = style.axes(ax, grid=False), (Values.of(runs, name) for name in names)
    table = _lowest(runs, runs.rank_by, across, up)
    finite = table[np.isfinite(table)]
    low, high = (finite.min(), np.quantile(finite, 0.85)) if finite.size else (0, 1)
    norm = PowerNorm(0.5, *style.padded(low, high, 1e-3))  # spends most of its colours near the best
    hatch: dict[str, Any] = {"hatch": "///", "facecolor": "white", "edgecolor": "#c9ced6", "linewidth": 0}
    ax.add_patch(Rectangle((0, 0), 1, 1, transform=ax.transAxes, zorder=-1, **hatch))
    image = ax.imshow(table.T, colormaps["viridis_r"], norm, origin="lower", aspect="auto", interpolation="nearest")
    style.plain_ticks(style.colorbar(ax, image, runs.selected_by, extend="max").ax.yaxis)
    for column, row in np.argwhere(np.isfinite(table)) if max(table.shape) <= 10 else ():
        colour = "white" if norm(table[column, row]) > 0.45 else style.INK
        ax.text(column, row, style.short(table[column, row]), ha="center", va="center", fontsize=7.5, color=colour)
    notes = ["Lighter is better"]
    if finite.size < table.size:
        notes.append(
            "hatched cells diverged"
            if finite.size + np.isinf(runs.rank_by).sum() >= table.size
            else "hatched cells have no run"
        )
    if best := data.chosen:
        corner = across.places[best.index] - 0.5, up.places[best.index] - 0.5
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=style.VERMILION, linewidth=2.5, clip_on=False))
        notes.append("the best is framed")
    style.named_ticks(ax.xaxis, across.labels(2), 10)
    style.named_ticks(ax.yaxis, up.labels(), 12)
    first, second = (style.literal(runs.declared[name].noun or name.replace("_", " ")) for name in names)
    title, note = f"{first[0].upper()}{first[1:]} and {second}", "; ".join(notes) + _hidden(runs, names)
    return style.label(ax, title, title_of(runs, names[0]), title_of(runs, names[1]), note)


def validation_curve(
    result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None, *, setting: str | None = None
) -> Axes:
    """The held-out loss of the best run at each value of a setting, by default λ if that varies.

    The training rows, if known, add the loss on them. For an outcome whose λ jaxml chose, it shows the ones it tried.
    """
    data = plot_data(result, X, y)
    if setting is None and not held_out_settings(data.result) and data.penalty_trial is not None:
        data = PlotData(data.penalty_trial)
    runs = data.result
    if runs.validation_loss is None:
        raise InputError("A validation curve needs held-out rows. Pass validation=(X, y), or use cross_validate.")
    (name,) = _chosen(runs, [setting or (held_out_settings(runs) or ["l2"])[0]], 1)
    values = Values.of(runs, name)
    order = np.lexsort((runs.rank_by, values.places))
    winners = order[np.unique(values.places[order], return_index=True)[1]]
    if not (winners := winners[np.isfinite(runs.rank_by[winners])]).size:
        raise NoBestRunError("There is no validation curve: every run diverged.")
    places = np.array(values.distinct, float) if values.are_numbers else np.arange(len(values.distinct))
    ax, x, losses = style.axes(ax), places[values.places[winners]], runs.rank_by[winners]
    seen = [losses]
    if runs.fold_losses is not None and runs.fold_losses.shape[1] > 1:
        deviation = runs.fold_losses[winners].std(axis=1, ddof=1)
        band = {"alpha": 0.13, "linewidth": 0, "label": "± its spread over folds"}
        ax.fill_between(x, losses - deviation, losses + deviation, color=style.VERMILION, **band)
        seen += [np.maximum(losses - deviation, losses.min() / 2), losses + deviation]
    elif (
        runs.params is not None and (training := _training_losses(data, winners[few := style.spread(len(x), 24)])).size
    ):
        seen.append(training)
        _curve(ax, x[few], training, "training loss", style.BLUE, "o")
    _curve(ax, x, losses, runs.selected_by, style.VERMILION, "s")
    if best := data.chosen:
        label = f"best: {name_of(runs, best, [name], 4)}"
        ax.plot(places[values.places[best.index]], best.validation_loss, label=label, **style.STAR)
    style.cost_scale(ax, min(np.min(each) for each in seen), max(np.max(each) for each in seen))
    _setting_scale(ax, values, x)
    style.legend(ax)
    is_penalty = runs.declared[name].wanted == "zero or a positive number"
    note = "Too little penalty overfits, and too much underfits" if is_penalty else "Lower is better"
    return style.label(
        ax, "Validation curve", title_of(runs, name), runs.model.rules.error_name, note + _hidden(runs, [name])
    )


def held_out_settings(result: Result) -> list[str]:
    """The settings that vary, apart from the rate and the seed."""
    return _besides(result, ["learning_rate"])


def _besides(result: Result, shown: Sequence[str]) -> list[str]:
    return [name for name in result.varying() if name not in (*shown, "seed")]


def _chosen(result: Result, wanted: Sequence[str] | None, count: int) -> list[str]:
    """The settings for a figure's axes. Those that cannot be ranked come first, since no cell may mix their values."""
    for name in (name for name in wanted or () if name not in result.declared):
        raise InputError(f"There is no setting {name!r} to draw. {suggestion(str(name), result.varying())}")
    varying, apart = [name for name in result.varying() if name != "seed"], result.incomparable()
    ranked = sorted(varying, key=lambda name: name not in apart)[:count]
    names = list(wanted) if wanted else sorted(ranked, key=lambda name: (name == "l2", varying.index(name)))
    for name in (name for name in apart if name not in names and len(names) == count):
        why = (
            "each gives another loss" if result.declared[name].chosen_by is ChosenBy.NOTHING else "no rows are held out"
        )
        raise InputError(f"Runs with different values of {name} cannot be compared, as {why}. Take one value first.")
    return names


def _training_losses(data: PlotData, winners: np.ndarray) -> np.ndarray:
    """With no penalty. Nothing, unless the rows are known or the cost is itself that loss."""
    result = data.result
    runs = [result[index] for index in winners]
    if result.validation_history is None:  # the held-out loss is not the models' own
        return np.empty(0)
    if DIRECT in result.model.structure:
        if result.origins is not None or not data.has_rows or not result.model.rules.needs_y:
            return np.empty(0)
        X, y, weights = data.training_rows()
        return np.array([np.average(run.model.held_out_errors(run.params, X, y), weights=weights) for run in runs])
    if result.origins is None and data.has_rows:
        X, y, weights = data.training_rows()
        return np.array([run.model.cost(run.params, X, y, weights=weights) for run in runs]) / data.loss_unit
    has_penalty = any(np.nan_to_num(run.settings.get(name, 0)) for run in runs for name in ("l2", "l1"))
    return np.empty(0) if has_penalty else result.cost[winners]


def _setting_scale(ax: Axes, values: Values, x: np.ndarray) -> None:
    if not values.are_numbers:
        style.named_ticks(ax.xaxis, values.labels(), 12)
        ax.set_xlim(-0.4, len(values.distinct) - 0.6)
    elif x.min() >= 0 and x.max() > 0 and x.max() > 20 * x[x > 0].min():
        least = 10 ** np.floor(np.log10(x[x > 0].min()))
        ax.set_xscale("symlog", linthresh=least, linscale=0.7)
        ax.set_xlim(x[0] / 1.4 or -0.2 * least, x[-1] * 1.4)
        style.plain_ticks(ax.xaxis)
    elif all(type(value) is int for value in values.distinct):
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))


def learning_curve(curve: Trained | LearningCurve, ax: Axes | None = None) -> Axes:
    """Training and validation loss against the number of training rows."""
    if (found := plot_data(curve).learning_curve) is None:
        raise InputError("Pass what jaxml.learning_curve returns, or run the config with report.learning_curve = true.")
    ax = style.axes(ax)
    _curve(ax, found.sizes, found.train_loss, "training loss", style.BLUE, "o")
    _curve(ax, found.sizes, found.validation_loss, "validation loss", style.VERMILION, "s")
    ax.fill_between(*found, color=style.GREY, alpha=0.08, linewidth=0)
    if (known := np.isfinite(found.validation_loss)).any():
        low, typical = found.train_loss[known].min(), np.median(found.validation_loss[known])
        high = min(np.max(found[1:], axis=0)[known].max(), typical + 8 * abs(typical - low))
        ax.set_ylim(style.padded(low, max(high, found.train_loss[known].max())))  # a fit to few rows may be far off
    ax.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True))
    style.legend(ax)
    note = "Curves that meet high up show bias; a lasting gap shows variance"
    return style.label(ax, "Learning curve", "training rows", "mean loss, without the penalty", note)


def _lowest(result: Result, values: np.ndarray, *axes: Values) -> np.ndarray:
    """For each combination of some settings, the lowest value of its runs: NaN if they all diverged."""
    table = np.full([len(axis.distinct) for axis in axes], np.nan)
    np.fmin.at(table, tuple(axis.places for axis in axes), np.where(np.isfinite(result.rank_by), values, np.nan))
    return table


def _curve(ax: Axes, x: np.ndarray, values: np.ndarray, name: str, colour: str, marker: str) -> None:
    marker = marker if len(x) <= MOST_MARKED else ""
    ax.plot(x, values, color=colour, label=name, marker=marker, markersize=5.5, mec="white", mew=0.7, linewidth=1.8)


def _loss_scale(ax: Axes, result: Result, values: np.ndarray) -> None:
    if not (values := values[np.isfinite(values)]).size:
        ax.set_yticks([])
        return
    start = max(np.nanmax(result.history[:, 0]), np.median(values))
    style.cost_scale(ax, values.min(), ceiling(start, values))


def _shade(ax: Axes, rates: np.ndarray, diverged: np.ndarray) -> None:
    """Give each rate the stretch of a log axis that is nearest to it, and shade those of the diverged ones."""
    margin = max((rates[-1] / rates[0]) ** 0.05, 1.01) if len(rates) > 1 else 2
    edges = np.concatenate([rates[:1] / margin, np.sqrt(rates[:-1] * rates[1:]), rates[-1:] * margin])
    ax.set(xscale="log", xlim=(edges[0], edges[-1]))
    style.log_ticks(ax.xaxis, edges[0], edges[-1])
    turns = np.flatnonzero(np.diff(diverged, prepend=False, append=False))
    for index, (first, end) in enumerate(turns.reshape(-1, 2)):
        name = None if index else "diverged"
        ax.axvspan(edges[first], edges[end], color=style.VERMILION, alpha=0.12, linewidth=0, label=name)
    if len(rates) <= MOST_MARKED:
        top = np.full(np.count_nonzero(diverged), 0.97)
        ax.plot(rates[diverged], top, "x", color=style.VERMILION, mew=1.6, transform=ax.get_xaxis_transform())


def _landmarks(ax: Axes, data: PlotData, with_optimum: bool) -> None:
    stable, (left, right) = data.stable_rate, ax.get_xlim()
    if stable and left <= stable <= right and (data.result.settings["optimizer"] == "gd").any():
        name = f"2 / curvature: {style.short(stable)}"
        ax.axvline(stable, color=style.GREY, linestyle="--", linewidth=1.1, label=name)
    optimum = data.optimum_cost if with_optimum else None
    if optimum is not None and optimum >= ax.get_ylim()[0]:
        ax.axhline(optimum, color=style.GREY, linestyle=":", linewidth=1.1, label=f"optimum: {style.short(optimum, 4)}")


def _hidden(result: Result, shown: Sequence[str]) -> str:
    """The end of a note, on the settings that a figure has no axis for."""
    names = [style.literal(name.replace("_", " ")) for name in result.varying() if name not in shown]
    return f"; each at its best {' and '.join(names)}" if names else ""
