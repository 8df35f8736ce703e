"""Rows that were given on a GPU, and the passes over them that are made there.

Outside `full_precision`, JAX would round a float64 array to float32, so every use of the arrays is inside it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml import arrays
from jaxml.moments import Moments
from jaxml.precision import full_precision
from jaxml.training.backend.blocks import on_device, padded
from jaxml.training.backend.gpu.card import bytes_in_use, memory_of
from jaxml.training.rows import Blocks, HeldRows, Room, Rows

FEWEST_NUMBERS = 2**18  # a smaller table is copied to the host sooner than these passes are launched
BLOCK_NUMBERS = 2**25  # held in float64 at a time


def on_accelerator(array: Array) -> bool:
    return all(device.platform != "cpu" for device in array.devices())


def kept_on_device(X: Any, y: Any, weights: Any, checked_targets: Callable, name: str) -> HeldRows | None:
    """The rows, if X is a table of real numbers that is best left on its device. y and the weights are small."""
    if not isinstance(X, Array) or isinstance(X, jax.core.Tracer):
        return None
    if X.ndim != 2 or X.size < FEWEST_NUMBERS or X.dtype.kind == "c" or len(X.devices()) > 1 or not on_accelerator(X):
        return None
    with full_precision():
        X = on_device(X if X.dtype in (np.float32, np.float64) else X.astype(np.float64), *X.devices())
        y, w = checked_targets(y, len(X)), arrays.as_weights(weights, len(X)).astype(np.float64)
        if not w.all():
            if not jnp.isfinite(X).all():
                arrays.require_finite(np.asarray(X), name)
            X, y, w = (part[np.flatnonzero(w)] for part in (X, y, w))
    return ResidentRows(X, y, w)


class ResidentRows(HeldRows):
    """X is on the device, and comes to the host only through `on_host`."""

    @property
    def device(self) -> jax.Device:  # type: ignore[override]
        return self.X.device

    def on_host(self, some: Any = slice(None)) -> Rows:
        with full_precision():
            return Rows(np.asarray(self.X[some]), self.y[some], self.w[some])

    def moments(self, products: bool) -> Moments:
        with full_precision(), np.errstate(all="ignore"):
            return Moments.merged(jax.device_get([_moments(table, w, products) for table, w in self._tables()]))

    def triangles(self, mean: np.ndarray) -> list[np.ndarray]:
        with full_precision():
            return jax.device_get([_triangle(table, w, mean) for table, w in self._tables()])

    def in_blocks(self, block: int, dtype: np.dtype, share: int = 0, shares: int = 1, room: Room = Room()) -> Blocks:  # noqa: B008
        start, length = self.share_of(block, share, shares)
        copy_fits = length * (self.features + 2) * dtype.itemsize < memory_of(self.device) - bytes_in_use(self.device)
        if any(room) or not copy_fits:
            return HeldRows(*self.on_host()).in_blocks(block, dtype, share, shares, room)
        with full_precision():
            return _in_blocks(Rows(self.X, self.y, self.w), block, dtype, start, length)

    def _tables(self) -> Iterator[tuple[Array, np.ndarray]]:
        """[X y] in float64 and its weights, a block at a time."""
        size = max(BLOCK_NUMBERS // (self.features + 1), 4 * (self.features + 1))
        for start in range(0, len(self), size):
            yield _table(self.X, self.y[start : start + size], start), self.w[start : start + size]


@jax.jit
def _table(X: Array, y: Array, start: Array) -> Array:
    return jnp.column_stack([lax.dynamic_slice_in_dim(X, start, len(y)).astype(np.float64), y.astype(np.float64)])


@partial(jax.jit, static_argnums=2)
def _moments(table: Array, w: Array, products: bool) -> Moments:
    offset = w @ (table - table[:1]) / w.sum()
    centred = jnp.sqrt(w)[:, None] * (table - table[:1] - offset[None, :])
    squares = centred.T @ centred if products else (centred**2).sum(axis=0)
    return Moments(w.sum(), table[0], offset, squares)  # type: ignore[arg-type]


@jax.jit
def _triangle(table: Array, w: Array, mean: Array) -> Array:
    return jnp.linalg.qr(jnp.sqrt(w)[:, None] * jnp.column_stack([jnp.ones_like(w), table - mean[None, :]]), mode="r")


@partial(jax.jit, static_argnums=(1, 2, 3, 4))
def _in_blocks(rows: Rows, block: int, dtype: np.dtype, start: int, length: int) -> Blocks:
    return Blocks.of(Rows(*(part.astype(dtype) for part in padded(rows, length, start))), block)
