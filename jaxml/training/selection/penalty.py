"""Where to look for λ: over a range that the features' sizes set, then beyond its edge or around the best."""

import numpy as np

from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.result import Result
from jaxml.training.selection.rate import lowest_at_each, rankable

FLAT = 1e-3  # a search goes no further where neighbouring values of λ differ by less than this share of the loss
CLOSE = 5e-3  # and no finer where the best one's neighbours are within this share
# Where no held-out row is misjudged, the loss falls for ever with λ. Chasing it would only make the model too sure.
LEAST_LOG_LOSS_GAIN = 3e-3
MOST_VALUES = 12


def typical(data: TrainingData) -> tuple[float, float]:
    """What stands for λ = 1 on standardized features and rows of weight 1: for the smallest feature and the largest."""
    summary, n = data.summary, data.features
    variances = summary.deviation[:n][summary.varies[:n]] ** 2
    if not data.model.has_linear_scores or not variances.size or data.is_sparse:
        variances = np.ones(1)
    per_row = summary.weight / len(data.rows)
    return float(variances.min() * min(per_row, 1)), float(variances.max() * min(per_row, 1))


def first_values(data: TrainingData, grid: Grid) -> np.ndarray:
    """From a λ that barely matters up to one that halves every weight. A network's runs are dear, so it gets few."""
    least, most = typical(data)
    if not data.model.has_linear_scores:
        return _rounded(least * np.array([0.1, 1, 10, 100]))
    top = most * max(data.weight, len(data.rows)) * data.model.rules.curvature
    first, last = np.round(2 * np.log10([least / 3, top if data.model.is_least_squares else min(top, 300 * most)]))
    return _rounded(10 ** (np.unique(np.linspace(first, last, MOST_VALUES).round()) / 2))


def next_values(result: Result, data: TrainingData) -> np.ndarray:
    """Nothing, once the search is done."""
    ratio = 10**0.5 if data.model.has_linear_scores else 10
    least = LEAST_LOG_LOSS_GAIN if data.model.rules.has_classes else 0
    further = [_further(*lowest_at_each(group, "l2"), ratio, least) for group in rankable(result)]
    return np.setdiff1d(_rounded(np.concatenate(further)), result.l2)


def _rounded(values: np.ndarray) -> np.ndarray:
    """To three digits, so that the λ that is printed is the one that was used."""
    return np.array([float(f"{value:.3g}") for value in values])


def _further(values: np.ndarray, losses: np.ndarray, ratio: float, least_gain: float) -> np.ndarray:
    best, beyond = int(losses.argmin()), ratio ** np.arange(1, 4 if ratio < 10 else 3)
    if not np.isfinite(losses[best]):
        return np.empty(0)
    if best in (0, len(values) - 1):
        inner = losses[1 if best == 0 else -2]
        if inner - losses[best] <= max(FLAT * abs(losses[best]), least_gain):
            return np.empty(0)
        return values[0] / beyond if best == 0 else values[-1] * beyond
    around, near = losses[best - 1 : best + 2], values[best - 1 : best + 2]
    if around.max() - losses[best] <= CLOSE * abs(losses[best]) or near[2] / near[0] < 1.02 * ratio:
        return np.empty(0)
    return np.sqrt(near[:-1] * near[1:])
