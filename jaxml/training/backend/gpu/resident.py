"""Rows that were given on a GPU, and the passes over them that are made there.

Outside `full_precision`, JAX would round a float64 array to float32, so every use of the arrays is inside it.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import ceil
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml import arrays
from jaxml.compiling.compiler import Compiler
from jaxml.models.parts import with_ones
from jaxml.moments import Moments
from jaxml.precision import full_precision
from jaxml.training.backend.blocks import on_device, padded
from jaxml.training.backend.gpu.card import Card, bytes_in_use, memory_of
from jaxml.training.rows import Blocks, HeldRows, Room, Rows

FEWEST_NUMBERS = 2**18  # a smaller table is copied to the host sooner than these passes are launched
BLOCK_NUMBERS = 2**25  # held in float64 at a time
HOST_SECONDS = 5e-9  # to bring one number to the host, widen it to float64 and make a few passes over it
COMPILE_SECONDS = 0.05  # a pass that saves less on each call is not worth a program of its own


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
        with np.errstate(all="ignore"):
            return Moments.merged(jax.device_get(list(self.each_block(_moments, (products,)))))

    def triangles(self, mean: np.ndarray) -> list[np.ndarray]:
        return jax.device_get(list(self.each_block(_triangle, (), mean)))

    def in_blocks(self, block: int, dtype: np.dtype, share: int = 0, shares: int = 1, room: Room = Room()) -> Blocks:  # noqa: B008
        start, length = self.share_of(block, share, shares)
        copy_fits = length * (self.features + 2) * dtype.itemsize < memory_of(self.device) - bytes_in_use(self.device)
        if any(room) or not copy_fits:
            return HeldRows(*self.on_host()).in_blocks(block, dtype, share, shares, room)
        return self._launch(_in_blocks, (block, dtype, start, length), self._whole)

    def is_quicker_in_place(self, flops: float) -> bool:
        """Whether so much float64 arithmetic on the device takes less time than bringing the rows to the host."""
        card = Card() if self.device.platform == "cpu" else Card.of(self.device)
        return COMPILE_SECONDS + flops / card.flops(8) < HOST_SECONDS * self.X.size

    def each_block(self, function: Callable, static: tuple, *args: Any, per_row: int = 0) -> Iterator[Any]:
        """function(*static, rows, *args) for each block of the rows, in float64 and on the device.

        `per_row` is how many numbers the function computes from a row, if that is more than its features.
        """
        longest = max(BLOCK_NUMBERS // max(self.features + 1, per_row), 4 * (self.features + 1))
        size = ceil(len(self) / ceil(len(self) / longest))
        for start in range(0, len(self), size):
            yield self._launch(_of_block, (function, static, size), self._whole, np.int64(start), *args)

    @cached_property
    def _whole(self) -> Rows:
        """Weights that are all 1 are not copied to the device."""
        return Rows(self.X, *on_device((self.y, None if (self.w == 1).all() else self.w), self.device))

    def _launch(self, function: Callable, static: tuple, *args: Any) -> Any:
        return Compiler(self.device).launch(function, static, *args)


def _weighted(rows: Rows) -> Rows:
    return rows._replace(w=jnp.ones(len(rows.y))) if rows.w is None else rows


def _of_block(function: Callable, static: tuple, size: int, rows: Rows, start: Array, *args: Any) -> Any:
    """The last block starts early, so that it is as long as the others. The rows that it repeats get no weight."""
    first = jnp.minimum(start, len(rows.y) - size)
    X, y, w = (lax.dynamic_slice_in_dim(part, first, size).astype(np.float64) for part in _weighted(rows))
    return function(*static, Rows(X, y, jnp.where(first + jnp.arange(size) >= start, w, 0)), *args)


def _moments(products: bool, rows: Rows) -> Moments:
    table, w = jnp.column_stack([rows.X, rows.y]), rows.w[:, None]
    offset = (w * (table - table[:1])).sum(axis=0) / w.sum()
    centred = jnp.sqrt(w) * (table - table[:1] - offset[None, :])
    squares = centred.T @ centred if products else (centred**2).sum(axis=0)
    return Moments(w.sum(), table[0], offset, squares)  # type: ignore[arg-type]


def _triangle(rows: Rows, mean: Array) -> Array:
    centred = jnp.column_stack([rows.X, rows.y]) - mean[None, :]
    return jnp.linalg.qr(jnp.sqrt(rows.w)[:, None] * with_ones(centred), mode="r")


def _in_blocks(block: int, dtype: np.dtype, start: int, length: int, rows: Rows) -> Blocks:
    return Blocks.of(Rows(*(part.astype(dtype) for part in padded(_weighted(rows), length, start))), block)
