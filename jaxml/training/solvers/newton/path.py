"""Many values of λ at once, for a model with one score a row.

A pass over X waits on memory, so it takes little longer for thirty runs than for five. All start from the optimum of
one λ, and share its Hessian: one eigendecomposition inverts it for every λ. BFGS corrects it for each run.
"""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxml.training.solvers.newton.curvature import MEMORY, Curvature, Form, corrected
from jaxml.training.solvers.newton.linear_cost import Block, LinearCost
from jaxml.training.solvers.newton.row_terms import RUNS, SHORT
from jaxml.training.solvers.newton.stopping import GOAL, goal_for, is_proven

FEWEST_RUNS = 4
MOST_PASSES = 40
MOST_CONDITION = 1e12  # the eigenvalues of a matrix that is not scaled keep few digits past this


class Way(NamedTuple):
    thetas: list[np.ndarray]
    costs: list[float]  # m·J


class Path:
    def __init__(self, cost: LinearCost, anchor: np.ndarray, rows: int) -> None:
        """The Hessian is taken at θ = `anchor`, from so many rows."""
        self.cost, self.anchor, self.sums = cost, anchor, cost.sums(anchor)
        self.curvature = Curvature.at(cost, anchor, self.sums.curvatures, Form.WHOLE, rows, rough=False)
        values, self.vectors = np.linalg.eigh(self.curvature.matrix[1:, 1:])
        self.values, self.shares = values.clip(0), cost.in_shares(SHORT, RUNS)
        self.of_rows = np.zeros(cost.m)  # the curvatures that it is made of
        self.of_rows[self.curvature.rows] = self.curvature.of_rows / self.curvature.share

    def ways(self, l2: np.ndarray, first_cost: float, tolerance: float | None) -> Iterator[tuple[Way, bool]]:
        """For each λ, the points that lowered its cost, and whether the last is proven to be its optimum."""
        for first in range(0, len(l2), RUNS):
            yield from self._descend(l2[first : first + RUNS, None], first_cost, tolerance)

    def _descend(self, l2: np.ndarray, first_cost: float, tolerance: float | None) -> Iterator[tuple[Way, bool]]:
        ways, pairs = [Way([], []) for _ in l2], deque[tuple](maxlen=MEMORY)
        theta, has_ended = np.repeat(self.anchor, len(l2), axis=0), np.zeros(len(l2), bool)
        cost, gradient = _penalized(theta, l2, self.sums.loss, self.sums.gradient)
        mean_share, least_share = np.ones((2, len(l2), 1))
        going = ((self.values[0] + l2) * MOST_CONDITION > self.values[-1])[:, 0]

        def note(runs: np.ndarray, theta: np.ndarray, cost: np.ndarray) -> None:
            for run in np.flatnonzero(runs & (cost < first_cost)).tolist():
                ways[run].thetas.append(theta[run, None])
                ways[run].costs.append(cost[run])

        for _ in range(MOST_PASSES):
            step = corrected(partial(self._inverse, mean_share, l2), pairs, gradient, _dots)
            gap, (size, goal) = _dots(step, gradient)[:, 0] / 2, goal_for(cost, first_cost, tolerance)
            bound = _dots(gradient, self._inverse(least_share, l2, gradient, mean_share))[:, 0] / 2
            ending = going & (gap <= goal) & is_proven(bound, size, tolerance)
            is_exact = ending & (gap > 0) & (gap <= GOAL * size)  # as the last step is, this near the optimum
            note(ending & ~is_exact & (not pairs), theta, cost)
            note(is_exact, theta - step, cost - gap)
            has_ended, going = has_ended | ending, going & ~ending
            if not going.any():
                break
            there, found = theta - step, np.zeros((len(l2), theta.shape[1] + 3))
            found[going] = self._pass(there[going])
            there_cost, there_gradient = _penalized(there, l2, found[:, 0], found[:, 3:])
            going &= there_cost < cost
            pairs.append((-step, there_gradient - gradient, _dots(step, gradient - there_gradient)))
            theta, cost, gradient, mean_share, least_share = there, there_cost, there_gradient, *found.T[1:3, :, None]
            note(going, theta, cost)
        return zip(ways, has_ended.tolist(), strict=True)

    def _inverse(
        self, share: np.ndarray, l2: np.ndarray, gradient: np.ndarray, of_intercept: np.ndarray | None = None
    ) -> np.ndarray:
        """Each run's Newton step, if its Hessian were a `share` of the anchor's."""
        step = self.curvature.centred(gradient)
        step[:, 1:] = (step[:, 1:] @ self.vectors / (share * self.values + l2)) @ self.vectors.T
        step[:, :1] /= (share if of_intercept is None else of_intercept) * self.curvature.of_intercepts
        return self.curvature.uncentred(step)

    def _pass(self, theta: np.ndarray) -> np.ndarray:
        """A row for each run: its loss; the mean and the least share of the anchor's curvatures; and its gradient."""

        def of_block(block: Block) -> np.ndarray:
            losses, slopes, curvatures = self.cost.terms.first(block.scores(theta), block.y_and_w)
            least = np.fmin.reduce(curvatures / self.of_rows[block.rows], axis=1, initial=np.inf)
            return np.column_stack([losses @ block.y_and_w[-1], curvatures.sum(axis=1), least, block.chained(slopes)])

        found = np.concatenate(self.cost.each_share(lambda blocks: np.array(list(map(of_block, blocks))), self.shares))
        total = found.sum(axis=0)
        total[:, 1], total[:, 2] = total[:, 1] / self.curvature.of_intercepts, found[..., 2].min(axis=0)
        return total


def _penalized(theta: np.ndarray, l2: np.ndarray, loss: np.ndarray | float, gradient: np.ndarray) -> tuple:
    pull = l2 * theta
    pull[:, 0] = 0
    return loss + _dots(pull, theta)[:, 0] / 2, gradient + pull


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ri,ri->r", a, b)[:, None]
