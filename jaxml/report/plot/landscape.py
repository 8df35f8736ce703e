"""J(θ₀, θ₁) of a two-parameter model, as a surface and as contours, with the paths of descent."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap, PowerNorm

from jaxml.errors import InputError
from jaxml.experiment.outcome import Outcome
from jaxml.models import Model, parts
from jaxml.precision import full_precision
from jaxml.report.plot import style
from jaxml.report.plot.runs import Line, Trained, lines_of, run_of
from jaxml.report.plot.scene import scene_of, training_rows
from jaxml.training import train

Limits = tuple[tuple[float, float], tuple[float, float]]
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
SIDE = 121
MOST_ROWS = 10_000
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
    land, ax = _landscape(result, X, y, limits), style.axes(ax, grid=False)
    low, high = land.J.min(), land.J.max()
    if low < high:
        levels = np.append(low, low + (high - low) * np.geomspace(1e-3, 1, 11))
        ax.contourf(*land[:3], levels, cmap=DEPTH, norm=BoundaryNorm(levels, DEPTH.N), zorder=0)
        rings = ax.contour(*land[:3], levels[1:-1], colors=style.GREY, linewidths=0.5, linestyles="-", zorder=1)
        ax.clabel(rings, levels[4:-1:2], fmt=style.short, fontsize=8, zorder=1)
    for order, line in enumerate(land.lines):  # paths share the valley, so slower ones are thinner and lie on top
        path, share = _path(line, land), order / len(land.lines)
        look = line.look(named=True) | {"marker": "o", "markersize": 3, "markevery": slice(0, 12)}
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
    land, space = _landscape(result, X, y, limits), style.axes(ax, grid=False, projection="3d")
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


def _landscape(source: Trained, X: Any, y: Any, limits: Limits | None) -> Landscape:
    lines, (features, targets, weights) = lines_of(source, MOST_PATHS), training_rows(source, X, y)
    model = lines[0].run.model
    if features.shape[1] != 1 or not model.has_linear_scores or model.task == "multiclass":
        raise InputError("J can be drawn over two parameters only: an intercept and the slope of one feature.")
    lead = next((line for line in lines if line.is_best), lines[0])
    end = None
    if not lead.diverged:
        end = lead._replace(run=run_of(source if isinstance(source, Outcome) else lead.run))
    l2 = lead.run.l2
    lines = [line for line in lines if line.run.params_history is not None and line.run.l2 == l2]
    rows, note = _few_rows(model, features, targets, np.ones(len(targets)) if weights is None else weights)
    optimum = train(model, *rows[:2], weights=rows[2], l2=l2)[0].params if model.is_least_squares else None
    grid = np.meshgrid(*(np.linspace(*ends, SIDE) for ends in limits or _window(end or lead, optimum, features)))
    with full_precision():
        J = np.ma.masked_invalid(_costs(model, np.stack(grid, axis=-1), *rows, l2))
    note = "; ".join(
        filter(
            None,
            [
                "Small dots are the first steps, and a large one is the last" * bool(lines),
                f"λ = {style.short(l2)}" * (l2 > 0),
                note,
            ],
        )
    )
    return Landscape(grid[0], grid[1], J, lines, end, optimum, _names(source, X, y), note)


@partial(jax.jit, static_argnums=0)
def _costs(model: Model, thetas: jax.Array, X: jax.Array, y: jax.Array, w: jax.Array, l2: jax.Array) -> jax.Array:
    def cost(theta: jax.Array) -> jax.Array:
        return parts.form_cost(model.loss_sum(theta, X, y, w), model.penalty(theta), l2, w.sum())

    return jax.lax.map(jax.vmap(cost), thetas)


def _few_rows(model: Model, X: np.ndarray, y: np.ndarray, w: np.ndarray) -> tuple[Rows, str]:
    """Rows that give the same J. For least squares, any four with the same means and covariance do so exactly."""
    if len(y) <= MOST_ROWS:
        return (X.astype(float), y.astype(float), w), ""
    if model.is_least_squares:
        pairs = np.column_stack([X, y])
        variances, directions = np.linalg.eigh(np.cov(pairs.T, aweights=w, ddof=0))
        offsets = (directions * np.sqrt(2 * variances.clip(0))).T
        four = np.average(pairs, 0, w) + np.concatenate([offsets, -offsets])
        return (four[:, :1], four[:, 1], np.full(4, w.sum() / 4)), ""
    rows = np.lexsort((X[:, 0], y))[style.spread(len(y), MOST_ROWS)]
    return (X[rows], y[rows], w[rows] * w.sum() / w[rows].sum()), f"J from {MOST_ROWS:,} of {len(y):,} rows"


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


def _names(source: Trained, X: Any, y: Any) -> tuple[str, str]:
    if not isinstance(source, Outcome):
        return "θ₀ (intercept)", f"θ₁ ({style.literal(scene_of(source, X, y).names[0], 24)})"
    features = source.problem.features
    return "θ₀ (intercept)", f"θ₁ ({style.literal(features.names[0], 24)}{', standardized' * features.standardized})"
