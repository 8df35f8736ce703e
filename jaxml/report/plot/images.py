"""Rows and weights that are pictures."""

import math
from typing import Any

import jax
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from jaxml.errors import InputError
from jaxml.report.plot import style
from jaxml.report.plot.plot_data import PlotData, Trained, plot_data, rows_to_plot
from jaxml.report.plot.scene import ImageShape, Order

MOST_UNITS = 100
CLASSES_SHOWN, EXAMPLES_PER_CLASS = 12, 7


def examples(
    X: Any, y: Any = None, ax: Axes | None = None, *, shape: tuple[int, int] | None = None, order: Order | None = None
) -> Axes:
    """A few rows of each class as images. X may be an outcome; `shape` and `order` are as for `hidden_units`."""
    data = rows_to_plot(X, y)
    scene = data.scene
    target, levels = scene.target, (scene.target.levels or [])[:CLASSES_SHOWN]
    groups = [np.flatnonzero(target.values == number) for number in range(len(levels))]
    groups = groups or np.array_split(np.arange(len(target.values)), 10)
    rows = np.array(
        [[*group[:EXAMPLES_PER_CLASS], *[-1] * EXAMPLES_PER_CLASS][:EXAMPLES_PER_CLASS] for group in groups]
    )
    rows = rows.T.ravel()
    pixels = np.column_stack([scene.column(name).values[rows] for name in scene.names])
    pixels[rows < 0] = np.nan
    ax = style.axes(ax, grid=False)
    centres = mosaic(ax, image_shape(data, len(scene.names), shape, order).images(pixels), len(groups), "Greys")
    ax.set_xticks(centres[: len(levels), 0], levels)
    return style.label(
        ax, "The data", target.name if levels else "", note=f"Some of {len(target.values):,} {scene.rows}"
    )


def hidden_units(
    result: Trained, ax: Axes | None = None, *, shape: tuple[int, int] | None = None, order: Order | None = None
) -> Axes:
    """The weights of each unit in a network's first layer, or of each class in a linear classifier, as images.

    `shape` is square by default. `order` is "rows", or "columns" for images that are stored as the course's are.
    """
    data = plot_data(result)
    run = data.run
    weights = np.atleast_2d(jax.tree.leaves(run.params)[0])[:, 1:]
    shown = weights[:MOST_UNITS] / np.abs(weights[:MOST_UNITS]).max(axis=1, keepdims=True).clip(1e-30)
    images = image_shape(data, weights.shape[1], shape, order).images(shown)
    ax = style.axes(ax, grid=False)
    centres = mosaic(ax, images, mosaic_columns(len(images)), "RdBu", vmin=-1, vmax=1)
    style.colorbar(ax, ax.images[-1], "weight, as a share of the image's largest", ticks=[-1, 0, 1], shrink=0.8)
    ax.set_anchor("C")
    if run.model.has_linear_scores:
        look = {"fontsize": 8, "color": "white", "va": "top", "bbox": {"fc": style.INK, "lw": 0, "pad": 1.5}}
        classes = run.classes if run.params.ndim == 2 and run.classes is not None else ()
        for name, corner in zip(classes, centres - np.array(images.shape[:0:-1]) / 2, strict=False):
            ax.text(corner[0], corner[1], style.literal(name, 10), **look)
        return style.label(ax, "What each class looks for", note="Blue counts for the class, and red against it")
    count = f"{len(shown)} of {len(weights):,}" if len(shown) < len(weights) else f"{len(weights):,}"
    return style.label(ax, "What each hidden unit looks for", note=f"The first layer's {count} units")


def image_shape(data: PlotData, features: int, shape: tuple[int, int] | None, order: Order | None) -> ImageShape:
    if order not in (None, "rows", "columns"):
        raise InputError(f"order must be 'rows' or 'columns', not {order!r}.")
    known = data.image_shape or ImageShape((math.isqrt(features),) * 2, "rows")
    return ImageShape(tuple(shape or known.shape), order or known.order)


def mosaic_columns(count: int) -> int:
    """A number of columns near that of a slightly wide grid, which leaves few gaps."""
    least = math.ceil(math.sqrt(count))
    return min(range(least, least + 3), key=lambda columns: -count % columns)


def mosaic(ax: Axes, images: np.ndarray, columns: int, colours: str, **limits: Any) -> np.ndarray:
    """Tile the images, with a line between them, and return the (x, y) of the middle of each."""
    tiles = np.pad(images, ((0, -len(images) % columns), (0, 1), (0, 1)), constant_values=np.nan)
    _, height, width = tiles.shape
    whole = tiles.reshape(-1, columns, height, width).swapaxes(1, 2).reshape(-1, columns * width)
    whole = np.pad(whole, ((1, 0), (1, 0)), constant_values=np.nan)
    ax.imshow(
        whole,
        colormaps[colours].with_extremes(bad=style.FAINT if colours == "Greys" else style.INK),
        interpolation="nearest",
        **limits,
    )
    ax.set(xticks=[], yticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    row, column = np.divmod(np.arange(len(images)), columns)
    return np.column_stack([width * (column + 0.5), height * (row + 0.5)])
