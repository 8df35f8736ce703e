"""Two Pallas Mosaic GPU kernels for Hopper. Importing this package imports Pallas."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax

from jaxml.precision import full_precision
from jaxml.training.backend.gpu.mosaic import on_chip, one_pass

__all__ = ["lowers", "on_chip", "one_pass"]


def lowers(function: Callable, static: tuple, *args: Any) -> bool:
    """Whether Mosaic can lower function(*static, *args) for CUDA. It needs no GPU."""
    leaves, structure = jax.tree.flatten(args)
    return _lowers(function, static, structure, tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves))


@lru_cache(maxsize=64)
def _lowers(function: Callable, static: tuple, structure: Any, leaves: tuple) -> bool:
    try:
        with full_precision():
            jax.jit(partial(function, *static)).trace(*structure.unflatten(leaves)).lower(lowering_platforms=("cuda",))
    except Exception:  # Mosaic has no one type for what it cannot do, and a fault in the model shows again in XLA
        return False
    return True
