"""eˣ and the sigmoid in plain arithmetic, which a CPU gets through in about 60% of the time of XLA's own.

Both are right to a few units in the last place. An answer under four times the least normal number may be zero.
Each ends in a barrier, because XLA does not vectorize a sum over classes that has so much arithmetic fused into it.
"""

from math import comb, log, perm

import jax.numpy as jnp
from jax import Array, lax

PADE_DEGREES = {"float32": 3, "float64": 6}  # the least whose error is below rounding
LOG_2_HIGH, LOG_2_LOW = 355 / 512, -2.1219444005469058e-4  # their sum is log 2, and multiples of the first are exact


def exp(x: Array) -> Array:
    numerator, denominator = _as_fraction(x)
    return lax.optimization_barrier(numerator / denominator)


def sigmoid(z: Array) -> Array:
    """1 / (1 + e^−z), with a single division."""
    numerator, denominator = _as_fraction(-z)
    return lax.optimization_barrier(denominator / (denominator + numerator))


def _as_fraction(x: Array) -> tuple[Array, Array]:
    """eˣ = 2ⁿ·eʳ with a whole n and |r| ≤ ½·log 2, and eʳ is Padé's P(r) / P(−r).

    Both sides are halved, since 2ⁿ alone may overflow where eˣ does not.
    """
    limits, degree = jnp.finfo(x.dtype), PADE_DEGREES[x.dtype.name]
    least, most = limits.minexp * log(2), (limits.maxexp + 0.25) * log(2)
    x = jnp.where(x < least, least, x)  # unlike a maximum, this is one instruction
    x = jnp.where(x > most, most, x)
    n = lax.round(x * (1 / log(2)), lax.RoundingMethod.TO_NEAREST_EVEN)
    r = x - n * LOG_2_HIGH - n * LOG_2_LOW
    terms = [comb(degree, k) / perm(2 * degree, k) for k in range(degree + 1)]
    even, odd = polynomial(terms[::2], r * r), r * polynomial(terms[1::2], r * r)
    # The sum has the exponent of 2ⁿ⁻¹ in its last bits, from where it is shifted into place.
    bits = lax.bitcast_convert_type(n + (2.0**limits.nmant - limits.minexp), f"int{limits.bits}")
    return lax.bitcast_convert_type(bits << limits.nmant, x.dtype) * (even + odd), (even - odd) / 2


def polynomial(coefficients: list[float], x: Array) -> Array:
    """By Horner's rule. `jnp.polyval` would make a loop of it."""
    total = coefficients[-1] * x + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total
