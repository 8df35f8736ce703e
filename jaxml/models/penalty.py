"""The course's penalty, ½·Σθ² over the weights, and which parameters those are."""

import re
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.models.parts import Params, without_bias
from jaxml.models.structure import RIDGE, declares
from jaxml.settings import strength

L2 = strength("l2", section="model", symbol="λ", noun="penalty")

_NOT_A_WEIGHT = re.compile(r"(?<![a-z])(b|bias|biases|intercept|offset|scale)(?![a-z])", re.IGNORECASE)


@declares(RIDGE)
def half_sum_of_squares(params: Params) -> Array:
    """½·Σθ², with no bias in the sum.

    In the course's layout, which is one array or a chain of layers, the bias is entry 0 of the last axis. In any
    other tree the biases are arrays of their own, and `half_sum_of_squared_weights` tells them apart.
    """
    layers = jax.tree.leaves(params)
    chained = all(np.ndim(a) == np.ndim(b) == 2 and b.shape[1] == len(a) + 1 for a, b in pairwise(layers))
    if not chained or (len(layers) == 1 and isinstance(params, dict)):
        return half_sum_of_squared_weights(params)
    return sum(jnp.sum(without_bias(jnp.atleast_1d(theta)) ** 2) for theta in layers) / jnp.array(2.0)


def half_sum_of_squared_weights(params: Params) -> Array:
    """½·Σw² over the weights of any tree of parameters.

    An array that is named like a bias or a scale is no weight. Nor is a vector beside matrices, or a lone number
    beside vectors.

    >>> float(half_sum_of_squared_weights({"w": np.array([3.0, 4.0]), "b": np.array([9.0])}))
    12.5
    """
    named = jax.tree.leaves_with_path(params)
    leaves = [leaf for path, leaf in named if not _NOT_A_WEIGHT.search(jax.tree_util.keystr(path[-1:]))]
    least = min(max(map(_rank, leaves), default=0), 2)
    return sum(jnp.sum(leaf**2) for leaf in leaves if _rank(leaf) >= least) / jnp.array(2.0)


def ridge(theta: np.ndarray) -> Any:
    """The same penalty of θ in the course's layout, on the host."""
    return np.sum(theta[..., 1:] ** 2) / 2


def _rank(leaf: Any) -> int:
    return 0 if np.shape(leaf) == (1,) else np.ndim(leaf)
