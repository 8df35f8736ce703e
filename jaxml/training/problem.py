"""Check a caller's arrays, encode the labels, and hold them ready for training."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxml import arrays
from jaxml.errors import InputError
from jaxml.models import Model
from jaxml.models.params import as_params, shapes
from jaxml.models.parts import Params
from jaxml.precision import full_precision
from jaxml.training import resident
from jaxml.training.placement import on_device
from jaxml.training.resident import Resident
from jaxml.training.rows import Moments, Rows, compress, moments
from jaxml.training.settings import Settings

MAX_CLASSES = 10_000
MAX_EXACT_FEATURES = 20_000
MAX_ROOT_FEATURES = 1_000  # beyond this, factoring the rows costs more than it saves the loop


@dataclass(frozen=True)
class Problem:
    """Finite rows of positive weight with encoded labels, and their statistics."""

    model: Model
    rows: Rows
    moments: Moments
    held: "Problem | None"
    classes: np.ndarray | None
    dtype: np.dtype

    @property
    def features(self) -> int:
        return self.rows.X.shape[1]

    @cached_property
    def fewest_rows(self) -> Rows:
        """Rows that give this model the same cost as all of them do."""
        root = self.moments.root
        if self.model.is_least_squares and root is not None and len(self.rows.y) > max(128, 2 * len(root)):
            return compress(self.moments)
        return self.rows

    def start(self, seed: int, init: Params = None) -> Params:
        """The model's own starting point, or `init` once it is known to fit."""
        own = self.model.initial_params(self.features, None if self.classes is None else len(self.classes), seed)
        if init is None:
            return own
        init = as_params(init, own, "init")
        if shapes(init) != shapes(own):
            raise InputError(
                f"init has shape {shapes(init)}, but the {self.model.name} model on {self.features} features "
                f"needs {shapes(own)}, intercept included. {arrays.ONES_ADVICE}"
            )
        for leaf in jax.tree.leaves(init):
            arrays.require_finite(np.atleast_1d(leaf), "init")
        return init


def prepare(model: Model, X: Any, y: Any, weights: Any, validation: Any, settings: Settings) -> Problem:
    rows = _checked(model, X, y, weights, "")
    classes = None if model.task == "regression" else _classes(model, rows.y, settings.classes)
    dtype = settings.dtype or rows.X.dtype
    held = None
    if validation is not None:
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise InputError("validation must be the tuple (X, y) or (X, y, weights).")
        X_held, y_held, weights_held = (*validation, None)[:3]
        held_rows = _checked(
            model, arrays.in_order(X_held, columns_of(X), "validation X"), y_held, weights_held, "validation "
        )
        if held_rows.X.shape[1] != rows.X.shape[1]:
            raise InputError(f"X has {rows.X.shape[1]} features but validation X has {held_rows.X.shape[1]}.")
        with_root = model.is_least_squares and rows.X.shape[1] <= MAX_ROOT_FEATURES
        held = _summarized(model, held_rows, None, classes, dtype, with_root, "validation ")
    problem = _summarized(model, rows, held, classes, dtype, _wants_root(model, rows, settings), "")
    if settings.names is None and problem.features and len(rows.y) > 1 and _starts_with_ones(problem.moments):
        warnings.warn(f"The first column of X is all ones. {arrays.ONES_ADVICE}", stacklevel=3)
    return problem


def columns_of(X: Any) -> list | None:
    return list(X.columns) if hasattr(X, "columns") else None


def _starts_with_ones(summary: Moments) -> bool:
    return summary.mean[0] == 1 and summary.deviation[0] == 0


def _wants_root(model: Model, rows: Rows, settings: Settings) -> bool:
    """The root serves the exact solve, L-BFGS's change of variables, and compression."""
    m, n = rows.X.shape
    if settings.optimizer == "exact":
        if min(m, n) > MAX_EXACT_FEATURES:
            raise InputError(f"The exact solve takes up to {MAX_EXACT_FEATURES:,} features, not {n:,}. Use 'lbfgs'.")
        return True
    if not model.has_linear_scores or n > MAX_ROOT_FEATURES:
        return False
    return settings.optimizer == "lbfgs" or (model.is_least_squares and settings.batch_size is None)


def _checked(model: Model, X: Any, y: Any, weights: Any, whose: str) -> Rows:
    if resident.stays(X):
        return _checked_on_device(model, X, y, weights, whose)
    X = arrays.as_matrix(X, f"{whose}X")
    y = _checked_targets(model, y, len(X), whose)
    w = arrays.as_weights(weights, len(X)).astype(np.float64, copy=False)
    if w.all():
        return Rows(X, y, w)
    arrays.require_finite(X, f"{whose}X")
    return Rows(X[w > 0], y[w > 0], w[w > 0])


def _checked_targets(model: Model, y: Any, rows: int, whose: str) -> np.ndarray:
    y = arrays.as_numbers(y, f"{whose}y") if model.task == "regression" else np.asarray(y)
    y = arrays.one_per_row(y, rows, f"{whose}y")
    if y.dtype.kind == "f":
        arrays.require_finite(y, f"{whose}y")
    return y


def _checked_on_device(model: Model, X: Any, y: Any, weights: Any, whose: str) -> Rows:
    """X comes to the host only to have a fault in it named."""
    with full_precision():
        X = on_device(X if X.dtype in (np.float32, np.float64) else X.astype(np.float64), *X.devices())
        if isinstance(y, jax.Array) and y.dtype.kind in "biuf" and jnp.isfinite(y).all():
            y = arrays.one_per_row(y, len(X), f"{whose}y")
        else:
            y = _checked_targets(model, y, len(X), whose)
        w = jnp.ones(len(X), device=X.device) if weights is None else arrays.as_weights(weights, len(X))
        if not w.all():
            if not jnp.isfinite(X).all():
                arrays.require_finite(np.asarray(X), f"{whose}X")
            X, y, w = (part[np.flatnonzero(w)] for part in (X, y, w))
        y = Resident(on_device(y, X.device)) if isinstance(y, jax.Array) else y
        return Rows(Resident(X), y, Resident(on_device(w.astype(np.float64), X.device)))


def _classes(model: Model, y: Any, given: Any) -> np.ndarray:
    classes = _distinct(y) if given is None else np.asarray(given)
    shown = ", ".join(map(repr, classes[:5].tolist())) + (", ..." if len(classes) > 5 else "")
    if len(classes) < 2:
        raise InputError(f"y holds only one class, {shown}. A classifier needs examples of at least two.")
    if len(classes) > MAX_CLASSES or (classes.dtype.kind == "f" and len(classes) > 20 and (classes % 1).any()):
        raise InputError(f"y has {len(classes):,} different values ({shown}): numbers, not labels. Use regression.")
    if model.task == "binary" and len(classes) > 2:
        raise InputError(
            f"The {model.name} model tells two classes apart, but y has {len(classes)}: {shown}. "
            "Use softmax or one_vs_all."
        )
    return classes


def _distinct(labels: Any) -> np.ndarray:
    try:
        return resident.distinct(labels) if isinstance(labels, Resident) else np.unique(labels)
    except TypeError:
        raise InputError("y mixes labels of different kinds, or has missing ones. Give every row a label.") from None


def _encoded(labels: Any, classes: np.ndarray, whose: str) -> Any:
    found = _distinct(labels)
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    for label in found.tolist():
        if label not in numbers:
            raise InputError(f"{whose}y holds the label {label!r}, which is not among the classes {list(numbers)}.")
    codes = np.array([numbers[label] for label in found.tolist()], np.float64)
    if isinstance(labels, Resident):
        return resident.renamed(labels, found, codes)
    return codes[np.searchsorted(found, labels)]


def _summarized(
    model: Model, rows: Rows, held: Problem | None, classes: Any, dtype: np.dtype, with_root: bool, whose: str
) -> Problem:
    if classes is not None:
        rows = rows._replace(y=_encoded(rows.y, classes, whose))
    if rows.device and not isinstance(rows.y, Resident):
        rows = rows._replace(y=Resident(on_device(rows.y, rows.device)))
    summary = moments(rows, with_root)
    if not (np.abs(summary.mean) + summary.deviation < np.finfo(dtype).max).all():
        arrays.require_finite(rows.X, f"{whose}X")
        raise InputError(f"{whose}X or y holds numbers too large to square in {dtype}. Rescale them.")
    return Problem(model, rows, summary, held, classes, dtype)
