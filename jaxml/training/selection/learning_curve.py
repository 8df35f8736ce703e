"""Exercise 5's learning curve: the losses of fits to more and more rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxml.errors import InputError
from jaxml.models import Model
from jaxml.training.inputs import training_data
from jaxml.training.options import Options
from jaxml.training.train import train


class LearningCurve(NamedTuple):
    """Mean losses, with no penalty, of a fit to each number of rows."""

    sizes: np.ndarray
    train_loss: np.ndarray
    validation_loss: np.ndarray


def learning_curve(
    model: Model,
    X: Any,
    y: Any,
    *,
    validation: tuple,
    sizes: Sequence[int] | None = None,
    weights: Any = None,
    **settings: Any,
) -> LearningCurve:
    """Fit the first few rows, then more: every size up to 16 rows, or else 8 spread-out ones.

    The other keywords are those of `train`.
    """
    whole = training_data(model, X, y, weights, validation, Options.of(settings))
    m = len(whole.rows)
    if sizes is None:
        counts = np.arange(1, m + 1) if m <= 16 else np.unique(np.geomspace(max(m / 32, 4), m, 8).round().astype(int))
    elif not all(size in range(1, m + 1) for size in sizes):
        raise InputError(f"Each size must be a whole number of rows from 1 to {m:,}: {list(sizes)}.")
    else:
        counts = np.asarray(sizes, int)
    assert whole.validation is not None
    classes = None if whole.classes is None else range(len(whole.classes))  # the rows are already encoded and weighted
    settings |= {
        "classes": classes,
        "class_weight": None,
        "names": whole.names,
        "validation": tuple(whole.validation.rows.on_host()),
    }

    def losses(size: int) -> tuple[float, Any]:
        X, y, w = whole.rows.on_host(slice(size))
        result = train(model, X, y, weights=w, **settings)
        if np.isinf(result.rank_by).all():
            return np.nan, np.nan
        best = result.best
        return np.average(best.model.held_out_errors(best.params, X, y), weights=w), best.validation_loss

    return LearningCurve(counts, *np.array([losses(size) for size in counts.tolist()]).T)
