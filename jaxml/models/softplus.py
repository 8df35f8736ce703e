"""The curved part of log(1 + eᶻ) = max(z, 0) + log(1 + e^−|z|), in a form that a CPU can vectorize.

XLA's own `log1p` takes nearly twice as long as this series, and a Mosaic kernel on a GPU has none.
"""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml.compiling.exponentials import polynomial


@jax.custom_jvp
def softplus_tail(z: Array) -> Array:
    """log(1 + e^−|z|) = −log(1 − q) = q·(1 + q/2 + q²/3 + …) with q = g(−|z|), to a few units in the last place.

    Its slope is ∓q, so one exponential and one division serve both.
    """
    q = lax.logistic(-abs(z))
    terms = _shortened_series(20 if q.dtype == np.float64 else 9)
    return q * (polynomial(terms[::2], q * q) + q * polynomial(terms[1::2], q * q))  # two chains run side by side


@softplus_tail.defjvp
def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """At the corner, z = 0, it is the slope on the right."""
    q = lax.logistic(-abs(z := primals[0]))
    return softplus_tail(z), tangents[0] * jnp.where(z >= 0, -q, q)


@cache
def _shortened_series(terms: int) -> list[float]:
    """For 0 ≤ q ≤ ½ the series needs fifty terms. Written in Chebyshev polynomials, it needs under half as many."""
    series = np.polynomial.Polynomial(1 / np.arange(1, 57))
    shortened = series.convert(domain=[0, 0.5], kind=np.polynomial.Chebyshev).truncate(terms)
    return shortened.convert(kind=np.polynomial.Polynomial).coef.astype(np.float64).tolist()
