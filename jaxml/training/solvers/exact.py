"""Least squares in closed form: the course's normal equation, θ = (XᵀX + λI)⁻¹Xᵀy, on centred columns.

Forming XᵀX squares the condition number. So it is used only where that leaves twelve digits, and then the smaller of
XᵀX and XXᵀ. Any other table is solved from an orthogonal factor of its rows, which loses nothing to squaring.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from jaxml.errors import InputError
from jaxml.models.parts import form_cost
from jaxml.models.structure import LINEAR, QUADRATIC, RIDGE
from jaxml.notice import Notice
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.notices import DigitsLost, RankDeficient
from jaxml.training.rows import Rows, triangle_of
from jaxml.training.solver import DENSE, DirectSolver, End, Point
from jaxml.training.solvers.cholesky import Cholesky
from jaxml.training.summary import SAFE_CONDITION, RowSpace, Summary, root_of, row_space

MAX_FEATURES = 20_000
MANY_PENALTIES = 24  # for more, one eigendecomposition is quicker than a Cholesky factor of each
NUMBERS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Exact(DirectSolver):
    name = "exact"
    path = "exact solve"
    needs = frozenset({LINEAR, QUADRATIC, RIDGE, DENSE})
    is_closed_form = True

    def solve(self, data: TrainingData, grid: Grid) -> Generator[tuple[int, Point | End]]:
        """The θ of least cost for each λ. Where several share it, the one with the smallest θ[1:]."""
        m, n = len(data.rows), data.features
        if min(m, n) > MAX_FEATURES:
            raise InputError(f"The exact solve takes up to {MAX_FEATURES:,} features, not {n:,}. Use 'newton'.")
        assert data.model  # a user's own is checked against what it declares
        summary = data.summarize(products=True)
        penalties, which = np.unique(grid.values()["l2"], return_inverse=True)
        space, slopes = None, None
        if summary.gram is not None:
            slopes = _from_columns(summary, penalties)
        elif 1 < m <= n and penalties[0] > 0:
            slopes = _from_rows(data.rows.on_host(), summary, penalties)
        if slopes is None:
            root = root_of(data.rows, summary._replace(gram=None))
            space = row_space(summary, root)
            slopes = np.array([space.basis @ _by_qr(root[:, :n] @ space.basis, root[:, n:], l2) for l2 in penalties])

        theta = np.concatenate([(summary.mean[n:] - summary.mean[:n] @ slopes)[:, None], slopes], 1).swapaxes(1, 2)
        losses = _loss_sums_from_gram(summary, slopes) if space is None else None
        if losses is None:
            losses = _loss_sums(data.fewest_rows.on_host() if data.rows.device else data.rows.on_host(), theta)
        costs = form_cost(losses, (slopes**2).sum(axis=(1, 2)) / 2, penalties, summary.weight)
        held = None if data.validation is None else _mean_losses(data.validation, theta)
        theta = theta.reshape(len(theta), *data.rows.y.shape[1:], n + 1)
        for run, index in enumerate(which.tolist()):
            notices = dependence(data, space) if space is not None and penalties[index] == 0 else ()
            yield run, Point(theta[index], costs[index], None if held is None else held[index])
            yield run, End(DigitsLost() not in notices, notices)


def dependence(data: TrainingData, space: RowSpace) -> tuple[Notice, ...]:
    """What to say of an unpenalised fit on these columns."""
    if space.is_blurred:
        return (DigitsLost(),)
    if not space.dependent.size:
        return ()
    names = data.names
    return (RankDeficient(space.basis.shape[1] + 1, data.features + 1, tuple(names[j] for j in space.dependent)),)


def _from_columns(summary: Summary, penalties: np.ndarray) -> np.ndarray | None:
    """(XᵀX + λI)⁻¹Xᵀy as (penalties, features, targets), or None if that would lose digits."""
    assert summary.gram is not None
    n = summary.features
    if penalties[0] == 0 and not (summary.deviation > 1e-10 * np.abs(summary.mean))[:n].all():
        return None
    return _solutions(summary.gram[:n, :n], summary.gram[:n, n:], penalties)


def _from_rows(rows: Rows, summary: Summary, penalties: np.ndarray) -> np.ndarray | None:
    """The same as Xᵀ(XXᵀ + λI)⁻¹y, for a table with more columns than rows."""
    n, root_w = summary.features, np.sqrt(rows.w)[:, None]
    X, y = rows.X - summary.mean[:n], (rows.y.reshape(len(root_w), -1) - summary.mean[n:]) * root_w
    if (root_w != 1).any():
        X *= root_w
    gram = X @ X.T
    # Centring leaves one direction, √w, with no spread. Nothing lies along it, so it may be given the average.
    gram += np.trace(gram) / len(gram) / summary.weight * root_w * root_w.T
    duals = _solutions(gram, y, penalties)
    return None if duals is None else np.tensordot(duals, X, (1, 0)).swapaxes(1, 2)


def _solutions(gram: np.ndarray, right: np.ndarray, penalties: np.ndarray) -> np.ndarray | None:
    if not gram.size:
        return None
    if len(penalties) > MANY_PENALTIES:
        values, vectors = np.linalg.eigh(gram)
        if (values[0] + penalties[0]) * SAFE_CONDITION > values[-1] + penalties[0]:
            return vectors @ (vectors.T @ right / (values[None, :, None] + penalties[:, None, None]))
    found: list[np.ndarray] = []
    for l2 in penalties:  # the first is the worst conditioned
        factor = Cholesky.of(gram, l2)
        if factor is None or (not found and factor.condition() > SAFE_CONDITION):
            return None
        found.append(factor.solve(right))
    return np.array(found)


def _by_qr(A: np.ndarray, b: np.ndarray, l2: float) -> np.ndarray:
    """argmin ‖Au − b‖² + λ‖u‖²."""
    rank = A.shape[1]
    R = triangle_of(np.block([[A, b], [np.sqrt(l2) * np.eye(rank), np.zeros((rank, b.shape[1]))]]))
    return np.linalg.solve(R[:rank, :rank], R[:rank, rank:])


def _loss_sums_from_gram(summary: Summary, slopes: np.ndarray) -> np.ndarray | None:
    """None for a fit so close that its loss would be the small difference of large sums."""
    if summary.gram is None:
        return None
    n, gram = summary.features, summary.gram
    total = np.trace(gram[n:, n:])
    images = np.tensordot(gram[:n, :n], slopes, (1, 1)).swapaxes(0, 1)
    losses = total + (slopes * (images - 2 * gram[:n, n:])).sum(axis=(1, 2))
    return losses / 2 if losses.min() > 1e-3 * total else None


def _mean_losses(data: TrainingData, theta: np.ndarray) -> np.ndarray:
    return _loss_sums(data.rows.on_host(), theta) / data.weight


def _loss_sums(rows: Rows, theta: np.ndarray) -> np.ndarray:
    """Σ w·½(h − y)² for theta shaped (penalties, targets, n + 1)."""
    flat, total = theta.reshape(-1, theta.shape[-1]), np.zeros(len(theta))
    size = max(NUMBERS_AT_ONCE // max(flat.shape), 1)
    for start in range(0, len(rows.y), size):
        X, y, w = (part[start : start + size] for part in rows)
        errors = (X @ flat[:, 1:].T + flat[:, 0]).reshape(len(y), *theta.shape[:2]) - y.reshape(len(y), 1, -1)
        total += w @ np.einsum("mpt,mpt->mp", errors, errors) / 2
    return total
