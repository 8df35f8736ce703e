"""Sequential minimal optimization: raise the dual by moving two of its variables at a time.

With β = α·t, the dual is D = tᵀβ − ½βᵀKβ, where Σβ = 0 and each β lies between its `low` and its `high`. Its gradient
is g = t − Kβ. A step raises βᵢ and lowers βⱼ by as much, for the pair that Fan, Chen and Lin's second-order rule picks.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxml.training.solvers.entries import at


def steps(
    K: Array, diagonal: Array, low: Array, high: Array, beta: Array, g: Array, least_gain: Array, most: Array
) -> tuple[Array, Array, Array]:
    """β, g and the number of steps, after `most` steps or once no step is worth `least_gain`."""
    places, flat = jnp.arange(len(g), dtype=jnp.int32), 1e-12 * diagonal.max() + 1e-100

    def best(values: Array) -> tuple[Array, Array]:
        """argmax and max, as two plain reductions, which XLA runs ten times as fast as its argmax."""
        top = values.max()
        return jnp.where(values == top, places, len(g) - 1).min(), top

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        beta, g, count, _ = state
        i, steepest = best(jnp.where(beta < high, g, -jnp.inf))
        Ki, slopes = at(K, i), steepest - g
        curvatures = jnp.maximum(at(diagonal, i) + diagonal - 2 * Ki, flat)
        j, gain = best(jnp.where((beta > low) & (slopes > 0), slopes**2 / curvatures, 0))
        curvature = jnp.maximum(at(diagonal, i) + at(diagonal, j) - 2 * at(Ki, j), flat)
        room = jnp.minimum(at(high, i) - at(beta, i), at(beta, j) - at(low, j))
        size = jnp.clip((steepest - at(g, j)) / curvature, 0, room)
        beta = jnp.clip(beta + jnp.where(places == i, size, jnp.where(places == j, -size, 0)), low, high)
        return beta, g - size * (Ki - at(K, j)), count + 1, gain

    start: tuple[Array, ...] = beta, g, jnp.zeros_like(most), jnp.full_like(least_gain, jnp.inf)
    beta, g, count, _ = lax.while_loop(lambda state: (state[2] < most) & (state[3] > least_gain), step, start)
    return beta, g, count
