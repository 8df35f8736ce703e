"""Logistic regression: h = g(θᵀx), J = −Σ(y·log h + (1 − y)·log(1 − h))/m + λ·Σθ²/2m."""

from functools import cache

import jax.numpy as jnp
from jax import Array

from jaxml.models.model import Model
from jaxml.models.parts import with_ones, without_bias
from jaxml.models.softplus import softplus_tail
from jaxml.models.structure import LOG_LOSS, SMOOTH, declares
from jaxml.models.tasks import sigmoid


@declares(SMOOTH, LOG_LOSS)
def cross_entropy(z: Array, y: Array) -> Array:
    """−y·log g(z) − (1 − y)·log(1 − g(z)), written as max(z, 0) − yz + log(1 + e^−|z|) so that it never overflows.

    The max and the |z| both have a corner at z = 0, where every run starts, and both take their slope from its right.
    With `jnp.maximum` the value is the same, but autodiff gives the wrong slope there.
    """
    return jnp.where(z >= 0, 1 - y, -y) * z + softplus_tail(z)


def gradient_by_hand(theta: Array, X: Array, y: Array, l2: Array) -> Array:
    """∇J = (Xᵀ(g(Xθ) − y) + λθ) / m, with a column of ones in X and θ₀ left out of the penalty."""
    X = with_ones(X)
    return (X.T @ (sigmoid(X @ theta) - y) + l2 * without_bias(theta)) / len(y)


@cache
def logistic() -> Model:
    """A classifier for two classes, with theta (n+1,).

    >>> float(logistic().cost([0, 0], X=[[1], [2]], y=[0, 1]))  # log 2
    0.693147180559945...
    """
    return Model(cross_entropy, by_hand=gradient_by_hand, task="binary", convex=True, name="logistic")
