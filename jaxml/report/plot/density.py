"""The anomaly detector's density, and where ε cuts it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxml.errors import InputError
from jaxml.models.anomaly_detection import log_density
from jaxml.report.plot import style
from jaxml.report.plot.plot_data import Trained, plot_data
from jaxml.report.plot.scatter import ring, scatter
from jaxml.report.plot.scene import Column

BINS = 50


def density(result: Trained, X: Any = None, ax: Axes | None = None) -> Axes:
    """The contours of p over two features, with the one at ε, and a ring around each row that is flagged."""
    data = plot_data(result, X).of_task("anomaly")
    params, rows = data.run.params, data.training_rows()[0]
    if rows.shape[1] != 2:
        raise InputError("The contours of a density need two features. For more, use epsilon.")
    mesh = np.stack(np.meshgrid(*(np.linspace(*style.padded(each.min(), each.max(), 0.1), 200) for each in rows.T)), -1)
    log_p = log_density(params, mesh.reshape(-1, 2)).reshape(200, 200)
    ax, places, points = style.axes(ax, grid=False), data.unscaled(mesh).transpose(2, 0, 1), data.unscaled(rows)
    across, up = map(Column, data.feature_names, points.T, strict=True)
    note = data.scene.counted(scatter(ax, across, up))
    levels = log_density(params, params["mean"][None]) - np.array([12, 10, 8, 6, 4, 2, 1]) ** 2 / 2
    ax.contour(*places, log_p, levels, colors=style.GREY, linewidths=0.6, linestyles="solid", zorder=1)
    ax.contour(*places, log_p, [params["log_epsilon"]], colors=style.VERMILION, linewidths=1.6, linestyles="solid")
    ax.plot([], [], color=style.VERMILION, linewidth=1.6, label="p = ε")
    ring(ax, points[log_density(params, rows) < params["log_epsilon"]], "flagged", style.VERMILION)
    style.legend(ax, below=True)
    note += "; grey contours at 1, 2, 4, 6, … standard deviations"
    return style.label(ax, "The density", across.name, up.name, note)


def epsilon(result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """How log p is spread over the normal rows and the known anomalies. An outcome shows its most held-out rows."""
    data = plot_data(result, X, y).of_task("anomaly")
    (scene, answers), cut, ax = data.answered(), float(data.run.params["log_epsilon"]), style.axes(ax)
    top = max(answers.max(), 0) + cut
    low = max(min(answers.min(), 0) + cut, cut - 2 * (top - cut))  # one wild row must not squeeze the rest together
    log_p, is_known = (answers + cut).clip(low), scene.target.values == 1
    edges = np.linspace(*style.padded(low, top, 0.01), BINS + 1)
    names = "normal rows" if is_known.any() else "rows", "known anomalies"
    for own, name, colour in zip((~is_known, is_known), names, (style.BLUE, style.VERMILION), strict=True):
        if own.any():
            ax.hist(log_p[own], list(edges), color=colour, alpha=0.65, label=name)
    ax.axvline(cut, color=style.INK, linestyle="--", linewidth=1.4, label=f"log ε = {style.short(cut, 4)}")
    ax.set_yscale("log")
    ax.set_ylim(bottom=0.6)
    style.log_ticks(ax.yaxis, 1, len(answers))
    style.legend(ax, below=True)
    note = f"{scene.counted(f'{len(answers):,}')}; the {np.count_nonzero(answers < 0):,} left of the line are flagged"
    clipped = " (the first bar has all lower ones)" if answers.min() + cut < low else ""
    return style.label(ax, "Where ε cuts", f"log p{clipped}", "rows", note)
