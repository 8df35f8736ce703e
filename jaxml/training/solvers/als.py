"""Alternating least squares for the recommender.

With the items held still, each user's θ is a small ridge regression on the items that the user has rated, and the same
goes the other way round. Rough solutions serve as well as exact ones, but for telling whether the run has ended.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple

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
from jaxml.training.solvers import regressions
from jaxml.training.solvers.regressions import Share
from jaxml.training.solvers.threads import concurrently

TOLERANCE = 1e-7  # a run is at a minimum once solving both sides again would lower J by no more than this share
PLAIN_STEPS = 3  # that come first, while the factors find their size
STEPS_PER_BALANCE = 10
MAX_FEATURES = 500_000_000  # of all the users and items: 4 GB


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


class _Ratings:
    def __init__(self, data: TrainingData, baseline: str, factors: int) -> None:
        pairs, y, w = data.in_float64()
        self.users, self.items = count_users_and_items(pairs)
        if (self.users + self.items) * factors > MAX_FEATURES:
            raise InputError(
                f"{factors} factors for {self.users:,} users and {self.items:,} items need more than "
                f"{8 * MAX_FEATURES / 1e9:g} GB. Use fewer factors."
            )
        users, items = pairs.T.astype(np.intp)
        self.has_biases, self.mean = baseline == "biases", 0.0 if baseline == "none" else w @ y / w.sum()
        self.range, self.item_means = np.array([y.min(), y.max()]), np.zeros(self.items)
        if baseline == "item means":  # measured from the mean of all, which an item with no rating then gets
            self.item_means = np.bincount(items, w * (y - self.mean)) / np.bincount(items, w).clip(1e-300)
        rest = y - self.mean - self.item_means[items]
        self.squares, self.deviation = w @ rest**2, np.sqrt(w @ rest**2 / w.sum())
        sides = (users, items), (items, users)
        self.by_user, self.by_item = in_parallel(
            lambda side: regressions.shares_of(*side, rest, w, factors + 2), sides, numbers=100 * len(y)
        )


class _Side(NamedTuple):
    """The users or the items. Each has a row of its factors and, if the baseline learns them, its bias."""

    table: np.ndarray
    shares: list[Share]


def _run(data: TrainingData, ratings: _Ratings, grid: Grid, hyper: dict) -> Iterator[Point | End]:
    k, extra, tolerance = int(hyper["factors"]), int(ratings.has_biases), grid.tolerance or TOLERANCE
    penalties = np.array([hyper["l2"]] * k + [hyper.get("bias_l2")] * extra, float)
    users = _Side(np.zeros((ratings.users, k + extra)), ratings.by_user)
    items = _Side(np.zeros((ratings.items, k + extra)), ratings.by_item)
    # The items start from small random features. At zero both gradients vanish, and nothing would ever move.
    rng = np.random.default_rng(int(hyper["seed"]))
    items.table[:, :k] = rng.normal(size=(ratings.items, k)) * np.sqrt(ratings.deviation) / 10

    def penalty(side: _Side) -> float:
        return np.einsum("ui,ui->i", side.table, side.table) @ penalties / 2

    def point(cost: float, is_last: bool) -> Point:
        params: Params = {"mean": np.array(ratings.mean), "range": ratings.range}
        params |= {"X": items.table[:, :k].copy(), "Theta": users.table[:, :k].copy()}
        params["user_bias"] = users.table[:, k].copy() if extra else np.zeros(ratings.users)
        params["item_bias"] = items.table[:, k].copy() if extra else ratings.item_means
        return Point(params, cost, data.held_out_loss(params, hyper) if is_last else data.loss_not_measured)

    cost, is_at_minimum = ratings.squares / 2 + penalty(items), not len(penalties)
    is_small, is_exact = False, not penalties.all()  # without a penalty, the equations may be singular
    yield point(cost, is_last=is_at_minimum or not grid.steps)
    for step in range(1, 1 if is_at_minimum else grid.steps + 1):
        overshoot = _overshoot(step)
        if k and (is_small or step % STEPS_PER_BALANCE == 0):
            _balance(users.table[:, :k], items.table[:, :k])
        gain = _improve(users, _design(items, k), penalties, overshoot, is_exact)[0]
        more, loss = _improve(items, _design(users, k), penalties, overshoot, is_exact)
        cost = max(loss, 0) + penalty(users) + penalty(items)
        is_small = gain + more <= tolerance * max(cost, 1e-6 * ratings.squares)
        is_at_minimum, is_exact = is_small and is_exact, is_small or is_exact
        yield point(cost, is_last=is_at_minimum or step == grid.steps)
        if is_at_minimum:
            break
    yield End(bool(is_at_minimum), () if is_at_minimum else (OutOfSteps(grid.steps),))


def _overshoot(step: int) -> float:
    """Going up to twice as far as each solution still lowers J. The slower a run is, the more it gains by that."""
    return 1 if step <= PLAIN_STEPS else min(2 - 8 / (step + 12), 1.9)


def _balance(Theta: np.ndarray, X: np.ndarray) -> None:
    """Of all the factors that give the same ratings, take those with the least penalty: U·√S and V·√S, from the SVD.

    Under a weak penalty, alternating would take a thousand steps to find them.
    """
    (of_users, first), (of_items, second) = np.linalg.qr(Theta), np.linalg.qr(X)
    U, S, Vt = np.linalg.svd(first @ second.T, full_matrices=False)
    for table, axes, turn in (Theta, of_users, U), (X, of_items, Vt.T):
        table[:, : len(S)], table[:, len(S) :] = axes @ (turn * np.sqrt(S)), 0


def _design(side: _Side, factors: int) -> np.ndarray:
    """What the other side regresses on: the factors, a 1 for its own bias, and this side's bias to take off y."""
    design = np.zeros((len(side.table) + 1, side.table.shape[1] + 1))
    design[:-1, :factors] = side.table[:, :factors]
    if side.table.shape[1] > factors:
        design[:-1, -2], design[:-1, -1] = 1, -side.table[:, -1]
    return design


def _improve(
    side: _Side, design: np.ndarray, penalties: np.ndarray, overshoot: float, is_exact: bool
) -> tuple[float, float]:
    """Move one side towards its optimum. Give what J stood to gain, and ½·Σ(h − y)² afterwards."""
    solutions = regressions.exact_solutions if is_exact else regressions.rough_solutions

    def of_share(share: Share) -> tuple[float, float]:
        now, (hessian, sums, squares) = side.table[share.regressions], regressions.normal_equations(share, design)
        slope = regressions.times(hessian, now) - sums
        loss, gradient = (squares + np.vdot(now, slope - sums)) / 2, slope + penalties * now
        diagonal = np.einsum("uii->ui", hessian)
        damping = penalties + 1e-10 * diagonal + 1e-100  # without a penalty, few ratings leave θ undetermined
        diagonal += damping
        step = solutions(hessian, -gradient)
        gain = -np.vdot(gradient, step) / 2
        side.table[share.regressions] = now + overshoot * step
        bend = gain - np.vdot(damping * step, step) / 2
        return gain, loss + overshoot * np.vdot(slope, step) + overshoot**2 * bend

    gain, loss = np.sum(in_parallel(of_share, side.shares), axis=0)
    return gain, loss
