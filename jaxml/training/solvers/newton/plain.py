"""Newton's method as the textbook has it, for a small table: find the whole Hessian, solve, step, and repeat.

It gives up at the first sign of trouble, and leaves that run to the `Minimizer`.
"""

import jax
import numpy as np

from jaxml.training.solvers.newton.curvature import FAR_FROM_ZERO, SMALLEST_PIVOT, between_classes, without_shifts
from jaxml.training.solvers.newton.linear_cost import LinearCost
from jaxml.training.solvers.newton.stopping import GOAL, STILL, goal_for, is_proven

MOST_STEPS = 20
MOST_ENTRIES = 2**17  # of X, so that it stays in a core's cache


class Plain:
    """It works on centred columns, so its intercept is the score of the average row."""

    def __init__(self, cost: LinearCost) -> None:
        X, _, w = cost.rows
        self.cost, self.design = cost, np.ones((X.shape[1] + 1, cost.m))
        with np.errstate(all="ignore"):
            self.centre = w @ X / w.sum()
            np.subtract(X.T, self.centre[:, None], out=self.design[1:])

    def way(self, l2: float, steps: int, tolerance: float | None) -> tuple[np.ndarray, list[float]] | None:
        """Each θ from zero to the optimum, and m·J there."""
        design, y_and_w, K = self.design, self.cost.y_and_w, self.cost.K
        penalty = np.full((K, len(design)), l2)
        penalty[:, 0] = 0
        thetas, costs, shifts = [np.zeros(penalty.shape)], list[float](), False
        with jax.enable_x64(True), np.errstate(all="ignore"):
            for _ in range(min(steps, MOST_STEPS)):
                losses, slopes, curvatures = self.cost.terms.second(thetas[-1] @ design, y_and_w)
                pull = penalty * thetas[-1]
                costs.append(float(losses[0] @ y_and_w[-1] + np.vdot(pull, thetas[-1]) / 2))
                if len(costs) == 1:
                    shifts = K > 1 and abs(curvatures.sum(axis=1)).max() < 1e-10 * curvatures.max()
                elif not costs[-1] < costs[-2]:
                    return None
                gradient = (slopes @ design.T + pull).ravel()
                hessian = (design * curvatures[0]) @ design.T if K == 1 else between_classes(design, curvatures)
                hessian = without_shifts(hessian, K) if shifts else hessian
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
            if not (gap >= 0 and self._keeps_digits(diagonal.reshape(K, -1), scaled)):
                return None
            if abs(step.reshape(K, -1) @ design).max() > STILL:  # some rows may be separable, or far out
                return None
        if 1e-28 * size < gap <= GOAL * size:
            costs.append(costs[-1] - gap)  # the last step is exact, this near the optimum
        found = np.array(thetas[: len(costs)])
        found[..., 0] -= found[..., 1:] @ self.centre
        return found, costs

    def _keeps_digits(self, diagonal: np.ndarray, scaled: np.ndarray) -> bool:
        try:
            least_pivot = np.linalg.cholesky(scaled).diagonal().min() ** 2
        except np.linalg.LinAlgError:
            return False
        return (
            least_pivot >= SMALLEST_PIVOT and (diagonal[:, 1:] > FAR_FROM_ZERO * self.centre**2 * diagonal[:, :1]).all()
        )
