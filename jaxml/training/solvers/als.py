"""Alternating least squares for the recommender.

With the items held still, each user's θ is a small ridge regression on the items that the user has rated, and the same
goes the other way round. The sums for all those regressions are products with a sparse matrix of the ratings.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from jaxml.cores import in_parallel, single_threaded_blas
from jaxml.errors import InputError
from jaxml.models.collaborative_filtering import count_users_and_items
from jaxml.models.direct_model import DirectModel
from jaxml.models.parts import Params
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.notices import OutOfSteps
from jaxml.training.solver import End, OwnSolver, Point
from jaxml.training.solvers.threads import concurrently

TOLERANCE = 1e-7  # a run is at a minimum once solving both sides again would lower J by no more than this share
OVERSHOOT = 1.75  # going this far past each solution still lowers J, and needs a third of the steps
PLAIN_STEPS = 3  # that come first, while the factors find their size
MAX_PRODUCTS = 500_000_000  # numbers in the table of products: 4 GB
NUMBERS_AT_ONCE = 2**20


@dataclass(frozen=True)
class AlternatingLeastSquares(OwnSolver):
    name = "als"
    path = "alternating least squares"

    def solve(self, data: TrainingData, grid: Grid) -> Generator[tuple[int, Point | End]]:
        model = data.given_model
        assert isinstance(model, DirectModel)
        values = grid.values()
        ratings = _Ratings(data, model.options["baseline"], int(values["factors"].max()))

        def job(run: int) -> Iterator[tuple[int, Point | End]]:
            hyper = {name: each[run] for name, each in values.items()}
            return ((run, news) for news in _run(data, ratings, grid, hyper))

        with single_threaded_blas():
            yield from concurrently(list(map(job, range(len(grid)))), len(data.rows) > 5_000)


class _Share(NamedTuple):
    """Some of the users, or of the items, with a sparse row for each over the other side."""

    rows: slice
    weights: Any
    ratings: Any  # times their weights, and without what the baseline holds fixed


class _Ratings:
    def __init__(self, data: TrainingData, baseline: str, factors: int) -> None:
        pairs, y, w = data.in_float64()
        self.users, self.items = count_users_and_items(pairs)
        if max(self.users, self.items) * (factors + 2) * (factors + 3) / 2 > MAX_PRODUCTS:
            raise InputError(
                f"{factors} factors for {self.users:,} users and {self.items:,} items need more than "
                f"{8 * MAX_PRODUCTS / 1e9:g} GB. Use fewer factors."
            )
        users, items = pairs.T.astype(np.int32)
        self.has_biases, self.mean = baseline == "biases", 0.0 if baseline == "none" else w @ y / w.sum()
        self.range, self.item_means = np.array([y.min(), y.max()]), np.zeros(self.items)
        if baseline == "item means":  # measured from the mean of all, which an item with no rating then gets
            self.item_means = np.bincount(items, w * (y - self.mean)) / np.bincount(items, w).clip(1e-300)
        rest = y - self.mean - self.item_means[items]
        self.squares, self.deviation = w @ rest**2, np.sqrt(w @ rest**2 / w.sum())
        self.by_user = _shares(users, items, w, rest, factors)
        self.by_item = _shares(items, users, w, rest, factors)


def _shares(own: np.ndarray, other: np.ndarray, w: np.ndarray, y: np.ndarray, factors: int) -> list[_Share]:
    from scipy.sparse import csr_array

    weights, ratings = (csr_array((values, (own, other))) for values in (w, w * y))
    size = (factors + 2) ** 2
    work = weights.indptr + 16 * np.arange(len(weights.indptr))  # a solve takes as long as some ratings do
    count = 2 * ceil(weights.shape[0] * size / NUMBERS_AT_ONCE / 2) if work[-1] * size > 2**21 else 1
    ends = np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))
    return [_Share(rows, weights[rows], ratings[rows]) for rows in map(slice, ends[:-1], ends[1:])]


class _Side(NamedTuple):
    """With biases a user's row is (θ, b, 1) and an item's (x, 1, a), so that their product is x·θ + a + b."""

    table: np.ndarray
    free: np.ndarray  # the columns that are learned
    shares: list[_Share]


def _run(data: TrainingData, ratings: _Ratings, grid: Grid, hyper: dict) -> Iterator[Point | End]:
    k, extra, tolerance = int(hyper["factors"]), int(ratings.has_biases), grid.tolerance or TOLERANCE
    penalties = np.array([hyper["l2"]] * k + [hyper.get("bias_l2")] * extra, float)
    users = _Side(np.zeros((ratings.users, k + 2 * extra)), np.r_[: k + extra], ratings.by_user)
    items = _Side(np.zeros((ratings.items, k + 2 * extra)), np.r_[:k, k + 1 : k + 1 + extra], ratings.by_item)
    users.table[:, k + 1 :], items.table[:, k : k + 1] = 1, 1
    # The items start from small random features. At zero both gradients vanish, and nothing would ever move.
    rng = np.random.default_rng(int(hyper["seed"]))
    items.table[:, :k] = rng.normal(size=(ratings.items, k)) * np.sqrt(ratings.deviation) / 10

    def penalty(side: _Side) -> float:
        return (side.table[:, side.free] ** 2).sum(axis=0) @ penalties / 2

    def point(cost: float, is_last: bool) -> Point:
        params: Params = {"mean": np.array(ratings.mean), "range": ratings.range}
        params |= {"X": items.table[:, :k].copy(), "Theta": users.table[:, :k].copy()}
        params["user_bias"] = users.table[:, k].copy() if extra else np.zeros(ratings.users)
        params["item_bias"] = items.table[:, k + 1].copy() if extra else ratings.item_means
        return Point(params, cost, data.held_out_loss(params, hyper) if is_last else data.loss_not_measured)

    cost, is_at_minimum = ratings.squares / 2 + penalty(items), not len(penalties)
    yield point(cost, is_last=is_at_minimum or not grid.steps)
    for step in range(1, 1 if is_at_minimum else grid.steps + 1):
        overshoot = OVERSHOOT if step > PLAIN_STEPS else 1
        gain = _improve(users, items, penalties, overshoot)[0]
        more, loss = _improve(items, users, penalties, overshoot)
        cost = max(ratings.squares / 2 + loss, 0) + penalty(users) + penalty(items)
        is_at_minimum = gain + more <= tolerance * max(cost, 1e-6 * ratings.squares)
        yield point(cost, is_last=is_at_minimum or step == grid.steps)
        if is_at_minimum:
            break
    yield End(bool(is_at_minimum), () if is_at_minimum else (OutOfSteps(grid.steps),))


def _improve(own: _Side, other: _Side, penalties: np.ndarray, overshoot: float) -> tuple[float, float]:
    """Move one side towards its optimum. Give what J stood to gain, and ½·Σ(h² − 2hy) afterwards."""
    Z, free = other.table, own.free
    first, second = np.triu_indices(Z.shape[1])
    place = np.zeros((Z.shape[1],) * 2, int)
    place[first, second] = place[second, first] = np.arange(len(first))
    products = Z.take(first, axis=1)
    products *= Z.take(second, axis=1)

    def of_share(share: _Share) -> tuple[float, float]:
        now, moments, sums = own.table[share.rows], share.weights @ products, share.ratings @ Z
        slope = np.einsum("uij,uj->ui", moments.take(place, axis=1), now) - sums
        loss = np.einsum("ui,ui", now, slope - sums) / 2
        hessian, gradient = moments.take(place[np.ix_(free, free)], axis=1), slope[:, free] + penalties * now[:, free]
        diagonal = np.einsum("uii->ui", hessian)
        damping = penalties + 1e-10 * diagonal + 1e-100  # without a penalty, few ratings leave θ undetermined
        diagonal += damping
        step = -np.linalg.solve(hessian, gradient[..., None])[..., 0]
        gain = -np.einsum("ui,ui", gradient, step) / 2
        now[:, free] += overshoot * step
        bend = gain - np.einsum("ui,ui", damping * step, step) / 2
        return gain, loss + overshoot * np.einsum("ui,ui", slope[:, free], step) + overshoot**2 * bend

    gain, loss = np.sum(in_parallel(of_share, own.shares), axis=0)
    return gain, loss
