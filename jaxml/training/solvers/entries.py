"""Compiled loops that move one variable at a time, and so read one line of a sparse matrix at a time.

Their arrays come in a few sizes, so that a new table compiles nothing. Room that is never written takes no memory.
"""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml.models.parts import Numbers
from jaxml.training.rows import aligned

OVERSHOOT = 1.5  # times the step that is best by itself. Any up to 2 is a gain, and hard cases go twice as fast

at = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)


def put(array: Array, index: Array, value: Array) -> Array:
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def turns(rng: np.random.Generator, variables: np.ndarray, count: int) -> np.ndarray:
    """So many passes over them, each in an order of its own. A fixed order is slow where lines are much alike."""
    return rng.permuted(np.tile(variables, (count, 1)), axis=1).ravel()


def within(values: np.ndarray, size: int, dtype: Any = float) -> np.ndarray:
    """At the start of a longer array, whose other entries must never be read."""
    longer = aligned((size,), np.dtype(dtype))
    longer[: len(values)] = values
    return longer


class Entries(NamedTuple):
    """A CSR matrix that has each entry once, and the squared length of each of its lines."""

    starts: Numbers
    places: Numbers
    values: Numbers
    squares: Numbers

    @classmethod
    def of(cls, matrix: Any) -> Entries:
        size, room = _room(max(matrix.shape) + 1, 2**15), _room(matrix.nnz, 2**20)
        starts, places = within(matrix.indptr, size, np.int64), within(matrix.indices, room, np.int32)
        squares = type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)  # `power` copies more
        return cls(starts, places, within(matrix.data, room), within(squares.sum(axis=1), size))

    @property
    def size(self) -> int:
        """Of a vector that goes with either of its axes."""
        return len(self.starts)

    def dot(self, line: Array, vector: Array) -> Array:
        def with_term(entry: Array, total: Array) -> Array:
            place, value = self._entry(entry)
            return total + value * at(vector, place)

        return lax.fori_loop(at(self.starts, line), at(self.starts, line + 1), with_term, jnp.zeros((), vector.dtype))

    def added(self, line: Array, times: Array, vector: Array) -> Array:
        """The vector plus a multiple of a line. A multiple of zero takes no time."""

        def with_term(entry: Array, vector: Array) -> Array:
            place, value = self._entry(entry)
            return put(vector, place, at(vector, place) + times * value)

        start = at(self.starts, line)
        return lax.fori_loop(start, jnp.where(times == 0, start, at(self.starts, line + 1)), with_term, vector)

    def _entry(self, number: Array) -> tuple[Array, Array]:
        """Its place and value. The masks change nothing, but spare XLA's checks, which are half of a loop's work."""
        number &= len(self.values) - 1
        return at(self.places, number) & (self.size - 1), at(self.values, number)


def _room(count: int, least: int) -> int:
    """A power of two."""
    return least if count <= least else _room(count, 4 * least)
