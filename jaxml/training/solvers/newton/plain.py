"""Newton's method as the textbook has it: find the whole Hessian, solve, step, and repeat.

That suits a small table, or one on a GPU. It gives up at the first sign of trouble, and leaves that run to the
`Minimizer`.
"""

from typing import Any, Protocol

import jax
import numpy as np

from jaxml.training.solvers.newton.curvature import FAR_FROM_ZERO, SMALLEST_PIVOT, between_classes, without_shifts
from jaxml.training.solvers.newton.linear_cost import LinearCost
from jaxml.training.solvers.newton.stopping import GOAL, STILL, goal_for, is_proven

MOST_STEPS = 20
MOST_ENTRIES = 2**17  # of X, so that it stays in a core's cache


class Design(Protocol):
    """The rows with centred columns after a column of ones, so that θ's intercept is the score of the average row."""

    centre: np.ndarray

    def sums(self, theta: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        """Σ w·loss, its gradient and its Hessian."""

    def largest_score(self, theta: np.ndarray) -> float:
        """In size."""


class OnHost:
    def __init__(self, cost: LinearCost) -> None:
        X, _, w = cost.rows
        self.cost, self.columns = cost, np.ones((X.shape[1] + 1, cost.m))
        with np.errstate(all="ignore"):
            self.centre = w @ X / w.sum()
            np.subtract(X.T, self.centre[:, None], out=self.columns[1:])

    def sums(self, theta: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        columns, y_and_w = self.columns, self.cost.y_and_w
        losses, slopes, curvatures = self.cost.terms.second(theta @ columns, y_and_w)
        hessian = (columns * curvatures[0]) @ columns.T if len(theta) == 1 else between_classes(columns, curvatures)
        return losses[0] @ y_and_w[-1], slopes @ columns.T, hessian

    def largest_score(self, theta: np.ndarray) -> float:
        return abs(theta @ self.columns).max()


def way(
    design: Design, start: np.ndarray, l2: float, steps: int, tolerance: float | None
) -> tuple[np.ndarray, list[float]] | None:
    """Each θ from `start`, which is (K, n + 1), to the optimum, and m·J there."""
    (K, size_of_row), penalty = start.shape, np.full(start.shape, l2)
    thetas, costs, shifts = [start.astype(np.float64)], list[float](), False
    penalty[:, 0] = 0
    with jax.enable_x64(True), np.errstate(all="ignore"):
        thetas[0][:, 0] += thetas[0][:, 1:] @ design.centre
        for _ in range(min(steps, MOST_STEPS)):
            (loss, gradient, hessian), pull = design.sums(thetas[-1]), penalty * thetas[-1]
            costs.append(float(loss + np.vdot(pull, thetas[-1]) / 2))
            if len(costs) == 1 and K > 1:
                of_intercepts = hessian[::size_of_row, ::size_of_row]
                shifts = abs(of_intercepts.sum(axis=1)).max() < 1e-10 * of_intercepts.max()
                if shifts and np.vdot(pull.sum(axis=0), thetas[0].mean(axis=0)) > GOAL * costs[0]:
                    return None  # the penalty would fall along a direction that the steps keep out of
            elif len(costs) > 1 and not costs[-1] < costs[-2]:
                return None
            gradient, hessian = (gradient + pull).ravel(), without_shifts(hessian, K) if shifts else hessian
            diagonal = hessian.ravel()[:: len(hessian) + 1]
            diagonal += penalty.ravel()
            scale = diagonal**-0.5  # so that the units of the features do not matter
            scaled = hessian * scale * scale[:, None]
            try:
                step = scale * np.linalg.solve(scaled, scale * gradient)
            except np.linalg.LinAlgError:
                return None
            gap, (size, goal) = float(step @ gradient) / 2, goal_for(costs[-1], costs[0], tolerance)
            thetas.append(thetas[-1] - step.reshape(K, -1))
            if gap <= goal and is_proven(gap, size, tolerance):
                break
        else:
            return None
        if not (gap >= 0 and _keeps_digits(design.centre, diagonal.reshape(K, -1), scaled)):
            return None
        if design.largest_score(step.reshape(K, -1)) > STILL:  # some rows may be separable, or far out
            return None
    if 1e-28 * size < gap <= GOAL * size:
        costs.append(costs[-1] - gap)  # the last step is exact, this near the optimum
    found = np.array(thetas[: len(costs)])
    found[..., 0] -= found[..., 1:] @ design.centre
    return found, costs


def _keeps_digits(centre: np.ndarray, diagonal: np.ndarray, scaled: np.ndarray) -> bool:
    try:
        least_pivot = np.linalg.cholesky(scaled).diagonal().min() ** 2
    except np.linalg.LinAlgError:
        return False
    return least_pivot >= SMALLEST_PIVOT and (diagonal[:, 1:] > FAR_FROM_ZERO * centre**2 * diagonal[:, :1]).all()
