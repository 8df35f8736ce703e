"""When Newton's method stops. Its decrement, ∇JᵀH⁻¹∇J / 2, is the distance to the optimum's cost."""

from typing import Any

import numpy as np

GOAL = 1e-11  # a run stops this near the optimum's cost, as a share of it, and then takes one more step
PROVEN = 1e-7  # and has converged if it is shown to be this near, with a matrix that is no larger than the Hessian
STILL = 0.1  # near an optimum, a step moves no score by more than this


def goal_for(cost: Any, first_cost: Any, tolerance: float | None) -> tuple[Any, Any]:
    """The size of cost that those shares are of, and the decrement at which to stop. Either may be of several runs."""
    fall = first_cost - cost
    size = np.maximum(abs(cost), 1e-6 * fall)
    return size, np.maximum(GOAL * size, tolerance**2 * fall) if tolerance else GOAL * size


def is_proven(bound: Any, size: Any, tolerance: float | None) -> Any:
    return bound <= max(PROVEN, tolerance or 0) * size
