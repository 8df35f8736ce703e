"""Train a config's runs, choose one, and find out how far it can be trusted."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxml import training
from jaxml.errors import InputError, NoBestRunError
from jaxml.experiment.before_training import needs_folds
from jaxml.experiment.defaults import Penalty
from jaxml.experiment.entry import Entry
from jaxml.experiment.findings import Answered, Findings
from jaxml.experiment.held_out import HeldOut
from jaxml.experiment.notices import EdgeOfGrid, LikelyLeak
from jaxml.experiment.saved import Fitted
from jaxml.experiment.set_up import AXES, Experiment
from jaxml.models.structure import CONVEX
from jaxml.models.tasks import mistakes
from jaxml.models.thresholds import best_threshold
from jaxml.settings import ChosenBy
from jaxml.training import Interrupted, Monitor, Result, Run
from jaxml.training.combine import side_by_side
from jaxml.training.grid import AUTO
from jaxml.training.notices import Separable
from jaxml.training.selection import rule
from jaxml.training.selection.folds import over_folds


def fit_experiments(experiments: list[Experiment], monitor: Monitor) -> Findings:
    """After Ctrl-C in training the findings are marked as interrupted, and hold what was finished."""
    study = _Study(experiments, monitor)
    try:
        study.train()
        study.choose()
    except Interrupted as stop:
        study.stop(stop.result)
    assert study.findings is not None
    return study.findings


class _Study:
    def __init__(self, experiments: list[Experiment], monitor: Monitor) -> None:
        asks_for_folds = needs_folds(experiments)
        self.entries = [Entry(experiment, monitor, asks_for_folds) for experiment in experiments]
        self.shared, self.results = experiments[0].shared, list[Result]()
        self.findings: Findings | None = None

    def train(self) -> None:
        experiments = [entry.experiment for entry in self.entries]
        names = [name for name, setting in AXES.items() if setting.chosen_by is ChosenBy.HELD_OUT_PREDICTIONS]
        losses_differ = len({repr([each.values[name] for name in names]) for each in experiments}) > 1
        errors = {each.model.rules.errors for each in experiments}
        by_mistakes = mistakes in errors  # some model gives no probabilities
        for entry in self.entries:
            result = entry.train()
            if losses_differ:
                result = entry.judged_by_predictions(
                    result, mistakes if by_mistakes else entry.experiment.model.rules.errors
                )
            self.results.append(entry.decoded(result))
        self._adopt()
        assert self.findings is not None
        if losses_differ:
            measure = (
                "error rate" if by_mistakes else "log loss" if self.shared.train.classes else "half the squared error"
            )
            self.findings.notes.append(
                f"These models' own losses differ, so the held-out loss is the {measure} of each."
            )

    def stop(self, so_far: Result) -> None:
        """Show the runs of the loop that was cut short, unless whole results are already in."""
        if self.findings is None:
            self.results = self.results or [self.entries[0].decoded(so_far)]
            self._adopt()
        assert self.findings is not None
        self.findings.interrupted = True
        is_whole_table = so_far.validation_loss is None or self.shared.validation is not None
        if (
            self.findings.final is None
            and self.findings.chosen is not None
            and is_whole_table
            and self.findings.result.params is not None
        ):
            self._keep(self._entry_of(self.findings.chosen), self.findings.result.best)

    def _adopt(self) -> None:
        result = side_by_side(self.results)
        findings = self.findings = Findings(self.entries[0].experiment, result, notices=list(result.notices))
        findings.stable_rate, findings.selected_by = result.stable_rate, result.selected_by
        if leaks := self.shared.train.leaks:
            findings.notices.append(LikelyLeak(leaks, self.shared.train.target))
        if np.isfinite(result.rank_by).any() and not result.incomparable():
            findings.chosen = result.best.index
            entry = self._entry_of(findings.chosen)
            findings.experiment, findings.penalty = entry.experiment, entry.penalty

    def _entry_of(self, run: int) -> Entry:
        return self.entries[int(np.searchsorted(np.cumsum(list(map(len, self.results))), run, side="right"))]

    def choose(self) -> None:
        findings = self.findings
        assert findings is not None
        if findings.chosen is None:
            return
        entry, result = self._entry_of(findings.chosen), findings.result
        winner, penalty = result.best, entry.penalty or Penalty(0, True, "")
        held_out_run, final = winner if entry.by_folds else None, winner
        findings.notices += penalty.notices
        has_chosen = not penalty.is_plain or (
            result.validation_loss is not None and (len(result) > 1 or "patience" in entry.keywords)
        )
        if entry.by_folds:
            final = self._refit(entry, winner)
            findings.notes.append(f"The best of {_folds(entry.held_out)} was refitted on all rows.")
        elif self._needs_a_trial_of_rates(entry):
            final, held_out_run, by_trial = self._try_rates(entry, outright=not penalty.is_plain)
            has_chosen |= by_trial
        if final.status == "diverged":
            return
        self._keep(entry, final)
        can_estimate = self.shared.validation is None and final.model.rules.needs_y
        if can_estimate and (entry.by_folds or has_chosen or self._wants_an_estimate(entry)):
            self._estimate(entry, held_out_run or (penalty.run if entry.states_nothing() else None))
        findings.chosen_on |= {"validation" if self.shared.validation else "cross_validation"} if has_chosen else set()
        self._set_threshold(entry)
        self._assess(entry)

    def _refit(self, entry: Entry, run: Run) -> Run:
        assert self.findings is not None
        refit = entry.decoded(entry.on_all_rows(entry.only(run)))
        self.findings.notices += refit.notices
        if run.settings.get("patience"):
            self.findings.notes.append(f"Training stops at step {run.steps:,}, where the held-out loss was lowest.")
        return refit[0]

    def _needs_a_trial_of_rates(self, entry: Entry) -> bool:
        """A rate that jaxml searched for, or picked for a bare table, must not be one that only overfits fastest."""
        assert self.findings is not None
        result, trials = self.findings.result, entry.trials
        is_ours = self.shared.request.folder is None or not trials.has_stated_rate
        has_choice = result.validation_loss is None and "learning_rate" in result.varying()
        if not (is_ours and has_choice and trials.can_hold_out) or np.isnan(result.best.learning_rate):
            return False
        return self.shared.init is None and (trials.may_overfit(result.best.l2) or self._wants_an_estimate(entry))

    def _try_rates(self, entry: Entry, outright: bool) -> tuple[Run, Run | None, bool]:
        findings = self.findings
        assert findings is not None
        result, stopping = findings.result, entry.stopping_point
        try:
            index, held_out_run, by_trial = entry.trials.rate(
                result, entry.only(result.best) | stopping, outright or bool(stopping)
            )
        except (InputError, NoBestRunError) as error:  # such as a fold whose rows are all alike; the fit itself stands
            findings.notes.append(f"The rates could not be tried on held-out rows: {error}")
            return result.best, None, False
        findings.chosen = index
        if by_trial:
            findings.selected_by = "cross-validated loss"
        return self._refit(entry, held_out_run) if stopping else result[index], held_out_run, by_trial

    def _keep(self, entry: Entry, run: Run) -> None:
        findings, experiment, shared = self.findings, entry.experiment, self.shared
        assert findings is not None
        findings.final = run
        classes, threshold = shared.train.classes if experiment.classes else None, run.model.rules.threshold
        learned = run.params, shared.target_log, threshold, experiment.kept
        fitted = Fitted(run.model, experiment.spec, experiment.features, classes, *learned)
        findings.fitted = fitted
        findings.answered["train"] = Answered(shared.train, fitted.respond(experiment.X))
        for part, rows in (("validation", shared.validation), ("test", shared.test)):
            if rows is not None:
                findings.answered[part] = Answered(rows, fitted.respond(experiment.features.transform(rows.table)))
        if findings.interrupted:
            self._measure()

    def _wants_an_estimate(self, entry: Entry) -> bool:
        """A bare table, fitted as jaxml sees fit, gets held-out figures where its training figures could mislead."""
        assert self.findings is not None
        shared, trials = self.shared, entry.trials
        is_bare = shared.request.folder is None and shared.test is None and shared.init is None
        is_small = trials.can_hold_out and not trials.are_ample
        return (is_bare and is_small and not trials.has_stated_rate) or shared.config.model.threshold == "f1"

    def _estimate(self, entry: Entry, run: Run | None) -> None:
        """Each row as predicted by a fit that did not train on it."""
        findings = self.findings
        assert findings is not None
        try:
            run = run or over_folds(entry.experiment.model, entry.held_out, **entry.only(findings.best)).best
        except (InputError, NoBestRunError) as error:
            findings.notes.append(f"There is no cross-validated estimate: {error}")
        else:
            answers = self.shared.target_log.back(entry.held_out.answers(run))
            findings.answered["cross_validation"] = Answered(entry.held_out.rows, answers)

    def _set_threshold(self, entry: Entry) -> None:
        findings, wanted = self.findings, self.shared.config.model.threshold
        assert findings is not None and findings.fitted is not None
        if wanted == "f1":
            part = "validation" if self.shared.validation else "cross_validation"
            if part not in findings.answered:
                raise InputError(
                    "model.threshold = 'f1' needs held-out rows, and these could not be split. Give a number."
                )
            rows, probabilities = findings.answered[part]
            wanted = best_threshold(rows.y == 1, probabilities[:, 1], rows.weights, floor=0)
            findings.chosen_on.add(part)
        if wanted is not None:
            findings.fitted = replace(findings.fitted, threshold=float(wanted))
        self._measure()

    def _measure(self) -> None:
        findings = self.findings
        assert findings is not None and findings.fitted is not None
        for part, (rows, answers) in findings.answered.items():
            findings.metrics[part] = findings.experiment.task.measure(findings, rows, answers)

    def _assess(self, entry: Entry) -> None:
        findings = self.findings
        assert findings is not None and findings.chosen is not None
        findings.notices += findings.experiment.task.notices(findings)
        if findings.chosen == findings.result.best.index:
            searched = isinstance(entry.keywords.get("learning_rate", AUTO), str)
            findings.notices += _edges(findings.result, findings.result.best, searched)
        if "learning_rate" in findings.result.varying() and not np.isnan(findings.best.learning_rate):
            self._place_the_sweep(entry, findings.best)
        if self.shared.config.report.learning_curve:
            findings.learning_curve = self._learning_curve(entry, findings.best)

    def _place_the_sweep(self, entry: Entry, best: Run) -> None:
        """Beside the rates that were tried: the stable rate, and a convex model's true optimum."""
        findings, experiment, keywords = self.findings, entry.experiment, entry.only(best)
        assert findings is not None
        if findings.stable_rate is None and experiment.grids(keywords)[0].solver.follows_gradient:
            descent: dict[str, Any] = keywords | {"patience": None, "weights": experiment.train.weights}
            findings.stable_rate = training.stable_rate(experiment.model, experiment.X, experiment.y, **descent)
        if CONVEX in best.model.structure:
            cost = {name: keywords[name] for name in ("l2", "l1", *best.model.hyper) if name in keywords}
            optimum = entry.on_all_rows(entry.trials.common | {"hyper": None} | cost)
            if optimum.status[0] == "converged":
                findings.optimum_cost = optimum[0].cost
            elif not any(isinstance(notice, Separable) for notice in findings.notices):
                findings.notices += [notice for notice in optimum.notices if isinstance(notice, Separable)]

    def _learning_curve(self, entry: Entry, best: Run) -> training.LearningCurve:
        X, y, validation, weights = entry.held_out[0]
        # The course takes its twelve rows in order. A larger table may well be sorted, so its rows are shuffled.
        order = np.random.default_rng(self.shared.config.data.seed).permutation(len(y)) if len(y) > 16 else slice(None)
        weights = None if weights is None else weights[order]
        keywords: dict[str, Any] = entry.only(best) | {"names": entry.held_out.names(0)}
        return training.learning_curve(
            best.model, X[order], y[order], validation=validation, weights=weights, **keywords
        )


def _folds(held_out: HeldOut) -> str:
    count = len(held_out)
    return (
        f"{count}-fold cross-validation"
        if held_out.as_asked or count == rule.FOLDS
        else f"{count} of {rule.FOLDS} folds"
    )


def _edges(result: Result, best: Run, rate_was_searched: bool) -> list[EdgeOfGrid]:
    """Where a better value may lie beyond the ones that were listed. A search has gone as far as it gained anything."""
    notices = []
    for name in result.varying():
        values = [value for value in result.settings[name].tolist() if type(value) in (int, float) and value == value]
        value, least = best.settings[name], result.declared[name].default if name == "degree" else 0
        is_settled = name == "seed" or (name == "learning_rate" and (rate_was_searched or best.status == "converged"))
        if len(set(values)) > 2 and not is_settled and value in (min(values), max(values)) and value > least:
            notices.append(EdgeOfGrid(name, value, value == max(values)))
    return notices
