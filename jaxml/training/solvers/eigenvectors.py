"""PCA's solver: the components are the top eigenvectors of the covariance matrix Σ = (1/m)·Σ(x − μ)(x − μ)ᵀ.

The smaller of XᵀX and XXᵀ is decomposed. A few components of a large table come from Lanczos steps, which form
neither. Where a kept variance is so small that squaring X has left it few digits, X itself is decomposed.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxml.cores import in_parallel, row_blocks, single_threaded_blas
from jaxml.errors import InputError, counted
from jaxml.models import Model
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.solver import End, OwnSolver, Point

MAX_SIDE = 20_000  # of the smaller of the rows and the features
LEAST_VARIANCE = 1e-8  # as a share of the largest; one below this has under eight digits left
MANY_FEATURES = 256
TALL = 10  # with so many rows for each feature, a centred copy of X costs more than SciPy's eigenvectors save
LARGE_SIDE, LANCZOS_SHARE = 500, 0.5


class Spectrum(NamedTuple):
    mean: np.ndarray
    total: float  # the variance, summed over the features
    variances: np.ndarray  # along the directions, the largest first; there may be more of these
    directions: np.ndarray


@dataclass(frozen=True)
class Eigenvectors(OwnSolver):
    name = "eigenvectors"
    path = "eigenvectors of the covariance"
    is_closed_form = True

    def require_room(self, model: Model, rows: int, features: int) -> None:
        if min(rows, features) > MAX_SIDE:
            raise InputError(f"PCA takes up to {MAX_SIDE:,} rows or as many features, not {rows:,} × {features:,}.")

    def solve(self, data: TrainingData, grid: Grid) -> Generator[tuple[int, Point | End]]:
        """One decomposition serves every run. Each direction's sign makes its largest entry positive."""
        wanted, m, n = grid.values()["components"].tolist(), len(data.rows), data.features
        if max(wanted) > min(m, n):
            raise InputError(
                f"There are at most {min(m, n):,} components in {counted(m, 'sample')} of {n:,} feature(s), "
                f"not {max(wanted):g}. Lower components."
            )
        mean, total, variances, directions = _spectrum(data, wanted)
        sizes = np.abs(directions)
        largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)  # a tie goes to the first
        directions = directions * np.sign(directions[np.arange(len(largest)), largest])[:, None] + 0.0
        for run, k in enumerate(_counts(wanted, variances, total)):
            params = {"mean": mean, "components": directions[:k]}
            cost = variances[k:].sum() if len(variances) == min(m, n) else max(total - variances[:k].sum(), 0)
            yield run, Point(params, cost, data.held_out_loss(params, {}))
            yield run, End(True, details={"variances": variances, "total_variance": total})


def _counts(wanted: list[float], variances: np.ndarray, total: float) -> list[int]:
    """For a share, the fewest components that keep it."""
    return [
        int(each if each >= 1 else variances[:-1].cumsum().searchsorted(each * total * (1 - 1e-12)) + 1)
        for each in wanted
    ]


def _spectrum(data: TrainingData, wanted: list[float]) -> Spectrum:
    m, n = len(data.rows), data.features
    count = min(m, n) if min(wanted) < 1 else int(max(wanted))
    is_few = min(m, n) >= LARGE_SIDE and 20 * (count + 10) <= min(m, n)
    with single_threaded_blas(is_few):
        found = _by_lanczos(*_centred(data), count) if is_few else None
    if found is None and TALL * n > m > n >= MANY_FEATURES:
        found = _by_scipy(*_centred(data), wanted)
    elif found is None and m > n + 1:  # in blocks that stay in the cache, and with no copy of X
        summary = data.summarize(products=True)
        assert summary.gram is not None
        covariance = summary.gram[:n, :n] / summary.weight
        found = Spectrum(summary.mean[:n], covariance.trace(), *_eigenvectors(covariance))
    elif found is None:
        mean, A = _centred(data)
        products = A @ A.T
        variances, of_rows = _eigenvectors(products)
        k = max(_counts(wanted, variances, products.trace()))
        directions = of_rows[:k] @ A / np.sqrt(variances[:k, None].clip(1e-300))
        found = Spectrum(mean, products.trace(), variances, directions)
    k = max(_counts(wanted, found.variances, found.total))
    if found.variances[k - 1] > LEAST_VARIANCE * found.variances[0]:
        return found._replace(directions=found.directions[:k])
    mean, A = _centred(data)
    _, spreads, directions = np.linalg.svd(np.linalg.qr(A, mode="r") if m > n else A, full_matrices=False)
    return Spectrum(mean, found.total, spreads**2, directions)


def _centred(data: TrainingData) -> tuple[np.ndarray, np.ndarray]:
    """μ, and the A with AᵀA = Σ."""
    X, _, w = data.in_float64()
    shares, blocks, A = w / w.sum(), row_blocks(*X.shape), np.empty(X.shape)

    def summed(some: list[slice]) -> np.ndarray:
        rows = slice(some[0].start, some[-1].stop)
        return np.einsum("i,ij", w[rows], X[rows])  # BLAS would leave its threads spinning

    def fill(some: list[slice]) -> None:
        for rows in some:
            np.subtract(X[rows], mean, out=A[rows])
            A[rows] *= np.sqrt(shares[rows, None])

    mean = np.sum(in_parallel(summed, blocks, X.size), axis=0) / w.sum()
    in_parallel(fill, blocks, X.size)
    return mean, A


def _eigenvectors(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues from the largest down, and their vectors as rows."""
    values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1], 0), vectors.T[::-1]


def _by_scipy(mean: np.ndarray, A: np.ndarray, wanted: list[float]) -> Spectrum:
    """The steps of `eigh`: reflect Σ to three diagonals, decompose that, and reflect back, but only the wanted vectors.

    SciPy forms Σ too, so that its threads need not wait for NumPy's.
    """
    from scipy.linalg import blas, eigh_tridiagonal, lapack

    lower, room = blas.dsyrk(1.0, A.T, lower=True), 64 * (A.shape[1] + 65)  # for blocks of 64 reflections
    total = lower.trace()
    reflections, diagonal, beside, sizes, _ = lapack.dsytrd(lower, lower=True, lwork=room, overwrite_a=True)
    values, vectors = eigh_tridiagonal(diagonal, beside)
    variances = values[::-1].clip(0)
    vectors = vectors[:, ::-1][:, : max(_counts(wanted, variances, total))].copy()
    vectors[1:] = lapack.dormqr("L", "N", reflections[1:, :-1], sizes, vectors[1:], room)[0]
    return Spectrum(mean, total, variances, vectors.T)


def _by_lanczos(mean: np.ndarray, A: np.ndarray, count: int) -> Spectrum | None:
    """The best directions within the span of Q, ΣQ, Σ²Q, … for a random Q. None if they are slow to settle."""
    width, total = count + 10, float(np.einsum("ij,ij", A, A))
    basis, images = np.empty((2, 0, A.shape[1]))
    block = np.random.default_rng(0).normal(size=(width, len(A))) @ A
    while len(basis) + width <= LANCZOS_SHARE * min(A.shape):
        for _ in range(2):  # once is not enough where the block nearly lies in the span already
            block = np.linalg.qr((block - block @ basis.T @ basis).T)[0].T
        basis, images = np.vstack([basis, block]), np.vstack([images, block := _times_covariance(block, A)])
        variances, mixtures = (found[:count] for found in _eigenvectors(basis @ images.T))
        directions = mixtures @ basis
        residuals = np.linalg.norm(mixtures @ images - variances[:, None] * directions, axis=1)
        if (residuals <= 1e-6 * variances).all():  # the variances then have twelve digits
            return Spectrum(mean, total, variances, directions)
    return None


def _times_covariance(vectors: np.ndarray, A: np.ndarray) -> np.ndarray:
    """vectors·AᵀA. The second product finds each block of rows still in the cache."""

    def of_share(blocks: list[slice]) -> Any:
        return sum(vectors @ A[rows].T @ A[rows] for rows in blocks)

    return np.sum(in_parallel(of_share, row_blocks(len(A), A.shape[1], least=256)), axis=0)
