"""Softmax regression: hₖ = e^zₖ / Σe^z with z = Θx, J = −Σ log h_y / m + λ·ΣΘ²/2m."""

from functools import cache

from jax import Array, nn

from jaxml.models.model import Model
from jaxml.models.parts import one_hot, with_ones, without_bias
from jaxml.models.structure import LOG_LOSS, SMOOTH, declares


@declares(SMOOTH, LOG_LOSS)
def negative_log_likelihood(z: Array, y: Array) -> Array:
    """−log h_y = log Σe^z − z_y."""
    return -(one_hot(y, z.shape[1]) * nn.log_softmax(z.T, axis=0)).sum(axis=0)


def gradient_by_hand(Theta: Array, X: Array, y: Array, l2: Array) -> Array:
    """∇J = ((H − Y)ᵀX + λΘ) / m, with Y one-hot, a column of ones in X and no penalty on column 0."""
    X = with_ones(X)
    error = nn.softmax(X @ Theta.T, axis=1) - one_hot(y, len(Theta)).T
    return (error.T @ X + l2 * without_bias(Theta)) / len(y)


@cache
def softmax() -> Model:
    """A classifier for K classes whose probabilities sum to 1, with Theta (K, n+1)."""
    return Model(negative_log_likelihood, by_hand=gradient_by_hand, task="multiclass", convex=True, name="softmax")
