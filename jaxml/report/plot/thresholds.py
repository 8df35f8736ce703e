"""The course's lesson on skewed classes: what each threshold trades for what."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxml.errors import InputError
from jaxml.models.thresholds import at_each_threshold
from jaxml.report.plot import style
from jaxml.report.plot.plot_data import Trained, plot_data

MOST_POINTS = 2000


def precision_recall(result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """Precision against recall, for two classes. An outcome shows its most held-out rows."""
    curve, ax = _Curve(result, X, y), style.axes(ax)
    area = np.diff(curve.recall, prepend=0) @ curve.precision
    ax.axhline(curve.precision[-1], color=style.GREY, linestyle="--", linewidth=1, label="guessing")
    curve.draw(ax, curve.recall, curve.precision, f"average precision {area:.3f}", drawstyle="steps-pre")
    return style.label(ax, "Precision and recall", "recall", "precision", curve.note)


def roc(result: Trained, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """Recall against the share of negatives that pass, for two classes. An outcome shows its most held-out rows."""
    curve, ax = _Curve(result, X, y), style.axes(ax)
    area = np.trapezoid(np.append(0, curve.recall), np.append(0, curve.false_alarms))
    ax.plot([0, 1], [0, 1], color=style.GREY, linestyle="--", linewidth=1, label="guessing")
    curve.draw(ax, curve.false_alarms, curve.recall, f"AUC {area:.3f}")
    return style.label(ax, "ROC curve", "false positive rate", "recall (true positive rate)", curve.note)


class _Curve:
    def __init__(self, result: Trained, X: Any, y: Any) -> None:
        data = plot_data(result, X, y)
        scene, chances = data.answered()
        target, self.threshold = scene.target, data.threshold
        if not target.levels or len(target.levels) != 2:
            raise InputError("This figure is for a classifier of two classes. For more, use confusion.")
        found = at_each_threshold(target.values == 1, chances[:, 1], scene.weights)
        self.thresholds, self.precision, self.recall, self.false_alarms = found
        self.note = f"{scene.counted(f'{len(chances):,}')}; positive is {target.name} = {target.levels[1]}"

    def draw(self, ax: Axes, across: np.ndarray, up: np.ndarray, name: str, **keywords: Any) -> None:
        shown = style.spread(len(across), MOST_POINTS)
        ax.plot(across[shown], up[shown], color=style.BLUE, linewidth=2, label=name, **keywords)
        if passing := np.count_nonzero(self.thresholds >= self.threshold):
            ax.plot(across[passing - 1], up[passing - 1], label=f"threshold {self.threshold:.3g}", **style.STAR)
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.04))
        style.legend(ax, below=True)
