"""Finding anomalies. Any of the training, validation and test rows may have a column that marks the known ones."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxml.data import Dataset, Role, labels
from jaxml.data.names import match
from jaxml.data.target import NO_TARGET, anomaly_marks
from jaxml.errors import InputError
from jaxml.experiment import metrics
from jaxml.experiment.notices import ContaminationUnused
from jaxml.experiment.tasks.supervised import Read, TableTask, prepared
from jaxml.experiment.tasks.unsupervised import Unsupervised
from jaxml.notice import Notice

if TYPE_CHECKING:
    from jaxml.experiment.config import DataSection
    from jaxml.experiment.findings import Findings
    from jaxml.experiment.saved import Fitted


class Anomaly(Unsupervised):
    recovered = TableTask.recovered
    unseen_is_unusual = True

    def dataset(self, read: Read, section: DataSection, asked: str | None) -> Dataset:
        if not isinstance(section.target, str | None):
            raise InputError("Anomalies are marked in one column. Give data.target one name, or leave it out.")
        if section.target and any(isinstance(source, str) for source in (section.validation, section.test)):
            table = read(())
            if match(section.target, table.names) is None:  # only the held-out rows have marks
                return prepared(table, section, task=NO_TARGET, target=None)
        whole = super().dataset(read, section, asked)
        label = next((name for name, role in whole.column_roles.items() if role is Role.LABEL), None)
        is_for_something_else = (
            label
            and not section.target
            and section.positive is None
            and len(labels.levels_of(whole.table.text(label))) > 2
        )
        marked = _marked(whole, None if is_for_something_else else label, section)
        if section.positive is None and marked.y.mean() > 0.5:
            raise InputError(
                f"{marked.y.mean():.0%} of the rows have {label} = 1 or yes, too many to be the anomalies. Name the "
                "value that marks an anomaly as data.positive."
            )
        return marked

    def held_out(self, whole: Dataset, source: Any, section: DataSection) -> Dataset:
        rows = replace(whole, targets=(), classes=None).like(source)
        name = str(section.target or whole.target or "y")
        label = rows.table.find(name) if section.target else match(name, rows.table.names)
        of_normal_rows = labels.levels_of(whole.table.text(whole.target), 1 - whole.y) if whole.target else []
        normal = max(of_normal_rows, key=lambda level: level.weight).label if of_normal_rows else None
        return _marked(rows, label, section, normal)

    def standardizes(self, whole: Dataset) -> bool:
        """A Gaussian scales each feature by itself, and ε is then a density in the data's own units."""
        return False

    def measure(self, findings: Findings, rows: Dataset, answers: np.ndarray) -> dict[str, Any]:
        """The baseline flags nothing."""
        log_p = answers + findings.best.params["log_epsilon"]
        found = {"rows": len(rows), "flagged": int((answers < 0).sum())}
        found["log_density"] = np.average(log_p, weights=rows.weights)
        return found | (metrics.of_flags(rows, answers < 0, -answers) if rows.y.any() else {})

    def notices(self, findings: Findings) -> list[Notice]:
        is_stated = "contamination" in findings.experiment.keywords
        is_used = (findings.best.details or {}).get("epsilon_by") == "contamination"
        return [ContaminationUnused()] if is_stated and not is_used else []

    def describe(self, findings: Findings) -> dict[str, Any]:
        params, details = findings.best.params, findings.best.details or {}
        with np.errstate(over="ignore"):
            found = {"epsilon": np.exp(params["log_epsilon"]), "log_epsilon": params["log_epsilon"]}
        variances = params["variance"] if params["variance"].ndim == 1 else params["variance"].diagonal()
        chosen_on = sorted({*findings.chosen_on, details.get("epsilon_on")} - {None})  # type: ignore[type-var]
        return found | {"means": params["mean"], "variances": variances, **details, "chosen_on": chosen_on}

    def columns(self, fitted: Fitted, answers: np.ndarray) -> dict[str, np.ndarray]:
        """`prediction` is 1 for an anomaly, and `log_density` is log p."""
        return {"prediction": fitted.decode(answers), "log_density": answers + fitted.params["log_epsilon"]}


def _marked(rows: Dataset, label: str | None, section: DataSection, normal: str | None = None) -> Dataset:
    if label is None:
        return rows
    y, note = anomaly_marks(rows.table, label, section.positive, normal)
    roles = rows.column_roles | {label: Role.TARGET}
    return replace(rows, targets=(label,), y=y, classes=(0, 1), column_roles=roles, notes=[*rows.notes, note])
