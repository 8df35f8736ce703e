"""Raise the dual of a linear SVM one β at a time, as Hsieh and others do, for rows that are mostly zeros.

It keeps w = Xᵀβ, so a step reads only one row's entries, and there is no kernel matrix. A single β cannot move and
keep Σβ = 0. So the dual is charged ½·ρ·(Σβ)², and b, the multiplier of that sum, follows it until it vanishes.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml import arrays
from jaxml.compiling.compiler import Compiler
from jaxml.models.parts import Numbers
from jaxml.training.rows import aligned
from jaxml.training.solvers.svm.smo import at

PASSES = 6  # between two looks at every row, the rows that can move take as many steps as so many passes over all
MOST_TURNS = 64  # of one row between two looks
OVERSHOOT = 1.5  # times the step that is best by itself. Up to 2 the dual still rises, and hard cases go twice as fast


class Entries(NamedTuple):
    """A CSR matrix and its rows' squared lengths, in arrays of the few sizes that are ever compiled."""

    starts: Numbers
    columns: Numbers
    values: Numbers
    squares: Numbers

    @classmethod
    def of(cls, X: Any) -> Entries:
        size, room = _room(max(X.shape) + 1, 2**14), _room(X.nnz, 2**22)
        squares = X.power(2) @ np.ones(X.shape[1])
        parts = (X.indptr, size, np.int64), (X.indices, room, np.int32), (X.data, room, float), (squares, size, float)
        return cls(*(_within(*part) for part in parts))


class Position(NamedTuple):
    beta: Numbers
    w: Numbers
    b: Numbers
    total: Numbers  # Σβ


def steps(
    X: Entries, t: Array, upper: Array, now: Position, order: Array, count: Array, rho: Array, pace: Array
) -> Any:
    """A step for each of the first `count` rows in `order`. Each also moves b by `pace` times ρ·Σβ."""

    def step(k: Array, now: Position) -> Position:
        i = at(order, k)
        start, end, sign, old = at(X.starts, i), at(X.starts, i + 1), at(t, i), at(now.beta, i)

        def with_term(entry: Array, f: Array) -> Array:
            return f + at(X.values, entry) * at(now.w, at(X.columns, entry))

        def with_move(entry: Array, w: Array) -> Array:
            column = at(X.columns, entry)
            return _put(w, at(w, column) + (new - old) * at(X.values, entry), column)

        f = lax.fori_loop(start, end, with_term, now.b + rho * now.total)
        new = sign * jnp.clip(sign * (old + OVERSHOOT * (sign - f) / (at(X.squares, i) + rho)), 0, at(upper, i))
        w, total = lax.fori_loop(start, jnp.where(new == old, start, end), with_move, now.w), now.total + (new - old)
        return Position(_put(now.beta, new, i), w, now.b + pace * rho * total, total)

    return lax.fori_loop(jnp.zeros_like(count), count, step, now)


def positions(
    X: Any, laid: Entries, t: np.ndarray, upper: np.ndarray, beta: np.ndarray, b: float
) -> Iterator[tuple[Position, np.ndarray]]:
    """From β and b on, and without end: a position, and each row's margin t·f there."""
    (m, n), size, rng = X.shape, len(laid.squares), np.random.default_rng(0)
    rho = laid.squares[:m].mean() / 100 + 10 / upper.sum()  # with a tiny C, b must move on a tiny Σβ
    fixed = laid, _within(t, size, float), _within(upper, size, float)
    now = Position(arrays.filled(beta, (size,)), arrays.filled(beta @ X, (size,)), np.float64(b), beta.sum())
    moving, turns = np.arange(m), 1
    while True:
        order = rng.permuted(np.tile(moving, (turns, 1)), axis=1).ravel()
        how = _within(order, PASSES * size, np.int32), np.int64(len(order)), rho, np.float64(1 / len(moving))
        now = Compiler().call(steps, (), *fixed, now, *how)
        alpha, margins = t * now.beta[:m], t * (X @ now.w[:n] + now.b)
        yield now._replace(beta=now.beta[:m], w=now.w[:n]), margins
        # A row at a bound rests, unless it is pulled off it, or nearly so beside the strongest pull.
        pull = np.where(alpha == 0, 1 - margins, np.where(alpha == upper, margins - 1, abs(1 - margins)))
        moving = np.flatnonzero(pull >= min(-pull.max() / 10, pull.max()))
        turns = min(PASSES * m // len(moving), MOST_TURNS)


def _put(array: Array, value: Array, index: Array) -> Array:
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def _room(count: int, least: int) -> int:
    return least if count <= least else _room(count, 4 * least)


def _within(values: np.ndarray, size: int, dtype: Any) -> np.ndarray:
    """At the start of a longer array. The rest is never read, and takes no memory."""
    longer = aligned((size,), np.dtype(dtype))
    longer[: len(values)] = values
    return longer
