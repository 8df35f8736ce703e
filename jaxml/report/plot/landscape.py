"""J(θ₀, θ₁) of a two-parameter model, as a surface and as contours, with the paths of descent."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap, PowerNorm

from jaxml.errors import InputError
from jaxml.report.plot import style
from jaxml.report.plot.plot_data import PlotData, Trained, plot_data
from jaxml.report.plot.runs import Line, lines_of_runs
from jaxml.training.surface import Surface

Limits = tuple[tuple[float, float], tuple[float, float]]
SIDE = 121
MOST_PATHS = 8
DEPTH = ListedColormap(colormaps["Blues_r"](np.linspace(0.62, 1, 64)))


class Landscape(NamedTuple):
    theta0: np.ndarray  # (SIDE, SIDE), as is J, from meshgrid
    theta1: np.ndarray
    J: np.ndarray
    lines: list[Line]
    end: Line | None  # the run whose parameters are marked
    optimum: np.ndarray | None
    names: tuple[str, str]
    note: str


def contour(
    result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None, *, limits: Limits | None = None
) -> Axes:
    """The contours of J, with each run's path if it was trained with keep_params=True.

    `limits` is ((least θ₀, greatest θ₀), (least θ₁, greatest θ₁)). By default they fit the best run's path.
    """
    land, ax = _landscape(plot_data(result, X, y), limits), style.axes(ax, grid=False)
    low, high = land.J.min(), land.J.max()
    if low < high:
        levels = np.append(low, low + (high - low) * np.geomspace(1e-3, 1, 11))
        ax.contourf(*land[:3], levels, cmap=DEPTH, norm=BoundaryNorm(levels, DEPTH.N), zorder=0)
        rings = ax.contour(*land[:3], levels[1:-1], colors=style.GREY, linewidths=0.5, linestyles="-", zorder=1)
        ax.clabel(rings, levels[4:-1:2], fmt=style.short, fontsize=8, zorder=1)
    for order, line in enumerate(land.lines):  # paths share the valley, so slower ones are thinner and lie on top
        path, share = _path(line, land), order / len(land.lines)
        look = line.keywords(named=True) | {"marker": "o", "markersize": 3, "markevery": slice(0, 12)}
        if not line.diverged:
            look |= {"linewidth": 1.2 + 2 * share, "zorder": 4 - share}
            ax.plot(*line.run.params, "o", color=line.colour, mec="white", markersize=8, zorder=7 - share)
        ax.plot(*path.T, **look)
    if land.end is not None:
        at = ", ".join(style.short(value, 4) for value in land.end.run.params)
        ax.plot(*land.end.run.params, "+", color=style.INK, markersize=11, mew=1.6, label=f"θ = ({at})", zorder=8)
    if land.optimum is not None:
        ax.plot(*land.optimum, label="optimum", **style.STAR | {"markersize": 20, "color": "white"})
    ax.set(xlim=land.theta0[0, [0, -1]], ylim=land.theta1[[0, -1], 0])
    style.legend(ax, below=True)
    return style.label(ax, "Contours of the cost J", *land.names, land.note)


def surface(
    result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None, *, limits: Limits | None = None
) -> Axes:
    """J as a surface, with the best run's path. `ax` needs projection="3d"; `limits` is as for `contour`."""
    if ax is not None and ax.name != "3d":
        raise InputError("A surface needs three axes. Make them with figure.add_subplot(projection='3d').")
    land, space = _landscape(plot_data(result, X, y), limits), style.axes(ax, grid=False, projection="3d")
    space.computed_zorder = False
    space.grid(False)
    look = {"cmap": "viridis", "norm": PowerNorm(0.5), "edgecolor": "#ffffff50", "linewidth": 0.25, "alpha": 0.95}
    space.plot_surface(*(grid[::4, ::4] for grid in land[:3]), **look)
    if land.end is not None:
        run = land.end.run
        if run.params_history is not None:
            points = _path_points(len(run.history))
            space.plot(*run.params_history[points].T, run.history[points], color=style.ORANGE, lw=2, label="descent")
        space.plot(*run.params, run.cost, "X", color=style.VERMILION, mec="white", markersize=9, label="where it ends")
    space.set(xlim=land.theta0[0, [0, -1]], ylim=land.theta1[[0, -1], 0])
    space.view_init(elev=28, azim=-58)
    space.set_box_aspect((1.3, 1.3, 0.9), zoom=1.04)
    for axis in (space.xaxis, space.yaxis, space.zaxis):
        axis.set_major_locator(ticker.MaxNLocator(5))
        axis.set_pane_color((0.95, 0.96, 0.97, 1))
        axis.line.set_color(style.GREY)
        style.plain_ticks(axis)
    space.set_zlabel("cost J", color=style.INK)
    style.legend(space, loc="upper left", frameon=False)
    return style.label(space, "The cost J as a surface", *land.names)


def _landscape(data: PlotData, limits: Limits | None) -> Landscape:
    lines, (X, y, weights) = lines_of_runs(data, MOST_PATHS), data.training_rows()
    lead = next((line for line in lines if line.is_best), lines[0])
    model = lead.run.model
    if X.shape[1] != 1 or not model.has_linear_scores or (model.rules.has_classes and not model.rules.one_score):
        raise InputError("J can be drawn over two parameters only: an intercept and the slope of one feature.")
    end = None if lead.diverged else lead._replace(run=data.with_params(lead.run))
    of_the_cost = [name for name in ("l2", "l1", "degree", "standardize", *model.hyper) if name in lead.run.settings]
    lines = [
        line
        for line in lines
        if line.run.params_history is not None
        and all(line.run.settings[name] == lead.run.settings[name] for name in of_the_cost)
    ]
    cost = Surface.of(lead.run, X, y, weights)
    grid = np.meshgrid(*(np.linspace(*ends, SIDE) for ends in limits or _window(end or lead, cost.optimum, X)))
    notes = ["Small dots are the first steps, and a large one is the last"] if lines else []
    if lead.run.l2 > 0:
        notes.append(f"λ = {style.short(lead.run.l2)}")
    if cost.is_sample:
        notes.append(f"J from {len(cost.rows):,} of {len(y):,} rows")
    J, names = (
        np.ma.masked_invalid(cost.costs(np.stack(grid, axis=-1))),
        ("θ₀ (intercept)", f"θ₁ ({data.first_feature})"),
    )
    return Landscape(grid[0], grid[1], J, lines, end, cost.optimum, names, "; ".join(notes))


def _window(lead: Line, optimum: np.ndarray | None, X: np.ndarray) -> Limits:
    """Around the optimum, with room for the lead's path and for about as much change in z from each parameter."""
    run = lead.run
    path = np.zeros((1, 2)) if run.params_history is None else run.params_history[: 2 if lead.diverged else None]
    path = np.vstack([path, *([] if lead.diverged else [run.params])])
    path = path[np.isfinite(path).all(axis=1)]
    centre = path[0 if lead.diverged else -1] if optimum is None else optimum
    reach = np.abs(path - centre).max(axis=0)
    deviation, size = X.std() or 1, np.sqrt(np.mean(X**2)) or 1
    reach = np.maximum(reach, [reach[1] * deviation, reach[0] / size]) if reach.any() else np.array([1, 1 / size])
    first, second = zip(centre - 1.35 * reach, centre + 1.35 * reach, strict=True)
    return first, second


def _path_points(count: int) -> np.ndarray:
    """Every early step, and ever fewer of the later ones."""
    return np.union1d(np.arange(min(count, 400)), np.geomspace(1, count, 600).round().astype(int) - 1)


def _path(line: Line, land: Landscape) -> np.ndarray:
    """A run's path, up to its first step out of the picture if it diverged."""
    path = line.run.params_history[_path_points(len(line.run.history))]
    corners = np.array([[grid.min(), grid.max()] for grid in land[:2]])
    inside = ((corners[:, 0] <= path) & (path <= corners[:, 1])).all(axis=1)
    return path[: inside.argmin() + 1] if line.diverged and not inside.all() else path
