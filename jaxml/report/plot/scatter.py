"""The rows as points, and what the model makes of them."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from scipy.special import softmax

from jaxml.errors import InputError, suggestion
from jaxml.report.plot import style
from jaxml.report.plot.plot_data import PlotData, Trained, Transform, plot_data, rows_to_plot
from jaxml.report.plot.scene import MOST_POINTS, Column, Scene, sample

MOST_COMPARED = 200  # columns, in the search for those that say most about the target
CHANCE = LinearSegmentedColormap.from_list("chance", ["#f3c3a0", "#ffffff", "#a6cee8"])


def data(X: Any, y: Any = None, ax: Axes | None = None, *, columns: Sequence[str] | None = None) -> Axes:
    """The target against one column or, for classes, two columns against each other. X may be an outcome.

    By default the columns are those that say most about the target; with plain arrays they are called x1, x2, ...
    """
    scene = rows_to_plot(X, y).scene
    wanted = 2 if scene.target.levels else 1
    names = _most_informative(scene, wanted) if columns is None else [columns] if isinstance(columns, str) else columns
    for name in (name for name in names if name not in scene.names):
        raise InputError(f"There is no column {name!r} to draw. {suggestion(str(name), scene.names)}")
    if not 1 <= len(names) <= 2:
        raise InputError(f"A figure has room for one or two columns, not {len(names)}.")
    ax, (across, up, *_) = style.axes(ax), [*map(scene.column, names), scene.target]
    note = scene.counted(scatter(ax, across, up, scene.target))
    if columns is None and len(scene.names) > wanted:
        compared = f"the first {MOST_COMPARED}" if len(scene.names) > MOST_COMPARED else len(scene.names)
        note += f"; of {compared} columns, those that say most"
    style.legend(ax, below=True)
    return style.label(ax, "The data", across.name, up.name, note)


def fit(
    result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None, *, transform: Transform | None = None
) -> Axes:
    """The fitted line or curve over one column; for a regression on more, predicted against actual values.

    `transform` turns rows of X into the features that the model was trained on, such as their powers.
    """
    source = plot_data(result, X, y, transform)
    scene = source.scene
    if columns := scene.numbers(1):
        return _fitted_curve(style.axes(ax), source, columns[0])
    if scene.target.levels:
        raise InputError("A classifier's curve needs one column of numbers. Try boundary, sigmoid or confusion.")
    scene, predicted = source.answered()
    ax, name = style.axes(ax), scene.target.name
    drawn = scatter(ax, Column(name, predicted), scene.target)
    middle = float(np.median(scene.target.values))
    ax.axline((middle, middle), slope=1, color=style.VERMILION, linewidth=1.6, label="a perfect prediction")
    style.legend(ax, below=True)
    return style.label(ax, "Actual against predicted", f"predicted {name}", f"actual {name}", scene.counted(drawn))


def boundary(
    result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None, *, transform: Transform | None = None
) -> Axes:
    """A classifier's regions over two columns, shaded by probability or score. `transform` is as for `fit`."""
    source = plot_data(result, X, y, transform)
    scene = source.scene
    columns, target = scene.numbers(2), scene.target
    if not columns or not target.levels:
        raise InputError(
            "A decision boundary needs a classifier and two columns of numbers. "
            "If its features were made from two columns, pass those as X, with transform=."
        )
    size = 200 if len(target.levels) <= 30 else 70
    across, up = np.meshgrid(*(_span(column.values, size) for column in columns))
    chances = source.answers_at(np.column_stack([across.ravel(), up.ravel()])).T.reshape(-1, size, size)
    ax = style.axes(ax, grid=False)
    note = scene.counted(scatter(ax, columns[0], columns[1], target))
    threshold = source.threshold
    if not source.run.model.rules.has_probabilities:
        _margins(ax, source, columns, across, up, chances)
        # Only for their order and their depth of colour, the scores are treated as the logarithms of chances.
        chances, threshold = softmax(chances, axis=0), 0.5
        if len(chances) > 2:
            _regions(ax, across, up, chances)
    elif len(chances) == 2:
        shades = ax.contourf(across, up, chances[1].clip(0, 1), np.linspace(0, 1, 11), cmap=CHANCE, zorder=0)
        style.colorbar(ax, shades, f"P({target.name} = {target.levels[1]})", ticks=[0, 0.5, 1])
        ax.plot([], [], color=style.INK, linewidth=1.6, label=f"P = {source.threshold:.3g}")
    else:
        _regions(ax, across, up, chances)
        note += "; a deeper colour is a surer prediction"
    if len(chances) <= style.MOST_IN_LEGEND:
        _borders(ax, across, up, chances, threshold)
    ax.set(xlim=across[0, [0, -1]], ylim=up[[0, -1], 0])
    style.legend(ax, below=True)
    return style.label(ax, "Decision boundary", columns[0].name, columns[1].name, note)


def sigmoid(result: Trained | None = None, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """g(z) = 1 / (1 + e⁻ᶻ). Given a logistic model, each row is marked at its z = θᵀx and its label."""
    reach, cut, threshold, note = 8.0, 0.0, 0.5, "g(z) ≥ 0.5 just where z ≥ 0"
    source = None if result is None else plot_data(result, X, y)
    if source is not None and not source.run.model.is_logistic:
        raise InputError(f"The sigmoid figure is for the logistic model, not {source.run.model.name}.")
    ax = style.axes(ax)
    if source is not None:
        scene, theta = source.scene, source.run.params
        z = theta[0] + source.training_rows()[0] @ theta[1:]
        drawn = scatter(ax, Column("z", z), scene.target._replace(levels=None), scene.target)
        threshold = float(np.clip(source.threshold, 1e-15, 1 - 1e-15))
        reach = max(1.05 * np.abs(z).max(), 6, abs(cut := np.log(threshold / (1 - threshold))))
        note = f"{scene.counted(drawn)}; the model predicts 1 where z ≥ {cut:.3g}"
    z = np.sinh(np.linspace(-1, 1, 401) * np.arcsinh(reach))
    ax.plot(z, (1 + np.tanh(z / 2)) / 2, color=style.INK, linewidth=2.2, label="g(z) = 1 / (1 + e⁻ᶻ)")
    ax.plot([-reach, cut, cut], [threshold, threshold, -0.06], "--", color=style.GREY, linewidth=1)
    ax.set(xlim=(-reach, reach), ylim=(-0.06, 1.06), yticks=[0, 0.25, 0.5, 0.75, 1])
    style.legend(ax, below=True)
    return style.label(ax, "The sigmoid", "z = θᵀx", "h = g(z), the probability of 1", note)


def scatter(ax: Axes, across: Column, up: Column, target: Column | None = None, **look: Any) -> str:
    """Draw rows, with a colour and a marker for each class of the target, and say how many were drawn."""
    rows, drawn = sample(across, up, target or up)
    x, y = _places(ax.xaxis, across, rows, 1), _places(ax.yaxis, up, rows, 2)
    crowding = float(np.clip(np.sqrt(150 / len(rows)), 0.25, 1))
    usual: dict[str, Any] = {"s": 34 * crowding, "alpha": 0.35 + 0.5 * crowding, "ec": "white", "lw": 0.5 * crowding}
    usual |= {"color": style.BLUE, "rasterized": len(rows) > 1000, "zorder": 2}
    look = usual | look
    if target is None or not target.levels:
        ax.scatter(x, y, **look)
        return drawn
    labels, colours = target.values[rows].astype(int), _class_colours(len(target.levels))
    if len(target.levels) > style.MOST_IN_LEGEND:
        ax.scatter(x, y, **dict(look, color=colours[labels]))
        return drawn
    for (number, level), marker in zip(enumerate(target.levels), cycle("Xos^DvP<>*ph"), strict=False):
        own, name = labels == number, f"{target.name} = {level}" if len(target.name) + len(level) <= 24 else level
        size = look["s"] * (1.6 if marker in "XP*" else 1.15)
        ax.scatter(x[own], y[own], marker=marker, label=name, **dict(look, color=colours[number], s=size))
    return drawn


def ring(ax: Axes, points: np.ndarray, name: str, colour: str) -> None:
    """Mark some of the rows that `scatter` has drawn."""
    size = float(np.clip(110 * np.sqrt(30 / max(len(points), 1)), 45, 110))
    shown = points[style.spread(len(points), MOST_POINTS)]
    ax.scatter(
        shown[:, 0],
        shown[:, 1],
        size,
        facecolors="none",
        edgecolors=colour,
        linewidths=size / 100,
        label=name,
        zorder=2.5,
    )


def _margins(
    ax: Axes, source: PlotData, columns: list[Column], across: np.ndarray, up: np.ndarray, scores: np.ndarray
) -> None:
    """For two classes: an SVM's score as shades, the lines where it is ±1, and the support vectors."""
    if len(scores) > 2:
        return
    shades = ax.contourf(across, up, scores[1], np.linspace(-2, 2, 9), cmap=CHANCE, extend="both", zorder=0)
    style.colorbar(ax, shades, "score f", ticks=[-2, -1, 0, 1, 2])
    ax.contour(across, up, scores[1], [-1, 1], colors=style.GREY, linewidths=0.9, linestyles="dashed", zorder=3)
    ax.plot([], [], color=style.INK, linewidth=1.6, label="f = 0")
    ax.plot([], [], "--", color=style.GREY, linewidth=0.9, label="f = ±1")
    points = np.column_stack([column.values for column in columns])
    if len(points) <= MOST_POINTS:
        margins = np.take_along_axis(source.answers_at(points), source.scene.target.values.astype(int)[:, None], 1)
        ring(ax, points[margins[:, 0] <= 1 + 1e-6], "support vector", style.GREY)


def _places(axis: Any, column: Column, rows: np.ndarray, seed: int) -> np.ndarray:
    """Values as they are, or a category's levels in bands."""
    if not column.levels:
        return column.values[rows]
    style.named_ticks(axis, column.levels, 20)
    return column.values[rows] + np.random.default_rng(seed).uniform(-0.2, 0.2, len(rows))


def _class_colours(count: int) -> np.ndarray:
    palette = [style.VERMILION, style.BLUE, *style.PALETTE[2:], style.INK]
    return to_rgba_array([palette[number % len(palette)] for number in range(count)])


def _span(values: np.ndarray, points: int) -> np.ndarray:
    known = values[np.isfinite(values)]
    least, most = (known.min(), known.max()) if known.size else (0, 0)
    low, high = style.padded(least, most)
    return np.linspace(max(low, least / 2) if least >= 0 else low, high, points)  # a logarithm needs it to stay so


def _most_informative(scene: Scene, count: int) -> list[str]:
    """Columns of numbers before categories, and among them those that share most variance with the target."""
    rows, _ = sample(scene.target)

    def rank(name: str) -> tuple[bool, float]:
        column = scene.column(name)
        known = rows[np.isfinite(column.values[rows])]
        x, y = column.values[known], scene.target.values[known]
        if not known.size or np.ptp(x) == 0:
            return True, 1
        x = (x - x.mean()) / np.ptp(x)
        if scene.target.levels:
            y = (np.bincount(y.astype(int), x) / np.bincount(y.astype(int)).clip(1))[y.astype(int)]
        return bool(column.levels), -abs(np.corrcoef(x, y)[0, 1]) if np.ptp(y) > 1e-12 * np.abs(y).max() else 0

    chosen = sorted(scene.names[:MOST_COMPARED], key=rank)[:count]
    return sorted(chosen, key=scene.names.index)


def _fitted_curve(ax: Axes, source: PlotData, across: Column) -> Axes:
    scene = source.scene
    target, seen = scene.target, [across.values]
    has_points = len(target.levels or ()) <= 2
    note = scene.counted(scatter(ax, across, target._replace(levels=None), target)) if has_points else ""
    if (held := source.validation) and not target.levels:
        seen.append((column := held.column(held.names[0])).values)
        scatter(ax, column, held.target, marker="D", color="none", ec=style.GREY, lw=0.9, label="validation rows")
    x = _span(np.concatenate(seen), 300)
    h = source.answers_at(x[:, None])
    if not target.levels:
        ax.set_ylim(style.padded(ax.dataLim.y0, ax.dataLim.y1, 0.1))  # a polynomial may shoot off past the last row
        ax.plot(x, h, color=style.VERMILION, linewidth=2.2, label=_equation(x, h), zorder=3)
    elif len(target.levels) == 2:
        ax.plot(x, h[:, 1], color=style.INK, linewidth=2.2, label=f"P({target.name} = {target.levels[1]})")
    else:
        for level, colour, chances in zip(target.levels, _class_colours(len(target.levels)), h.T, strict=True):
            ax.plot(x, chances, color=colour, label=level if len(target.levels) <= style.MOST_IN_LEGEND else None)
    ax.set_xlim(x[0], x[-1])
    style.legend(ax, below=True)
    return style.label(ax, "The fit", across.name, "probability" if target.levels else target.name, note)


def _equation(x: np.ndarray, h: np.ndarray) -> str:
    """A straight line is named by its equation in the data's own units."""
    slope = (h[-1] - h[0]) / (x[-1] - x[0])
    if not np.allclose(h, h[0] + slope * (x - x[0]), rtol=0, atol=1e-9 * np.abs(h).max()):
        return "fitted curve"
    return f"h = {style.short(h[0] - slope * x[0], 4)} {'−' if slope < 0 else '+'} {style.short(abs(slope), 4)}·x"


def _regions(ax: Axes, across: np.ndarray, up: np.ndarray, chances: np.ndarray) -> None:
    shades = _class_colours(len(chances))[chances.argmax(axis=0)]
    shades[..., 3] = 0.3 * np.nan_to_num(chances.max(axis=0)) ** 2
    extent = (across.min(), across.max(), up.min(), up.max())
    ax.imshow(shades, extent=extent, origin="lower", aspect="auto", interpolation="nearest", zorder=0)


def _borders(ax: Axes, across: np.ndarray, up: np.ndarray, chances: np.ndarray, threshold: float) -> None:
    """Where each class's lead over the rest is zero. On logs the lead is smooth even where a probability jumps."""
    logs = np.log(chances.clip(1e-15))
    for number in range(1, len(logs)):
        lead = logs[number] - np.delete(logs, number, axis=0).max(axis=0) - np.log(threshold / (1 - threshold))
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors=style.INK, linewidths=1.6 if len(logs) == 2 else 1, zorder=3)
