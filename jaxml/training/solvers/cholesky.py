"""The Cholesky factor of a Gram matrix or a Hessian, scaled so that the units of the features do not matter."""

from typing import Any, NamedTuple

import numpy as np


class Cholesky(NamedTuple):
    factor: np.ndarray
    scale: np.ndarray
    norm: float

    @classmethod
    def of(cls, matrix: np.ndarray, added: Any = 0.0) -> "Cholesky | None":
        """Of matrix + diag(added), or None if that is not positive definite."""
        diagonal = matrix.diagonal() + added
        if not diagonal.min() > 0:
            return None
        scale = 1 / np.sqrt(diagonal)
        scaled = matrix * scale
        scaled *= scale[:, None]
        scaled.flat[:: len(scale) + 1] = 1
        norm = float(np.sqrt(np.einsum("ij,ij->i", scaled, scaled).max()))
        factor, failed = _lapack().dpotrf(scaled.T, lower=True, overwrite_a=True, clean=False)
        return None if failed else cls(factor, scale, norm)

    @property
    def least_pivot(self) -> float:
        """The smallest share of a column's sum of squares that the columns before it leave unexplained."""
        return float(self.factor.diagonal().min() ** 2)

    def condition(self) -> float:
        """LAPACK's estimate of the inverse's norm, times the length of the longest row."""
        return 1 / max(_lapack().dpocon(self.factor, self.norm, uplo="L")[0], 1e-300)

    def solve(self, right: np.ndarray) -> np.ndarray:
        scale = self.scale if right.ndim == 1 else self.scale[:, None]
        return scale * _lapack().dpotrs(self.factor, scale * right, lower=True)[0]


def _lapack() -> Any:
    """Importing SciPy takes a tenth of a second, which plain descent does not need."""
    from scipy.linalg import lapack

    return lapack
