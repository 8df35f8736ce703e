"""Linear regression: h = θᵀx, J = Σ(h − y)²/2m + λ·Σθ²/2m."""

from functools import cache

from jax import Array

from jaxml.models.model import Model
from jaxml.models.parts import squared_error, with_ones, without_bias


def gradient_by_hand(theta: Array, X: Array, y: Array, l2: Array) -> Array:
    """∇J = (Xᵀ(Xθ − y) + λθ) / m, with a column of ones in X and θ₀ left out of the penalty."""
    X = with_ones(X)
    return ((X @ theta.T - y).T @ X + l2 * without_bias(theta)) / len(y)


@cache
def linear() -> Model:
    """Least squares, with theta (n+1,), or a row of it for each of several targets.

    >>> float(linear().cost([0, 1], X=[[1], [2]], y=[1, 4]))
    1.0
    """
    return Model(squared_error, by_hand=gradient_by_hand, convex=True, name="linear")
