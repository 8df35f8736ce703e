"""Standardization, z = (x − μ) / σ with ddof = 1, and its undoing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxml.arrays import as_matrix, as_weights, is_sparse, require_finite
from jaxml.cores import row_blocks
from jaxml.errors import InputError
from jaxml.moments import Moments

_ROUNDING = 4 * np.finfo(np.float64).eps


class Scaling(NamedTuple):
    """What is taken from each feature, and what it is divided by. A constant feature has σ = 0 and always becomes 0.

    Centring would fill a sparse matrix, so the scaling of one has a mean of 0 throughout.
    """

    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def fit(cls, X: Any, weights: Any = None) -> Scaling:
        """Of the columns of X, dense or sparse. Weight 2 equals a repeated row, and weight 0 a deleted one."""
        X = _finite_sparse(X) if is_sparse(X) else finite_matrix(X)
        if weights is not None and not (weights := as_weights(weights, X.shape[0])).all():
            X, weights = X[weights > 0], weights[weights > 0]
        names = [f"X[:, {i}]" for i in range(X.shape[1])]
        with np.errstate(over="ignore", invalid="ignore"):
            if is_sparse(X):
                return cls.of([_sparse_moments(X, weights)], names).uncentred()
            parts = [part for share in row_blocks(len(X), X.shape[1], least=128) for part in share]
            blocks = [Moments.of(X[part].T.copy(), None if weights is None else weights[part]) for part in parts]
        return cls.of(blocks, names)

    @classmethod
    def of(cls, blocks: Sequence[Moments], names: Sequence[str]) -> Scaling:
        """Of all the rows in some blocks."""
        with np.errstate(over="ignore", invalid="ignore"):
            rows = Moments.merged(blocks)
            mean, total = rows.mean, rows.weight
            std = np.sqrt(rows.squares / (total - 1 if total >= 2 else total))  # weights that sum to 1 count no rows
        if not np.isfinite(std).all():
            name = names[int(np.isfinite(std).argmin())]
            raise InputError(f"{name} is too large for float64. Use larger units for it, or lower `degree`.")
        return cls(mean, np.where(std > _ROUNDING * np.abs(mean), std, 0.0))

    def uncentred(self) -> Scaling:
        return self._replace(mean=np.zeros_like(self.mean))

    @property
    def divisor(self) -> np.ndarray:
        return np.where(self.std > 0, self.std, np.inf)

    def transform(self, X: Any) -> Any:
        """(X − μ) / σ. A sparse X comes back as a csr_array."""
        X = _finite_sparse(X) if is_sparse(X) else finite_matrix(X)
        if X.shape[1] != len(self.mean):
            raise InputError(f"X has {X.shape[1]} columns, but the scaling was fitted to {len(self.mean)}.")
        if is_sparse(X):
            if self.mean.any():
                raise InputError("X is sparse, but the scaling was fitted to dense rows. Pass X.toarray().")
            return type(X)((X.data / self.divisor[X.indices], X.indices.copy(), X.indptr.copy()), X.shape)
        out = np.subtract(X, self.mean, order="C")
        out /= self.divisor
        return out

    def original_units(self, theta: Any) -> np.ndarray:
        """The parameters that give the same scores on unscaled features: θⱼ/σⱼ, and θ₀ − Σ θⱼμⱼ/σⱼ.

        The sum cancels, so it is taken in extended precision. The last axis is (n+1,), with the intercept first.
        """
        wide = as_theta(theta, len(self.mean)).astype(np.longdouble)
        with np.errstate(over="ignore", invalid="ignore"):  # a diverged run's parameters pass through
            wide[..., 1:] /= self.divisor
            wide[..., 0] -= (wide[..., 1:] * self.mean).sum(axis=-1)
            return wide.astype(np.float64) + 0.0


def standardize(X: Any, weights: Any = None) -> tuple[Any, Scaling]:
    """The course's featureNormalize: the standardized X, and the scaling to apply to new rows.

    >>> Z, scaling = standardize([[1.0], [2.0], [3.0]])
    >>> Z.ravel(), scaling.transform([[5.0]])
    (array([-1.,  0.,  1.]), array([[3.]]))
    """
    scaling = Scaling.fit(X, weights)
    return scaling.transform(X), scaling


def finite_matrix(X: Any) -> np.ndarray:
    """X as a float64 (m, n) array of finite numbers."""
    X = as_matrix(X).astype(np.float64, copy=False)
    require_finite(X, "X")
    return X


def _finite_sparse(X: Any) -> Any:
    """X as a float64 csr_array of finite numbers, with one entry at most for each cell."""
    from scipy.sparse import csr_array

    if X.ndim != 2 or not X.shape[0] or X.dtype.kind == "c":
        raise InputError(f"X must be (rows, features) of real numbers, but is {X.shape} of {X.dtype}.")
    X = csr_array(X, dtype=np.float64)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if not (finite := np.isfinite(X.data)).all():
        entry = int(finite.argmin())
        row = np.searchsorted(X.indptr, entry, side="right") - 1
        raise InputError(f"X[{row}, {X.indices[entry]}] is {X.data[entry]}. Fill that entry or drop its row.")
    return X


def _sparse_moments(X: Any, weights: np.ndarray | None) -> Moments:
    """The sums run over the stored entries, and all the zeros of a column count as one more entry."""
    m, n = X.shape
    total, w = (m, np.ones(1)) if weights is None else (weights.sum(), np.repeat(weights, np.diff(X.indptr)))

    def column_sums(values: Any) -> np.ndarray:
        return np.bincount(X.indices, np.broadcast_to(w * values, X.data.shape), n)

    zeros = np.where(np.bincount(X.indices, minlength=n) < m, np.maximum(total - column_sums(1.0), 0), 0)
    origin = column_sums(X.data) / total
    apart = X.data - origin[X.indices]
    offset = (column_sums(apart) - zeros * origin) / total  # the rounding of the first sum
    apart -= offset[X.indices]
    return Moments(total, origin, offset, column_sums(apart**2) + zeros * (origin + offset) ** 2)


def as_theta(theta: Any, features: int) -> np.ndarray:
    theta = np.array(theta, dtype=np.float64)
    if theta.shape[-1:] != (features + 1,):
        raise InputError(f"theta has shape {theta.shape}, but its last axis needs an intercept and {features} weights.")
    return theta
