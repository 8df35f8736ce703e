"""The Hessian of a model with linear scores, or as much of it as is worth its time.

Each form is taken about the centre of the rows, where the intercept is least tied to the weights. A form that leaves
out how the classes are tied to each other gives each class a centre of its own.
"""

from collections import deque
from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxml import arrays
from jaxml.cores import product
from jaxml.training.solvers.cholesky import Cholesky
from jaxml.training.solvers.newton.linear_cost import Block, LinearCost

MAX_ORDER = 6000  # of a matrix that is factored
SMALLEST_PIVOT = 1e-9
FAR_FROM_ZERO = 1e-8  # a column whose variance is under this share of its mean's square loses its digits in a score
MEMORY = 20  # the steps that correct a Hessian
ROUGH_CONDITION = 1e4  # up to this, a Hessian from products in float32 is right to about a percent

# Rough seconds on two cores. They only weigh a Hessian against some more steps.
PER_CALL, PER_ENTRY, PER_SCORE, PER_FLOP, PER_EIGEN_FLOP = 1e-4, 5e-10, 4e-9, 2e-11, 2.4e-10


class Form(IntEnum):
    DIAGONAL = 0
    SHARED = 1  # one matrix for all the classes, with a multiplier for each
    WHOLE = 2


class IllConditionedError(Exception):
    """The Hessian has lost too many digits in these coordinates."""


class Recipe(NamedTuple):
    """How to find a Hessian, and about how long that takes."""

    form: Form
    rows: int
    seconds: float = 0.0


def step_seconds(cost: LinearCost) -> float:
    return 1.5 * PER_CALL + cost.entries * max(PER_ENTRY, 4 * cost.K * PER_FLOP) + cost.m * cost.K * PER_SCORE


def affordable(cost: LinearCost, seconds: float) -> Recipe:
    """The best form that can be had in this time, and the rows to take it from. More rows would gain little."""
    n, K = cost.rows.X.shape[1] + 1, cost.K
    for form in (Form.WHOLE, Form.SHARED) if K > 1 else (Form.WHOLE,):
        size, products, passes = (K * n, K * (K + 1), K + 1) if form is Form.WHOLE and K > 1 else (n, 1, 1)
        fixed = min(passes, 2) * PER_CALL + size**3 * (PER_FLOP / 2 if form is Form.WHOLE else PER_EIGEN_FLOP)
        per_row = products * (n * n * PER_FLOP / 4 + 2 * n * PER_ENTRY) + passes * K * PER_SCORE
        rows = min(int((seconds - fixed) / per_row), cost.m, (500 if K == 1 else 100) * size + 2000)
        if size <= MAX_ORDER and rows >= min(cost.m, 10 * size + 500):
            rows = rows if 2 * rows < cost.m else cost.m
            return Recipe(form, rows, fixed + rows * per_row)
    return Recipe(Form.DIAGONAL, cost.m if arrays.is_sparse(cost.rows.X) or cost.m < 8000 else cost.m // 4)


class Curvature(NamedTuple):
    """The Hessian of Σ w·loss, without the penalty."""

    form: Form
    centre: np.ndarray  # (K, n)
    matrix: np.ndarray
    of_intercepts: np.ndarray  # (K,)
    share: float  # of the rows, that it was taken from
    rows: Any  # which those were
    of_rows: np.ndarray  # the curvature of each
    is_rough: bool  # its products were taken in float32

    @classmethod
    def at(cls, cost: LinearCost, theta: np.ndarray, known: Any, form: Form, count: int, rough: bool) -> Curvature:
        """From `count` rows. `known` has the curvature of every row, or is None where a row has several scores."""
        share = count / cost.m
        rows: Any = slice(None)
        if count < cost.m:
            rows = np.sort(np.random.default_rng(0).choice(cost.m, count, replace=False, shuffle=False))
            cost = cost.sample(rows)
        diagonal = _diagonals(cost, theta) if known is None else np.abs(known[None, rows])
        weights = diagonal.sum(axis=0)
        totals, sums = diagonal.sum(axis=1), cost.summed(lambda block: product(diagonal[:, block.rows], block.X))
        centre = sums.sum(axis=0) / max(totals.sum(), 1e-300)
        dtype: Any = np.float32 if rough else np.float64

        def of_block(block: Block) -> np.ndarray:
            if form is Form.DIAGONAL:
                return _diagonal(block.X, centre, diagonal[:, block.rows])
            design = np.empty((block.X.shape[0], len(centre) + 1), dtype)
            design[:, 0] = 1
            np.subtract(block.X.toarray() if arrays.is_sparse(block.X) else block.X, centre, out=design[:, 1:])
            if form is Form.SHARED or cost.K == 1:
                design *= np.sqrt(weights[block.rows], dtype=dtype)[:, None]
                return product(design.T, design)
            curvatures = cost.terms.second(block.scores(theta), block.y_and_w).curvatures
            return between_classes(design.T.copy(), curvatures.astype(dtype, copy=False))

        matrix, apart = cost.summed(of_block).astype(np.float64), np.zeros(sums.shape)
        if cost.K > 1 and form is not Form.WHOLE:
            np.divide(sums - totals[:, None] * centre, totals[:, None], out=apart, where=totals[:, None] > 0)
            if form is Form.SHARED:
                matrix[1:, 1:] -= apart.T @ (totals[:, None] * apart)
            else:
                matrix[:, 1:] = np.maximum(matrix[:, 1:] - totals[:, None] * apart**2, 1e-3 * matrix[:, 1:])
        return cls(form, centre + apart, matrix / share, totals / share, share, rows, weights, rough)

    def least_share_left(self, now: np.ndarray | None) -> float:
        """A number c such that the Hessian is at least c times this one, where the rows' curvatures are `now`."""
        if now is None:
            return 0.0
        return float(np.divide(now[self.rows], self.of_rows, np.ones(len(self.of_rows)), where=self.of_rows > 0).min())

    def centred(self, gradient: np.ndarray) -> np.ndarray:
        centred = gradient.copy()
        centred[:, 1:] -= gradient[:, :1] * self.centre
        return centred

    def uncentred(self, step: np.ndarray) -> np.ndarray:
        step[:, 0] -= (step[:, 1:] * self.centre).sum(axis=1)
        return step

    def inverse(self, penalty: Any, shifts: bool, strict: bool) -> Callable[[np.ndarray], np.ndarray]:
        """The function from a gradient to Newton's step.

        penalty:  the penalty's Hessian for the weights of one class: λ, or a matrix.
        shifts:   whether adding a number to all of a row's scores changes nothing, as with the softmax. The step is
                  then kept out of that direction.
        strict:   raise IllConditionedError, rather than damp a Hessian that has lost its digits.
        """
        n = self.centre.shape[1]
        added = np.append(0, penalty.diagonal() if np.ndim(penalty) else np.full(n, penalty))
        if strict and self.is_far_from_zero(added[1:]):
            raise IllConditionedError
        if self.form is Form.WHOLE:
            solve = self._whole(penalty, added, shifts, strict)
        elif self.form is Form.SHARED:
            solve = self._shared(added)
        else:
            diagonal = self.matrix + added
            solve = partial(np.multiply, np.where(diagonal > 0, 1 / np.maximum(diagonal, 1e-300), 0))

        def step_for(gradient: np.ndarray) -> np.ndarray:
            step = self.uncentred(solve(self.centred(gradient - gradient.mean(axis=0) if shifts else gradient)))
            return step - step.mean(axis=0) if shifts else step

        return step_for

    def is_far_from_zero(self, penalty: Any) -> bool:
        """Whether some column varies so little beside its size that the scores lose their digits."""
        diagonal = self.matrix if self.form is Form.DIAGONAL else self.matrix.diagonal()
        spread = diagonal.reshape(-1, self.centre.shape[1] + 1)[:, 1:].sum(axis=0) + penalty
        return bool((spread <= FAR_FROM_ZERO * (self.of_intercepts @ self.centre**2)).any())

    def _whole(self, penalty: Any, added: np.ndarray, shifts: bool, strict: bool) -> Callable:
        K = len(self.of_intercepts)
        matrix = without_shifts(self.matrix, K) if shifts else self.matrix
        if np.ndim(penalty):
            matrix = matrix + np.kron(np.eye(K), np.pad(penalty - np.diag(added[1:]), (1, 0)))
        added, damping = np.tile(added, K) if K > 1 else added, 1e-14
        factor = Cholesky.of(matrix, added)
        if strict and (factor is None or factor.least_pivot < SMALLEST_PIVOT):
            raise IllConditionedError
        if self.is_rough and (factor is None or factor.condition() > ROUGH_CONDITION):
            raise IllConditionedError
        while factor is None or factor.least_pivot < 1e-14:
            diagonal, damping = matrix.diagonal() + added, 10 * damping
            factor = Cholesky.of(matrix, added + np.where(diagonal > 0, damping * diagonal, 1))
        return lambda gradient: factor.solve(gradient.ravel()).reshape(gradient.shape)

    def _shared(self, added: np.ndarray) -> Callable:
        """One eigendecomposition serves every class, in coordinates that give the average class a unit diagonal."""
        K = len(self.of_intercepts)
        multipliers = np.maximum(self.of_intercepts / self.of_intercepts.sum(), 1e-12)[:, None]
        scale = 1 / np.sqrt(np.maximum(self.matrix.diagonal() / K + added, 1e-300))
        values, vectors = np.linalg.eigh(self.matrix * scale * scale[:, None])
        basis = vectors * scale[:, None]
        curvatures = multipliers * np.maximum(values, 1e-12 * values[-1]) + added @ basis**2
        return lambda gradient: (gradient @ basis / curvatures) @ basis.T


def _diagonals(cost: LinearCost, theta: np.ndarray) -> np.ndarray:
    """(K, m). Along random signs, a row's product with its Hessian has that Hessian's diagonal for its mean."""
    signs = np.where(np.random.default_rng(0).random((cost.K, cost.terms.longest)) < 0.5, -1.0, 1.0)
    shares = cost.each_share(lambda blocks: [np.abs(cost.bends(theta, block, signs)) for block in blocks])
    return np.concatenate([part for parts in shares for part in parts], axis=1)


def _diagonal(X: Any, centre: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    total = curvatures.sum(axis=1, keepdims=True)
    if arrays.is_sparse(X):
        squares = np.maximum(curvatures @ X.power(2) - 2 * (curvatures @ X) * centre + total * centre**2, 0)
    else:
        centred = X - centre
        squares = product(curvatures, np.square(centred, out=centred))
    return np.column_stack([total, squares])


def between_classes(design: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    """The whole Hessian, from the (n + 1, m) columns and each row's (K, K) Hessian."""
    K, size = len(curvatures), len(design)
    matrix = np.empty((K, size, K, size), design.dtype)
    for j, with_each in enumerate(curvatures):
        blocks = (design * with_each[j:, None, :]).reshape(-1, design.shape[1]) @ design.T
        matrix[j:, :, j] = blocks.reshape(-1, size, size)
        matrix[j, :, j:] = matrix[j:, :, j].swapaxes(0, 1)
    return matrix.reshape(K * size, K * size)


def without_shifts(matrix: np.ndarray, K: int) -> np.ndarray:
    """A whole Hessian with the average class's curvature along the directions that change no probability."""
    blocks = matrix.reshape(K, -1, K, len(matrix) // K)
    return (blocks + np.einsum("kakb->ab", blocks)[:, None] / K**2).reshape(matrix.shape)


def corrected(inverse: Callable, pairs: deque, gradient: np.ndarray, dot: Callable = np.vdot) -> np.ndarray:
    """H⁻¹∇J, with H made to agree with how the gradient changed over each recent step (the BFGS formula)."""
    amounts = []
    for moved, bent, overlap in reversed(pairs):
        amounts.append(dot(moved, gradient) / overlap)
        gradient = gradient - amounts[-1] * bent
    step = inverse(gradient)
    if pairs:
        _, bent, overlap = pairs[-1]
        step *= overlap / dot(bent, inverse(bent))
    for (moved, bent, overlap), amount in zip(pairs, reversed(amounts), strict=True):
        step += (amount - dot(bent, step) / overlap) * moved
    return step
