"""k-means++: each new centroid is a row drawn by its squared distance from the centroids so far.

As in scikit-learn, a few rows are drawn each time, and the one that lowers J the most is kept.
"""

from math import ceil

import numpy as np

from jaxml.cores import core_count, in_parallel
from jaxml.training.solvers.kmeans.cloud import Cloud

MOST_DISTANCES = 2**23  # that one core holds at a time
STRETCH = 64  # a draw first picks a stretch of so many rows, which spares a running sum over all of them


def plus_plus(cloud: Cloud, clusters: int, seed: int, restarts: range) -> np.ndarray:
    """(restarts, K, n) starting centroids. Each restart has its own random numbers, whatever runs beside it."""
    m, trials = len(cloud.w), 2 + int(np.log(clusters))
    chances = np.array([np.random.default_rng([seed, restart]).random((clusters, trials)) for restart in restarts])
    numbers = len(restarts) * trials * m
    groups = max(ceil(numbers / MOST_DISTANCES), core_count() if numbers > 2**17 else 1)
    some = np.array_split(chances, min(groups, len(restarts)))
    return np.concatenate(in_parallel(lambda chances: _centroids(cloud, chances), some)).astype(np.float64)


def _centroids(cloud: Cloud, chances: np.ndarray) -> np.ndarray:
    (restarts, clusters, trials), table, w = chances.shape, cloud.table, cloud.w
    each, chosen = np.arange(restarts), []
    shares, nearest = np.zeros((restarts, ceil(len(w) / STRETCH) * STRETCH), w.dtype), np.ones(1, w.dtype)
    room = np.empty((restarts * trials, len(w)), w.dtype)
    for number in range(clusters):
        np.multiply(nearest, w, out=shares[:, : len(w)])
        drawn = _draw(shares, chances[:, number, : trials if number else 1]).clip(max=len(w) - 1)
        factors = cloud.as_factors(table[drawn.ravel(), :-2])
        distances = np.matmul(factors, table.T, out=room[: drawn.size]).reshape(*drawn.shape, -1)
        if number:
            np.minimum(distances, nearest[:, None, :], out=distances)
        costs = distances @ w
        best = (costs <= costs.min(axis=1, keepdims=True) + 1e-9 * cloud.variance * w.sum()).argmax(axis=1)
        nearest = np.abs(distances[each, best])  # rounding can take a distance of zero below it
        chosen.append(table[drawn[each, best], :-2])
    return np.stack(chosen, axis=1)


def _draw(shares: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """For each row of `shares`, the places at which its running sum passes these fractions of its total."""
    stretches, each = shares.reshape(len(shares), -1, STRETCH), np.arange(len(shares))[:, None]
    totals = stretches @ np.ones(STRETCH, shares.dtype)
    ends = totals.cumsum(axis=1, dtype=float)
    wanted = chances * ends[:, -1:]
    stretch = (ends[:, None, :-1] <= wanted[..., None]).sum(axis=2)
    left = wanted - (ends - totals)[each, stretch]
    return stretch * STRETCH + (stretches[each, stretch].cumsum(axis=2, dtype=float) <= left[..., None]).sum(axis=2)
