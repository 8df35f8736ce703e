"""The kernel of some training rows, as a matrix or as features whose products make it. Each is built when needed."""

from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from jaxml import arrays
from jaxml.cores import CACHED_NUMBERS, WORTH_THREADS, in_parallel, single_threaded_blas
from jaxml.models.support_vector_machine import gaussian_kernel
from jaxml.training.backend.plan import rung
from jaxml.training.rows import aligned
from jaxml.training.solvers.entries import Entries

MAX_ROWS = 20_000  # their kernel matrix takes 3.2 GB
MAX_LINEAR_FEATURES = 2_000  # of the interior-point method, which needs no matrix and takes any number of rows
FEW_FEATURES = 64  # with so few, an interior-point method on them is as quick as SMO at its best
ROWS_TO_A_FEATURE = 16  # and so it is with so many rows to each
MOST_NONZERO = 0.25  # the share of the entries, up to which a dense table is worth holding as a sparse one


class Kernel:
    """`sigma` is None for the linear kernel. `sparse` holds rows of many features that are mostly zeros, or is None."""

    def __init__(self, X: Any, sigma: float | None) -> None:
        self.X, self.sigma, (self.m, n) = X, sigma, X.shape
        self.has_own_features = sigma is None and n <= self.m
        is_tall = self.m > MAX_ROWS or n <= max(FEW_FEATURES, self.m / ROWS_TO_A_FEATURE)
        self.needs_matrix = not (self.has_own_features and is_tall)
        self.can_be_built = self.m <= MAX_ROWS or (sigma is None and n <= MAX_LINEAR_FEATURES)
        self.size = rung(self.m, 2 if self.m < 4096 else 8, 128)  # so that few sizes are ever compiled
        self.sparse = _if_mostly_zeros(X) if sigma is None and n > FEW_FEATURES else None
        self.entries, self._lock = None if self.sparse is None else Entries.of(self.sparse), Lock()

    def prepare(self) -> None:
        """Build what SMO or the interior-point method needs, once for the threads of all the classes."""
        with self._lock:
            assert (self.diagonal if self.needs_matrix else self.features) is not None

    @cached_property
    def origin(self) -> np.ndarray:
        """Moving the origin changes only b, and a linear kernel of centred rows loses fewer digits."""
        return np.zeros(self.X.shape[1]) if arrays.is_sparse(self.X) else self.X.mean(axis=0)

    @cached_property
    def _centred(self) -> Any:
        return self.X if arrays.is_sparse(self.X) else self.X - self.origin

    @cached_property
    def matrix(self) -> np.ndarray:
        """K in the corner of a (size, size) array. The rows below it are never written or read."""
        m, K = self.m, aligned((self.size, self.size), np.dtype(float))
        length = min(max(CACHED_NUMBERS // m, 4 * self.X.shape[1], 32), 512)
        X = self._centred if self.sigma is None else self.X

        def fill(start: int) -> None:
            rows = slice(start, min(start + length, m))
            block = X[rows] @ X.T if self.sigma is None else gaussian_kernel(X[rows], X, self.sigma)
            K[rows, :m], K[rows, m:] = block.toarray() if arrays.is_sparse(block) else block, 0

        with single_threaded_blas(m * m >= WORTH_THREADS):
            in_parallel(fill, range(0, m, length), numbers=m * m)
        if self.sigma is not None:
            np.fill_diagonal(K[:m, :m], 1)
        return K

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.padded(self.matrix.diagonal()[: self.m])

    def padded(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros(self.size - self.m)])

    def times(self, beta: np.ndarray) -> np.ndarray:
        """Kβ."""
        return self.matrix[: self.m, : self.m] @ beta

    @cached_property
    def features(self) -> Any:
        """A with AAᵀ = K: the rows themselves, or else a pivoted Cholesky factor, which is narrow if K is flat."""
        if self.has_own_features:
            return self._centred
        from scipy.linalg.lapack import dpstrf

        factor, order, rank, _ = dpstrf(self.matrix[: self.m, : self.m].T, lower=True)
        return np.tril(factor[:, :rank])[np.argsort(order)]

    def linear_theta(self, b: float, beta: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """θ for the rows as they were given. Unless it is known already, w = Xᵀβ."""
        if weights is None:
            weights = beta @ self._centred if beta.any() else np.zeros(self.X.shape[1])
        return np.append(b - weights @ self.origin, weights)


def _if_mostly_zeros(X: Any) -> Any:
    """X as a CSR array with each entry once, or None. A sparse X is never made dense, whatever it holds."""
    if arrays.is_sparse(X):
        return X if X.has_canonical_format else X.tocoo().tocsr()
    lines = X.T if X.flags.fnc else X  # read as they lie in memory, which SciPy's own conversion does not
    if np.count_nonzero(is_entry := lines != 0) > MOST_NONZERO * X.size:
        return None
    from scipy.sparse import csr_array

    places = np.divmod(np.flatnonzero(is_entry), lines.shape[1])
    return csr_array((lines[places], places if lines is X else places[::-1]), X.shape)
