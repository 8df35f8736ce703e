"""Newton's method with an L1 penalty, for a model with one score a row.

Each step goes to the least point of the smooth part's quadratic plus the penalty itself. It takes only a working set
of the weights: those that are not zero, and those that the gradient pulls at hardest. On a wide table those are few.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from jaxml import arrays
from jaxml.cores import in_parallel, product, row_blocks
from jaxml.training.notices import OutOfSteps, Stalled
from jaxml.training.solver import End
from jaxml.training.solvers.newton.objective import MAX_TRIALS, Objective, Place
from jaxml.training.solvers.newton.quadratic import MOST_IN_A_MATRIX, Columns, Matrix, least_point, least_slopes

AIM, NEAR_ENOUGH = 1e-11, 1e-7  # shares of the gradient at zero: the one that is sought, and the one that will do
FEWEST_WEIGHTS, CHEAP_PRODUCTS = 64, 2e7  # a working set has so many, or as many as have a Hessian that is so cheap
FEWEST_SPARSE_WEIGHTS = 256
STEPS_WITHOUT_GAIN = 3


class Stand(NamedTuple):
    """θ, and m times J there."""

    theta: np.ndarray
    cost: float


@dataclass
class KinkedMinimizer:
    """One table, for one run after another. The objective is the smooth part, and has the run's other settings."""

    objective: Objective

    def __post_init__(self) -> None:
        summary, n, X = self.objective.data.summary, self.objective.data.features, self.objective.cost.rows.X
        self.mean, sizes = summary.mean[:n], np.hypot(summary.deviation, 1e-8 * summary.mean)[:n]
        self.scale = np.where(sizes > 0, sizes, 1)
        self.fewest, self.columns = max(FEWEST_WEIGHTS, int(np.sqrt(CHEAP_PRODUCTS / max(X.shape[0], 128)))), None
        if arrays.is_sparse(X):
            self.fewest, self.columns = FEWEST_SPARSE_WEIGHTS, X.T.tocsr()
            self.columns.sum_duplicates()

    def minimize(
        self, starts: list[np.ndarray], l1: float, steps: int, tolerance: float | None
    ) -> Iterator[Stand | End]:
        """Each point from the first of the `starts` on, and the end. The first step may be to another of them."""
        at_zero, places = self.objective.at(0 * starts[0]), [self.objective.at(start) for start in starts]
        yield _stand(places[0], l1)
        if not np.isfinite(places[0].cost):
            yield End(False)
            return
        here = min(places, key=lambda place: _stand(place, l1).cost) if steps else places[0]
        if here is not places[0]:
            yield _stand(here, l1)
        left = steps - (here is not places[0])
        is_near, taken = yield from self._descend(here, at_zero, l1, left, tolerance)
        why = OutOfSteps(steps) if taken == left else Stalled("newton", "float64", None)
        yield End(is_near, () if is_near else (why,))

    def _descend(
        self, here: Place, at_zero: Place, l1: float, steps: int, tolerance: float | None
    ) -> Generator[Stand, None, tuple[bool, int]]:
        """It returns whether it came near enough to the optimum, and in how many steps.

        Far from there a loss may have next to no curvature, which would ask for an endless step. So each row is given
        at least a share, `damping`, of the usual curvature. That falls with each whole step, and rises with any other.
        """
        w, slopes = self.objective.cost.rows.w, at_zero.gradient[0]
        usual, damping = w * (_curvatures(at_zero).sum() / w.sum() or 1), 0.01
        # A target far from zero makes the intercept's slope huge, and says nothing about how well its spread is fitted.
        first = max(abs(self._centred(slopes) / self.scale).max(initial=0), 1e-4 * abs(slopes[0]))
        goal, least, idle, taken = (tolerance or AIM) * first, np.inf, 0, 0
        while True:
            weights, slopes = here.theta[0, 1:], self._centred(here.gradient[0])
            size = max(abs(least_slopes(weights, slopes, l1) / self.scale).max(initial=0), abs(here.gradient[0, 0]))
            is_near = size <= max(goal, NEAR_ENOUGH * first)
            least, idle = (size, 0) if size < least / 2 or not is_near else (least, idle + 1)
            if not size > goal or taken == steps or idle >= STEPS_WITHOUT_GAIN:
                return is_near, taken
            chosen = self._working_set(weights, slopes, l1)
            is_settled = len(chosen) == len(weights) or len(chosen) < 1.5 * np.count_nonzero(weights)
            is_exact = is_settled and self.objective.data.model.is_least_squares
            share = 0 if is_exact else min(size / (first or size), 0.1)  # a rough quadratic is solved as roughly
            curvatures = np.maximum(_curvatures(here), damping * usual)
            step = self._step(here, chosen, curvatures, l1, max(size * share, goal / 3))
            there, length = self._line_search(here, step, l1)
            if there is None:
                return is_near, taken
            here, taken, damping = there, taken + 1, np.clip(damping / (30 if length == 1 else length), 1e-20, 1)
            yield _stand(here, l1)

    def _centred(self, gradient: np.ndarray) -> np.ndarray:
        """The weights' slopes, once the intercept has made up for each feature's mean."""
        return gradient[1:] - gradient[0] * self.mean

    def _working_set(self, weights: np.ndarray, slopes: np.ndarray, l1: float) -> np.ndarray:
        """Up to as many again as are not zero, with some to spare beside those that are pulled off zero now."""
        pulls, free = np.where(weights != 0, np.inf, (abs(slopes) - l1) / self.scale), np.count_nonzero(weights)
        count = free + min(free, 2 * (np.count_nonzero(pulls > 0) - free) + free // 10)
        return np.sort(np.argsort(-pulls)[: max(count, self.fewest)])

    def _step(self, here: Place, chosen: np.ndarray, curvatures: np.ndarray, l1: float, goal: float) -> np.ndarray:
        """The intercept has no penalty, so it is solved for: it follows the weights, about the rows' centre."""
        weights, slopes = (part[0, 1:][chosen] for part in (here.theta, here.gradient))
        hessian, centre = self._hessian(chosen, curvatures)
        found = least_point(hessian, weights, slopes - here.gradient[0, 0] * centre, l1, goal * self.scale[chosen])
        step = np.zeros(here.theta.shape)
        step[0, 0] = -here.gradient[0, 0] / curvatures.sum() - centre @ (found - weights)
        step[0, 1 + chosen] = found - weights
        return step

    def _hessian(self, chosen: np.ndarray, curvatures: np.ndarray) -> tuple[Matrix | Columns, np.ndarray]:
        cost, l2, roots, mean = self.objective.cost, self.objective.l2, np.sqrt(curvatures), self.mean[chosen]
        if self.columns is not None or len(chosen) > MOST_IN_A_MATRIX:
            from scipy.sparse import csr_array

            columns = csr_array(cost.rows.X[:, chosen].T) if self.columns is None else self.columns[chosen]
            centre = columns @ curvatures / curvatures.sum()
            columns.data *= roots[columns.indices]
            return Columns(columns, centre * np.sqrt(curvatures.sum()), l2), centre

        def of_block(rows: slice) -> Any:
            X = cost.rows.X[rows]
            design = np.empty((len(X), len(chosen) + 1))
            np.subtract(X if len(chosen) == X.shape[1] else X[:, chosen], mean, out=design[:, 1:])
            design[:, 0] = 1
            design *= roots[rows, None]
            return product(design.T, design)

        shares = row_blocks(cost.m, len(chosen), least=min(2 * len(chosen), 1024))
        products = reduce(iadd, in_parallel(lambda share: reduce(iadd, map(of_block, share)), shares))
        offset = products[0, 1:] / products[0, 0]
        return Matrix(products[1:, 1:] - np.outer(products[0, 1:], offset), l2), mean + offset

    def _line_search(self, here: Place, step: np.ndarray, l1: float) -> tuple[Place | None, float]:
        """A place that is lower, and the share of the step that leads there.

        Near the end the rounding of the cost hides the gain, which the slopes at the two ends still show.
        """

        def rise_by(gradient: np.ndarray, move: np.ndarray) -> float:
            return np.vdot(move, gradient) + l1 * (abs(here.theta + move) - abs(here.theta))[0, 1:].sum()

        cost, promise = _stand(here, l1).cost, min(rise_by(here.gradient, step), 0)
        for length in 0.25 ** np.arange(MAX_TRIALS):
            there = self.objective.place(here.theta + length * step)
            if (there.theta == here.theta).all():
                break
            rise = _stand(there, l1).cost - cost
            if abs(rise) <= 1e-7 * abs(cost):
                rise = rise_by((here.gradient + there.gradient) / 2, length * step)
            if rise <= 1e-4 * length * promise + 1e-13 * abs(cost):
                return there, length
        return None, 0


def _curvatures(place: Place) -> np.ndarray:
    assert place.curvatures is not None
    return place.curvatures


def _stand(place: Place, l1: float) -> Stand:
    return Stand(place.theta, place.cost + l1 * abs(place.theta[0, 1:]).sum())
