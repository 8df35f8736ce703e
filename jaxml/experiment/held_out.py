"""An experiment's held-out rows: its validation rows, or folds whose features are fitted on their own training rows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from jaxml import data
from jaxml.data import Dataset
from jaxml.experiment.encoding import Encoding
from jaxml.experiment.set_up import Experiment
from jaxml.models.structure import COSTLY
from jaxml.training import Fold, Run
from jaxml.training.class_weight import class_factors
from jaxml.training.selection import rule
from jaxml.training.selection.folds import NamedFolds

KEPT_NUMBERS = 50_000_000  # the arrays of folds with fewer numbers than this, in all, are built only once


class HeldOut(NamedFolds):
    """Folds that are built when asked for. Validation rows count as one fold.

    `as_asked` gives all the folds that a config's grid is to be ranked on. Otherwise they are for a trial of jaxml's
    own, which fits only as many as it needs.
    """

    def __init__(self, experiment: Experiment, as_asked: bool) -> None:
        self.experiment, self.shared = experiment, experiment.shared
        self.as_asked = as_asked or self.shared.config.data.folds is not None
        self._encodings: dict[int, Encoding] = {}
        self._folds: dict[int, Fold] = {}

    @cached_property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        train, section = self.shared.train, self.shared.config.data
        units = len(train) if train.groups is None else len(np.unique(train.groups))
        splits = data.folds(
            train, max(min(rule.FOLDS, units), 2) if section.folds is None else section.folds, section.seed
        )
        if self.as_asked:
            return splits
        model = self.experiment.model
        splits = splits[-rule.folds_needed(len(train) * (rule.FOLDS if COSTLY in model.structure else 1), model) :]
        return splits if train.classes is None else [_with_known_classes(train.y, *split) for split in splits]

    def __len__(self) -> int:
        return len(self.splits) if self.shared.validation is None else 1

    def __getitem__(self, index: Any) -> Any:
        range(len(self))[index]
        if index in self._folds:
            return self._folds[index]
        experiment, encoding = self.experiment, self.encoding(index)
        if self.shared.validation is not None:
            fold = Fold(experiment.X, experiment.y, encoding.arrays(self.shared.validation), experiment.train.weights)
        else:
            fit, held = (self.shared.train.take(rows) for rows in self.splits[index])
            X, y, weights = encoding.arrays(fit)
            fold = Fold(X, y, encoding.arrays(held), weights)
        if len(self) == 1 or len(self) * fold.X.size <= KEPT_NUMBERS:
            self._folds[index] = fold
        return fold

    def names(self, index: int) -> Sequence[str]:
        return self.encoding(index).features.names

    def encoding(self, index: int) -> Encoding:
        if self.shared.validation is not None:
            return self.experiment.encoding
        if index not in self._encodings:
            self._encodings[index] = self.experiment.recipe.fit(self.shared.train.take(self.splits[index][0]))
        return self._encodings[index]

    @cached_property
    def rows(self) -> Dataset:
        """Every row that is held out, in the table's order."""
        if self.shared.validation is not None:
            return self.shared.validation
        return self.shared.train.take(np.sort(self._places))

    @cached_property
    def _places(self) -> np.ndarray:
        return np.concatenate([held for _, held in self.splits])

    def answers(self, run: Run) -> np.ndarray:
        """For each of `rows`, the answer of a fit that did not train on it, before any logarithm is undone."""
        answers = np.concatenate(self._answers_by_fold(run))
        return answers if self.shared.validation is not None else answers[np.argsort(self._places)]

    def mean_errors(self, run: Run, errors_of: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """For each fold, a held-out loss by which any two models of this target can be compared."""
        means = []
        with np.errstate(all="ignore"):
            for index, answers in enumerate(self._answers_by_fold(run)):
                rows = self._held(index)
                errors = errors_of(answers, self.shared.target_log.forward(rows.y))
                means.append(np.average(errors, weights=rows.weights))
        return np.array(means)

    def clearly_prefer(self, tuned: Run, plain: Run) -> bool:
        """Of two runs of this experiment's own model."""
        held = [self._held_arrays(index) for index in range(len(self))]
        weights = np.concatenate([np.ones(len(y)) if w is None else w for _, y, w in held])
        if wanted := self.experiment.keywords.get("class_weight"):
            train, labels = self.shared.train, np.concatenate([y for _, y, _ in held]).astype(int)
            weights = (
                weights * class_factors(wanted, train.y, train.weights, np.arange(len(train.classes or ())))[labels]
            )

        def losses(run: Run) -> np.ndarray:
            if run.status == "diverged":
                return np.full(len(weights), np.inf)
            pairs = zip(run.fold_params, held, strict=True)
            return np.concatenate([run.model.held_out_errors(params, X, y) for params, (X, y, _) in pairs])

        return rule.clearly_better(losses(tuned), losses(plain), weights)

    def _answers_by_fold(self, run: Run) -> list[np.ndarray]:
        return [
            run.model.answers(self.encoding(index).in_target_units(params), self._held_arrays(index)[0])
            for index, params in enumerate(run.fold_params)
        ]

    def _held(self, index: int) -> Dataset:
        return self.shared.validation or self.shared.train.take(self.splits[index][1])

    def _held_arrays(self, index: int) -> tuple:
        return self._folds[index].validation if index in self._folds else self.encoding(index).arrays(self._held(index))


def _with_known_classes(y: np.ndarray, fit: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row cannot judge a fit that has never seen its class, so such a row is trained on instead."""
    unseen = ~np.isin(y[held], y[fit])
    return (fit, held) if unseen.all() else (np.union1d(fit, held[unseen]), held[~unseen])
