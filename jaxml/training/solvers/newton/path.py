"""Many values of λ at once, for a model with one score a row.

A pass over X waits on memory, so thirty runs take a few times as long as one. They also share the Hessian of the one
in the middle: its eigenvectors invert it for every λ, and BFGS corrects it for each run.
"""

from collections import deque
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxml import arrays
from jaxml.cores import product
from jaxml.training.solvers.newton.curvature import (
    MEMORY,
    PER_EIGEN_FLOP,
    ROUGH_CONDITION,
    Curvature,
    Form,
    IllConditionedError,
    affordable,
    corrected,
    step_seconds,
)
from jaxml.training.solvers.newton.linear_cost import Block, LinearCost
from jaxml.training.solvers.newton.row_terms import RUNS
from jaxml.training.solvers.newton.stopping import GOAL, goal_for, is_proven

FEWEST_RUNS = 4
MOST_PASSES = 60
LED_PASSES = 3  # at first every run tries the middle one's step, which is a pass for one θ
PASSES_PER_HESSIAN = 12  # it is found again sooner if the rows' curvatures have halved or doubled
MOST_CONDITION = 1e12  # the eigenvalues of a matrix that is not scaled keep few digits past this


class Way(NamedTuple):
    """A run's points, from θ = 0 on."""

    thetas: np.ndarray
    costs: list[float]  # m·J
    has_ended: bool  # at its optimum


class Places(NamedTuple):
    """Each has a row for each run."""

    theta: np.ndarray
    cost: np.ndarray
    gradient: np.ndarray
    mean_share: np.ndarray  # the rows' curvatures there, as a share of those in the Hessian
    least_share: np.ndarray


class SharedHessian:
    def __init__(self, cost: LinearCost, theta: np.ndarray, rows: int, l2: np.ndarray) -> None:
        """At one θ, from so many rows. It is first tried in float32."""
        for rough, most_condition in ((True, ROUGH_CONDITION), (False, MOST_CONDITION)):
            self.curvature = Curvature.at(cost, theta, cost.sums(theta).curvatures, Form.WHOLE, rows, rough)
            if np.isfinite(self.curvature.matrix).all() and not self.curvature.is_far_from_zero(l2.min()):
                self.values, self.vectors = np.linalg.eigh(self.curvature.matrix[1:, 1:])
                if (self.values[0] + l2.min()) * most_condition > self.values[-1]:
                    break
        else:
            raise IllConditionedError
        self.l2, self.of_rows = l2, np.zeros(cost.m)  # the curvatures that it is made of
        self.of_rows[self.curvature.rows] = self.curvature.of_rows / self.curvature.share

    def inverse(self, of_intercept: np.ndarray, of_weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Each run's Newton step, if its own Hessian had these shares of this one."""
        step = self.curvature.centred(gradient)
        step[:, :1] /= of_intercept * self.curvature.of_intercepts
        step[:, 1:] = step[:, 1:] @ self.vectors / (of_weights * self.values + self.l2) @ self.vectors.T
        return self.curvature.uncentred(step)


def rows_for_hessian(cost: LinearCost, runs: int) -> int:
    """0 if so many runs would be quicker one after another."""
    seconds, n = min(runs, RUNS) * step_seconds(cost), cost.rows.X.shape[1]
    if cost.K > 1 or runs < FEWEST_RUNS or arrays.is_sparse(cost.rows.X) or PER_EIGEN_FLOP * n**3 > 8 * seconds:
        return 0
    form, rows, _ = affordable(cost, 2 * seconds)
    return rows if form is Form.WHOLE else 0


def ways(cost: LinearCost, l2: np.ndarray, rows: int, tolerance: float | None) -> list[Way]:
    """For up to `RUNS` values of λ, in order, with Hessians from so many rows. A run in trouble is left where it is."""
    l2, ones, zeros = l2[:, None], np.ones((len(l2), 1)), np.zeros((len(l2), cost.rows.X.shape[1] + 1))
    start, pairs, age = cost.sums(zeros[:1]), deque[tuple](maxlen=MEMORY), PASSES_PER_HESSIAN
    here = Places(zeros, start.loss * ones, start.gradient * ones, ones, ones)
    visits, going, has_ended = [(ones > 0, here.theta, here.cost)], ones > 0, ones < 0
    with suppress(IllConditionedError):
        while len(visits) < MOST_PASSES and going.any():
            middle = np.flatnonzero(going)[going.sum() // 2]
            if age == PASSES_PER_HESSIAN or not 0.5 < here.mean_share[middle] < 2:
                hessian, age = SharedHessian(cost, here.theta[middle, None], rows, l2), 0
                here = here._replace(mean_share=ones, least_share=0 * ones)
                pairs.clear()
            step = corrected(partial(hessian.inverse, here.mean_share, here.mean_share), pairs, here.gradient, _dots)
            gap, (size, goal) = _dots(step, here.gradient) / 2, goal_for(here.cost, start.loss, tolerance)
            if (ending := going & (gap <= goal)).any():
                bound = _dots(here.gradient, hessian.inverse(here.mean_share, here.least_share, here.gradient)) / 2
                ending &= is_proven(bound, size, tolerance)
            if (is_exact := ending & (gap > 0) & (gap <= GOAL * size)).any():  # as a step is, this near the optimum
                visits.append((is_exact, here.theta - step, here.cost - gap))
            has_ended, going = has_ended | ending, going & ~ending & (gap > 1e-15 * size)
            if going.any():
                led = len(visits) <= LED_PASSES and going[middle, 0]
                there = _places(cost, hessian, (here.theta - step)[[middle] if led else going[:, 0]], going[:, 0])
                moved, bent = there.theta - here.theta, there.gradient - here.gradient
                pairs.append((moved, bent, _dots(moved, bent)))  # a step that went too far still corrects the next
                fell = going & (there.cost < here.cost)
                here, age = Places(*(np.where(fell, new, old) for new, old in zip(there, here, strict=True))), age + 1
                visits.append((fell, here.theta, here.cost))
    took, thetas, costs = (np.stack(each, axis=1) for each in zip(*visits, strict=True))
    return [
        Way(thetas[run, some, None], costs[run, some, 0].tolist(), bool(has_ended[run, 0]))
        for run, some in enumerate(took[..., 0])
    ]


def _places(cost: LinearCost, hessian: SharedHessian, some: np.ndarray, wanted: np.ndarray) -> Places:
    """One pass over X, at a θ for each of the wanted runs or at one for them all. The other runs get NaN."""

    def of_block(block: Block) -> np.ndarray:
        slopes, totals = cost.terms.of_runs(block.scores(some), block.y_and_w, hessian.of_rows[block.rows])
        return np.column_stack([*totals, product(slopes, block.X)])

    def joined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.column_stack([np.minimum(a[:, 0], b[:, 0]), a[:, 1:] + b[:, 1:]])

    found = np.full((len(wanted), 2 * some.shape[1] + 3), np.nan)
    found[wanted] = np.column_stack([cost.summed(of_block, len(some), joined), some])
    least, curvature, loss, gradient, theta = np.split(found, [1, 2, 3, some.shape[1] + 3], axis=1)
    pull = hessian.l2 * theta
    pull[:, 0] = 0
    mean = curvature / hessian.curvature.of_intercepts
    return Places(theta, loss + _dots(pull, theta) / 2, gradient + pull, mean, least)


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ri,ri->r", a, b)[:, None]
