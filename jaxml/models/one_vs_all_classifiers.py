"""One-vs-all: a logistic regression for each class against the rest, trained together. J is the sum of their costs."""

from functools import cache

from jax import Array, nn

from jaxml.models import over_classes
from jaxml.models.logistic_regression import cross_entropy
from jaxml.models.model import Model
from jaxml.models.parts import one_hot, with_ones, without_bias
from jaxml.models.structure import LOG_LOSS, SMOOTH, declares


@declares(SMOOTH, LOG_LOSS)
def summed_cross_entropy(z: Array, y: Array) -> Array:
    """Σₖ −yₖ·log g(zₖ) − (1 − yₖ)·log(1 − g(zₖ)), where yₖ is 1 for the row's class."""
    return over_classes.total(cross_entropy(z.T, one_hot(y, z.shape[1])), at_a_time=3)  # each term is long


def shares(z: Array) -> Array:
    """g(zₖ) / Σg(z): the K separate answers scaled to sum to 1, by way of logs in case all are tiny."""
    return nn.softmax(nn.log_sigmoid(z), axis=1)


def gradient_by_hand(Theta: Array, X: Array, y: Array, l2: Array) -> Array:
    """∇J = ((g(XΘᵀ) − Y)ᵀX + λΘ) / m, with Y one-hot, a column of ones in X and no penalty on column 0."""
    X = with_ones(X)
    error = nn.sigmoid(X @ Theta.T) - one_hot(y, len(Theta)).T
    return (error.T @ X + l2 * without_bias(Theta)) / len(y)


@cache
def one_vs_all() -> Model:
    """Exercise 3's classifier for K classes, with Theta (K, n+1)."""
    return Model(
        summed_cross_entropy,
        response=shares,
        by_hand=gradient_by_hand,
        task="multiclass",
        convex=True,
        name="one_vs_all",
    )
