"""How good some predictions are, beside always predicting the training rows' average.

scikit-learn has all of these, and the tests compare with it. Importing it would double the time of a small run.
"""

from typing import Any

import numpy as np

from jaxml.data import Dataset
from jaxml.models.tasks import likeliest, log_losses
from jaxml.models.thresholds import at_each_threshold, f1_score


def measure(rows: Dataset, answers: np.ndarray, train: Dataset, threshold: float = 0.5) -> dict[str, Any]:
    """Metrics of predicted values or of (m, K) probabilities, with the rows' weights."""
    w = np.ones(len(rows)) if rows.weights is None else rows.weights
    with np.errstate(all="ignore"):
        if train.classes is None:
            return {"rows": len(rows), **_of_targets(rows, answers, np.average(train.y, 0, train.weights), w)}
        classes, labels = len(train.classes), rows.y.astype(int)
        shares = np.bincount(train.y.astype(int), train.weights, classes)
        # The baseline says the same of every row, so one row a class, with the class's weight, stands for them all.
        constant = np.tile(shares / shares.sum(), (classes, 1))
        baseline = _of_classes(np.arange(classes), constant, np.bincount(labels, w, classes), 0.5)
        counts = confusion(labels, likeliest(answers, threshold), classes, rows.weights)
        found = _of_classes(labels, answers, w, threshold)
        return {"rows": len(rows), **found, "confusion_matrix": counts, "baseline": baseline}


def confusion(labels: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """A row for each true class, and a column for each predicted one."""
    return np.bincount(labels.astype(int) * classes + predicted, weights, classes**2).reshape(classes, classes)


def of_flags(rows: Dataset, flagged: np.ndarray, score: np.ndarray) -> dict[str, Any]:
    """Of flags for the rows whose y is 1, and of the score behind them."""
    w = np.ones(len(rows)) if rows.weights is None else rows.weights
    with np.errstate(all="ignore"):
        found = _of_counts(confusion(rows.y, flagged, 2, w), [1]) | _areas(rows.y == 1, score, w)
    return found | {"confusion_matrix": confusion(rows.y, flagged, 2, rows.weights)}


def _of_targets(rows: Dataset, predicted: np.ndarray, average: Any, w: np.ndarray) -> dict[str, Any]:
    """Several targets each get their own metrics, and the means of those stand for all."""

    def of_one(y: np.ndarray, predicted: np.ndarray, average: float) -> dict[str, Any]:
        return _of_values(y, predicted, w) | {"baseline": _of_values(y, average, w)}

    def means(each: list[dict[str, Any]]) -> dict[str, Any]:
        return {name: np.mean([one[name] for one in each]) for name in each[0] if name != "baseline"}

    if rows.y.ndim == 1:
        return of_one(rows.y, predicted, average)
    each = list(map(of_one, rows.y.T, predicted.T, average, strict=True))
    by_target = dict(zip(rows.targets, each, strict=True))
    return means(each) | {"baseline": means([one["baseline"] for one in each]), "targets": by_target}


def _of_values(y: np.ndarray, predicted: Any, w: np.ndarray) -> dict[str, float]:
    squared = np.average((predicted - y) ** 2, weights=w)
    spread = np.average((y - np.average(y, weights=w)) ** 2, weights=w)
    absolute = np.average(np.abs(predicted - y), weights=w)
    return {"rmse": np.sqrt(squared), "mae": absolute, "r2": 1 - squared / spread, "half_mse": squared / 2}


def _of_classes(y: np.ndarray, probabilities: np.ndarray, w: np.ndarray, threshold: float) -> dict[str, Any]:
    """Of two classes, the second is the positive one. With more, each class is in turn, and the means are given."""
    counts = confusion(y, likeliest(probabilities, threshold), probabilities.shape[1], w)
    positives = [1] if probabilities.shape[1] == 2 else np.flatnonzero(counts.sum(axis=1))
    areas = [_areas(y == k, probabilities[:, k], w) for k in positives]
    found = {"log_loss": np.average(log_losses(probabilities, y), weights=w), "accuracy": counts.trace() / counts.sum()}
    return found | {name: np.mean([each[name] for each in areas]) for name in areas[0]} | _of_counts(counts, positives)


def _of_counts(counts: np.ndarray, positives: Any) -> dict[str, float]:
    precision, recall = (np.nan_to_num(counts.diagonal() / counts.sum(axis=axis))[positives] for axis in (0, 1))
    return {"precision": precision.mean(), "recall": recall.mean(), "f1": f1_score(precision, recall).mean()}


def _areas(positive: np.ndarray, score: np.ndarray, w: np.ndarray) -> dict[str, float]:
    """Under the ROC curve, and under the precision-recall steps."""
    _, precision, recall, false_alarms = at_each_threshold(positive, score, w)
    recall = np.append(0, recall)
    auc = np.trapezoid(recall, np.append(0, false_alarms))
    return {"auc": float(auc), "average_precision": float(np.diff(recall) @ precision)}
