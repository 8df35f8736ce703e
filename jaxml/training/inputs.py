"""Check a caller's arrays, encode the labels, and hold them ready for training."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from jaxml import arrays
from jaxml.errors import InputError
from jaxml.models import Model
from jaxml.models.params import as_params, shapes
from jaxml.models.parts import Hyper, Params
from jaxml.models.structure import DIRECT
from jaxml.training import backend, own_model
from jaxml.training.class_weight import class_factors, weighted
from jaxml.training.options import Options
from jaxml.training.rows import HeldRows, Rows, SparseRows
from jaxml.training.solver import job_of
from jaxml.training.summary import Summary, compress, root_of

MAX_ROOT_FEATURES = 1_000  # beyond this, factoring the rows costs more than it saves the loop
FLOAT32_SPREAD = 1e-4  # a column that varies by less than this share of its mean has three digits left in float32


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Rows of positive weight with encoded labels. Their statistics are found when a solver first asks for them."""

    given_model: Model
    rows: HeldRows
    validation: TrainingData | None
    classes: np.ndarray | None
    options: Options
    columns: list | None  # of X, if it is a data frame
    whose: str = ""  # "validation ", for messages
    is_fold: bool = False  # so the validation rows only judge: a refit on all the rows will not have them to choose by

    @cached_property
    def model(self) -> Model:
        """The model as it computes now. A user's own is traced, and checked against what training assumes of it."""
        classes = None if self.classes is None else len(self.classes)
        return own_model.pinned(self.given_model, lambda: self.first_start, self.rows, classes)

    def in_float64(self) -> Rows:
        """The rows on the host, once every number in them is known to be finite."""
        X, y, w = self.rows.on_host()
        X = X.astype(np.float64, copy=False)
        numbers = X.data if self.is_sparse else X
        if not np.isfinite(np.einsum("i,i", flat := numbers.ravel("K"), flat)):
            self.refuse_numbers()
        return Rows(X, y.astype(np.float64, copy=False), w)

    @property
    def loss_not_measured(self) -> float | None:
        """The held-out loss of a point on a solver's way that is not worth measuring."""
        return None if self.validation is None else np.nan

    def held_out_loss(self, params: Params, hyper: Hyper) -> float | None:
        """The mean error of some parameters on the validation rows, if there are any."""
        if self.validation is None:
            return None
        X, y, w = self.validation.rows.on_host()
        return float(w @ self.given_model.with_hyper(hyper).held_out_errors(params, X, y) / w.sum())

    @property
    def features(self) -> int:
        return self.rows.features

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.rows, SparseRows)

    @property
    def names(self) -> Sequence[str]:
        if names := self.options.names or self.columns:
            return list(map(str, names))
        return [f"X[:, {column}]" for column in range(self.features)]

    @property
    def job(self) -> frozenset[str]:
        """What is true of these rows, in the words of a solver's needs."""
        on_host = self.options.device == "cpu" or (self.options.device == "auto" and self.rows.device is None)
        return job_of(self.given_model, self.rows.y, self.is_sparse, on_host)

    @cached_property
    def weight(self) -> float:
        """m, the sum of the rows' weights."""
        return self.rows.weight()

    @cached_property
    def summary(self) -> Summary:
        """Asking for it also checks that every number is finite."""
        products = self.given_model.is_least_squares and self.features <= MAX_ROOT_FEATURES
        return self.summarize(products)

    def summarize(self, products: bool) -> Summary:
        summary = Summary.of(self.rows, products and len(self.rows) > self.features + 1)
        if not np.isfinite(summary.deviation).all():
            self.refuse_numbers()
        return summary

    def refuse_numbers(self, dtype: Any = "float64") -> None:
        """Name the fault, once a sum over the rows has come out as NaN or infinite."""
        arrays.require_finite(self.rows.on_host().X, f"{self.whose}X")
        raise InputError(f"{self.whose}X or y holds numbers too large to square in {dtype}. Rescale them.")

    @cached_property
    def root(self) -> np.ndarray:
        return root_of(self.rows, self.summary if self.given_model.is_least_squares else self.summarize(True))

    @property
    def has_cheap_root(self) -> bool:
        return self.given_model.has_linear_scores and not self.is_sparse and self.features <= MAX_ROOT_FEATURES

    @cached_property
    def fewest_rows(self) -> HeldRows:
        """Rows that give this model the same cost as all of them do."""
        columns = self.features + np.prod(self.rows.y.shape[1:])
        if self.given_model.is_least_squares and self.has_cheap_root and len(self.rows) > max(128, 2 * columns):
            return compress(self.summary, self.root, self.rows.y.shape[1:])
        return self.rows

    @property
    def asked_dtype(self) -> np.dtype:
        return self.options.dtype or np.dtype(self.rows.X.dtype)

    @cached_property
    def lost_in_float32(self) -> np.ndarray:
        """The columns of [X y] whose changes from row to row are too small, beside their size, for float32."""
        summary = self.summary
        if self.asked_dtype != np.float32:
            return np.empty(0, int)
        if not (np.abs(summary.mean) + summary.deviation < np.finfo(np.float32).max).all():
            self.refuse_numbers("float32")
        return np.flatnonzero(summary.varies & (summary.deviation < FLOAT32_SPREAD * np.abs(summary.mean)))

    @property
    def dtype(self) -> np.dtype:
        """The loop's: the one that was asked for, unless that would erase a column."""
        return np.dtype(np.float64) if self.lost_in_float32.size else self.asked_dtype

    @cached_property
    def first_start(self) -> Params:
        """The model's own start for seed 0, which shows how its parameters are laid out."""
        return self._own_start(0)

    def _own_start(self, seed: int) -> Params:
        model, y = self.given_model, self.rows.y
        classes, targets = None if self.classes is None else len(self.classes), y.shape[1] if y.ndim > 1 else None
        return model.initial_params(arrays.example_size(self.rows.X.shape), classes, seed, targets)

    def start(self, seed: int, init: Params = None) -> Params:
        """The model's own starting point, or `init` once it is known to fit."""
        model, own = self.given_model, self.first_start if seed == 0 or init is not None else self._own_start(seed)
        if init is None:
            return own
        init = as_params(init, own, "init")
        if shapes(init) != shapes(own):
            raise InputError(
                f"init has shape {shapes(init)}, but the {model.name} model on {self.features} features "
                f"needs {shapes(own)}, intercept included. {arrays.ONES_ADVICE}"
            )
        for leaf in jax.tree.leaves(init):
            arrays.require_finite(np.atleast_1d(leaf), "init")
        return init


def training_data(model: Model, X: Any, y: Any, weights: Any, validation: Any, options: Options) -> TrainingData:
    if not isinstance(model, Model):
        raise InputError(f"The first argument must be a model, such as jaxml.models.linear(), not {model!r}.")
    checked = partial(_checked, model, options.device)
    rows, columns = checked(X, y, weights, ""), list(X.columns) if hasattr(X, "columns") else None
    classes = _classes(model, rows, options.classes) if model.rules.has_classes else None
    rows, held_out = rows if classes is None else rows.encoded(classes, "y"), None
    factors = None if options.class_weight is None else class_factors(options.class_weight, rows.y, rows.w, classes)
    rows = rows if factors is None else weighted(rows, factors)
    if validation is not None:
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            none = "" if model.rules.needs_y else " Its y may be None."
            raise InputError(f"validation must be the tuple (X, y) or (X, y, weights).{none}")
        X_held, y_held, weights_held = (*validation, None)[:3]
        held = checked(arrays.in_order(X_held, columns, "validation X"), y_held, weights_held, "validation ")
        if held.X.shape[1:] != rows.X.shape[1:] or type(held) is not type(rows) is SparseRows:
            raise InputError(f"X has {_kind(rows)} features but validation X has {_kind(held)}.")
        if held.y.shape[1:] != rows.y.shape[1:]:
            raise InputError(f"y has shape {rows.y.shape} but validation y has shape {held.y.shape}.")
        held = held if classes is None else held.encoded(classes, "validation y")
        held = held if factors is None else weighted(held, factors)
        held_out = TrainingData(model, held, None, classes, options, columns, "validation ")
        if held.device is None and not np.isfinite(held.X.sum()):
            held_out.refuse_numbers()
    if options.names is None and columns is None and DIRECT not in model.structure and _starts_with_ones(rows):
        warnings.warn(f"The first column of X is all ones. {arrays.ONES_ADVICE}", stacklevel=3)
    return TrainingData(model, rows, held_out, classes, options, columns)


def _kind(rows: HeldRows) -> str:
    return " × ".join(map(str, rows.X.shape[1:])) + (" sparse" if isinstance(rows, SparseRows) else "")


def _starts_with_ones(rows: HeldRows) -> bool:
    if isinstance(rows, SparseRows) or rows.X.ndim != 2 or not rows.features or len(rows) < 2:
        return False
    return all((rows.on_host(some).X[:, 0] == 1).all() for some in (slice(8), slice(None)))


def _checked(model: Model, device: str, X: Any, y: Any, weights: Any, whose: str) -> HeldRows:
    is_direct = DIRECT in model.structure
    if y is None and model.rules.needs_y:
        raise InputError(f"The {model.name} model needs {whose}y, with a value or a label for each row of X.")

    def targets(y: Any, rows: int) -> np.ndarray:
        if y is None:
            return np.zeros(rows)
        y = np.asarray(y) if model.rules.has_classes else arrays.as_numbers(y, f"{whose}y")
        y = arrays.one_per_row(y, rows, f"{whose}y", several=not (model.rules.has_classes or is_direct))
        if y.dtype.kind == "f":
            arrays.require_finite(y, f"{whose}y")
        return y

    may_stay = device != "cpu" and not is_direct
    if may_stay and (kept := backend.kept_on_device(X, y, weights, targets, f"{whose}X")) is not None:
        return kept
    X = arrays.as_examples(X, model.has_linear_scores or (is_direct and not arrays.is_sparse(X)), f"{whose}X")
    y, holder = targets(y, X.shape[0]), SparseRows if arrays.is_sparse(X) else HeldRows
    w = arrays.as_weights(weights, len(y)).astype(np.float64, copy=False)
    if weights is None or w.all():
        return holder(X, y, w)
    arrays.require_finite(X, f"{whose}X")
    return holder(X[w > 0], y[w > 0], w[w > 0])


def _classes(model: Model, rows: HeldRows, given: Any) -> np.ndarray:
    try:
        classes = rows.labels() if given is None else np.asarray(given)
    except TypeError:
        raise InputError("y mixes labels of different kinds, or has missing ones. Give every row a label.") from None
    shown = ", ".join(map(repr, classes[:5].tolist())) + (", ..." if len(classes) > 5 else "")
    if len(classes) < 2:
        raise InputError(f"y holds only one class, {shown}. A classifier needs examples of at least two.")
    if len(classes) > arrays.MAX_CLASSES or (classes.dtype.kind == "f" and len(classes) > 20 and (classes % 1).any()):
        raise InputError(f"y has {len(classes):,} different values ({shown}): numbers, not labels. Use regression.")
    if model.rules.one_score and len(classes) > 2:
        raise InputError(
            f"The {model.name} model tells two classes apart, but y has {len(classes)}: {shown}. "
            "Use softmax or one_vs_all."
        )
    return classes
