"""Clustering and projection, which need no target. A column that is named as one is only kept out of the features."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxml.data import Dataset
from jaxml.data.names import numbered
from jaxml.data.target import NO_TARGET
from jaxml.experiment.tasks.supervised import Read, TableTask, prepared
from jaxml.models.principal_components import recover

if TYPE_CHECKING:
    from jaxml.experiment.config import DataSection
    from jaxml.experiment.findings import Findings
    from jaxml.experiment.saved import Fitted
    from jaxml.experiment.set_up import Experiment

BITS_IN_A_COLOUR = 24
MOST_DESCRIBED = 20_000  # numbers of the components, in result.json; the saved model has all


class Unsupervised(TableTask):
    def dataset(self, read: Read, section: DataSection, asked: str | None) -> Dataset:
        table = read(())
        if not (table.has_header or table.named or table.target or section.target):
            table = table.renamed(numbered(len(table.names)))  # its last column is no y
        return prepared(table, section, task=NO_TARGET)

    def standardizes(self, whole: Dataset) -> bool:
        """A picture's colours share their units already."""
        return whole.table.picture is None

    def draws_paths(self, experiment: Experiment) -> bool:
        return False

    def measure(self, findings: Findings, rows: Dataset, answers: np.ndarray) -> dict[str, Any]:
        """The baseline stands for every row by the training rows' mean."""
        experiment, fitted = findings.experiment, findings.fitted
        assert fitted is not None
        X = experiment.X if rows is experiment.train else experiment.features.transform(rows.table)
        error, whole = (
            np.average(np.einsum("ij,ij->i", apart := X - guess, apart), weights=rows.weights)
            for guess in (self.recovered(fitted, answers), np.average(experiment.X, 0, experiment.train.weights))
        )
        found = {"squared_distance": error, "variance_kept": round(1 - error / whole, 14) + 0.0 if whole else 1.0}
        return {"rows": len(rows), **found, "baseline": {"squared_distance": whole, "variance_kept": 0.0}}


class Clustering(Unsupervised):
    def draws_paths(self, experiment: Experiment) -> bool:
        return len(experiment.features.names) == 2 and np.size(experiment.keywords.get("clusters", 1)) == 1

    def recovered(self, fitted: Fitted, answers: np.ndarray) -> np.ndarray:
        return fitted.params[answers.argmin(axis=1)]

    def describe(self, findings: Findings) -> dict[str, Any]:
        run, train = findings.best, findings.experiment.train
        K, closest = len(run.params), findings.answered["train"].answers.argmin(axis=1)
        centroids = findings.experiment.features.unscaled(run.params)
        is_rounding = abs(centroids) <= 1e-14 * abs(centroids).max(axis=0)
        found: dict[str, Any] = {"centroids": np.where(is_rounding, 0, centroids)}
        found["sizes"] = np.bincount(closest, train.weights, K)
        found["restart_costs"] = run.details["restart_costs"] if run.details else []
        if train.table.picture is not None:
            pixels = int(np.prod(train.table.picture))
            after = K * BITS_IN_A_COLOUR + pixels * (K - 1).bit_length()
            found["bits"] = {"before": pixels * BITS_IN_A_COLOUR, "after": after}
        return found

    def columns(self, fitted: Fitted, answers: np.ndarray) -> dict[str, np.ndarray]:
        """`prediction` is the cluster, from 0, and `distance` is from its centroid, in the features' units."""
        return {"prediction": fitted.decode(answers), "distance": np.sqrt(answers.min(axis=1))}


class Projection(Unsupervised):
    def recovered(self, fitted: Fitted, answers: np.ndarray) -> np.ndarray:
        return recover(fitted.params, answers)

    def describe(self, findings: Findings) -> dict[str, Any]:
        run = findings.best
        directions = run.params["components"]
        found = {"kept": len(directions), "directions": directions[: max(MOST_DESCRIBED // directions.shape[1], 1)]}
        if run.details:
            variances, total = run.details["variances"], run.details["total_variance"]
            found |= {"variances": variances, "variance_shares": variances / (total or 1)}
        return found

    def columns(self, fitted: Fitted, answers: np.ndarray) -> dict[str, np.ndarray]:
        """`z1`, `z2`, …"""
        return {f"z{number}": column for number, column in enumerate(answers.T, 1)}
