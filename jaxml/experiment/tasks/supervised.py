"""Predicting a target column. The other tasks say where they differ from this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxml import data
from jaxml.data import Dataset, Table
from jaxml.errors import InputError
from jaxml.experiment import metrics
from jaxml.experiment.notices import NegativePredictions
from jaxml.notice import Notice

if TYPE_CHECKING:
    from jaxml.experiment.config import DataSection
    from jaxml.experiment.findings import Findings
    from jaxml.experiment.saved import Fitted
    from jaxml.experiment.set_up import Experiment

Read = Callable[[Sequence[str]], Table]  # reads the source, and keeps these columns as they are written
_PREPARE_KEYS = ("target", "features", "drop", "categorical", "positive", "weight", "group", "time", "missing")
STRONGEST = 15


def prepared(table: Table, section: DataSection, **changes: Any) -> Dataset:
    """A vocabulary's words are all features, even one such as "id"."""
    keywords = {name: getattr(section, name) for name in _PREPARE_KEYS}
    keywords["features"] = section.features or table.conventions.vocabulary or None
    return data.prepare(table, **keywords | changes)


class TableTask:
    keys: tuple[str, ...] = ()  # of a config's [data], that only this task takes
    unseen_is_unusual = False  # a level that training never saw otherwise counts as an average one

    def dataset(self, read: Read, section: DataSection, asked: str | None) -> Dataset:
        """`asked` is "classification" or "regression", if the model implies one."""
        return prepared(read(()), section, task=asked)

    def held_out(self, whole: Dataset, source: Any, section: DataSection) -> Dataset:
        """Validation or test rows from a source of their own."""
        return whole.like(source)

    def standardizes(self, whole: Dataset) -> bool:
        """Unless the config says."""
        return True

    def draws_paths(self, experiment: Experiment) -> bool:
        """Whether a figure shows the parameters at each step. Two can be drawn on the cost's contours."""
        return experiment.parameters == 2 and experiment.model.has_linear_scores

    def kept(self, experiment: Experiment) -> dict[str, np.ndarray]:
        """What a saved model needs beside its parameters and features."""
        return {}

    def fits(self, fitted: Fitted) -> bool:
        """Whether what a loaded model has kept agrees with the rest of it."""
        return True

    def measure(self, findings: Findings, rows: Dataset, answers: np.ndarray) -> dict[str, Any]:
        assert findings.fitted is not None
        return metrics.measure(rows, answers, findings.experiment.train, findings.fitted.threshold)

    def notices(self, findings: Findings) -> list[Notice]:
        """What to look into, once the model has been measured."""
        train = findings.experiment.train
        if train.classes is not None or train.y.ndim > 1 or train.y.min() <= 0:
            return []
        below = float((findings.answered["train"].answers < 0).mean())
        return [NegativePredictions(below, train.target)] if below * len(train) >= 3 and below >= 0.01 else []

    def describe(self, findings: Findings) -> dict[str, Any]:
        """Its own entries for `best` in result.json."""
        return {}

    def columns(self, fitted: Fitted, answers: np.ndarray) -> dict[str, np.ndarray]:
        """`prediction`, or `prediction_<target>` for each of several, and for a classifier `p_<class>`."""
        if len(targets := fitted.features.targets) > 1:
            return {f"prediction_{name}": column for name, column in zip(targets, answers.T, strict=True)}
        probabilities = {f"p_{label}": answers[:, k] for k, label in enumerate(fitted.classes or ())}
        return {"prediction": fitted.decode(answers)} | probabilities

    def recovered(self, fitted: Fitted, answers: np.ndarray) -> np.ndarray:
        """The features as they can be rebuilt from the answers."""
        raise InputError(f"The {fitted.model.name} model does not compress rows, so it cannot recover them.")


class Margin(TableTask):
    """Classes by scores that are no probabilities."""

    def draws_paths(self, experiment: Experiment) -> bool:
        return False

    def measure(self, findings: Findings, rows: Dataset, answers: np.ndarray) -> dict[str, Any]:
        found = super().measure(findings, rows, answers)
        del found["log_loss"], found["baseline"]["log_loss"]
        return found

    def describe(self, findings: Findings) -> dict[str, Any]:
        run, features = findings.best, findings.experiment.features
        found = {"bias": (run.params if run.model.has_linear_scores else run.params["theta"])[..., 0]}
        if run.details:
            found |= {"duality_gap": run.details["duality_gap"], "support_vectors": len(run.details["support"])}
        if run.model.has_linear_scores and run.params.ndim == 1:
            order = np.argsort(-run.params[1:], kind="stable")[:STRONGEST]
            found["strongest"] = [features.names[j] for j in order if run.params[1 + j] > 0]
        return found

    def columns(self, fitted: Fitted, answers: np.ndarray) -> dict[str, np.ndarray]:
        """`prediction`, and `score` for two classes or `score_<class>` for more."""
        scores = {f"score_{label}": answers[:, k] for k, label in enumerate(fitted.classes or ())}
        return {"prediction": fitted.decode(answers)} | (scores if len(scores) > 2 else {"score": answers[:, 1]})
