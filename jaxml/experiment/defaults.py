"""The choices that a config leaves to jaxml, each made by the one rule of `training.selection.rule`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxml import training
from jaxml.arrays import as_weights
from jaxml.errors import InputError
from jaxml.experiment.held_out import HeldOut
from jaxml.experiment.notices import PenalisedForLackOfOptimum
from jaxml.experiment.set_up import Experiment
from jaxml.models.structure import FLEXIBLE
from jaxml.notice import Notice
from jaxml.settings import groups_by
from jaxml.training import Monitor, Result, Run
from jaxml.training.grid import AUTO
from jaxml.training.inputs import training_data
from jaxml.training.notices import DigitsLost, Separable, Unverified
from jaxml.training.options import Options
from jaxml.training.selection import penalty, rule
from jaxml.training.selection.folds import over_folds
from jaxml.training.settings import candidates_for

TRIAL_RATES = 8


class Penalty(NamedTuple):
    """λ, or the `others` that hold back a model that has no λ, and how they came to be chosen."""

    l2: float
    is_plain: bool
    why: str
    trial: Result | None = None
    run: Run | None = None  # the held-out run at this λ
    notices: tuple[Notice, ...] = ()
    others: Mapping[str, float] = {}

    @property
    def values(self) -> Mapping[str, float]:
        return self.others or {"l2": self.l2}


class Trials:
    """One experiment's fits that are made in order to choose, and not to be shown as its runs."""

    def __init__(self, experiment: Experiment, monitor: Monitor) -> None:
        self.experiment, self.is_flexible = experiment, FLEXIBLE in experiment.model.structure
        self._optima: dict[float, Result] = {}
        self.model, self.stated = experiment.model, experiment.keywords
        self.held_out = HeldOut(experiment, as_asked=False)
        self.common: dict[str, Any] = {name: self.stated[name] for name in rule.OF_ANY_FIT if name in self.stated}
        self.common["monitor"] = monitor
        self.has_stated_rate = not isinstance(self.stated.get("learning_rate", AUTO), str)
        train = experiment.train
        units = len(train) if train.groups is None else 2 * len(np.unique(train.groups))
        self.can_hold_out = experiment.shared.validation is not None or min(units, len(train)) >= rule.FEWEST_ROWS
        self.are_ample = not experiment.is_direct and rule.are_ample(train.y, experiment.classes, experiment.parameters)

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
        """None if λ is not jaxml's to choose. A stated rate or start describes a descent, to be taken literally."""
        if self.experiment.is_direct:
            return self._among_candidates() if self.model.candidates else None
        if isinstance(self.stated.get("l2"), str):
            return self._tuned
        if self.has_stated_rate or any(name in self.stated for name in ("l2", "l1", "weight_decay", "init")):
            return None
        return self._by_the_rule

    def _among_candidates(self) -> Penalty | None:
        """For the settings that the model offers values for, and that the config leaves open."""
        experiment, stated = self.experiment, self.stated
        offered = candidates_for(
            self.model, experiment.X, experiment.y, as_weights(experiment.train.weights, len(experiment.y))
        )
        if not (offered := {name: each for name, each in offered.items() if isinstance(stated.get(name, AUTO), str)}):
            return None

        def choice(values: Mapping[str, Any], *rest: Any) -> Penalty:
            others = {name: float(values[name]) for name in offered}
            return Penalty(others.pop("l2", 0.0), *rest)._replace(others=others)

        plain = {name: each[0] for name, each in offered.items()}
        if not self.can_hold_out:
            return choice(plain, True, "there are too few rows to hold any out")
        trial = self.on_held_out(**stated | self.common | offered | {"tolerance": rule.TRIAL_TOLERANCE})
        if self.is_flexible:
            return choice(trial.best.settings, False, "held-out rows chose it", trial, trial.best)
        as_plain = trial.take(np.all([trial.settings[name] == value for name, value in plain.items()], axis=0)).best
        if self.held_out.clearly_prefer(trial.best, as_plain):
            usual = ", ".join(f"{name} = {value:g}" for name, value in plain.items())
            return choice(
                trial.best.settings, False, f"held-out rows clearly prefer that to {usual}", trial, trial.best
            )
        return choice(plain, True, "held-out rows do not clearly prefer other values", None, as_plain)

    @cached_property
    def _tuned(self) -> Penalty:
        trial = self.on_held_out(**rule.trial_of_penalties(self.model, self.stated | self.common))
        if trial.incomparable() or not np.isfinite(trial.rank_by).any():
            raise InputError("The held-out runs for l2 cannot be ranked. Give l2 a value, or hyper one value each.")
        return Penalty(trial.best.l2, False, "held-out rows chose it", trial, trial.best)

    @cached_property
    def _by_the_rule(self) -> Penalty:
        if any(isinstance(value, list | np.ndarray) for value in self.stated.get("hyper", {}).values()):
            return Penalty(0, True, "no one penalty suits every value of hyper")
        if self.are_ample and (self.is_flexible or self._has_optimum(0)):
            return Penalty(0, True, "with so many rows for each parameter, a penalty could gain nothing")
        if not self.can_hold_out:
            return self._without_a_trial("there are too few rows to hold any out")
        try:
            tuned = self._tuned
        except InputError as error:  # such as a fold whose rows are all alike
            return self._without_a_trial(f"the folds failed ({str(error).rstrip('.')})")
        if self.is_flexible:
            return tuned
        if len(self.experiment.features.names) >= len(self.experiment.train):
            return tuned._replace(why="held-out rows chose it, as there are more features than rows")
        assert tuned.trial is not None and tuned.run is not None
        preferred = tuned._replace(why="held-out rows clearly prefer it to 0")
        if self.held_out.clearly_prefer(tuned.run, tuned.trial[0]):
            return preferred  # the least penalty that was tried is already too little
        if not self._has_optimum(0):
            return self._for_lack_of_optimum(self.optimum(0), tuned)
        plain = self.on_held_out(**self.common)[0]
        if self.held_out.clearly_prefer(tuned.run, plain):
            return preferred
        return Penalty(0, True, "held-out rows do not clearly prefer a penalty", None, plain)

    def _has_optimum(self, l2: float) -> bool:
        """A solver that merely stops short, as it may on a loss with a kink, is no reason for a penalty."""
        return not any(isinstance(notice, Separable | DigitsLost | Unverified) for notice in self.optimum(l2).notices)

    def _without_a_trial(self, cause: str) -> Penalty:
        if self.is_flexible:
            return Penalty(rule.SLIGHT_L2, False, f"a slight one, as {cause}")
        if self._has_optimum(0):
            return Penalty(0, True, f"no penalty was tried, as {cause}")
        experiment, options = self.experiment, Options.of(self.common)
        data = training_data(self.model, experiment.X, experiment.y, experiment.train.weights, None, options)
        mild = Penalty(penalty.typical(data)[0], False, f"a mild one, as {cause}")
        return self._for_lack_of_optimum(self.optimum(0), mild)

    def _for_lack_of_optimum(self, plain: Result, instead: Penalty) -> Penalty:
        notices: list[Notice] = [notice for notice in plain.notices if isinstance(notice, DigitsLost)]
        for notice in plain.notices:
            if isinstance(notice, Separable):
                notices.append(PenalisedForLackOfOptimum(notice.columns, instead.l2))
        return instead._replace(why=f"{instead.why}, and 0 has no optimum to be found", notices=tuple(notices))

    def may_overfit(self, l2: float) -> bool:
        """Whether a run can be the worse for getting nearer to the optimum at this λ."""
        if self.is_flexible:
            return not self.are_ample
        by_rule = self._by_the_rule
        return not by_rule.is_plain and l2 < by_rule.l2

    def rate(self, result: Result, keywords: dict[str, Any], outright: bool) -> tuple[int, Run, bool]:
        """Of the runs that differ from the one of lowest cost only in their rate, the one to use.

        It gives that run's index, its held-out run, and whether the held-out rows made the choice.
        """
        lowest, others = result.best, [name for name in result.settings if name != "learning_rate"]
        (alike,) = (group for group in groups_by(result.settings, others) if lowest.index in group)
        alike = alike[np.isfinite(result.rank_by[alike])]
        rates = result.learning_rate[alike]
        # A rate at the edge of stability on all rows may be past it on a fold, so some just below it are tried too.
        wanted = [share * lowest.learning_rate for share in (1, 0.8, 0.3)]
        if self.may_overfit(lowest.l2):
            wanted += list(np.geomspace(rates.min(), lowest.learning_rate, TRIAL_RATES))
        picked = alike[np.unique(np.abs(np.log(rates[:, None] / np.array(wanted))).argmin(axis=0))]
        trial = self.on_held_out(**keywords | {"learning_rate": result.learning_rate[picked]})
        plain = trial[int(np.where(np.isfinite(trial.rank_by), trial.cost, np.inf).argmin())]
        if outright or self.held_out.clearly_prefer(trial.best, plain):
            return int(picked[trial.best.index]), trial.best, True
        return lowest.index, plain, False
