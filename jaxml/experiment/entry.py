"""One experiment's runs: trained on all the rows or on folds, and then put into the data's own terms."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxml import training
from jaxml.experiment.defaults import Penalty, Trials
from jaxml.experiment.held_out import HeldOut
from jaxml.experiment.set_up import AXES, Experiment
from jaxml.training import Monitor, Result, Run
from jaxml.training.combine import each_of
from jaxml.training.schedules import Schedule
from jaxml.training.selection import rule
from jaxml.training.selection.folds import over_folds

MAX_PATH_POINTS = 2_000_000


class Entry:
    """One experiment, with the keywords that its runs are trained with."""

    def __init__(self, experiment: Experiment, monitor: Monitor, asks_for_folds: bool) -> None:
        self.experiment, self.trials = experiment, Trials(experiment, monitor)
        self.held_out = HeldOut(experiment, as_asked=True) if asks_for_folds else self.trials.held_out
        self.keywords: dict[str, Any] = experiment.keywords | {"monitor": monitor}
        self.by_folds = asks_for_folds
        self.penalty: Penalty | None = None

    @cached_property
    def stopping_point(self) -> dict[str, Any]:
        trials = self.trials
        if self.experiment.is_direct or trials.has_stated_rate or trials.are_ample or not trials.can_hold_out:
            return {}
        return rule.stopping_point(self.experiment.model, self.experiment.keywords)

    def train(self) -> Result:
        experiment, validation = self.experiment, self.experiment.shared.validation
        self.penalty = self.trials.penalty()
        if self.penalty is not None:
            self.keywords |= self.penalty.values
        grids = experiment.grids(self.keywords)
        # A search for a rate is made once, on all the rows, and only a few of its rates are then tried on folds.
        if self.stopping_point and (
            validation or self.by_folds or not any(grid.searches("learning_rate") for grid in grids)
        ):
            self.keywords |= self.stopping_point
            self.by_folds = validation is None
        if self.by_folds:
            return over_folds(experiment.model, self.held_out, **self.keywords)
        points = sum((500 if grid.searches("learning_rate") else len(grid)) * grid.steps for grid in grids)
        keep_params = experiment.task.draws_paths(experiment) and points <= MAX_PATH_POINTS
        is_plain = self.penalty and self.penalty.is_plain and not experiment.is_direct
        if is_plain and not (validation or keep_params) and self.states_nothing():
            return self.trials.optimum(0)
        return self.on_all_rows(
            self.keywords, validation=validation and self.held_out[0].validation, keep_params=keep_params
        )

    def states_nothing(self) -> bool:
        section = self.experiment.shared.config.train
        return section == type(section)(device=section.device) and "dropout" not in self.keywords

    def on_all_rows(self, keywords: dict[str, Any], **more: Any) -> Result:
        experiment = self.experiment
        return training.train(
            experiment.model, experiment.X, experiment.y, weights=experiment.train.weights, **keywords | more
        )

    def only(self, run: Run) -> dict[str, Any]:
        """Keywords that repeat one run, for as many steps as early stopping gave it."""
        own = {
            name: value
            for name, value in run.settings.items()
            if name not in AXES and value is not None and value == value
        }
        keywords = {name: value for name, value in self.keywords.items() if name not in run.settings}
        keywords |= own | {"halving": False, "hyper": None}
        if own.get("patience"):
            keywords |= {"steps": run.steps, "patience": None}
            if own.get("schedule", "constant") != "constant":  # which must not be squeezed into the fewer steps
                keywords["schedule"] = Schedule(own["schedule"], own["steps"])
        return keywords

    def decoded(self, result: Result) -> Result:
        """With its own values of the AXES, and with runs that take tables and give the target's own labels or units."""
        experiment, train = self.experiment, self.experiment.train
        values = {name: each_of([value] * len(result)) for name, value in experiment.values.items()}
        return replace(
            result,
            settings=result.settings | values,
            declared={**result.declared, **AXES},
            listed=(*experiment.shared.listed, *result.listed),
            classes=None if experiment.classes is None else np.asarray(train.classes),
            params=self._in_target_units(result),
        ).predicting_from(experiment.features.transform)

    def _in_target_units(self, result: Result) -> Any:
        return self.experiment.encoding.in_target_units(result.params)

    def judged_by_predictions(self, result: Result, errors: Callable) -> Result:
        """With held-out losses that do not depend on the model's own loss or units."""
        runs = list(result if self.by_folds else replace(result, fold_params=[result.params]))
        losses = np.array([self.held_out.mean_errors(run, errors) for run in runs])
        fold_losses = losses if self.by_folds else None
        return replace(result, validation_loss=losses.mean(axis=1), fold_losses=fold_losses, validation_history=None)
