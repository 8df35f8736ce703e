"""The choices that a config leaves to jaxml, each made by the one rule of `training.selection.rule`."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxml import training
from jaxml.errors import InputError
from jaxml.experiment.held_out import HeldOut
from jaxml.experiment.notices import PenalisedForLackOfOptimum
from jaxml.experiment.set_up import Experiment
from jaxml.models.structure import CONVEX
from jaxml.notice import Notice
from jaxml.settings import groups_by
from jaxml.training import Monitor, Result, Run
from jaxml.training.grid import AUTO
from jaxml.training.inputs import training_data
from jaxml.training.notices import DigitsLost, Separable
from jaxml.training.options import Options
from jaxml.training.selection import penalty, rule
from jaxml.training.selection.folds import over_folds

TRIAL_RATES = 8


class Penalty(NamedTuple):
    """λ, and how it came to be chosen."""

    l2: float
    is_plain: bool
    why: str
    trial: Result | None = None
    run: Run | None = None  # the held-out run at this λ
    notices: tuple[Notice, ...] = ()


@dataclass
class Trials:
    """One experiment's fits that are made in order to choose, and not to be shown as its runs."""

    experiment: Experiment
    monitor: Monitor
    _optima: dict[float, Result] = field(default_factory=dict)

    def __post_init__(self) -> None:
        experiment = self.experiment
        self.held_out, self.model, self.stated = (
            HeldOut(experiment, as_asked=False),
            experiment.model,
            experiment.keywords,
        )
        self.common = {name: self.stated[name] for name in rule.OF_ANY_FIT if name in self.stated} | {
            "monitor": self.monitor
        }
        self.has_stated_rate = not isinstance(self.stated.get("learning_rate", AUTO), str)
        train = experiment.train
        units = len(train) if train.groups is None else 2 * len(np.unique(train.groups))
        self.can_hold_out = experiment.shared.validation is not None or min(units, len(train)) >= rule.FEWEST_ROWS
        self.are_ample = rule.are_ample(train.y, experiment.classes, experiment.parameters)

    def optimum(self, l2: float) -> Result:
        """The fit to all the training rows that jaxml makes when nothing but λ is set."""
        if l2 not in self._optima:
            experiment = self.experiment
            self._optima[l2] = training.train(
                self.model, experiment.X, experiment.y, weights=experiment.train.weights, l2=l2, **self.common
            )
        return self._optima[l2]

    def on_held_out(self, **keywords: Any) -> Result:
        return over_folds(self.model, self.held_out, **keywords)

    def penalty(self) -> Penalty | None:
        """None if λ is not jaxml's to choose. A stated rate or start describes one descent, which is taken literally."""
        is_asked_for = isinstance(self.stated.get("l2"), str)
        is_literal = self.has_stated_rate or any(name in self.stated for name in ("l2", "l1", "weight_decay", "init"))
        if is_literal and not is_asked_for:
            return None
        is_convex = CONVEX in self.model.structure
        if not is_asked_for and self.are_ample and (not is_convex or self.optimum(0).status[0] == "converged"):
            return Penalty(0, True, "with so many rows for each parameter, a penalty could gain nothing")
        try:
            if not (self.can_hold_out or is_asked_for):
                raise InputError("there are too few rows to hold any out")
            trial = self.on_held_out(**rule.trial_of_penalties(self.model, self.stated | self.common))
            if trial.incomparable() or not np.isfinite(trial.rank_by).any():
                raise InputError("the held-out runs could not be ranked")
        except InputError as error:  # such as a fold whose rows are all alike
            if is_asked_for:
                raise
            return self._without_a_trial(str(error).rstrip("."), is_convex)
        tuned = Penalty(trial.best.l2, False, "held-out rows chose it", trial, trial.best)
        return tuned if is_asked_for or not is_convex else self._plain_unless_beaten(tuned, trial)

    def _plain_unless_beaten(self, tuned: Penalty, trial: Result) -> Penalty:
        weights, errors = self.held_out.rows.weights, self.held_out.errors(trial.best)
        preferred = tuned._replace(why="held-out rows clearly prefer it to 0")
        if rule.clearly_better(errors, self.held_out.errors(trial[0]), weights):
            return preferred  # the least penalty that was tried is already too little
        plain = self.optimum(0)
        if plain.status[0] != "converged":
            return self._for_lack_of_optimum(plain, tuned)
        run = self.on_held_out(**self.common)[0]
        if rule.clearly_better(errors, self.held_out.errors(run), weights):
            return preferred
        return Penalty(0, True, "held-out rows do not clearly prefer a penalty", None, run)

    def _without_a_trial(self, cause: str, is_convex: bool) -> Penalty:
        if not is_convex or (plain := self.optimum(0)).status[0] == "converged":
            return Penalty(0, True, f"no penalty was tried, because {cause[0].lower()}{cause[1:]}")
        experiment = self.experiment
        data = training_data(
            self.model, experiment.X, experiment.y, experiment.train.weights, None, Options.of(self.common)
        )
        return self._for_lack_of_optimum(plain, Penalty(penalty.typical(data)[0], False, f"a mild one, as {cause}"))

    def _for_lack_of_optimum(self, plain: Result, instead: Penalty) -> Penalty:
        notices: list[Notice] = [notice for notice in plain.notices if isinstance(notice, DigitsLost)]
        for notice in plain.notices:
            if isinstance(notice, Separable):
                notices.append(PenalisedForLackOfOptimum(notice.columns, instead.l2))
        return instead._replace(why=f"{instead.why}, and 0 gives no optimum", notices=tuple(notices))

    def rate(self, result: Result, keywords: dict[str, Any], outright: bool) -> tuple[int, Run, bool]:
        """Of the runs that differ from the one of lowest cost only in their rate, the one to use.

        It gives that run's index, its held-out run, and whether the held-out rows made the choice.
        """
        lowest, others = result.best, [name for name in result.settings if name != "learning_rate"]
        (alike,) = (group for group in groups_by(result.settings, others) if lowest.index in group)
        alike = alike[np.isfinite(result.rank_by[alike])]
        rates = result.learning_rate[alike]
        # A rate at the edge of stability on all rows may be past it on a fold, so one just below it is tried too.
        wanted = [
            lowest.learning_rate,
            0.8 * lowest.learning_rate,
            *np.geomspace(rates.min(), lowest.learning_rate, TRIAL_RATES),
        ]
        picked = alike[np.unique(np.abs(np.log(rates[:, None] / wanted)).argmin(axis=0))]
        trial = self.on_held_out(**keywords | {"learning_rate": result.learning_rate[picked]})
        plain = trial[int(np.where(np.isfinite(trial.rank_by), trial.cost, np.inf).argmin())]
        errors = (self.held_out.errors(run) for run in (trial.best, plain))
        if outright or rule.clearly_better(*errors, self.held_out.rows.weights):
            return int(picked[trial.best.index]), trial.best, True
        return lowest.index, plain, False
