"""The least point of a quadratic plus l1·Σ|θ|, by coordinate descent: each weight in turn goes to its own best value.

That crawls among features that are much alike. So once it has had some turns, they alternate with a leap, which solves
for all the weights that are not zero as if they kept their signs.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml import arrays
from jaxml.compiling.compiler import Compiler
from jaxml.training.backend.plan import rung
from jaxml.training.rows import aligned
from jaxml.training.solvers.cholesky import Cholesky
from jaxml.training.solvers.entries import OVERSHOOT, Entries, at, put, turns, within

MOST_IN_A_MATRIX = 4096  # weights
TURNS = 8  # that each weight has between two looks at the slopes
FEW = 512  # more weights begin with two turns each, which is often enough
LOOKS_BEFORE_LEAPS, MOST_LOOKS = 6, 100
TINY = np.finfo(float).tiny  # the curvature of a column of zeros
FLAT = 1e-13  # a curvature under this share of a column's sum of squares may be rounding error


def least_slopes(weights: np.ndarray, slopes: np.ndarray, l1: float) -> np.ndarray:
    """With the penalty. A weight at zero has none unless the loss pulls harder than the penalty."""
    return np.where(weights == 0, slopes - slopes.clip(-l1, l1), slopes + l1 * np.sign(weights))


def least_point(
    hessian: Matrix | Columns, weights: np.ndarray, slopes: np.ndarray, l1: float, goals: Any
) -> np.ndarray:
    """From the weights and the quadratic's slopes there, until each least slope is within its goal."""
    count, rng = len(weights), np.random.default_rng(0)
    for look in range(MOST_LOOKS):
        if (abs(pulls := least_slopes(weights, slopes, l1)) <= goals).all():
            break
        if look >= LOOKS_BEFORE_LEAPS and count <= MOST_IN_A_MATRIX:
            hessian = hessian if isinstance(hessian, Matrix) else hessian.as_matrix()
            weights, slopes = hessian.leap(weights, slopes, l1)
        order = turns(rng, np.flatnonzero((weights != 0) | (pulls != 0)), TURNS if look or count < FEW else 2)
        now = (arrays.filled(part, (hessian.size,)) for part in (weights, slopes))
        how = within(order, TURNS * hessian.size, np.int32), np.int64(len(order)), np.float64(l1)
        weights, slopes = hessian.descend(*now, *how)
    return weights


class Matrix:
    """The Hessian as it is written, for a few thousand weights at most."""

    def __init__(self, products: np.ndarray, l2: float) -> None:
        count, self.size = len(products), rung(len(products), 1, unit=128)
        self.padded = aligned((self.size, self.size), np.dtype(float))  # the rows below the matrix are never read
        self.matrix, self.padded[:count, count:] = self.padded[:count, :count], 0
        self.matrix[:] = products
        np.fill_diagonal(self.matrix, np.maximum((1 + FLAT) * products.diagonal() + l2, TINY))

    def descend(self, *args: Any) -> Any:
        return (part[: len(self.matrix)] for part in Compiler().call(_by_matrix, (), self.padded, *args))

    def leap(self, weights: np.ndarray, slopes: np.ndarray, l1: float) -> tuple[np.ndarray, np.ndarray]:
        """It stays where it is if rounding would make the cost rise, as it may on dependent columns."""
        free = np.flatnonzero(weights)
        among, found = self.matrix[np.ix_(free, free)], weights.copy()
        if not free.size or (factor := Cholesky.of(among, 1e-12 * among.diagonal())) is None:
            return weights, slopes
        found[free] = _with_signs_kept(factor, weights[free], slopes[free] + l1 * np.sign(weights[free]))
        change = self.matrix @ (found - weights)
        rise = (slopes + change / 2) @ (found - weights) + l1 * (abs(found) - abs(weights)).sum()
        return (found, slopes + change) if rise <= 0 else (weights, slopes)


class Columns:
    """The Hessian AAᵀ − ccᵀ + λI of a sparse A, with a line for each weight. c makes up for not centring them."""

    def __init__(self, A: Any, c: np.ndarray, l2: float) -> None:
        self.A, self.c, self.l2, self.entries = A, c, l2, Entries.of(A)
        self.size = self.entries.size

    def descend(self, weights: np.ndarray, slopes: np.ndarray, *how: Any) -> tuple[np.ndarray, np.ndarray]:
        (count, m), fixed = self.A.shape, (self.entries, within(self.c, self.size), np.float64(self.l2))
        found, scores, along = Compiler().call(_by_columns, (), *fixed, weights, slopes, *how)
        change = self.A @ scores[:m] - along * self.c + self.l2 * (found - weights)[:count]
        return found[:count], slopes[:count] + change

    def as_matrix(self) -> Matrix:
        return Matrix((self.A @ self.A.T).toarray() - np.outer(self.c, self.c), self.l2)


def _with_signs_kept(factor: Cholesky, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Newton's step. A weight that reaches zero on the way is held there, and the others aim for their new best.

    With some weights held, the inverse of the Hessian is H⁻¹ − CᵀC, where C has a line for each of those.
    """
    step, C = -factor.solve(slopes), np.empty((len(weights), len(weights)))
    for held in range(len(weights)):
        reaches = np.where(step * weights < 0, -weights / step, np.inf)
        if (length := reaches[j := reaches.argmin()]) >= 1:
            return np.where(weights == 0, 0, weights + step)
        weights, step = np.where((reaches == length) | (weights == 0), 0, weights + length * step), (1 - length) * step
        column = factor.solve(1.0 * (np.arange(len(weights)) == j)) - C[:held, j] @ C[:held]
        if not column[j] > 0:
            break
        step, C[held] = step - step[j] / column[j] * column, column / np.sqrt(column[j])
    return weights


def _best(weight: Array, slope: Array, curvature: Array, l1: Array) -> Array:
    """Soft thresholding, after Newton's step for one weight."""
    pull = curvature * weight - slope
    return (pull - jnp.clip(pull, -l1, l1)) / curvature


def _by_matrix(matrix: Array, weights: Array, slopes: Array, order: Array, count: Array, l1: Array) -> tuple:
    def step(k: Array, now: tuple) -> tuple:
        (weights, slopes), j = now, at(order, k)
        line, old = at(matrix, j), at(weights, j)
        new = _best(old, at(slopes, j), at(line, j), l1)
        return put(weights, j, new), slopes + (new - old) * line

    return lax.fori_loop(jnp.zeros_like(count), count, step, (weights, slopes))


def _by_columns(
    A: Entries, c: Array, l2: Array, start: Array, slopes: Array, order: Array, count: Array, l1: Array
) -> tuple:
    """It keeps Aᵀδ and cᵀδ, for the change δ of the weights from `start`, where the slopes were found."""

    def step(k: Array, now: tuple) -> tuple:
        (weights, scores, along), j = now, at(order, k)
        old, squares = at(weights, j), at(A.squares, j)
        slope = at(slopes, j) + A.dot(j, scores) - along * at(c, j) + l2 * (old - at(start, j))
        new = _best(old, slope, jnp.maximum(squares - at(c, j) ** 2, FLAT * squares + TINY) / OVERSHOOT + l2, l1)
        return put(weights, j, new), A.added(j, new - old, scores), along + (new - old) * at(c, j)

    return lax.fori_loop(jnp.zeros_like(count), count, step, (start, jnp.zeros_like(start), jnp.zeros_like(l1)))
