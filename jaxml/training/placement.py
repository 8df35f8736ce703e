"""Lay rows out in equal blocks on a device."""

from functools import partial
from math import ceil, prod
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxml.cores import in_parallel, row_blocks
from jaxml.precision import full_precision
from jaxml.training.resident import Resident
from jaxml.training.rows import Rows

T = TypeVar("T")

ALIGNMENT = 64  # bytes; XLA uses a host array in place only if it starts on such a boundary


def in_blocks(rows: Rows, block: int, dtype: np.dtype, share: int = 0, shares: int = 1) -> Rows:
    """One of several equal shares of the rows, shaped (blocks, block, ...).

    The last block is filled with a real row at weight 0, because a row of zeros could give a NaN gradient.
    """
    total, features = rows.X.shape
    length = ceil(total / shares / block) * block
    start = min(share * length, total)
    real = min(length, total - start)
    if isinstance(rows.X, Resident):
        with full_precision():
            return _blocks_on_device(Rows(*(part.array for part in rows)), block, dtype, start, length)
    laid = Rows(*(_aligned((length, *part.shape[1:]), dtype) for part in rows))

    def copy(slices: list[slice]) -> None:
        here = slice(slices[0].start, slices[-1].stop)
        for target, source in zip(laid, rows, strict=True):
            target[here] = source[start:][here]

    if real:
        in_parallel(copy, row_blocks(real, features))
    laid.X[real:], laid.y[real:], laid.w[real:] = rows.X[0], rows.y[0], 0
    return _cut(laid, block)


def padded(rows: Rows, length: int, start: int = 0) -> Rows:
    """`length` rows from `start` on, filled up in the same way, inside compiled code."""
    X, y, w = (part[start : start + length] for part in rows)

    def filled(part: jax.Array, filler: jax.Array) -> jax.Array:
        return jnp.concatenate([part, jnp.broadcast_to(filler, (length - len(part), *part.shape[1:]))])

    return Rows(filled(X, rows.X[0]), filled(y, rows.y[0]), filled(w, jnp.zeros((), w.dtype)))


def on_device(arrays: T, device: jax.Device) -> T:
    with full_precision():
        return jax.device_put(arrays, device)


@partial(jax.jit, static_argnums=(1, 2, 3, 4))
def _blocks_on_device(rows: Rows, block: int, dtype: np.dtype, start: int, length: int) -> Rows:
    return _cut(Rows(*(part.astype(dtype) for part in padded(rows, length, start))), block)


def _cut(rows: Rows, block: int) -> Rows:
    return Rows(*(part.reshape(len(part) // block, block, *part.shape[1:]) for part in rows))


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = prod(shape) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)
