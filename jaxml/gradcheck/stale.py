"""jax.jit freezes the globals and the closure of a function when it first compiles it. A check must see today's."""

from collections.abc import Callable

import jax
import numpy as np


def discard_stale_compilations(evaluate: Callable[[], np.ndarray]) -> None:
    """Empty JAX's caches if a function gives another answer with compilation than without it."""
    compiled = evaluate()
    with jax.disable_jit():
        current = evaluate()
    allowed = 1e-10 * np.abs(np.nan_to_num(current)).max()
    if np.allclose(compiled, current, rtol=0, atol=allowed, equal_nan=True):
        return
    if np.array_equal(compiled, evaluate(), equal_nan=True):  # a random function differs from itself too
        jax.clear_caches()
