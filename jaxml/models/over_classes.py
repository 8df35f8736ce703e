"""The sum and the maximum over each example's classes, in a form that a CPU can vectorize.

XLA works on many examples at a time only if it can write out the whole sum for one of them, with everything that its
terms are computed from. A longer sum would be up to eight times slower, so it is taken a few classes at a time.
"""

from collections.abc import Callable
from functools import partial
from math import ceil

import jax
import jax.numpy as jnp
from jax import Array, lax

AT_A_TIME = 16  # where a term takes a few operations


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def total(terms: Array, at_a_time: int = AT_A_TIME) -> Array:
    """terms.sum(axis=0), for a (K, m) array."""
    return _reduced(jnp.sum, jnp.add, 0, at_a_time, terms)


@total.defjvp
def _(at_a_time: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return total(primals[0], at_a_time), tangents[0].sum(axis=0)


def largest(scores: Array) -> Array:
    """scores.max(axis=0), as a constant that no derivative passes through."""
    return _reduced(jnp.max, jnp.maximum, -jnp.inf, AT_A_TIME, lax.stop_gradient(scores))


def _reduced(reduce: Callable, join: Callable, of_none: float, at_a_time: int, terms: Array) -> Array:
    if len(terms) <= at_a_time:
        return reduce(terms, axis=0)
    return _in_groups(reduce, join, of_none, ceil(len(terms) / at_a_time), terms)


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _in_groups(reduce: Callable, join: Callable, of_none: float, groups: int, terms: Array) -> Array:
    size, of_some = len(terms) // groups, partial(reduce, axis=0, initial=of_none)

    def one_by_one(terms: Array) -> Array:
        def with_group(i: Array, so_far: Array) -> Array:
            return join(so_far, of_some(lax.dynamic_slice_in_dim(terms, i * size, size)))

        whole = len(terms) // size
        return lax.fori_loop(0, whole, with_group, of_some(terms[whole * size :]))

    return lax.platform_dependent(terms, cpu=one_by_one, default=of_some)
