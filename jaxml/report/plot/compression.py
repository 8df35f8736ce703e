"""What k-means and PCA make of the rows: clusters, components, and the rows as they are rebuilt."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxml.errors import InputError, counted
from jaxml.models.principal_components import project, recover
from jaxml.report.plot import style
from jaxml.report.plot.images import image_shape, mosaic, mosaic_columns
from jaxml.report.plot.plot_data import PlotData, Trained, plot_data
from jaxml.report.plot.scatter import scatter
from jaxml.report.plot.scene import MOST_POINTS, Column, Order

MOST_JOINED, MOST_IMAGES, MOST_PAIRS = 300, 36, 24


def clusters(result: Trained, X: Any = None, ax: Axes | None = None) -> Axes:
    """The rows in their clusters' colours, with the centroids. More than two features are seen along their top two
    principal components. A run that was trained with keep_params=True shows each centroid's path."""
    data = plot_data(result, X).of_task("clustering")
    run, rows = data.run, data.training_rows()[0]
    closest, (names, flatten) = run.model.predict(run.params, rows), _plane(data, rows)
    points, centroids, ax = flatten(rows), flatten(run.params), style.axes(ax)
    if len(names) == 1:
        points, centroids = np.column_stack([points, closest]), np.column_stack([centroids, range(len(centroids))])
    cluster = Column("cluster", closest.astype(float), list(map(str, range(len(centroids)))))
    across, up = Column(names[0], points[:, 0]), Column(names[1], points[:, 1]) if len(names) > 1 else cluster
    note = data.scene.counted(scatter(ax, across, up, cluster))
    if run.params_history is not None and len(names) > 1 and run.steps:
        paths = np.array([flatten(each) for each in run.params_history[: run.steps + 1]])
        for number, path in enumerate(paths.swapaxes(0, 1)):
            ax.plot(*path.T, "o-", color=style.INK, markersize=3.5, linewidth=1.2, label=None if number else "its path")
        note += f"; {counted(run.steps, 'step')}"
    ax.plot(*centroids.T, label="centroid", **style.STAR)
    style.legend(ax, below=True)
    return style.label(ax, "Clusters", across.name, up.name, note)


def elbow(result: Trained, ax: Axes | None = None) -> Axes:
    """The lowest cost at each number of clusters."""
    runs = plot_data(result).of_task("clustering").result
    counts = np.unique(runs.settings["clusters"])
    if len(counts) < 2:
        raise InputError("The elbow figure needs several numbers of clusters, such as clusters=[1, 2, 3, 4, 5, 6].")
    ax = style.axes(ax)
    curves = {"training rows": (runs.cost, style.BLUE), "held-out rows": (runs.validation_loss, style.VERMILION)}
    for name, (costs, colour) in curves.items():
        if costs is not None:
            lowest = [costs[runs.settings["clusters"] == count].min() for count in counts]
            ax.plot(counts, lowest, "o-", color=colour, mec="white", linewidth=1.8, label=name)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    style.legend(ax)
    note = "J falls with every cluster; look for the K after which it falls slowly"
    return style.label(ax, "The elbow", "clusters K", "distortion J", note)


def variance(result: Trained, ax: Axes | None = None) -> Axes:
    """The share of the variance that each principal component has, and that the first so many keep."""
    data = plot_data(result).of_task("projection")
    run = data.chosen_or_first
    assert run.details is not None
    shares = run.details["variances"] / (run.details["total_variance"] or 1)
    ax, numbers = style.axes(ax), np.arange(1, len(shares) + 1)
    ax.stairs(shares, np.arange(len(shares) + 1) + 0.5, fill=True, color=style.SKY, label="each component")
    ax.plot(
        numbers, shares.cumsum(), "o-" if len(shares) <= 40 else "-", color=style.BLUE, label="the first k together"
    )
    if run.params is not None and data.only_run:
        k = min(len(run.params["components"]), len(shares))
        ax.plot(k, shares[:k].sum(), label=f"k = {k:,} keeps {shares[:k].sum():.1%}", **style.STAR)
    ax.set_ylim(0, 1.05)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    style.legend(ax, below=True)
    return style.label(ax, "Variance kept", "components k", "share of the variance")


def projection(result: Trained, X: Any = None, ax: Axes | None = None) -> Axes:
    """For two features, each row joined to its recovery on the first component. For more, z₂ against z₁."""
    data = plot_data(result, X).of_task("projection")
    params, rows, scene, ax = data.run.params, data.training_rows()[0], data.scene, style.axes(ax)
    if rows.shape[1] != 2:
        z = project(params | {"components": params["components"][:2]}, rows)
        up = Column("z2", z[:, 1]) if z.shape[1] > 1 else Column("row", np.arange(len(z), dtype=float))
        note = scene.counted(scatter(ax, Column("z1", z[:, 0]), up, scene.target))
        style.legend(ax, below=True)
        return style.label(ax, "The rows along their top components", "z1", up.name, note)
    first = params | {"components": params["components"][:1]}
    points, recovered = data.unscaled(rows), data.unscaled(recover(first, project(first, rows)))
    across, up = map(Column, data.feature_names, points.T, strict=True)
    note, shown = scene.counted(scatter(ax, across, up, label="x")), style.spread(len(rows), MOST_JOINED)
    ax.add_collection(LineCollection(list(np.stack([points, recovered], 1)[shown]), color=style.GREY, lw=0.6, zorder=1))
    ax.scatter(*recovered[shown].T, s=16, color=style.VERMILION, zorder=3, label="recovered from z1")
    spreads = np.diff(data.unscaled(np.array([[0.0, 0.0], [1, 1]])), axis=0)[0]
    if spreads.all():  # right angles look so in the units that PCA saw
        ax.set_aspect(spreads[0] / spreads[1], adjustable="datalim")
    style.legend(ax, below=True)
    return style.label(ax, "Projection onto the first component", across.name, up.name, note)


def components(
    result: Trained, ax: Axes | None = None, *, shape: tuple[int, int] | None = None, order: Order | None = None
) -> Axes:
    """The first principal components, or the centroids, as images. `shape` and `order` are as for `hidden_units`."""
    data = plot_data(result).of_task("projection", "clustering")
    params, ax = data.run.params, style.axes(ax, grid=False)
    if isinstance(params, dict):
        rows, title, look = params["components"], "The principal components", {"vmin": -1, "vmax": 1}
        rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    else:
        rows, title, look = data.unscaled(params), "The centroids", {}
    images = image_shape(data, rows.shape[1], shape, order).images(rows[:MOST_IMAGES])
    mosaic(ax, images, mosaic_columns(len(images)), "RdBu" if look else "Greys", **look)
    return style.label(
        ax,
        title,
        note=f"{'All' if len(images) == len(rows) else f'The first {len(images)} of'} {len(rows):,}, row by row",
    )


def recovered(
    result: Trained,
    X: Any = None,
    ax: Axes | None = None,
    *,
    shape: tuple[int, int] | None = None,
    order: Order | None = None,
) -> Axes:
    """A picture beside its compressed self, or some rows as images, each above what the model rebuilds of it."""
    data = plot_data(result, X).of_task("projection", "clustering")
    run, ax, pixels = data.run, style.axes(ax, grid=False), data.pixels
    rows = data.training_rows()[0][:MOST_PAIRS] if pixels is None else pixels.reshape(-1, pixels.shape[2])
    predicted = run.model.predict(run.params, rows)
    is_pca = isinstance(run.params, dict)
    rebuilt = recover(run.params, predicted) if is_pca else run.params[predicted]
    kept = (
        counted(predicted.shape[1], "component")
        if is_pca
        else counted(len(run.params), "centroid" if pixels is None else "colour")
    )
    before, after = data.unscaled(rows), data.unscaled(rebuilt)
    if pixels is not None:
        gap = np.ones((len(pixels), max(pixels.shape[1] // 30, 1), 3))
        ax.imshow(
            np.hstack([before.reshape(pixels.shape), gap, after.reshape(pixels.shape)]).clip(0, 1),
            interpolation="nearest",
        )
        ax.set_axis_off()
        return style.label(ax, "The compressed picture", note=f"As it was, and with {kept}")
    columns = min(len(rows), 8)
    paired = np.stack(
        [each[: len(rows) // columns * columns].reshape(-1, columns, rows.shape[1]) for each in (before, after)], 1
    )
    images = image_shape(data, rows.shape[1], shape, order).images(paired.reshape(-1, rows.shape[1]))
    mosaic(ax, images, columns, "Greys", vmin=before.min(), vmax=before.max())
    return style.label(ax, "Recovered rows", note=f"Under each image is what is left of it with {kept}")


def _plane(data: PlotData, rows: np.ndarray) -> tuple[list[str], Any]:
    """The names of up to two axes, and the way from features to them."""
    if rows.shape[1] <= 2:
        return data.feature_names, data.unscaled
    some = rows[style.spread(len(rows), MOST_POINTS)]
    directions = np.linalg.svd(some - some.mean(axis=0), full_matrices=False)[2][:2]
    params = {"mean": some.mean(axis=0), "components": directions}
    return ["first principal component", "second principal component"][: len(directions)], lambda X: project(params, X)
