"""Rows that were given on a GPU, and the passes over them that are made there."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml.precision import full_precision

FEWEST_NUMBERS = 2**18  # a smaller table is copied to the host sooner than these passes are launched
BLOCK_NUMBERS = 2**25  # held in float64 at a time


class Resident:
    """A device array that the host can read like a NumPy one. Indexing copies only what it selects.

    Outside `full_precision`, JAX would round a float64 array to float32, so the bare array is never handed out.
    """

    def __init__(self, array: Array) -> None:
        self.array, self.shape, self.ndim, self.dtype = array, array.shape, array.ndim, array.dtype

    def __len__(self) -> int:
        return len(self.array)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def __getitem__(self, index: Any) -> np.ndarray:
        with full_precision():
            return np.asarray(self.array[index])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self.array), name)

    def min(self) -> float:
        with full_precision():
            return float(self.array.min())

    def sum(self) -> float:
        with full_precision():
            return float(self.array.sum())


def on_accelerator(array: Array) -> bool:
    return all(device.platform != "cpu" for device in array.devices())


def stays(X: Any) -> bool:
    """Whether X is a table of real numbers that is best left on its device."""
    if not isinstance(X, Array) or isinstance(X, jax.core.Tracer):
        return False
    is_table = X.ndim == 2 and X.size >= FEWEST_NUMBERS and X.dtype.kind != "c"
    return is_table and len(X.devices()) == 1 and on_accelerator(X)


def distinct(labels: Resident) -> np.ndarray:
    with full_precision():
        return np.asarray(jnp.unique(labels.array))


def renamed(labels: Resident, found: np.ndarray, names: np.ndarray) -> Resident:
    """names[i] for each label that is found[i]."""
    with full_precision():
        return Resident(_renamed(labels.array, found, names))


@jax.jit
def _renamed(labels: Array, found: Array, names: Array) -> Array:
    return names[jnp.searchsorted(found, labels, method="scan_unrolled")]


def sums(rows: Any, centre: np.ndarray, gram: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each block, the weighted sums of [X y] − centre, and of its products or only its squares."""
    with full_precision():
        return jax.device_get([_sums(table, gram) for table in _tables(rows, centre)])


@partial(jax.jit, static_argnums=1)
def _sums(table: Array, gram: bool) -> tuple[Array, Array]:
    root_w, rest = table[:, :1], table[:, 1:]
    return (root_w * rest).sum(axis=0), rest.T @ rest if gram else (rest * rest).sum(axis=0)


def triangles(rows: Any, centre: np.ndarray) -> list[np.ndarray]:
    """For each block, R of its table."""
    with full_precision():
        return jax.device_get([jnp.linalg.qr(table, mode="r") for table in _tables(rows, centre)])


def _tables(rows: Any, centre: np.ndarray) -> Iterator[Array]:
    """√w·[1, [X y] − centre] in float64, a block at a time."""
    size = max(BLOCK_NUMBERS // len(centre), 4 * len(centre))
    for start in range(0, len(rows.y), size):
        yield _table([part.array for part in rows], centre, start, min(size, len(rows.y) - start))


@partial(jax.jit, static_argnums=3)
def _table(rows: list[Array], centre: Array, start: Array, size: int) -> Array:
    X, y, w = (lax.dynamic_slice_in_dim(part, start, size).astype(np.float64) for part in rows)
    return jnp.sqrt(w)[:, None] * jnp.column_stack([jnp.ones_like(w), jnp.column_stack([X, y]) - centre[None, :]])
