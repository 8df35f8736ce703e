"""The tasks. Each knows what its y holds, and how scores become a response and a response a prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from jax import Array, lax, nn

from jaxml.models.parts import identity

TaskName = Literal["regression", "binary", "multiclass", "margin", "clustering", "projection", "anomaly", "ratings"]
OF_ANY_MODEL = (
    "regression",
    "binary",
    "multiclass",
)  # the rest are those of the models that have a solver of their own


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


def mistakes(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """1 for each row whose highest score, or probability, is not that of its class."""
    return (likeliest(scores - scores[:, :1], 0) != y).astype(float)


@dataclass(frozen=True)
class Task:
    """A model's answers are what it gives for some rows, before anything is decided.

    gives:        what they are, for a message.
    decide:       (answers, threshold) → predictions.
    errors:       (answers, y) → a number for each row, by which models with different losses can be compared.
    error_name:   what to call the held-out loss on an axis.
    response:     the default way from scores to a predicted value or to probabilities.
    needs_y:      whether the cost depends on y. If not, y may be left out.
    takes_pairs:  whether X holds the numbers of a user and an item, and not measurements.
    has_classes:  whether y holds labels, which reach the loss as the class numbers 0 … K−1.
    one_score:    whether one score a row serves two classes. Otherwise there is a score for each class or target.
    curvature:    of its usual loss at the start.
    """

    gives: str = "predicts numbers, not classes"
    decide: Callable[[np.ndarray, float], np.ndarray] = lambda answers, threshold: answers
    errors: Callable[[np.ndarray, np.ndarray], np.ndarray] = squared_errors
    response: Callable[[Array], Array] = identity
    needs_y: bool = True
    takes_pairs: bool = False
    has_classes: bool = False
    has_probabilities: bool = False
    one_score: bool = False
    threshold: float = 0.5
    curvature: float = 1
    error_name: str = "mean loss, without the penalty"


_BY_PROBABILITIES = Task(
    "gives probabilities", likeliest, log_losses, softmax, has_classes=True, has_probabilities=True, curvature=0.25
)
TASKS: dict[str, Task] = {
    "regression": Task(),
    "binary": replace(_BY_PROBABILITIES, response=sigmoid, one_score=True),
    "multiclass": _BY_PROBABILITIES,
    # The answers are (m, K) scores; for two classes, −f and f.
    "margin": Task(
        "gives scores, which are not probabilities",
        likeliest,
        mistakes,
        has_classes=True,
        threshold=0,
        error_name="error rate",
    ),
    # The answers are (m, K) squared distances to the centroids.
    "clustering": Task(
        "gives distances, not probabilities",
        decide=lambda distances, threshold: distances.argmin(axis=1),
        errors=lambda distances, y: distances[np.arange(len(y)), distances.argmin(axis=1)],  # min is slower
        needs_y=False,
    ),
    # The answers are (m, k) coordinates.
    "projection": Task(needs_y=False),
    # The answers are log p − log ε.
    "anomaly": Task(
        "gives densities, not probabilities",
        decide=lambda answers, threshold: (answers < threshold).astype(int),
        needs_y=False,
        threshold=0,
        error_name="1 − F1, or the mean of −log p",
    ),
    "ratings": Task(takes_pairs=True),
}
