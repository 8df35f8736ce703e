"""The settings of a sweep: their meanings, defaults and limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from math import prod
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from jaxml.arrays import as_numbers
from jaxml.errors import InputError, suggestion
from jaxml.models import Model, parts

MAX_RUNS = 1_000_000
MAX_STEPS = 1_000_000_000
OPTIMIZERS = ("gd", "momentum", "adam", "lbfgs", "exact")
SCHEDULES = ("constant", "linear", "cosine", "warmup_cosine")
DEVICES = ("auto", "cpu", "gpu")


class Grid(NamedTuple):
    """One entry a run. The rate is NaN for an optimizer that has none."""

    learning_rate: np.ndarray
    l2: np.ndarray
    seed: np.ndarray


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `train`. Lists among learning_rate, l2 and seed make a grid, with the seed innermost.

    learning_rate: a number, a list, or "auto" to search for one.
    l2:            the course's λ.
    seed:          draws a network's starting point and the order of mini-batches.
    steps:         updates to make, or for L-BFGS the most evaluations. Default 1,000; 5,000 for L-BFGS if convex.
    optimizer:     a name, a function from a rate to an optax optimizer, or a finished optax optimizer. Default: "gd"
                   with a learning rate, and without one "exact" for least squares and "lbfgs" for the rest.
    init:          starting parameters for every run, in place of the model's own.
    schedule:      a name, or a function from the step to a multiplier of the rate.
    batch_size:    rows to an update. The cost on all rows is then recorded once an epoch.
    tolerance:     stop a run when its scaled gradient has fallen to this fraction of where it starts.
    patience:      stop a run after this many checks with no better validation loss, and return its best step.
    halving:       drop the worse half of the runs after 1/8, 1/4 and 1/2 of the steps.
    keep_params:   record the parameters along with the cost, to draw descent paths.
    dtype:         "float64" or "float32". Default: float32 only if X is.
    device:        "auto", "cpu" or "gpu".
    classes:       every label, in the order of the outputs. Default: those in y, sorted.
    names:         the columns of X, for messages.
    """

    learning_rate: Any = None
    l2: Any = 0.0
    seed: Any = 0
    steps: Any = None
    optimizer: Any = None
    init: parts.Params = None
    schedule: str | Callable = "constant"
    batch_size: int | None = None
    tolerance: float | None = None
    patience: int | None = None
    halving: bool = False
    keep_params: bool = False
    dtype: Any = None
    device: str = "auto"
    classes: Sequence | None = None
    names: Sequence[str] | None = None

    @classmethod
    def checked(cls, model: Model, given: dict[str, Any], validated: bool) -> "Settings":
        """Settings with every default filled in, or an error that says which one is wrong."""
        if not isinstance(model, Model):
            raise InputError(f"The first argument must be a model, such as jaxml.models.linear(), not {model!r}.")
        known = [field.name for field in fields(cls)]
        for name in given.keys() - known:
            raise InputError(f"Unknown setting {name!r}. {suggestion(name, known)}")
        settings = cls(**given)._with_defaults(model)
        settings._check_values()
        settings._check_optimizer(model)
        if not validated:
            settings._check_without_validation()
        return settings

    @property
    def searches(self) -> bool:
        return isinstance(self.learning_rate, str)

    @property
    def has_rate(self) -> bool:
        """False for L-BFGS and the exact solve, and for a finished optax optimizer, which holds its own."""
        return callable(self.optimizer) or self.optimizer in ("gd", "momentum", "adam")

    @property
    def optimizer_name(self) -> str:
        return self.optimizer if isinstance(self.optimizer, str) else getattr(self.optimizer, "__name__", "optax")

    def grid(self, rates: np.ndarray | None = None) -> Grid:
        """Every combination of the rates (by default, those given), λ and the seeds."""
        if rates is None:
            rates = _axis(self.learning_rate, "learning_rate") if self.has_rate else np.array([np.nan])
        axes = rates, _axis(self.l2, "l2"), _axis(self.seed, "seed").astype(np.int64)
        require_few_enough(prod(map(len, axes)))
        return Grid(*(axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")))

    def _with_defaults(self, model: Model) -> "Settings":
        optimizer = self.optimizer
        if optimizer is None and (self.learning_rate is not None or self.batch_size is not None):
            optimizer = "gd"
        elif optimizer is None:
            optimizer = "exact" if _is_ridge(model) else "lbfgs"
        steps = 5000 if optimizer == "lbfgs" and model.convex else 1000
        filled = replace(self, optimizer=optimizer, steps=_whole(self.steps, "steps", 0, default=steps))
        return replace(
            filled,
            learning_rate="auto" if filled.has_rate and self.learning_rate is None else self.learning_rate,
            batch_size=_whole(self.batch_size, "batch_size", 1),
            patience=_whole(self.patience, "patience", 1),
            dtype=None if self.dtype is None else _float_type(self.dtype),
        )

    def _check_values(self) -> None:
        for name, choices in (("optimizer", OPTIMIZERS), ("schedule", SCHEDULES), ("device", DEVICES)):
            value = getattr(self, name)
            is_code = name != "device" and (callable(value) or hasattr(value, "update"))
            if not is_code and not (isinstance(value, str) and value in choices):
                raise InputError(f"Unknown {name} {value!r}. {suggestion(str(value), choices)}")
        if self.searches and self.learning_rate != "auto":
            raise InputError(f"learning_rate must be a number, a list of them or 'auto', not {self.learning_rate!r}.")
        if self.learning_rate is not None and not self.searches:
            _require(self.learning_rate, "learning_rate", "a positive number", lambda rate: rate > 0)
        _require(self.l2, "l2", "zero or a positive number", lambda l2: l2 >= 0)
        _require(
            self.seed, "seed", "a whole number from 0 to 2³²", lambda s: (s >= 0) & (s <= 2**32) & (s == s.round())
        )
        if self.tolerance is not None and not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < 1):
            raise InputError(f"tolerance must be a small number, such as 1e-9, not {self.tolerance!r}.")

    def _check_optimizer(self, model: Model) -> None:
        if self.optimizer == "exact" and not _is_ridge(model):
            raise InputError(f"Only linear regression has an exact solve. For the {model.name} model, use 'lbfgs'.")
        if not self.has_rate and (self.learning_rate is not None or self.schedule != "constant"):
            if isinstance(self.optimizer, str):
                raise InputError(
                    f"The {self.optimizer} optimizer takes no learning rate or schedule. "
                    "Leave them out, or choose gd, momentum or adam."
                )
            raise InputError(
                "This optax optimizer already holds its learning rate. To sweep rates or use a schedule, "
                "pass the function that makes it, such as optimizer=optax.adamw."
            )
        if self.batch_size is not None and self.optimizer in ("lbfgs", "exact"):
            raise InputError(f"The {self.optimizer} optimizer needs all rows at once. With batch_size, choose adam.")

    def _check_without_validation(self) -> None:
        if self.patience is not None:
            raise InputError("patience watches the validation loss, so it needs validation data.")
        if (self.halving or self.searches) and len(np.unique(self.l2)) > 1:
            raise InputError(
                "Halving and the search for a rate compare runs, and training cost cannot compare values of l2. "
                "Give validation data, or one l2."
            )


def require_few_enough(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"That makes {runs:,} runs, and the limit is {MAX_RUNS:,}. Use fewer rates, values of l2 or seeds; "
            "learning_rate = 'auto' finds a rate with far fewer."
        )


def _is_ridge(model: Model) -> bool:
    return model.is_least_squares and model.penalty is parts.half_sum_of_squares


def _axis(values: Any, name: str) -> np.ndarray:
    if isinstance(values, Sequence):
        require_few_enough(len(values))
    axis = np.atleast_1d(as_numbers(values, name))
    if axis.ndim > 1 or axis.size == 0:
        raise InputError(f"{name} must be a number or a flat list of at least one, but has shape {axis.shape}.")
    return axis.astype(np.float64)


def _require(values: Any, name: str, wanted: str, holds: Callable[[np.ndarray], np.ndarray]) -> None:
    axis = _axis(values, name)
    if (bad := axis[~(np.isfinite(axis) & holds(axis))]).size:
        raise InputError(f"Each {name} must be {wanted}, but one is {bad[0]:g}.")


def _whole(value: Any, name: str, least: int, default: int | None = None) -> int | None:
    if value is None:
        return default
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not is_whole or not least <= value <= MAX_STEPS:
        raise InputError(f"{name} must be a whole number from {least} to {MAX_STEPS:,}, not {value!r}.")
    return int(value)


def _float_type(dtype: Any) -> np.dtype:
    for allowed in (np.dtype(np.float64), np.dtype(np.float32)):
        if dtype in (allowed.name, allowed.type) or getattr(dtype, "dtype", None) == allowed.name or dtype is allowed:
            return allowed
    raise InputError(f"dtype must be 'float64' or 'float32', not {dtype!r}.")
