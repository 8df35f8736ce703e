"""Weighted rows: as compiled code takes them, and as they are held before it runs."""

from dataclasses import dataclass, replace
from functools import reduce
from math import ceil, prod
from operator import iadd
from typing import Any, NamedTuple, Self

import numpy as np

from jaxml import arrays
from jaxml.cores import WAKES_BLAS, in_parallel, row_blocks, single_threaded_blas
from jaxml.errors import InputError
from jaxml.moments import Moments

ALIGNMENT = 64  # bytes; XLA uses a host array in place only if it starts on such a boundary
MAX_PADDED_ENTRIES = 200_000_000


class Rows(NamedTuple):
    X: Any
    y: Any
    w: Any


class Blocks(NamedTuple):
    """Rows in blocks of one length, so that each array is (blocks, rows in a block, ...).

    The last block is filled with a real row at weight 0, because a row of zeros could give a NaN gradient.
    """

    X: Any
    y: Any
    w: Any

    @classmethod
    def of(cls, rows: Rows, block: int) -> Blocks:
        return cls(*(part.reshape(len(part) // block, block, *part.shape[1:]) for part in rows))

    def joined(self) -> Rows:
        return Rows(*(part.reshape(part.shape[0] * part.shape[1], *part.shape[2:]) for part in self))


class Counted(NamedTuple):
    """Blocks with room to spare, of which only the first `count` hold rows. One program then serves many tables."""

    blocks: Blocks
    count: Any

    def joined(self) -> Rows:
        return self.blocks.joined()


class Transposed(Counted):
    """Counted blocks whose X is (blocks, features, rows in a block), so that a vector holds many rows of a feature."""


def transposed(blocks: Blocks, count: int) -> Blocks:
    """The first `count` blocks of X are turned round in their own memory."""
    X, (_, rows, features) = blocks.X, blocks.X.shape
    columns = X.reshape(len(X), features, rows)

    def turn(share: list[slice]) -> None:
        for some in share:
            columns[some] = X[some].swapaxes(1, 2).copy()

    in_parallel(turn, row_blocks(count, rows * features))
    return blocks._replace(X=columns)


class Room(NamedTuple):
    """How much larger than the rows their arrays are made. Memory that is never written is never taken."""

    blocks: int = 0
    columns: int = 0  # filled up with zeros


@dataclass(frozen=True, eq=False)
class HeldRows:
    """Dense rows in NumPy, and the passes over them that are made in float64. Other holders are subclasses."""

    X: Any
    y: Any
    w: Any
    device = None  # the accelerator that holds them

    def __len__(self) -> int:
        return len(self.y)

    @property
    def features(self) -> int:
        return prod(self.X.shape[1:])

    @property
    def width(self) -> int:
        """The numbers that compiled code reads of each example."""
        return self.features

    def on_host(self, some: Any = slice(None)) -> Rows:
        """Some of the rows, as arrays that NumPy can read."""
        whole = Rows(self.X, self.y, self.w)
        return whole if isinstance(some, slice) and some == slice(None) else Rows(*(part[some] for part in whole))

    def weight(self) -> float:
        return float(self.w.sum())

    def labels(self) -> np.ndarray:
        return arrays.distinct(self.y)

    def encoded(self, classes: np.ndarray, name: str) -> Self:
        return replace(self, y=arrays.encode_labels(self.y, classes, name))

    def moments(self, products: bool) -> Moments:
        """Of the columns of [X y]. Sums about a point that is near the mean lose no digit, and spare a pass."""
        with np.errstate(all="ignore"):
            sample = self._table(slice(0, len(self), max(len(self) // 64, 1)))[:, 1:]
            found = self._moments_about(sample[0] + (sample - sample[0]).sum(axis=0) / len(sample), products)
            is_far = found.weight * found.offset**2 > 4 * (found.squares.diagonal() if products else found.squares)
            return self._moments_about(found.mean, products) if is_far.any() else found

    def _moments_about(self, origin: np.ndarray, products: bool) -> Moments:
        def of_block(block: slice) -> np.ndarray:
            """The first row has the products with the column of ones, which are the sums."""
            with np.errstate(all="ignore"):
                table = self._table(block, origin)
                if (weights := self._weights(block)) is not None:
                    table *= np.sqrt(weights)[:, None]
                if products:
                    return np.dot(table.T, table)
                return np.array([np.dot(table[:, 0], table), np.einsum("ij,ij->j", table, table)])

        m, n = len(self), self.features
        with single_threaded_blas(m * (n + 2) ** (2 if products else 1) > WAKES_BLAS):
            blocks = row_blocks(m, n, 4 * n if products else 1)
            total = reduce(iadd, in_parallel(lambda share: reduce(iadd, map(of_block, share)), blocks))
        weight, offset = total[0, 0], total[0, 1:] / total[0, 0]
        if products:
            return Moments(weight, origin, offset, total[1:, 1:] - weight * (offset * offset[:, None]))
        return Moments(weight, origin, offset, np.maximum(total[1, 1:] - weight * offset**2, 0))

    def triangles(self, mean: np.ndarray) -> list[np.ndarray]:
        """For some shares of the rows, R of the QR factorization of √w·[1, [X y] − mean]."""

        def fold_in(blocks: list[slice]) -> np.ndarray:
            R = np.empty((0, len(mean) + 1))
            for block in blocks:
                R = triangle_of(np.vstack([R, self._table(block, mean) * np.sqrt(self.w[block])[:, None]]))
            return R

        with single_threaded_blas(len(self) * len(mean) ** 2 > WAKES_BLAS):
            return in_parallel(fold_in, row_blocks(len(self), len(mean), least=4 * len(mean)))

    def in_blocks(self, block: int, dtype: np.dtype, share: int = 0, shares: int = 1, room: Room = Room()) -> Blocks:  # noqa: B008
        """One of several equal shares of the rows."""
        start, length = self.share_of(block, share, shares)
        real, rows, size = (
            min(length, len(self) - start),
            Rows(self.X, self.y, self.w),
            max(length, room.blocks * block),
        )
        shapes = [part.shape[1:] for part in rows]
        whole = Rows(
            *(aligned((size, *shape), dtype) for shape in [(room.columns,) if room.columns else shapes[0], *shapes[1:]])
        )
        laid = whole._replace(X=whole.X[:, : self.X.shape[1]])

        def copy(slices: list[slice]) -> None:
            here = slice(slices[0].start, slices[-1].stop)
            whole.X[here, self.X.shape[1] :] = 0
            for target, source in zip(laid, rows, strict=True):
                target[here] = source[start:][here]

        if real:
            in_parallel(copy, row_blocks(real, self.features))
        whole.X[real:length] = 0
        laid.X[real:length], laid.y[real:length], laid.w[real:length] = self.X[0], self.y[0], 0
        return Blocks.of(whole, block)

    def share_of(self, block: int, share: int, shares: int) -> tuple[int, int]:
        """Where a share starts, and its length in whole blocks."""
        length = ceil(len(self) / shares / block) * block
        return min(share * length, len(self)), length

    def _table(self, block: slice, origin: np.ndarray | None = None) -> np.ndarray:
        """[1, [X y] − origin] in float64."""
        X, y, n = self.X[block], self.y[block], self.features
        X, y = (X.toarray() if arrays.is_sparse(X) else X).reshape(len(y), n), y.reshape(len(y), -1)
        table = np.empty((len(y), 1 + n + y.shape[1]))
        table[:, 0], table[:, 1 : n + 1], table[:, n + 1 :] = 1, X, y
        if origin is not None:
            table -= np.concatenate([[0], origin])
        return table

    def _weights(self, block: slice) -> np.ndarray | None:
        return self.w[block] if (self.w[block] != 1).any() else None


class SparseRows(HeldRows):
    """X is a SciPy CSR array, and is never made dense."""

    @property
    def width(self) -> int:
        return 2 * int(np.diff(self.X.indptr).max(initial=1))

    def moments(self, products: bool) -> Moments:
        of_y = HeldRows(np.empty((len(self), 0)), self.y, self.w).moments(False)
        with np.errstate(all="ignore"):
            mean = self.w @ self.X / of_y.weight
            squares = np.maximum(self.w @ self.X.power(2) - of_y.weight * mean**2, 0)
        origin = np.append(np.zeros(self.features), of_y.origin)
        return Moments(of_y.weight, origin, np.append(mean, of_y.offset), np.append(squares, of_y.squares))

    def in_blocks(self, block: int, dtype: np.dtype, share: int = 0, shares: int = 1, room: Room = Room()) -> Blocks:  # noqa: B008
        """Each example is its (column, value) pairs, filled with zeros to the length of the longest."""
        counts = np.diff(self.X.indptr)
        if len(self) * self.width > MAX_PADDED_ENTRIES:
            raise InputError(
                f"One row of the sparse X has {counts.max():,} entries, which is too many for this optimizer on "
                f"{len(self):,} rows. Leave out the optimizer and the learning rate, and Newton's method is used. "
                "With several classes or targets, leave out l1 too."
            )
        pairs = np.zeros((len(self), self.width // 2, 2), dtype)
        pairs[np.arange(self.width // 2) < counts[:, None]] = np.column_stack([self.X.indices, self.X.data])
        return HeldRows(pairs, self.y, self.w).in_blocks(block, dtype, share, shares, room)


def triangle_of(matrix: np.ndarray) -> np.ndarray:
    """R of the QR factorization."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = prod(shape) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)
