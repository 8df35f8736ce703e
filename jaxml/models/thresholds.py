"""What each threshold on a score gives, where rows from that score up are called positive."""

import numpy as np


def at_each_threshold(positive: np.ndarray, score: np.ndarray, w: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """From the highest score down: the threshold, and the precision, recall and false-positive rate at it."""
    order = np.argsort(score)[::-1]
    score, w = score[order], np.ones(len(score)) if w is None else w[order]
    last_of_ties = np.append(np.diff(score) != 0, True)
    hits, passed = np.cumsum(w * positive[order])[last_of_ties], np.cumsum(w)[last_of_ties]
    with np.errstate(all="ignore"):
        return score[last_of_ties], hits / passed, hits / hits[-1], (passed - hits) / (passed - hits)[-1]


def f1_score(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    """F1 = 2PR / (P + R), and 0 where nothing is found."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(2 * precision * recall / (precision + recall))


def best_threshold(positive: np.ndarray, score: np.ndarray, w: np.ndarray | None, floor: float) -> float:
    """The one with the highest F1, set halfway to the next lower score, or the floor, so that no row sits on it."""
    thresholds, precision, recall, _ = at_each_threshold(positive, score, w)
    best = int(f1_score(precision, recall).argmax())
    return float(np.append(thresholds, floor)[best : best + 2].mean())
