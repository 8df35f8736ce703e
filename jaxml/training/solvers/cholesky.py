"""The Cholesky factor of a Gram matrix or a Hessian, scaled so that the units of the features do not matter."""

from typing import Any, NamedTuple

import numpy as np

from jaxml.cores import single_threaded_blas

SMALL = 48  # up to this order NumPy alone is as quick, which spares a command the fifth of a second that SciPy takes
LARGE = 3000  # below this order, SciPy's threads lose more in waiting for NumPy's to stop spinning than they gain


class Cholesky(NamedTuple):
    factor: np.ndarray
    scale: np.ndarray
    norm: float  # the length of the matrix's longest row
    inverse: np.ndarray | None = None  # of a small factor

    @classmethod
    def of(cls, matrix: np.ndarray, added: Any = 0.0) -> Cholesky | None:
        """Of matrix + diag(added), or None if that is not positive definite."""
        diagonal = matrix.diagonal() + added
        if not diagonal.min() > 0:
            return None
        scale = 1 / np.sqrt(diagonal)
        scaled = matrix * scale
        scaled *= scale[:, None]
        scaled.flat[:: len(scale) + 1] = 1
        norm = float(np.sqrt(np.einsum("ij,ij->i", scaled, scaled).max()))
        if len(scale) <= SMALL:
            try:
                factor = np.linalg.cholesky(scaled)
                return cls(factor, scale, norm, np.linalg.inv(factor))
            except np.linalg.LinAlgError:
                return None
        lapack = _lapack()
        with single_threaded_blas(len(scale) < LARGE):
            factor, failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True, clean=False)
        return None if failed else cls(factor, scale, norm)

    @property
    def least_pivot(self) -> float:
        """The smallest share of a column's sum of squares that the columns before it leave unexplained."""
        return float(self.factor.diagonal().min() ** 2)

    def condition(self) -> float:
        """The inverse's norm, or LAPACK's estimate of it, times the length of the longest row."""
        if self.inverse is not None:
            return self.norm * np.abs(self.inverse.T @ self.inverse).sum(axis=0).max()
        return 1 / max(_lapack().dpocon(self.factor, self.norm, uplo="L")[0], 1e-300)

    def solve(self, right: np.ndarray) -> np.ndarray:
        scale = self.scale if right.ndim == 1 else self.scale[:, None]
        if self.inverse is not None:
            return scale * (self.inverse.T @ (self.inverse @ (scale * right)))
        return scale * _lapack().dpotrs(self.factor, scale * right, lower=True)[0]


def _lapack() -> Any:
    from scipy.linalg import lapack

    return lapack
