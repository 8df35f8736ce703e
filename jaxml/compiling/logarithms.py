"""Logarithms in float64 that a CPU can vectorize, right to a few units in the last place.

Before JAX 0.12, XLA calls a library for each element, and that keeps the rest of a loss from being vectorized too.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import JaxprEqn
from jax.extend.core.primitives import log1p_p, log_p

FRACTION_BITS = 52
LOWEST = np.sqrt(0.5).view(np.int64)  # the bits of the least fraction


def quicker(equation: JaxprEqn) -> Callable | None:
    if equation.primitive not in (log_p, log1p_p) or jax.__version_info__ >= (0, 12):
        return None
    answer: Any = equation.outvars[0].aval
    return None if answer.dtype != np.float64 else _log if equation.primitive is log_p else _log1p


def _log(x: Array, **settings: Any) -> Array:
    return _from_parts(x, x - 1)


def _log1p(x: Array, **settings: Any) -> Array:
    return _from_parts(1 + x, x)


def _from_parts(x: Array, less_one: Array) -> Array:
    """With x = 2ᵏ·f and √½ ≤ f < √2, log x = k·log 2 + 2·(s + s³/3 + s⁵/5 + …), where s = (f − 1) / (f + 1)."""
    k = (x.view(np.int64) - LOWEST) >> FRACTION_BITS
    above_one = jnp.where(k == 0, less_one, (x.view(np.int64) - (k << FRACTION_BITS)).view(np.float64) - 1)
    s, series = above_one / (above_one + 2), jnp.zeros_like(x)
    for power in range(19, 1, -2):
        series = (series + 2 / power) * (s * s)
    found = k.astype(np.int32).astype(np.float64) * np.log(2) + (2 * s + s * series)
    return jnp.where(x > 0, jnp.where(x < np.inf, found, x), jnp.where(x == 0, -np.inf, np.nan))
