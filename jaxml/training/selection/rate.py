"""Find a good learning rate: a coarse grid placed by the cost's curvature, then finer ones around the best."""

import numpy as np

from jaxml.settings import groups_by
from jaxml.training.inputs import TrainingData
from jaxml.training.result import Result

RATES_PER_PASS = 16
RATES_WHEN_JAGGED = 128
CHEAP = 100_000  # rows × features, up to which that many more runs take a second or so
CLOSE_ENOUGH = 1e-3  # refining stops when the best rate's neighbours score within this fraction of it


def first_rates(stable_rate: float | None, data: TrainingData) -> np.ndarray:
    if stable_rate is None or not np.isfinite(stable_rate):
        return np.geomspace(1e-4, 3, RATES_PER_PASS)  # an adaptive optimizer's step does not grow with the gradient
    # Only a quadratic keeps its curvature. Other costs flatten as they fall, and then bear far larger rates.
    least, most = (2e-3, 3) if data.model.is_least_squares else (1e-2, 1e3)
    return stable_rate * np.geomspace(least, most, RATES_PER_PASS)


def next_rates(result: Result, data: TrainingData) -> np.ndarray:
    """Nothing, once the search is done."""
    cheap = data.model.has_linear_scores and len(data.rows) * data.features <= CHEAP
    return np.unique(np.concatenate([_further(group, cheap) for group in rankable(result)]))


def rankable(result: Result) -> list[Result]:
    """The result in parts, within each of which the runs can be ranked. A search serves the best run of each."""
    return [result.take(group) for group in groups_by(result.settings, result.incomparable())]


def lowest_at_each(result: Result, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A setting's values in rising order, and the lowest `rank_by` of the runs at each."""
    values, which = np.unique(result.settings[name], return_inverse=True)
    lowest = np.full(len(values), np.inf)
    np.minimum.at(lowest, which, result.rank_by)
    return values, lowest


def _further(result: Result, cheap: bool) -> np.ndarray:
    rates, costs = lowest_at_each(result, "learning_rate")
    best, beyond = int(costs.argmin()), np.geomspace(1, 1e4, RATES_PER_PASS + 1)[1:]
    if result.validation_loss is None and result.status[result.rank_by.argmin()] == "converged":
        return np.empty(0)
    if best == 0:  # or every run diverged
        return rates[0] / beyond
    if best == len(rates) - 1:
        return rates[-1] * beyond

    # Past the stable rate a run can bounce and still end well. The costs are then jagged, with no one valley.
    close = CLOSE_ENOUGH * abs(costs[best])
    dips = (costs[1:-1] + close < np.minimum(costs[:-2], costs[2:])) & (costs[1:-1] < costs[0])
    jagged = cheap and dips.sum() > dips[best - 1]
    # A plateau that ends in a cliff has nothing more to give at its edge.
    is_plateau = best > 1 and costs[best - 1] <= costs[best] + close and costs[best - 2] <= costs[best] + 10 * close
    if is_plateau or (not jagged and costs[best - 1 : best + 2].max() <= costs[best] + close):
        return np.empty(0)
    count = RATES_WHEN_JAGGED if jagged else RATES_PER_PASS
    leaders = np.argsort(costs, kind="stable")[: count // 8]
    gaps = np.unique(np.clip([leaders - 1, leaders], 0, len(rates) - 2))
    shares = zip(gaps, np.array_split(np.arange(count), len(gaps)), strict=True)
    return np.concatenate([np.geomspace(rates[gap], rates[gap + 1], len(share) + 2)[1:-1] for gap, share in shares])
