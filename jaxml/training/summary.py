"""What the rows come down to for a linear model: their means and spreads, and a root of their products."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from jaxml.cores import single_threaded_blas
from jaxml.training.rows import HeldRows, triangle_of

SAFE_CONDITION = 1e4  # a Gram matrix this well conditioned keeps 12 digits
NEGLIGIBLE = 1e-12  # a combination of columns that cancels to this share of their size is rounding error
CLEAR_GAP = 1e5  # between the spreads that count and those that do not


class Summary(NamedTuple):
    """Weighted statistics of the columns of [X y]. `gram` holds their centred sums of products, if it was asked for."""

    features: int
    weight: float
    mean: np.ndarray
    deviation: np.ndarray
    gram: np.ndarray | None

    @classmethod
    def of(cls, rows: HeldRows, products: bool) -> Summary:
        """One pass over the rows. NaN in gives NaN out."""
        moments = rows.moments(products)
        gram = moments.squares if moments.squares.ndim == 2 else None
        with np.errstate(all="ignore"):
            deviation = np.sqrt((moments.squares if gram is None else np.diag(gram)) / moments.weight)
            return cls(rows.features, float(moments.weight), moments.mean, deviation, gram)

    @property
    def varies(self) -> np.ndarray:
        """Which columns differ from a constant by more than rounding."""
        return self.deviation > 1e-14 * np.abs(self.mean)


def root_of(rows: HeldRows, summary: Summary) -> np.ndarray:
    """A matrix whose rootᵀ·root is the centred sum of products of [X y].

    It comes from the Gram matrix if forming that has cost few digits, and otherwise from a second pass over the rows.
    """
    gram, varies = summary.gram, summary.varies
    if gram is not None and varies.any():
        scale = np.sqrt(np.diag(gram)[varies])
        with single_threaded_blas(len(scale) > 32), suppress(np.linalg.LinAlgError):
            scaled = gram[np.ix_(varies, varies)] / np.outer(scale, scale)
            # This factor exists only if the least eigenvalue is above a share of the greatest.
            np.linalg.cholesky(scaled - _greatest_eigenvalue(scaled) / SAFE_CONDITION * np.eye(len(scale)))
            root = np.zeros((len(scale), len(gram)))
            root[:, varies] = np.linalg.cholesky(scaled).T * scale
            return root
    # Without its first row and column, R of [1 X y] is R of the exactly centred [X y].
    return triangle_of(np.vstack(rows.triangles(summary.mean)))[1:, 1:]


def _greatest_eigenvalue(matrix: np.ndarray) -> float:
    """Roughly, by a few steps of the power method."""
    vector = matrix[np.einsum("ij,ij->i", matrix, matrix).argmax()]
    for _ in range(4):
        vector = matrix @ vector / np.linalg.norm(vector)
    return float(np.linalg.norm(vector))


def compress(summary: Summary, root: np.ndarray, targets: tuple[int, ...]) -> HeldRows:
    """k + 1 rows with the weight, mean and products of the original ones, where k is the rank of the root.

    A squared loss on linear scores depends on nothing else, so the unchanged model has the same cost and gradient.
    """
    k, n = len(root), summary.features
    # The root under a row of zeros, reflected so that each column sums to zero. A reflection keeps their products.
    mirror = np.append(1 + np.sqrt(k + 1), np.ones(k))
    reflected = np.pad(root, ((1, 0), (0, 0))) - np.outer(mirror, root.sum(axis=0) * 2 / (mirror @ mirror))
    table = summary.mean + np.sqrt((k + 1) / summary.weight) * reflected
    return HeldRows(table[:, :n], table[:, n:].reshape(k + 1, *targets), np.full(k + 1, summary.weight / (k + 1)))


class RowSpace(NamedTuple):
    basis: np.ndarray  # (features, rank), orthonormal: the directions of θ[1:] that change a prediction
    dependent: np.ndarray  # the columns that are constant, or that others can stand in for
    is_blurred: bool  # the columns are not truly dependent: what tells them apart has faded into rounding error


def row_space(summary: Summary, root: np.ndarray) -> RowSpace:
    n = summary.features
    size = np.hypot(summary.mean, summary.deviation)[:n] * np.sqrt(summary.weight)
    size[size == 0] = 1
    _, values, directions = np.linalg.svd(root[:, :n] / size, full_matrices=False)
    counts = values > NEGLIGIBLE
    is_blurred = values[counts].min(initial=1) < CLEAR_GAP * values[~counts].max(initial=0)
    directions = directions[counts].T
    dependent = (directions**2).sum(axis=1) < 1 - 1e-9
    # Only dependent columns are mixed, so the others keep their digits whatever their units.
    alone = np.flatnonzero(~dependent)
    mixed = np.linalg.svd(directions[dependent], full_matrices=False)[0][:, : directions.shape[1] - len(alone)]
    mixed[np.abs(mixed) < 1e-13] = 0
    basis = np.zeros(directions.shape)
    basis[alone, np.arange(len(alone))] = 1
    basis[dependent, len(alone) :] = np.linalg.qr(size[dependent, None] * mixed)[0]
    return RowSpace(basis, np.flatnonzero(dependent), bool(is_blurred))
