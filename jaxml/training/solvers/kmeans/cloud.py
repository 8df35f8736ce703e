"""The rows of a k-means problem, and the compiled pass that assigns them to several restarts' centroids at once.

A row is held as (x, 1, ‖x‖²) and a centroid as (−2μ, ‖μ‖², 1), so that their product is ‖x − μ‖². The pass has room
for a fixed number of rows, and features and clusters are rounded up, so a new table seldom compiles anything.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, vmap

from jaxml.compiling.compiler import Compiler
from jaxml.cores import in_parallel, row_blocks
from jaxml.models.parts import Numbers
from jaxml.training.backend.plan import rung
from jaxml.training.rows import aligned

BLOCK, BLOCKS = 512, 32  # rows in a block, whose distances stay in the cache, and the most blocks in one call
TOGETHER = 4  # restarts under one vmap
WORTH_COMPILING = 8192  # rows × clusters
WIDE = 128  # with so many features the products are nearly all of a step, and compiling gains nothing
FAR = 1e30  # the squared distance to a centroid that only fills up the array


def assign_block(centroids: Numbers, rows: Numbers, w: Numbers) -> Numbers:
    """The course's two steps: find each row's closest centroid, and add up the rows of each.

    The centroids are (K, n + 2), or (K, restarts, n + 2).
    """
    flat = centroids.reshape(-1, len(rows))
    is_closest = _is_first_least((flat @ rows).reshape(len(centroids), -1)).reshape(len(flat), -1)
    return ((is_closest * w[None, :]) @ rows.T).reshape(centroids.shape)


def _is_first_least(distances: Numbers) -> Numbers:
    """In each column, so a tie goes to the first centroid."""
    K = len(distances)
    ranks = np.arange(K, 0, -1, dtype=np.int32 if isinstance(distances, Array) else np.min_scalar_type(K))[:, None]
    return ranks == ((distances == distances.min(axis=0, keepdims=True)) * ranks).max(axis=0, keepdims=True)


def assign_blocks(centroids: Array, blocks: Array, w: Array, count: Array) -> Array:
    """Σ w·(x, 1, ‖x‖²) over the rows of each cluster of each restart, in the first `count` blocks."""

    def add(block: Array, sums: Array) -> Array:
        return sums + vmap(assign_block, in_axes=(0, None, None))(centroids, blocks[block], w[block])

    return lax.fori_loop(jnp.int32(0), count, add, jnp.zeros_like(centroids))


@dataclass(frozen=True, eq=False)
class Cloud:
    table: np.ndarray  # (m, n + 2): x − mean, 1, and the square of the first
    w: np.ndarray
    order: np.ndarray  # the row of X that each of these is
    mean: np.ndarray
    variance: float  # summed over the features

    @classmethod
    def of(cls, X: np.ndarray, w: np.ndarray) -> Cloud:
        """The rows are sorted by their content. So no draw depends on their order, and weight 2 equals a repeat."""
        mean, table = w @ X / w.sum(), np.empty((len(X), X.shape[1] + 2))
        order = np.argsort(X @ np.random.default_rng(0).normal(size=X.shape[1:]))

        def fill(blocks: list[slice]) -> None:
            for rows in blocks:
                table[rows, :-2] = centred = X[order[rows]] - mean
                table[rows, -2], table[rows, -1] = 1, np.einsum("ij,ij->i", centred, centred)

        in_parallel(fill, row_blocks(*X.shape), numbers=4 * X.size)
        return cls(table, w[order], order, mean, float(w[order] @ table[:, -1] / w.sum()))

    @cached_property
    def in_float32(self) -> Cloud:
        return replace(self, table=self.table.astype(np.float32), w=(self.w / self.w.mean()).astype(np.float32))

    def as_factors(self, centroids: np.ndarray) -> np.ndarray:
        factors = np.empty((*centroids.shape[:-1], self.table.shape[1]), self.table.dtype)
        factors[..., :-2], factors[..., -2], factors[..., -1] = -2 * centroids, np.vecdot(centroids, centroids), 1
        return factors

    def assign(self, centroids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For (restarts, K, n) centroids: each restart's J, and the sum and the weight of each cluster's rows."""
        (_, K, n), factors = centroids.shape, self.as_factors(centroids)
        found = self._compiled(factors) if len(self.w) * K > WORTH_COMPILING and n < WIDE else self._by_numpy(factors)
        costs, sizes = np.einsum("rkn,rkn->r", found, factors), found[..., n]
        return np.maximum(costs, 0) / sizes.sum(axis=1), found[..., :n], sizes

    def _by_numpy(self, factors: np.ndarray) -> np.ndarray:
        """NumPy runs the same function, for all restarts at once."""
        by_cluster, (m, width) = np.ascontiguousarray(factors.swapaxes(0, 1)), self.table.shape
        if m * len(by_cluster) <= WORTH_COMPILING:
            return assign_block(by_cluster, self.table.T, self.w).swapaxes(0, 1).astype(float)

        def of_share(blocks: list[slice]) -> np.ndarray:
            return sum((assign_block(by_cluster, self.table[rows].T, self.w[rows]) for rows in blocks), np.zeros(1))

        return sum(in_parallel(of_share, row_blocks(m, width, BLOCK)), np.zeros(1)).swapaxes(0, 1)

    def _compiled(self, given: np.ndarray) -> np.ndarray:
        (restarts, K, width), shares = given.shape, self._shares
        factors = np.zeros((restarts + TOGETHER, rung(K, 4, 4), shares[0][0].shape[1]), self.table.dtype)
        factors[:restarts, :K, :width], factors[:, K:, width - 2] = given, FAR
        whole = restarts + 1 - (restarts + 1) % TOGETHER  # three are worth a group of four
        groups = [slice(first, first + TOGETHER) for first in range(0, whole, TOGETHER)]
        groups += [slice(first, first + 1) for first in range(whole, restarts)]
        calls = [(self._program(factors[group]), factors[group]) for group in groups]

        def of_share(share: tuple) -> np.ndarray:
            with jax.enable_x64(True):
                return np.concatenate([np.asarray(program(some, *share)) for program, some in calls], dtype=float)

        found = sum(in_parallel(of_share, shares, numbers=len(self.w) * restarts * K * (width + 14) / 8))
        return found[:restarts, :K, :width]  # type: ignore[index]

    def exact_cost(self, centroids: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """J from the differences themselves, which keeps every digit; each cluster's weight; and each row's cluster."""
        closest, distances = self._closest(centroids)
        of_X = np.empty_like(closest)
        of_X[self.order] = closest
        return float(self.w @ distances / self.w.sum()), np.bincount(closest, self.w, len(centroids)), of_X

    def fill_empty(self, centroids: np.ndarray, is_empty: np.ndarray) -> None:
        """Move each centroid that has no rows onto the row that is farthest from all the others."""
        X, distances = self.table[:, :-2], self._closest(centroids[~is_empty])[1]
        for cluster in np.flatnonzero(is_empty):
            if distances.max() > 100 * np.finfo(X.dtype).eps * self.variance:
                centroids[cluster] = X[distances.argmax()]
                distances = np.minimum(distances, ((X - centroids[cluster]) ** 2).sum(axis=1))

    def _closest(self, centroids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factors, (m, width) = self.as_factors(centroids).T, self.table.shape
        closest, distances = np.empty(m, int), np.empty(m)

        def fill(blocks: list[slice]) -> None:
            for rows in blocks:
                closest[rows] = (self.table[rows] @ factors).argmin(axis=1)
                apart = self.table[rows, :-2] - centroids[closest[rows]]
                distances[rows] = np.einsum("ij,ij->i", apart, apart)

        in_parallel(fill, row_blocks(m, width + len(centroids)), numbers=m * (width + len(centroids)))
        return closest, distances

    @cached_property
    def _shares(self) -> list[tuple]:
        """The arguments of each call. A block has its rows as columns, and spare blocks are never written or read."""
        (m, width), dtype = self.table.shape, self.table.dtype
        blocks = ceil(m / BLOCK)
        count = 2 * ceil(blocks / BLOCKS / 2) if blocks > 2 else 1

        def share(numbers: np.ndarray) -> tuple:
            rows, w = aligned((BLOCKS, rung(width, 4, 4), BLOCK), dtype), aligned((BLOCKS, BLOCK), dtype)
            rows[: len(numbers)], w[:] = 0, 0
            for place, number in enumerate(numbers):
                some = slice(number * BLOCK, (number + 1) * BLOCK)
                length = len(self.w[some])
                rows[place, :width, :length], w[place, :length] = self.table[some].T, self.w[some]
            with jax.enable_x64(True):
                return jax.device_put((rows, w, np.int32(len(numbers))), Compiler().device, may_alias=True)

        return in_parallel(share, np.array_split(np.arange(blocks), count), numbers=4 * self.table.size)

    @cached_property
    def _programs(self) -> dict[tuple[int, ...], Any]:
        return {}

    def _program(self, factors: np.ndarray) -> Any:
        if factors.shape not in self._programs:
            self._programs[factors.shape] = Compiler().program(assign_blocks, (), factors, *self._shares[0])
        return self._programs[factors.shape]
