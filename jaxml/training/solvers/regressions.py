"""Many small ridge regressions at once, each on its own few rows of one table: half a step of the recommender.

Regressions with about as many rows are stacked, so that one call to BLAS forms all their normal equations.
"""

from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from jaxml.cores import CACHED_NUMBERS, equal_parts

NUMBERS_AT_ONCE = 2**20  # in the normal equations of a share
ROUGH_ERROR = 0.002  # of the squared residual. With less, alternating least squares needs no fewer steps


class Stack(NamedTuple):
    """Arrays of (regressions, rows). A regression with fewer rows is filled up with the row −1 and a y of zero."""

    rows: np.ndarray
    y: np.ndarray
    root_weights: np.ndarray | None


class Share(NamedTuple):
    """What one thread takes at a time."""

    regressions: np.ndarray
    stacks: list[Stack]


def shares_of(regressions: np.ndarray, rows: np.ndarray, y: np.ndarray, w: np.ndarray, size: int) -> list[Share]:
    """Each observation has its regression, its row of the table, a target and a weight. A θ has `size` numbers."""
    counts, in_order = np.bincount(regressions), np.argsort(regressions, kind="stable")
    firsts, by_count, is_weighted = np.cumsum(counts) - counts, np.argsort(counts, kind="stable"), (w != 1).any()

    def stack(some: np.ndarray) -> Stack:
        places = np.arange(counts[some[-1]])
        taken, is_real = in_order.take(firsts[some, None] + places, mode="clip"), places < counts[some, None]
        root_weights = np.sqrt(w[taken])[..., None] if is_weighted else None
        return Stack(np.where(is_real, rows[taken], -1), np.where(is_real, y[taken], 0), root_weights)

    def share(some: np.ndarray) -> Share:
        lengths, stacks = np.log(counts[some] + 4) // np.log(1.4), []
        for alike in np.split(some, np.flatnonzero(np.diff(lengths)) + 1):
            parts = min(1 + counts[alike].sum() * size // CACHED_NUMBERS, len(alike))
            stacks += [stack(alike[part]) for part in equal_parts(len(alike), parts)]
        return Share(some, stacks)

    work = np.append(0, np.cumsum(counts[by_count] + 40))  # a regression's own work is that of some rows
    count = 2 * ceil(work[-1] / 80 * size**2 / NUMBERS_AT_ONCE) if work[-1] * size**2 > 2**21 else 1
    ends = np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))
    return [share(by_count[start:stop]) for start, stop in pairwise(ends)]


def normal_equations(share: Share, table: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """ZᵀWZ and ZᵀWt for each regression, and Σ w·t² over them all.

    Z is its rows of the table without the last column, and t is y plus that column. The table's last row is zero.
    """
    size, done, squares = table.shape[1] - 1, 0, 0.0
    products = np.empty((len(share.regressions), size, size + 1))
    for rows, y, root_weights in share.stacks:
        both = table.take(rows, axis=0, mode="wrap")
        t = both[..., -1]
        t += y
        if root_weights is not None:
            both *= root_weights
        np.matmul(both[..., :-1].swapaxes(1, 2), both, out=products[done : done + len(rows)])
        done, squares = done + len(rows), squares + np.einsum("ij,ij", t, t)
    return products[..., :-1], products[..., -1], squares


def exact_solutions(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


def rough_solutions(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """By conjugate gradients on the scaled equations. Each is the best of its own multiples, as an exact one is."""
    diagonal, found, left = np.einsum("uii->ui", matrices).copy(), np.zeros_like(vectors), vectors
    direction = left / diagonal
    size = _dots(left, direction)
    goal = ROUGH_ERROR * size.sum()
    for _ in range(vectors.shape[1]):
        change = times(matrices, direction)
        length = size / (_dots(direction, change) + 1e-300)
        found, left = found + length * direction, left - length * change
        scaled = left / diagonal
        size, last_size = _dots(left, scaled), size
        if size.sum() <= goal:
            break
        direction = scaled + size / (last_size + 1e-300) * direction
    return found


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ui,ui->u", a, b)[:, None]
