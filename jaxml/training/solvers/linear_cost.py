"""The cost of a model with linear scores, on the host and for a table of any shape.

Autodiff of the model's loss gives each row's slope and curvature, in a small compiled function of fixed length. The
chain rule is then a product with X, which BLAS or SciPy takes. So a new table compiles nothing.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import ceil, prod
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml import arrays
from jaxml.compiling.compiler import Compiler
from jaxml.cores import equal_parts, in_parallel
from jaxml.models import Model
from jaxml.models.parts import Hyper
from jaxml.training.rows import Rows, aligned

T = TypeVar("T")

LENGTHS = (528, 4112)  # rows that lay a power of two apart would evict each other from the cache
MOST_ENTRIES, MOST_SCORES = 2**20, 2**16  # in a block, so that its second product finds it in the cache
THREADED_ENTRIES = 2**20


class Sums(NamedTuple):
    loss: float  # Σ w·loss
    gradient: np.ndarray  # (scores in a row, n + 1)
    worst_loss: float  # of any one row
    curvatures: np.ndarray | None  # w·∂²loss/∂z² of each row, where a row has one score


class Block(NamedTuple):
    rows: slice
    X: Any
    y_and_w: np.ndarray  # a row for each target and one of weights, filled up to the compiled length


class LinearCost:
    """θ is always (K, n + 1) here, with K = 1 where the model has one score a row."""

    def __init__(self, model: Model, rows: Rows, outputs: tuple[int, ...]) -> None:
        X = rows.X if arrays.is_sparse(rows.X) else np.asarray(rows.X, np.float64)
        self.model, self.rows, self.outputs, self.K = model, rows._replace(X=X), outputs, prod(outputs)
        self.m, self.entries = len(rows.y), X.size
        most = min(MOST_ENTRIES * self.m // max(self.entries, 1), MOST_SCORES // self.K, self.m * 4)
        self.length = max((length for length in LENGTHS if length <= most), default=LENGTHS[0])
        count = ceil(self.m / self.length)
        is_threaded = self.entries + 16 * self.m * self.K >= THREADED_ENTRIES
        count = min(count + count % 2 * is_threaded, self.m)
        self.blocks = [self._block(rows) for rows in equal_parts(self.m, count)]
        shares = min(count, 16 if count > 32 else 2) if is_threaded else 1
        self.shares = [self.blocks[share] for share in equal_parts(count, shares)]
        self.hyper: Hyper = {name: np.float64(value) for name, value in model.hyper.items()}
        self._programs: dict[Callable, Any] = {}
        self._recent: dict[tuple, Sums] = {}

    def sums(self, theta: np.ndarray, with_gradient: bool = True) -> Sums:
        """The runs of a sweep share their start, and one may begin where another ended, so those two are kept."""
        key = theta.tobytes(), with_gradient, *self.hyper.values()
        if key not in self._recent:
            self._recent[key] = self._sums(theta, with_gradient)
            if len(self._recent) > 2:
                del self._recent[list(self._recent)[1]]
        return self._recent[key]

    def _sums(self, theta: np.ndarray, with_gradient: bool) -> Sums:
        curvatures = np.empty(self.m) if self.K == 1 and with_gradient else None

        def of_share(blocks: list[Block]) -> tuple[float, Any, float]:
            loss, gradient, worst = 0.0, 0.0, -np.inf
            for block in blocks:
                terms = self._terms(_losses_and_slopes, theta, block)
                loss, worst = loss + terms[0] @ block.y_and_w[-1, : terms.shape[1]], max(worst, terms[0].max())
                if with_gradient:
                    gradient = gradient + _chained(terms[1 : self.K + 1], block)
                if curvatures is not None:
                    curvatures[block.rows] = terms[-1]
            return loss, gradient, worst

        losses, gradients, worst = zip(*self.each_share(of_share), strict=True)
        return Sums(sum(losses), reduce(np.add, gradients), max(worst), curvatures)

    def bends(self, theta: np.ndarray, block: Block, along: np.ndarray) -> np.ndarray:
        """w·(∂²loss/∂z²)·along for each row of a block. `along` is (K, 1), or has a column for each row or more."""
        return self._terms(_bends, theta, block, along[:, : block.X.shape[0]])

    def hessian_times(self, theta: np.ndarray, direction: np.ndarray) -> np.ndarray:
        def of_block(block: Block) -> np.ndarray:
            return _chained(self.bends(theta, block, direction[:, 1:] @ block.X.T + direction[:, :1]), block)

        return self.summed(of_block)

    def column_sums(self, weights: np.ndarray) -> np.ndarray:
        return weights @ self.rows.X if len(self.shares) == 1 else self.summed(lambda b: weights[b.rows] @ b.X)

    def summed(self, of_block: Callable[[Block], Any]) -> np.ndarray:
        return reduce(np.add, self.each_share(lambda blocks: reduce(np.add, map(of_block, blocks))))

    def each_share(self, work: Callable[[list[Block]], T]) -> list[T]:
        def in_thread(blocks: list[Block]) -> T:
            with jax.enable_x64(True), np.errstate(all="ignore"):
                return work(blocks)

        return in_parallel(in_thread, self.shares)

    def sample(self, chosen: np.ndarray) -> "LinearCost":
        """Of some rows, with their weights as they are."""
        X, y, w = self.rows
        if arrays.is_sparse(X):
            some = X[chosen]
        else:
            some, halves = np.empty((len(chosen), X.shape[1])), equal_parts(len(chosen), 2)
            in_parallel(lambda half: np.copyto(some[half], X[chosen[half]]), halves, 8 * some.size)
        sampled = LinearCost(self.model, Rows(some, y[chosen], w[chosen]), self.outputs)
        sampled.hyper = self.hyper
        return sampled

    def _terms(self, function: Callable, theta: np.ndarray, block: Block, along: Any = None) -> np.ndarray:
        """Each array that crosses to compiled code costs as much as a thousand rows, so all go as one."""
        K, count = self.K, block.X.shape[0]
        scores = K if along is None else 2 * K
        packed = aligned((scores + len(block.y_and_w), self.length), block.y_and_w.dtype)
        np.add(theta[:, 1:] @ block.X.T, theta[:, :1], out=packed[:K, :count])
        if along is not None:
            packed[K:scores, :count] = along
        packed[:scores, count:], packed[scores:] = packed[:scores, :1], block.y_and_w
        if function not in self._programs:
            static = self.model, self.outputs, self.rows.y.shape[1:]
            self._programs[function] = Compiler().program(function, static, self.hyper, packed)
        return np.asarray(self._programs[function](self.hyper, packed))[:, :count]

    def _block(self, rows: slice) -> Block:
        count, (X, y, w) = rows.stop - rows.start, self.rows
        y_and_w = np.zeros((y[0].size + 1, self.length))
        y_and_w[:-1, :count], y_and_w[-1, :count] = y[rows].reshape(count, -1).T, w[rows]
        y_and_w[:-1, count:] = y_and_w[:-1, :1]
        return Block(rows, X if count == self.m else X[rows], y_and_w)


def _chained(slopes: np.ndarray, block: Block) -> np.ndarray:
    """From a derivative by each row's scores to the derivative by θ."""
    by_theta = np.empty((len(slopes), block.X.shape[1] + 1))
    by_theta[:, 0], by_theta[:, 1:] = slopes.sum(axis=1), slopes @ block.X
    return by_theta


def _slopes(
    model: Model, outputs: tuple, targets: tuple, hyper: Hyper, y_and_w: Array, z: Array
) -> tuple[Array, Array]:
    """w·∂loss/∂z, and each row's loss."""

    def weighted(z: Array) -> tuple[Array, Array]:
        losses = model.losses(z.T if outputs else z[0], y_and_w[:-1].T.reshape(-1, *targets), hyper)
        return jnp.sum(y_and_w[-1] * losses), losses

    return jax.grad(weighted, has_aux=True)(z)


def _losses_and_slopes(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    """A row of losses and one of slopes for each score. A single score has its curvature too, for little more."""
    z, y_and_w = jnp.split(packed, [prod(outputs)])
    at = partial(_slopes, model, outputs, targets, hyper, y_and_w)
    slopes, curvatures, losses = jax.jvp(at, (z,), (jnp.ones_like(z),), has_aux=True)
    return jnp.concatenate([losses[None], slopes, *[curvatures] * (len(z) == 1)])


def _bends(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    z, along, y_and_w = jnp.split(packed, [prod(outputs), 2 * prod(outputs)])
    return jax.jvp(partial(_slopes, model, outputs, targets, hyper, y_and_w), (z,), (along,), has_aux=True)[1]
