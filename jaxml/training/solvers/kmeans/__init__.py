"""Lloyd's algorithm, the course's k-means: assign each row to its nearest centroid, move each to its rows' mean.

Unless centroids are given, several restarts run side by side from k-means++ starts, and the one of lowest J goes on
until no centroid moves. A run's history is that restart's. Restarts have momentum, which about halves their steps.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from jaxml import arrays
from jaxml.cores import single_threaded_blas
from jaxml.errors import InputError, counted
from jaxml.settings import Setting
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.notices import EmptyClusters, OutOfSteps
from jaxml.training.solver import End, OwnSolver, Point
from jaxml.training.solvers.kmeans.cloud import Cloud
from jaxml.training.solvers.kmeans.seeding import plus_plus

RESTARTS = Setting("restarts", 10, counts=range(1, 10_001))
SETTLED = 1e-4  # restarts are compared once Σ‖Δμ‖² is this share of a feature's variance, as in scikit-learn
RESTARTS_AT_ONCE = 40
MOMENTUM = 0.8
WORTH_FLOAT32 = 2**14  # rows × features × clusters, from which restarts are searched in float32
LEAST_FOR_FLOAT32 = 1e-3  # a J below this share of the total variance has too few digits there


class Visit(NamedTuple):
    centroids: np.ndarray  # measured from the rows' mean
    cost: float


@dataclass(frozen=True)
class Lloyd(OwnSolver):
    name = "lloyd"
    path = "Lloyd's algorithm"
    settings = (RESTARTS,)
    options = ("init", "keep_params")

    def solve(self, data: TrainingData, grid: Grid) -> Generator[tuple[int, Point | End]]:
        rows, values = data.in_float64(), grid.values()
        if (most := int(values["clusters"].max())) > len(rows.y):
            raise InputError(f"{counted(len(rows.y), 'sample')} cannot fill {most:,} clusters. Lower clusters.")
        if data.options.keep_params and np.ptp(values["clusters"]):
            raise InputError("keep_params needs centroids of one shape. Give clusters one value.")
        with single_threaded_blas(rows.X.size > 2**14):
            cloud = Cloud.of(rows.X, rows.w)
            for run in range(len(grid)):
                hyper = {name: each[run] for name, each in values.items()}
                yield from ((run, news) for news in _run(data, cloud, grid, hyper))


def _run(data: TrainingData, cloud: Cloud, grid: Grid, hyper: dict) -> Iterator[Point | End]:
    clusters, variance = int(hyper["clusters"]), cloud.variance / data.features
    if data.options.init is None:
        way, costs = _best_restart(cloud, clusters, int(hyper["restarts"]), int(hyper["seed"]), grid.steps, variance)
    else:
        way, costs = [Visit(_given(data, clusters) - cloud.mean, np.nan)], []
    least_move, steps = (grid.tolerance or 0) * variance, grid.steps - len(way) + 1
    (rest,), (has_settled,) = descend(cloud, way[-1].centroids[None], steps, least_move, MOMENTUM if costs else 0)
    *way, last = way[:-1] + rest
    for centroids, cost in way:
        yield Point(centroids + cloud.mean, cost, data.loss_not_measured)
    params = last.centroids + cloud.mean
    cost, sizes, closest = cloud.exact_cost(last.centroids)
    yield Point(params, cost, data.held_out_loss(params, hyper))
    notices: list = [] if has_settled or data.options.init is not None else [OutOfSteps(grid.steps)]
    notices += [EmptyClusters(int((sizes == 0).sum()), clusters)] if has_settled and not sizes.all() else []
    yield End(bool(has_settled), tuple(notices), {"sizes": sizes, "closest": closest, "restart_costs": np.array(costs)})


def _given(data: TrainingData, clusters: int) -> np.ndarray:
    centroids = arrays.as_matrix(data.options.init, "init").astype(np.float64)
    arrays.require_finite(centroids, "init")
    if centroids.shape != (clusters, data.features):
        raise InputError(
            f"init has shape {centroids.shape}, but {clusters} clusters of {data.features} features need "
            f"{clusters, data.features}. Give a row for each centroid, and set clusters to their number."
        )
    return centroids


def _best_restart(
    cloud: Cloud, clusters: int, restarts: int, seed: int, steps: int, variance: float
) -> tuple[list[Visit], list[float]]:
    """The way of the restart that ends lowest, and where each one ends."""

    def search(cloud: Cloud) -> tuple[list[Visit], list[float]]:
        best: list[Visit] = []
        costs: list[float] = []
        rounding = 1e-9 if cloud.table.dtype == np.float64 else 1e-6
        for first in range(0, restarts, RESTARTS_AT_ONCE):
            starts = plus_plus(cloud, clusters, seed, range(first, min(first + RESTARTS_AT_ONCE, restarts)))
            for way in descend(cloud, starts, steps, SETTLED * variance, MOMENTUM)[0]:
                costs.append(way[-1].cost)
                # A restart that is lower only by rounding has found the same clusters in another order.
                best = way if not best or way[-1].cost < best[-1].cost * (1 - rounding) else best
        return best, costs

    if cloud.table.size * clusters >= WORTH_FLOAT32 and 1e-20 < cloud.variance < 1e20:
        best, costs = search(cloud.in_float32)
        if best[-1].cost > LEAST_FOR_FLOAT32 * cloud.variance:
            return best, costs
    return search(cloud)


def descend(
    cloud: Cloud, starts: np.ndarray, steps: int, least_move: float, momentum: float
) -> tuple[list[list[Visit]], np.ndarray]:
    """From each of the (restarts, K, n) starts, where it was after each step, and whether it came to rest.

    With momentum, centroids that keep going one way are sent past their rows' means. If J rises, they go back to them.
    """
    ways: list[list[Visit]] = [[] for _ in starts]
    moving, has_settled = np.arange(len(starts)), np.zeros(len(starts), bool)
    centroids = last_means = starts
    last_costs, share, age = np.zeros((3, len(starts)))  # the age is the steps since the momentum was last dropped
    for step in range(steps + 1):
        costs, sums, sizes = cloud.assign(centroids)
        means = np.divide(sums, sizes[..., None], out=centroids.copy(), where=sizes[..., None] > 0)
        is_kept = (share == 0) | (costs <= last_costs)
        for restart, visit in compress(
            zip(moving.tolist(), map(Visit, centroids, costs, strict=True), strict=True), is_kept
        ):
            ways[restart].append(visit)
        for index in () if sizes.all() else np.flatnonzero(~sizes.all(axis=1)).tolist():
            cloud.fill_empty(means[index], sizes[index] == 0)
        if not is_kept.all():
            means[~is_kept] = last_means[~is_kept]
        moves, velocity = means - centroids, means - last_means
        is_still = is_kept & (np.einsum("rkn,rkn->r", moves, moves) <= least_move + 1e-28 * cloud.variance)
        has_settled[moving] = is_still
        if step == steps or is_still.all():
            break
        age = np.where(np.einsum("rkn,rkn,rk->r", moves, velocity, sizes) > 0, age, 0)
        share = np.minimum(age / (age + 1), momentum)
        state = means + share[:, None, None] * velocity, means, costs, share, age + is_kept, moving
        centroids, last_means, last_costs, share, age, moving = (
            (each[~is_still] for each in state) if is_still.any() else state
        )
    return ways, has_settled
