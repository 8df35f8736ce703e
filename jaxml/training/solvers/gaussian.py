"""The anomaly detector's solver: μ and σ² or Σ are the normal rows' own, and then ε is chosen."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from jaxml.errors import InputError, listed
from jaxml.models.anomaly_detection import above_epsilon, surprises
from jaxml.models.direct_model import DirectModel
from jaxml.models.parts import Params
from jaxml.models.thresholds import best_threshold
from jaxml.notice import Notice
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.notices import ConstantFeatures
from jaxml.training.rows import HeldRows, Rows
from jaxml.training.solver import End, OwnSolver, Point
from jaxml.training.summary import Summary

GRID_STEPS = 1000
MAX_FULL_FEATURES = 5_000
CONSTANT_WIDTH = 1e-9  # the σ of a constant feature, as a share of its value, so that any other value is an anomaly


@dataclass(frozen=True)
class GaussianMoments(OwnSolver):
    name = "moments"
    path = "means and variances"
    is_closed_form = True

    def solve(self, data: TrainingData, grid: Grid) -> Generator[tuple[int, Point | End]]:
        """The held-out loss is 1 − F1 if there are known anomalies to find, and otherwise the mean of −log p."""
        model = data.given_model
        assert isinstance(model, DirectModel)
        rows, held = _labelled(data), None if data.validation is None else _labelled(data.validation)
        if rows.y.all():
            raise InputError("Every training row is marked as an anomaly. The density is fitted to normal rows.")
        normal = Rows(*(part[rows.y == 0] for part in rows)) if rows.y.any() else rows
        params, notices = _gaussian(normal, model.options["covariance"] == "full", data)
        log_p, method = -surprises(params, normal.X), model.options["epsilon"]
        by_f1 = held is not None and (held.y.any() or (data.is_fold and rows.y.any()))
        part, judges = ("validation", held) if held is not None and by_f1 and not data.is_fold else ("train", rows)
        of_judges = log_p if judges is normal else -surprises(params, judges.X)
        for run, contamination in enumerate(grid.values()["contamination"]):
            if not isinstance(method, str):
                log_epsilon, rule = np.log(method), "stated"
            elif judges.y.any():
                log_epsilon, rule = (_of_grid if method == "grid" else _of_every_cut)(of_judges, judges), method
            else:
                log_epsilon, rule = _below_share(log_p, normal.w, contamination), "contamination"
            found = params | {"log_epsilon": np.array(log_epsilon)}
            loss = 1 - _f1(above_epsilon(found, held.X) < 0, held) if held and by_f1 else data.held_out_loss(found, {})
            yield run, Point(found, -normal.w @ log_p / normal.w.sum(), loss)
            yield run, End(True, notices, {"epsilon_by": rule, "epsilon_on": part if rule == method else None})


def _labelled(data: TrainingData) -> Rows:
    rows = data.in_float64()
    if (stray := rows.y[(rows.y != 0) & (rows.y != 1)]).size:
        raise InputError(f"{data.whose}y marks an anomaly with 1 and a normal row with 0, but holds {stray[0]:g}.")
    return rows


def _gaussian(rows: Rows, is_full: bool, data: TrainingData) -> tuple[Params, tuple[Notice, ...]]:
    """The variances divide by m, as in the course."""
    m, n = rows.X.shape
    if is_full and not n < min(m, MAX_FULL_FEATURES + 1):
        raise InputError(
            f"A full covariance needs more rows than features, and up to {MAX_FULL_FEATURES:,} of those, but there are "
            f"{m:,} samples of {n:,}. Use covariance = 'independent'."
        )
    summary = Summary.of(HeldRows(*rows), products=is_full)
    mean, is_constant = summary.mean[:n], ~summary.varies[:n]
    added = is_constant * (CONSTANT_WIDTH * np.abs(mean).clip(1)) ** 2
    notices = (ConstantFeatures(tuple(np.array(data.names)[is_constant].tolist())),) if is_constant.any() else ()
    if summary.gram is None:
        return {"mean": mean, "variance": summary.deviation[:n] ** 2 + added}, notices
    covariance = summary.gram[:n, :n] / summary.weight + np.diag(added)
    deviation = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.outer(deviation, deviation))
    if values[0] < 1e-12 * values[-1]:
        names = np.array(data.names)[np.abs(vectors[:, 0]) > 1e-4].tolist()
        raise InputError(
            f"The covariance has no inverse, because {listed(names)} determine one another. "
            "Drop one of them, or use covariance = 'independent'."
        )
    return {"mean": mean, "variance": covariance}, notices


def _f1(flagged: np.ndarray, rows: Rows) -> float:
    """2·tp / (2·tp + fp + fn), or 1 where there is nothing to find and nothing is flagged."""
    either = rows.w @ flagged + rows.w @ rows.y
    return float(2 * rows.w @ (flagged * rows.y) / either) if either else 1.0


def _of_every_cut(log_p: np.ndarray, rows: Rows) -> float:
    return -best_threshold(rows.y == 1, -log_p, rows.w, floor=-log_p.max() - 1)


def _of_grid(log_p: np.ndarray, rows: Rows) -> float:
    """The course tries ε = min p + k·(max p − min p) / 1000, and keeps the first that has the best F1."""
    shares = np.linspace(np.exp(log_p.min() - log_p.max()), 1, GRID_STEPS + 1)
    tried = np.append(log_p.min(), log_p.max() + np.log(shares[1:]))
    return float(tried[np.argmax([_f1(log_p < log_epsilon, rows) for log_epsilon in tried])])


def _below_share(log_p: np.ndarray, w: np.ndarray, share: float) -> float:
    """The cut that has as many rows below it as fit in this share, halfway between two of them."""
    values, places = np.unique(log_p, return_inverse=True)
    flagged = np.searchsorted(np.bincount(places, w).cumsum(), share * w.sum() * (1 + 1e-12), side="right")
    return float(np.append(values[0] - 1, values)[flagged : flagged + 2].mean())
