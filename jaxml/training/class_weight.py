"""Let the rows of a rare class count for more."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from jaxml.errors import InputError, listed
from jaxml.training.rows import HeldRows


def class_factors(wanted: Any, y: np.ndarray, w: np.ndarray | None, classes: np.ndarray | None) -> np.ndarray:
    """What each class's weights are multiplied by. "balanced" gives every class the same total, and keeps the sum."""
    if classes is None:
        raise InputError("class_weight is for a classifier, but this is a regression. Leave it out.")
    if isinstance(wanted, str) and wanted == "balanced":
        totals = np.bincount(y.astype(int), w, len(classes))
        return np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.ones(len(totals)), where=totals > 0)
    if not isinstance(wanted, Mapping) or not all(
        isinstance(w, Real) and 0 < float(w) < np.inf for w in wanted.values()
    ):
        raise InputError(f"class_weight is 'balanced', or a positive number for each of some labels, not {wanted!r}.")
    labels = classes.tolist()
    for label in (label for label in wanted if label not in labels):
        raise InputError(f"class_weight names {label!r}, which is not among the classes {listed(labels)}.")
    return np.array([wanted.get(label, 1) for label in labels], float)


def weighted(rows: HeldRows, factors: np.ndarray) -> HeldRows:
    return replace(rows, w=rows.w * factors[rows.y.astype(int)])
