"""How rows become the arrays that a model trains on. All of it is learned from training rows alone."""

from typing import Any, NamedTuple

import numpy as np

from jaxml.data import Dataset, Features, Scaling
from jaxml.data.inputs import Category
from jaxml.errors import InputError
from jaxml.models.neural_network import rescale_output
from jaxml.models.parts import Params
from jaxml.settings import ChosenBy, Setting

DEGREE = Setting("degree", 1, traced=False, chosen_by=ChosenBy.HELD_OUT_LOSS, section="features")
STANDARDIZE = Setting("standardize", True, traced=False, chosen_by=ChosenBy.HELD_OUT_PREDICTIONS, section="features")


class TargetLog(NamedTuple):
    """For each target, None, or the shift in log(y + shift): 0, or 1 for a target that can be zero."""

    shifts: tuple[float | None, ...] = ()

    @classmethod
    def fit(cls, rows: Dataset, logged: list[str]) -> TargetLog:
        if not logged:
            return cls()
        if rows.classes is not None:
            raise InputError(f"features.log has the target {logged[0]!r}, but that holds classes. Take it out.")
        columns = zip(rows.targets, rows.y.reshape(len(rows), -1).T, strict=True)
        for name, y in (pairs := list(columns)):
            if name in logged and y.min() < 0:
                place = rows.table.place(int(y.argmin()), name)
                raise InputError(f"{place} is negative, so it has no logarithm. Take {name!r} out of features.log.")
        return cls(tuple(float(y.min() == 0) if name in logged else None for name, y in pairs))

    def __bool__(self) -> bool:
        return bool(self.shifts)

    def forward(self, y: np.ndarray) -> np.ndarray:
        return self._each(y, lambda column, shift: np.log(column + shift))

    def back(self, z: np.ndarray) -> np.ndarray:
        return self._each(z, lambda column, shift: np.maximum(np.exp(column) - shift, 0))

    def _each(self, values: np.ndarray, change: Any) -> np.ndarray:
        if not self.shifts:
            return values
        columns = zip(values.reshape(len(values), len(self.shifts)).T, self.shifts, strict=True)
        with np.errstate(all="ignore"):
            changed = [column if shift is None else change(column, shift) for column, shift in columns]
        return np.column_stack(changed).reshape(values.shape)


class Recipe(NamedTuple):
    """What an encoding is to be, before it has seen any rows."""

    degree: int
    standardize: bool
    log: list[str]
    sparse: bool
    target_log: TargetLog
    scales_target: bool  # as a regression network needs, whose units would saturate on a target in the thousands
    unseen_is_unusual: bool

    def fit(self, rows: Dataset) -> Encoding:
        features = Features.fit(
            rows, degree=self.degree, standardize=self.standardize, log=self.log, sparse=self.sparse
        )
        for category in (one for one in features.inputs if isinstance(one, Category)):
            category.unseen_is_unusual = self.unseen_is_unusual
        y = self.target_log.forward(rows.y).reshape(len(rows), -1)
        return Encoding(features, self.target_log, Scaling.fit(y, rows.weights) if self.scales_target else None)


class Encoding(NamedTuple):
    features: Features
    target_log: TargetLog
    target: Scaling | None

    @property
    def loss_unit(self) -> float:
        """A loss of 1 in training, in the squared units of the first target."""
        return 1.0 if self.target is None else float(self.target.divisor[0] ** 2)

    def y(self, rows: Dataset) -> np.ndarray:
        y = self.target_log.forward(rows.y)
        return y if self.target is None else self.target.transform(y.reshape(len(y), -1)).reshape(y.shape)

    def arrays(self, rows: Dataset) -> tuple[Any, np.ndarray, np.ndarray | None]:
        return self.features.transform(rows.table), self.y(rows), rows.weights

    def in_target_units(self, params: Params) -> Params:
        """Trained parameters, made to predict the target as it was before it was standardized."""
        if self.target is None or params is None:
            return params
        with np.errstate(all="ignore"):  # a diverged run's parameters pass through
            return rescale_output(params, self.target.mean, self.target.std)
