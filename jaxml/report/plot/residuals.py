"""Where a model goes wrong."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxml.errors import InputError
from jaxml.experiment import metrics
from jaxml.models.tasks import likeliest
from jaxml.report.plot import style
from jaxml.report.plot.plot_data import Trained, plot_data
from jaxml.report.plot.scatter import scatter
from jaxml.report.plot.scene import Column

MOST_NUMBERED = 16
BINS = 12


def residuals(result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """Actual minus predicted, against predicted. An outcome shows its most held-out rows."""
    scene, predicted = plot_data(result, X, y).answered()
    if scene.target.levels:
        raise InputError("Residuals are for a regression. For a classifier, use confusion.")
    ax, errors, name = style.axes(ax), scene.target.values - predicted, scene.target.name
    drawn = scatter(ax, Column(name, predicted), Column(name, errors))
    ax.axhline(0, color=style.INK, linewidth=1)
    if (bins := min(len(errors) // 15, BINS)) >= 3:
        groups = np.array_split(np.argsort(predicted), bins)
        means = np.array([(predicted[rows].mean(), errors[rows].mean()) for rows in groups])
        ax.plot(*means.T, color=style.VERMILION, linewidth=2, label="mean of nearby rows", zorder=3)
    style.legend(ax, below=True)
    note = f"{scene.counted(drawn)}; a trend or a funnel is something that the model misses"
    return style.label(ax, "Residuals", f"predicted {name}", "actual − predicted", note)


def ratings(result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """The spread of the predicted ratings at each actual one. An outcome shows its most held-out rows."""
    scene, predicted = plot_data(result, X, y).answered()
    ax, actual, name = style.axes(ax), scene.target.values, scene.target.name
    levels = np.unique(actual)
    edges = levels if len(levels) <= BINS else np.quantile(actual, np.arange(BINS) / BINS)
    groups = np.searchsorted(edges, actual, side="right")
    places = np.array([actual[groups == group].mean() for group in np.unique(groups)])
    low, lower, median, upper, high = np.transpose(
        [np.quantile(predicted[groups == group], [0.05, 0.25, 0.5, 0.75, 0.95]) for group in np.unique(groups)]
    )
    ax.vlines(places, low, high, color=style.BLUE, linewidth=1.2, label="middle 90%")
    ax.vlines(places, lower, upper, color=style.SKY, linewidth=10, label="middle half")
    ax.plot(places, median, "o", color=style.INK, label="median")
    ax.axline((places[0], places[0]), slope=1, color=style.VERMILION, linewidth=1.2, label="a perfect prediction")
    style.legend(ax, below=True)
    note = scene.counted(f"{len(actual):,}")
    return style.label(ax, "Predicted against actual ratings", f"actual {name}", f"predicted {name}", note)


def confusion(result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """How often each class is taken for each other. An outcome shows its most held-out rows."""
    data = plot_data(result, X, y)
    scene, chances = data.answered()
    if not (levels := scene.target.levels):
        raise InputError("A confusion matrix is for a classifier. For a regression, use residuals.")
    counts = metrics.confusion(scene.target.values, likeliest(chances, data.threshold), len(levels), scene.weights)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    ax = style.axes(ax, grid=False)
    image = ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    style.colorbar(ax, image, "share of the actual class", format="{x:.0%}")
    size = max(14 - len(levels) / 2, 6)
    for row, column in np.argwhere(counts) if len(levels) <= MOST_NUMBERED else ():
        look: dict[str, Any] = {"color": "white" if shares[row, column] > 0.55 else style.INK, "size": size}
        ax.text(column, row, style.short(counts[row, column]), ha="center", va="center", **look)
    for axis in (ax.xaxis, ax.yaxis):
        style.named_ticks(axis, levels, 20)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    note = f"{scene.counted(f'{len(chances):,}')}; {np.trace(counts) / counts.sum():.1%} right"
    return style.label(ax, "Confusion matrix", f"predicted {scene.target.name}", f"actual {scene.target.name}", note)
