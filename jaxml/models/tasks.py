"""The three tasks. Each knows what its y holds, and how scores become a response and a response a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jax import Array, lax, nn

from jaxml.models.parts import identity

TaskName = Literal["regression", "binary", "multiclass"]


def sigmoid(z: Array) -> Array:
    """g(z) = 1 / (1 + e^−z)."""
    return lax.logistic(z)


def softmax(z: Array) -> Array:
    """hₖ = e^zₖ / Σe^z, for each row."""
    return nn.softmax(z, axis=1)


def likeliest(probabilities: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Class numbers from (m, K) probabilities. Of two classes, as in the course, the second wins at h ≥ 0.5."""
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= threshold).astype(int)
    return probabilities.argmax(axis=1)


def squared_errors(predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
    """½·(h − y)² for each row, summed over the targets."""
    return ((predicted - y) ** 2).reshape(len(y), -1).sum(axis=1) / 2


def log_losses(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """−log P(y) for each row. A probability under 2e-16 counts as that, as in scikit-learn."""
    return -np.log(np.maximum(probabilities[np.arange(len(y)), y.astype(int)], np.finfo(float).eps))


@dataclass(frozen=True)
class Task:
    """
    response:     the default way from scores to a predicted value or to probabilities.
    errors:       (answers, y) → a number for each row, by which models with different losses can be compared.
    has_classes:  whether y holds labels, which reach the loss as the class numbers 0 … K−1.
    one_score:    whether one score a row serves two classes. Otherwise there is a score for each class or target.
    curvature:    of its usual loss at the start.
    """

    response: Callable[[Array], Array]
    errors: Callable[[np.ndarray, np.ndarray], np.ndarray]
    has_classes: bool
    one_score: bool
    curvature: float


TASKS: dict[str, Task] = {
    "regression": Task(identity, squared_errors, has_classes=False, one_score=False, curvature=1),
    "binary": Task(sigmoid, log_losses, has_classes=True, one_score=True, curvature=0.25),
    "multiclass": Task(softmax, log_losses, has_classes=True, one_score=False, curvature=0.25),
}
