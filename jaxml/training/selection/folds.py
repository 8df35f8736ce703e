"""Cross-validation: the same runs on several folds, ranked by their mean held-out loss."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from jaxml.errors import InputError
from jaxml.models import Model
from jaxml.training.combine import average_folds
from jaxml.training.diagnosis import explained
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData, training_data
from jaxml.training.options import Options
from jaxml.training.result import Result
from jaxml.training.selection.search import over_grids
from jaxml.training.settings import grids_for, stated
from jaxml.training.train import fit


class Fold(NamedTuple):
    """Training rows, and the rows held out from them as (X, y) or (X, y, weights)."""

    X: Any
    y: Any
    validation: tuple
    weights: Any = None


class NamedFolds(Sequence[Fold]):
    """Folds whose features differ, as a vocabulary does with the rows that it is learned from."""

    @abstractmethod
    def names(self, index: int) -> Sequence[str]: ...


def cross_validate(model: Model, folds: Sequence[Fold], **settings: Any) -> Result:
    """Train the runs on every fold, and rank them by their mean held-out loss. The keywords are those of `train`.

    Each fold brings its own arrays, so that features can be fitted on its training rows alone. Folds are asked for
    one at a time: a sequence that builds them on demand keeps only one or two in memory.
    """
    if len(folds) < 2:
        raise InputError(f"Cross-validation needs at least two folds, not {len(folds)}.")
    return over_folds(model, folds, **settings)


def over_folds(model: Model, folds: Sequence[Fold], **settings: Any) -> Result:
    """The same for any number of folds. One is enough where it holds out many rows."""

    def data_of(index: int, options: Options) -> TrainingData:
        X, y, validation, weights = Fold(*folds[index])
        options = replace(options, names=folds.names(index)) if isinstance(folds, NamedFolds) else options
        return replace(training_data(model, X, y, weights, validation, options), is_fold=True)

    first = data_of(0, Options.of(settings))
    options = replace(first.options, classes=first.classes)

    def on_every_fold(grid: Grid) -> Result:
        return average_folds([fit(data_of(index, options) if index else first, grid) for index in range(len(folds))])

    return over_grids(on_every_fold, grids_for(first, stated(settings)), first, explained)
