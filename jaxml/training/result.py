"""What training returns: NumPy arrays with one entry a run, and the rule that picks the best."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from html import escape
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxml.errors import InputError, NoBestRunError, counted
from jaxml.models import Model
from jaxml.models.direct_model import NO_L2
from jaxml.models.parts import Params, identity
from jaxml.notice import Notice
from jaxml.settings import ChosenBy, Setting, groups_by, undecidable
from jaxml.text_table import TextTable
from jaxml.training.notices import Separable

HISTORIES = ("history", "validation_history", "params_history")
_OF_FOLDS = ("fold_losses", "fold_params")
PER_RUN = ("settings", "status", "steps", "cost", "params", "details", "validation_loss", *_OF_FOLDS, *HISTORIES)
ALWAYS_SHOWN = ("learning_rate", "l2", "seed")
ROWS_SHOWN = 24


class Execution(NamedTuple):
    """How and where a result was computed. `plan` is the backend's as data, and `path` says it in words."""

    optimizer: str
    dtype: str
    device: str
    path: str
    compile_seconds: float
    run_seconds: float
    plan: Any = None


@dataclass(frozen=True, eq=False)
class Origin:
    """What a run has of its own in a result that joins several models, features or batch sizes."""

    model: Model
    to_features: Callable[[Any], Any]
    history_steps: np.ndarray


class _Named:
    """The three settings that every run has."""

    settings: Mapping[str, Any]

    @property
    def learning_rate(self) -> Any:
        return self.settings["learning_rate"]

    @property
    def l2(self) -> Any:
        return self.settings["l2"]

    @property
    def seed(self) -> Any:
        return self.settings["seed"]


@dataclass(frozen=True, repr=False)
class Run(_Named):
    """One run of a result. Its fields are the result's, without the leading axis."""

    index: int
    model: Model
    classes: np.ndarray | None
    to_features: Callable[[Any], Any]
    history_steps: np.ndarray
    shown: tuple[str, ...]
    settings: dict[str, Any]
    status: str
    steps: int
    cost: float
    params: Params
    details: Mapping[str, Any] | None
    validation_loss: float | None
    fold_losses: np.ndarray | None
    fold_params: Params
    history: np.ndarray
    validation_history: np.ndarray | None
    params_history: Params

    def predict(self, X: Any) -> np.ndarray:
        """Predicted values, or labels as they were in y."""
        predicted = self.model.predict(self._fitted(), self.to_features(X))
        return predicted if self.classes is None else self.classes[predicted]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(m, K) probabilities, in the order of `classes`."""
        return self.model.predict_proba(self._fitted(), self.to_features(X))

    def _fitted(self) -> Params:
        if self.params is None:
            raise InputError("A cross-validated run has no one set of parameters. Train its settings on all rows.")
        return self.params

    def row(self) -> dict[str, Any]:
        """The run as a row of a table. A setting that does not apply is None."""
        row = {name: None if (value := self.settings[name]) != value else value for name in self.shown}
        row |= {"status": self.status, "steps": self.steps, "cost": self.cost}
        if self.validation_loss is not None:
            row["validation_loss"] = self.validation_loss
        if self.fold_losses is not None:
            with np.errstate(all="ignore"):
                row["fold_spread"] = float(self.fold_losses.std(ddof=1)) if len(self.fold_losses) > 1 else None
        return row

    def __repr__(self) -> str:
        return f"Run({', '.join(f'{name}={value!r}' for name, value in self.row().items() if value is not None)})"


@dataclass(frozen=True, repr=False)
class Result(_Named):
    """Runs in the order of the grid. `result[i]` is one of them, and `result.best` the one to use.

    settings:           each setting by name. Where one does not apply to a run, it is NaN or None.
    listed:             the settings that were given as lists, which the table shows beside the rate, λ and seed.
    status:             "converged", "unconverged" or "diverged".
    steps:              the updates behind `params`; for a diverged run, the step at which it was stopped.
    cost:               J at `params`.
    params:             with a leading axis of runs; or, if their shapes differ, an array that holds each run's own.
    details:            a dict for each run with what else its solver found, such as an SVM's duality gap; or None.
    history:            (runs, points): J after each of `history_steps` updates. Once a run has stopped, it repeats
                        the last cost if the run converged, and is NaN if not.
    validation_loss:    the mean loss on held-out rows, with no penalty; `validation_history` has it at each point.
    fold_losses:        (runs, folds), from `cross_validate`, which averages the rest over folds. In place of
                        `params` it has `fold_params`, a list with those of each fold.
    stable_rate:        2 / the top curvature at the start, if a search or a diverged run called for it.
    notices:            what to look into, as data; `warnings` has the same in words.
    """

    model: Model
    classes: np.ndarray | None
    settings: dict[str, np.ndarray]
    declared: Mapping[str, Setting]
    listed: tuple[str, ...]
    status: np.ndarray
    steps: np.ndarray
    cost: np.ndarray
    params: Params
    history: np.ndarray
    history_steps: np.ndarray
    execution: Execution
    validation_loss: np.ndarray | None = None
    validation_history: np.ndarray | None = None
    fold_losses: np.ndarray | None = None
    fold_params: Params = None
    params_history: Params = None
    stable_rate: float | None = None
    notices: tuple[Notice, ...] = ()
    to_features: Callable[[Any], Any] = identity  # from the rows that a run is asked to predict for, to X
    origins: np.ndarray | None = None
    details: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, index: int) -> Run:
        index = range(len(self))[index]
        plain = {name: _entry(getattr(self, name), index) for name in PER_RUN if name not in ("settings", "params")}
        plain["params"] = _indexed(self.params, index)
        plain["settings"] = {name: _entry(values, index) for name, values in self.settings.items()}
        origin: Any = self if self.origins is None else self.origins[index]
        if origin is not self:
            own = np.isin(self.history_steps, origin.history_steps)
            plain |= {name: _indexed(plain[name], own) for name in HISTORIES}
        model = origin.model.with_hyper(plain["settings"])
        return Run(index, model, self.classes, origin.to_features, origin.history_steps, self.shown, **plain)

    def __iter__(self) -> Iterator[Run]:
        return (self[index] for index in range(len(self)))

    def take(self, runs: Any) -> Result:
        """A result with only these runs, given as indices or a mask."""
        return replace(self, **{name: _indexed(getattr(self, name), runs) for name in (*PER_RUN, "origins")})

    def predicting_from(self, to_features: Callable[[Any], Any]) -> Result:
        """With runs that put the rows that they are asked about through this function first."""
        origins = self.origins
        if origins is not None:
            changed = {origin: replace(origin, to_features=to_features) for origin in set(origins)}
            origins = np.array([changed[origin] for origin in origins])
        return replace(self, to_features=to_features, origins=origins)

    def noting(self, *notices: Notice) -> Result:
        """With these notices too, each once."""
        return replace(self, notices=tuple(dict.fromkeys([*self.notices, *notices]))) if notices else self

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(map(str, self.notices))

    @property
    def separable(self) -> bool:
        """Whether the cost was found to have no finite optimum at λ = 0."""
        return any(isinstance(notice, Separable) for notice in self.notices)

    @property
    def device(self) -> str:
        return self.execution.device

    @property
    def shown(self) -> tuple[str, ...]:
        usual = [name for name in ALWAYS_SHOWN if self.declared.get(name) is not NO_L2]
        own = [name for name, setting in self.declared.items() if setting.shown]
        return tuple(dict.fromkeys([*usual, *own, *(name for name in self.listed if name in self.settings)]))

    def varying(self) -> list[str]:
        """The settings that were swept. One that jaxml chose for each run may differ too, but is no axis."""
        return [name for name in self.shown if name in self.listed and len(groups_by(self.settings, [name])) > 1]

    @property
    def selected_by(self) -> str:
        if self.validation_loss is None:
            return "training cost"
        return "validation loss" if self.fold_losses is None else "cross-validated loss"

    @property
    def rank_by(self) -> np.ndarray:
        """What the runs are ranked by, lowest first. It is infinite for a diverged run."""
        values = self.cost if self.validation_loss is None else self.validation_loss
        return np.where((self.status == "diverged") | np.isnan(values), np.inf, values)

    def incomparable(self) -> list[str]:
        """The settings in which its runs differ, and across which `rank_by` means nothing."""
        names = undecidable(self.declared, self.validation_loss is not None)
        return [name for name in names if len(groups_by(self.settings, [name])) > 1]

    @property
    def best(self) -> Run:
        """The run with the lowest held-out loss or, with no held-out rows, training cost. A tie goes to the first."""
        if np.isinf(rank_by := self.rank_by).all():
            raise NoBestRunError(" ".join(["No run can be used: every one diverged.", *self.warnings]))
        for name in self.incomparable() if len(self) > 1 else ():
            if self.declared[name].chosen_by is ChosenBy.NOTHING:
                raise NoBestRunError(
                    f"Each value of {name} gives another loss, so their runs cannot be ranked against each other. "
                    f"result.take(result.settings[{name!r}] == value).best is the best for one value."
                )
            raise NoBestRunError(
                f"Training cost cannot choose among values of {name}, because the freest model always wins. "
                "Pass validation=(X, y) or use cross_validate; result[i] gives any one run."
            )
        return self[int(rank_by.argmin())]

    def table(self) -> list[dict[str, Any]]:
        """A dict for each run."""
        return [run.row() for run in replace(self, params=None, fold_params=None, params_history=None, origins=None)]

    def to_frame(self) -> Any:
        """The table as a pandas DataFrame."""
        try:
            import pandas as pd
        except ModuleNotFoundError:
            raise InputError(
                "to_frame needs pandas, which is not installed. table() gives the same as dicts."
            ) from None
        return pd.DataFrame(self.table())

    def _text_table(self) -> TextTable:
        shown = np.unique(np.linspace(0, len(self) - 1, ROWS_SHOWN).round().astype(int))
        rows = [{"run": int(index)} | self[index].row() for index in np.union1d(shown, [self.rank_by.argmin()])]
        names = [name for name in rows[0] if any(row[name] is not None for row in rows)]

        def cell(value: Any) -> str:
            return f"{value:.6g}" if isinstance(value, float) else "-" if value is None else str(value)

        how = f"by {self.execution.optimizer} on the {self.device.upper()}"
        title = f"{counted(len(self), 'run')} of the {self.model.name} model, {how}"
        return TextTable(title, names, [[cell(row[name]) for name in names] for row in rows])

    def __repr__(self) -> str:
        return "\n".join([self._text_table().as_text(), *self.warnings])

    def _repr_html_(self) -> str:

        return self._text_table().as_html() + "".join(f"<p>{escape(warning)}</p>" for warning in self.warnings)


def _indexed(tree: Any, index: Any) -> Any:
    if tree is None or isinstance(tree, np.ndarray):
        return None if tree is None else tree[index]
    return jax.tree.map(lambda array: array[index], tree)


def _entry(tree: Any, index: int) -> Any:
    """The same for one run, with a lone number or word as Python's own."""
    if tree is None:
        return None
    return tree.item(index) if isinstance(tree, np.ndarray) and tree.ndim == 1 else _indexed(tree, index)
