"""Softmax regression: hₖ = e^zₖ / Σe^z with z = Θx, J = −Σ log h_y / m + λ·ΣΘ²/2m."""

from functools import cache

import jax.numpy as jnp
from jax import Array, nn

from jaxml.models import over_classes
from jaxml.models.model import Model
from jaxml.models.parts import one_hot, with_ones, without_bias
from jaxml.models.structure import LOG_LOSS, SMOOTH, declares


@declares(SMOOTH, LOG_LOSS)
def negative_log_likelihood(z: Array, y: Array) -> Array:
    """−log h_y = log Σe^z − z_y, with the largest score taken off them all so that nothing overflows."""
    z = z.T - over_classes.largest(z.T)[None, :]
    return jnp.log(over_classes.total(jnp.exp(z))) - over_classes.total(jnp.where(one_hot(y, len(z)) > 0, z, 0))


def gradient_by_hand(Theta: Array, X: Array, y: Array, l2: Array) -> Array:
    """∇J = ((H − Y)ᵀX + λΘ) / m, with Y one-hot, a column of ones in X and no penalty on column 0."""
    X = with_ones(X)
    error = nn.softmax(X @ Theta.T, axis=1) - one_hot(y, len(Theta)).T
    return (error.T @ X + l2 * without_bias(Theta)) / len(y)


@cache
def softmax() -> Model:
    """A classifier for K classes whose probabilities sum to 1, with Theta (K, n+1)."""
    return Model(negative_log_likelihood, by_hand=gradient_by_hand, task="multiclass", convex=True, name="softmax")
