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
from jaxml.training.solvers.entries import OVERSHOOT, Entries, at, put, turns, within

PASSES = 6  # between two looks at every row, the rows that can move take as many steps as so many passes over all
MOST_TURNS = 64  # of one row between two looks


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
        sign, old, f = at(t, i), at(now.beta, i), X.dot(i, now.w) + now.b + rho * now.total
        new = sign * jnp.clip(sign * (old + OVERSHOOT * (sign - f) / (at(X.squares, i) + rho)), 0, at(upper, i))
        total = now.total + (new - old)
        return Position(put(now.beta, i, new), X.added(i, new - old, now.w), now.b + pace * rho * total, total)

    return lax.fori_loop(jnp.zeros_like(count), count, step, now)


def positions(
    X: Any, laid: Entries, t: np.ndarray, upper: np.ndarray, beta: np.ndarray, b: float
) -> Iterator[tuple[Position, np.ndarray]]:
    """From β and b on, and without end: a position, and each row's margin t·f there."""
    (m, n), size, rng = X.shape, laid.size, np.random.default_rng(0)
    rho = laid.squares[:m].mean() / 100 + 10 / upper.sum()  # with a tiny C, b must move on a tiny Σβ
    fixed = laid, within(t, size), within(upper, size)
    now = Position(arrays.filled(beta, (size,)), arrays.filled(beta @ X, (size,)), np.float64(b), beta.sum())
    moving, count = np.arange(m), 1
    while True:
        order = turns(rng, moving, count)
        how = within(order, PASSES * size, np.int32), np.int64(len(order)), rho, np.float64(1 / len(moving))
        now = Compiler().call(steps, (), *fixed, now, *how)
        alpha, margins = t * now.beta[:m], t * (X @ now.w[:n] + now.b)
        yield now._replace(beta=now.beta[:m], w=now.w[:n]), margins
        # A row at a bound rests, unless it is pulled off it, or nearly so beside the strongest pull.
        pull = np.where(alpha == 0, 1 - margins, np.where(alpha == upper, margins - 1, abs(1 - margins)))
        moving = np.flatnonzero(~(pull < min(-pull.max() / 10, pull.max())))  # never none, even after an overflow
        count = min(PASSES * m // len(moving), MOST_TURNS)
