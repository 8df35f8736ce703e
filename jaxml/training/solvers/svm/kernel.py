"""The kernel of some training rows, as a matrix or as features whose products make it. Each is built when needed."""

from functools import cached_property
from typing import Any

import numpy as np

from jaxml import arrays
from jaxml.cores import CACHED_NUMBERS, WORTH_THREADS, in_parallel, single_threaded_blas
from jaxml.models.support_vector_machine import gaussian_kernel
from jaxml.training.backend.plan import rung
from jaxml.training.rows import aligned

FEW_FEATURES = 64  # with so few, an interior-point method on them is as quick as SMO at its best


class Kernel:
    """`sigma` is None for the linear kernel."""

    def __init__(self, X: Any, sigma: float | None, may_be_held: bool) -> None:
        self.X, self.sigma, (self.m, n) = X, sigma, X.shape
        self.has_own_features = sigma is None and n <= self.m
        self.needs_matrix = may_be_held and not (self.has_own_features and n <= FEW_FEATURES)
        self.size = rung(self.m, 2 if self.m < 4096 else 8, 128)  # so that few sizes are ever compiled

    def prepare(self) -> None:
        """Build what every class will need, before their threads ask for it."""
        assert (self.diagonal if self.needs_matrix else self.features) is not None

    @cached_property
    def _origin(self) -> np.ndarray:
        """Moving the origin changes only b, and a linear kernel of centred rows loses fewer digits."""
        return np.zeros(self.X.shape[1]) if arrays.is_sparse(self.X) else self.X.mean(axis=0)

    @cached_property
    def _centred(self) -> Any:
        return self.X if arrays.is_sparse(self.X) else self.X - self._origin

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
        weights = beta @ self._centred if weights is None else weights
        return np.append(b - weights @ self._origin, weights)
