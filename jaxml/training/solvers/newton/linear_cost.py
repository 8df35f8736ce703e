"""The cost of a model with linear scores, on the host and for a table of any shape.

Autodiff gives each row's slope and curvature. The chain rule is then a product with X, which BLAS or SciPy takes.
"""

from collections.abc import Callable
from functools import cached_property, reduce
from math import ceil
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxml import arrays
from jaxml.cores import equal_parts, in_parallel, product
from jaxml.models import Model
from jaxml.training.rows import Rows
from jaxml.training.solvers.newton.row_terms import RUNS, SHORT, RowTerms

MOST_ENTRIES = 2**20  # in a block, so that its second product finds it in the cache
THREADED_ENTRIES = 2**20


class Sums(NamedTuple):
    loss: float  # Σ w·loss
    gradient: np.ndarray  # (scores in a row, n + 1)
    worst_loss: float  # of any one row
    curvatures: np.ndarray | None  # w·∂²loss/∂z² of each row, where a row has one score


class Block(NamedTuple):
    rows: slice
    X: Any
    y_and_w: np.ndarray  # a row for each target and one of weights

    def scores(self, theta: np.ndarray) -> np.ndarray:
        z = (self.X @ theta[:, 1:].T).T if arrays.is_sparse(self.X) else product(theta[:, 1:], self.X.T)
        z += theta[:, :1]
        return z

    def chained(self, slopes: np.ndarray) -> np.ndarray:
        """From a derivative by each row's scores to the derivative by θ."""
        by_theta = np.empty((len(slopes), self.X.shape[1] + 1))
        by_theta[:, 0], by_theta[:, 1:] = slopes.sum(axis=1), product(slopes, self.X)
        return by_theta


class LinearCost:
    """θ is always (K, n + 1) here, with K = 1 where the model has one score a row."""

    def __init__(self, rows: Rows, terms: RowTerms) -> None:
        X = rows.X if arrays.is_sparse(rows.X) else np.asarray(rows.X, np.float64)
        self.rows, self.terms, self.K, self.m, self.entries = Rows(X, *rows[1:]), terms, terms.K, len(rows.y), X.size
        self.y_and_w = np.empty((rows.y[0].size + 1, self.m))
        self.y_and_w[:-1], self.y_and_w[-1] = rows.y.reshape(self.m, -1).T, rows.w
        self._recent: dict[tuple, Sums] = {}

    @classmethod
    def of(cls, model: Model, rows: Rows, outputs: tuple[int, ...]) -> LinearCost:
        return cls(rows, RowTerms(model, outputs, rows.y.shape[1:]))

    @cached_property
    def shares(self) -> list[list[Block]]:
        """The blocks that each thread takes."""
        fitting = MOST_ENTRIES * self.m // max(self.entries, 1)
        return self._in_shares(min(max(fitting, SHORT), self.terms.longest), self.K)

    @cached_property
    def shares_for_runs(self) -> list[list[Block]]:
        """The same where several runs are evaluated together."""
        return self._in_shares(SHORT, RUNS)

    def _in_shares(self, length: int, scores: int) -> list[list[Block]]:
        count, X = ceil(self.m / length), self.rows.X
        is_threaded = self.entries + 16 * self.m * scores >= THREADED_ENTRIES
        count = min(count + count % 2 * is_threaded, self.m)
        blocks = [
            Block(rows, X[rows] if count > 1 else X, self.y_and_w[:, rows]) for rows in equal_parts(self.m, count)
        ]
        shares = min(count, 16 if count > 32 else 2) if is_threaded else 1
        return [blocks[share] for share in equal_parts(count, shares)]

    def sums(self, theta: np.ndarray) -> Sums:
        """The runs of a sweep share their start, and one may begin where another ended, so those two are kept."""
        key = theta.tobytes(), *self.terms.hyper.values()
        if key not in self._recent:
            self._recent[key] = self._sums(theta)
            if len(self._recent) > 2:
                del self._recent[list(self._recent)[1]]
        return self._recent[key]

    def _sums(self, theta: np.ndarray) -> Sums:
        curvatures = np.empty(self.m) if self.K == 1 else None

        def of_share(blocks: list[Block]) -> tuple[float, Any, float]:
            loss, gradient, worst = 0.0, np.zeros(()), -np.inf
            for block in blocks:
                terms = self.terms.first(block.scores(theta), block.y_and_w)
                loss, worst = loss + terms.losses[0] @ block.y_and_w[-1], max(worst, terms.losses.max())
                gradient = gradient + block.chained(terms.slopes)
                if curvatures is not None:
                    curvatures[block.rows] = terms.curvatures[0]
            return loss, gradient, worst

        losses, gradients, worst = zip(*self.each_share(of_share), strict=True)
        return Sums(sum(losses), reduce(np.add, gradients), max(worst), curvatures)

    def losses(self, thetas: np.ndarray) -> np.ndarray:
        """Σ w·loss at each of several θ, some of which may be the same."""
        size, distinct = RUNS if self.K == 1 else 1, {theta.tobytes(): theta for theta in thetas}
        each = list(distinct.values())
        groups = [np.concatenate(each[first : first + size]) for first in range(0, len(each), size)]

        def of_group(block: Block, theta: np.ndarray) -> np.ndarray:
            if len(theta) > self.K:
                return self.terms.of_runs(block.scores(theta), block.y_and_w, 0)[1].loss
            return self.terms.first(block.scores(theta), block.y_and_w).losses @ block.y_and_w[-1]

        def of_block(block: Block) -> np.ndarray:
            return np.concatenate([of_group(block, theta) for theta in groups])

        found = dict(zip(distinct, self.summed(of_block, min(size, len(each))).tolist(), strict=True))
        return np.array([found[theta.tobytes()] for theta in thetas])

    def bends(self, theta: np.ndarray, block: Block, along: np.ndarray) -> np.ndarray:
        """w·(∂²loss/∂z²)·along for each row of a block. `along` is (K, 1), or has a column for each row or more."""
        return self.terms.bends(block.scores(theta), block.y_and_w, along[:, : block.X.shape[0]])

    def hessian_times(self, theta: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return self.summed(lambda block: block.chained(self.bends(theta, block, block.scores(direction))))

    def summed(self, of_block: Callable[[Block], Any], runs: int = 1, add: Callable = np.add) -> np.ndarray:
        return reduce(add, self.each_share(lambda blocks: reduce(add, map(of_block, blocks)), runs))

    def each_share[T](self, work: Callable[[list[Block]], T], runs: int = 1) -> list[T]:
        def in_thread(blocks: list[Block]) -> T:
            with jax.enable_x64(True), np.errstate(all="ignore"):
                return work(blocks)

        return in_parallel(in_thread, self.shares if runs == 1 else self.shares_for_runs)

    def sample(self, chosen: np.ndarray) -> LinearCost:
        """Of some rows, with their weights as they are."""
        X, y, w = self.rows
        if arrays.is_sparse(X):
            some = X[chosen]
        else:
            some, halves = np.empty((len(chosen), X.shape[1])), equal_parts(len(chosen), 2)
            in_parallel(lambda half: np.copyto(some[half], X[chosen[half]]), halves, 8 * some.size)
        return LinearCost(Rows(some, y[chosen], w[chosen]), self.terms)
