"""The cost of a model with linear scores, on the host and for a table of any shape.

Autodiff of the model's loss gives each row's slope and curvature, in a small compiled function of fixed length. The
chain rule is then a product with X, which BLAS or SciPy takes. So a new table compiles nothing.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import ceil
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml import arrays
from jaxml.compiling.compiler import Compiler
from jaxml.cores import in_parallel
from jaxml.models import Model
from jaxml.models.parts import Hyper
from jaxml.training.rows import Rows

T = TypeVar("T")

LENGTHS = (512, 4096)
MOST_ENTRIES, MOST_SCORES = 2**20, 2**16  # in a block, so that its second product finds it in the cache
THREADED_ENTRIES = 2**19


class Sums(NamedTuple):
    loss: float  # Σ w·loss
    gradient: np.ndarray  # (scores in a row, n + 1)
    worst_loss: float  # of any one row


class _Block(NamedTuple):
    rows: slice
    X: Any
    y: np.ndarray  # these two are filled up to the compiled length
    w: np.ndarray


class LinearCost:
    """θ is always (K, n + 1) here, with K = 1 where the model has one score a row."""

    def __init__(self, model: Model, rows: Rows, outputs: tuple[int, ...]) -> None:
        X = rows.X if arrays.is_sparse(rows.X) else np.asarray(rows.X, np.float64)
        self.model, self.rows, self.outputs, self.K = model, rows._replace(X=X), outputs, int(np.prod(outputs))
        self.m, self.entries = len(rows.y), X.size
        most = min(MOST_ENTRIES * self.m // max(self.entries, 1), MOST_SCORES // self.K, self.m * 4)
        self.length = max((length for length in LENGTHS if length <= most), default=LENGTHS[0])
        count = ceil(self.m / self.length)
        is_threaded = self.entries + 16 * self.m * self.K >= THREADED_ENTRIES
        count = min(count + count % 2 * is_threaded, self.m)
        ends = [self.m * block // count for block in range(count + 1)]
        self.blocks = [self._block(slice(*ends[block : block + 2])) for block in range(count)]
        shares = min(count, 16 if count > 32 else 2) if is_threaded else 1
        self.shares = [self.blocks[count * share // shares : count * (share + 1) // shares] for share in range(shares)]
        self.hyper: Hyper = {name: np.float64(value) for name, value in model.hyper.items()}
        self._programs: dict[Callable, Any] = {}

    def sums(self, theta: np.ndarray, with_gradient: bool = True) -> Sums:
        def of_block(block: _Block) -> tuple[Any, Any]:
            losses, slopes = self._terms(_losses_and_slopes, theta, block)
            return losses, _chained(slopes[:, : block.X.shape[0]], block) if with_gradient else 0

        def of_share(blocks: list[_Block]) -> Sums:
            loss, gradient, worst = 0.0, 0.0, -np.inf
            for losses, more in map(of_block, blocks):
                loss, gradient, worst = loss + losses[0], gradient + more, max(worst, losses[1])
            return Sums(loss, gradient, worst)  # type: ignore[arg-type]

        losses, gradients, worst = zip(*self.each_share(of_share), strict=True)
        return Sums(sum(losses), sum(gradients), max(worst))  # type: ignore[arg-type]

    def bends(self, theta: np.ndarray, block: _Block, along: np.ndarray) -> np.ndarray:
        """w·(∂²loss/∂z²)·along for each row of a block. `along` is (K, 1), or (K, compiled length)."""
        along = np.ascontiguousarray(np.broadcast_to(along, (self.K, self.length)))
        return self._terms(_bends, theta, block, along)[0][:, : block.X.shape[0]]

    def hessian_times(self, theta: np.ndarray, direction: np.ndarray) -> np.ndarray:
        def of_block(block: _Block) -> np.ndarray:
            return _chained(self.bends(theta, block, self._scores(direction, block)), block)

        return self.summed(of_block)

    def summed(self, of_block: Callable[[_Block], Any]) -> np.ndarray:
        return reduce(np.add, self.each_share(lambda blocks: reduce(np.add, map(of_block, blocks))))

    def each_share(self, work: Callable[[list[_Block]], T]) -> list[T]:
        def in_thread(blocks: list[_Block]) -> T:
            with jax.enable_x64(True), np.errstate(all="ignore"):
                return work(blocks)

        return in_parallel(in_thread, self.shares)

    def sample(self, count: int) -> "LinearCost":
        """Of that many rows drawn at random, with their weights as they are."""
        chosen = np.sort(np.random.default_rng(0).choice(self.m, count, replace=False))
        sampled = LinearCost(self.model, Rows(*(part[chosen] for part in self.rows)), self.outputs)
        sampled.hyper = self.hyper
        return sampled

    def _scores(self, theta: np.ndarray, block: _Block) -> np.ndarray:
        z, count = np.empty((self.K, self.length)), block.X.shape[0]
        np.add(theta[:, 1:] @ block.X.T, theta[:, :1], out=z[:, :count])
        z[:, count:] = z[:, :1]
        return z

    def _terms(self, function: Callable, theta: np.ndarray, block: _Block, *more: np.ndarray) -> list[np.ndarray]:
        args = self.hyper, self._scores(theta, block), block.y, block.w, *more
        if function not in self._programs:
            self._programs[function] = Compiler().program(function, (self.model, bool(self.outputs)), *args)
        return list(map(np.asarray, self._programs[function](*args)))

    def _block(self, rows: slice) -> _Block:
        count, (X, y, w) = rows.stop - rows.start, self.rows
        block = _Block(
            rows, X if count == self.m else X[rows], np.empty((self.length, *y.shape[1:])), np.zeros(self.length)
        )
        block.y[:count], block.y[count:], block.w[:count] = y[rows], y[rows.start], w[rows]
        return block


def _chained(slopes: np.ndarray, block: _Block) -> np.ndarray:
    """From a derivative by each row's scores to the derivative by θ."""
    by_theta = np.empty((len(slopes), block.X.shape[1] + 1))
    by_theta[:, 0], by_theta[:, 1:] = slopes.sum(axis=1), slopes @ block.X
    return by_theta


def _weighted_loss(model: Model, several: bool, hyper: Hyper, y: Array, w: Array, z: Array) -> tuple[Array, Array]:
    losses = model.losses(z.T if several else z[0], y, hyper)
    return jnp.sum(w * losses), losses.max()


def _losses_and_slopes(model: Model, several: bool, hyper: Hyper, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
    losses, slopes = jax.value_and_grad(partial(_weighted_loss, model, several, hyper, y, w), has_aux=True)(z)
    return jnp.stack(losses), slopes


def _bends(model: Model, several: bool, hyper: Hyper, z: Array, y: Array, w: Array, along: Array) -> tuple[Array]:
    return (jax.jvp(lambda z: _losses_and_slopes(model, several, hyper, z, y, w)[1], (z,), (along,))[1],)
