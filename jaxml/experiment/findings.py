"""What fitting an experiment gives."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxml.data import Dataset
from jaxml.errors import NoBestRunError
from jaxml.experiment.defaults import Penalty
from jaxml.experiment.saved import Fitted
from jaxml.experiment.set_up import Experiment
from jaxml.notice import Notice
from jaxml.training import LearningCurve, Result, Run

PARTS = ("train", "cross_validation", "validation", "test")  # from the least held out to the most


class Answered(NamedTuple):
    """Some rows, and the model's predicted values or probabilities for them."""

    rows: Dataset
    answers: np.ndarray


@dataclass(repr=False)
class Findings:
    """
    experiment:  the model and features of the best run.
    result:      every run; with folds, their averages.
    chosen:      the best run's place in `result`.
    final:       the run whose parameters are kept: the best one or, after cross-validation, its refit on all rows.
    fitted:      that run as a model that takes tables. These three are None if no run can be used.
    answered:    for those of PARTS that there are.
    chosen_on:   the parts whose rows helped to choose the model, and so flatter it.
    """

    experiment: Experiment
    result: Result
    chosen: int | None = None
    selected_by: str = ""
    final: Run | None = None
    fitted: Fitted | None = None
    penalty: Penalty | None = None
    answered: dict[str, Answered] = field(default_factory=dict)
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    chosen_on: set[str] = field(default_factory=set)
    stable_rate: float | None = None
    optimum_cost: float | None = None
    learning_curve: LearningCurve | None = None
    notes: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    interrupted: bool = False

    @property
    def best(self) -> Run:
        if self.final is None:
            if np.isfinite(self.result.rank_by).any() and self.result.incomparable():
                return self.result.best  # which raises, with the reason
            raise NoBestRunError(" ".join(["No run can be used.", *self.warnings]))
        return self.final

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(map(str, self.notices)))

    @property
    def responses(self) -> dict[str, np.ndarray]:
        return {part: answered.answers for part, answered in self.answered.items()}

    @property
    def most_held_out(self) -> str:
        return next(part for part in reversed(PARTS) if part in self.answered)
