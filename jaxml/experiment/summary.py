"""The summary of some findings: the content of result.json."""

import platform
from typing import Any

import jax
import numpy as np

from jaxml import __version__
from jaxml.errors import InputError
from jaxml.experiment import expect
from jaxml.experiment.config import as_plain
from jaxml.experiment.files import strict
from jaxml.experiment.findings import Findings
from jaxml.experiment.set_up import Experiment
from jaxml.settings import groups_by
from jaxml.training.inference import inference, why_not

FORMAT = 2
MAX_INFERENCE_FEATURES = 2000
Summary = dict[str, Any]


def summarize(findings: Findings) -> Summary:
    """Plain JSON values; a number that is not finite is None."""
    experiment, result, notes = findings.experiment, findings.result, list(findings.notes)
    execution = result.execution._asdict() | {"plan": result.execution.plan and result.execution.plan._asdict()}
    summary = {
        "format": FORMAT,
        "name": experiment.shared.request.name,
        "task": experiment.model.task,
        "data": _describe_data(experiment),
        "settings": list(result.shown),
        "incomparable": result.incomparable(),
        "runs": result.table(),
        "best": None if findings.final is None else _describe_best(findings, notes),
        "penalty": _describe_penalty(findings),
        "stable_rate": findings.stable_rate,
        "learning_curve": findings.learning_curve and findings.learning_curve._asdict(),
        **of_notices(findings),
        "notes": [*experiment.notes, *notes],
        "interrupted": findings.interrupted,
        "config": as_plain(experiment.shared.config),
        **execution,
        "versions": {
            "jaxml": __version__,
            "jax": jax.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
    }
    return strict(summary | {"expect": [] if findings.interrupted else expect.compare(findings, summary)})


def of_notices(findings: Findings) -> Summary:
    notices = [{"code": notice.code, **notice.fields} for notice in dict.fromkeys(findings.notices)]
    return strict({"warnings": findings.warnings, "notices": notices})


def migrated(summary: Summary) -> Summary:
    """A summary of an earlier format, with the keys that it lacks."""
    if summary["format"] == 1:
        added = {
            "settings": ["learning_rate", "l2", "seed"],
            "incomparable": [],
            "penalty": None,
            "notices": [],
            "plan": None,
        }
        data = summary["data"] | {"targets": [summary["data"]["target"]], "logged": []}
        summary = summary | added | {"format": 2, "data": data}
        if summary["best"] is not None:
            summary["best"] = summary["best"] | {"chosen_on": [], "threshold": 0.5}
    return summary


def is_ok(summary: Summary) -> bool:
    """Whether training gave what it could, and every expected value agrees."""
    has_runs = bool(summary["incomparable"]) and any(run["status"] != "diverged" for run in summary["runs"])
    return (summary["best"] is not None or has_runs) and all(verdict["agrees"] for verdict in summary["expect"])


def _describe_data(experiment: Experiment) -> Summary:
    shared, train = experiment.shared, experiment.train
    return {
        "source": train.table.source,
        "hash": shared.fingerprint,
        "rows": len(train),
        "validation_rows": len(shared.validation or ()),
        "test_rows": len(shared.test or ()),
        "target": train.target,
        "targets": train.targets,
        "logged": [
            name for name, shift in zip(train.targets, shared.target_log.shifts, strict=False) if shift is not None
        ],
        "classes": train.classes,
        "roles": train.roles,
        "features": experiment.features.names,
        "standardized": experiment.features.standardized,
    }


def _describe_penalty(findings: Findings) -> Summary | None:
    if (penalty := findings.penalty) is None:
        return None
    tried = [
        {name: run.settings[name] for name in penalty.values} | {"held_out_loss": run.validation_loss}
        for run in penalty.trial or ()
    ]
    return {**penalty.values, "why": penalty.why, "tried": tried}


def _describe_best(findings: Findings, notes: list[str]) -> Summary:
    result, run, fitted = findings.result, findings.best, findings.fitted
    assert findings.chosen is not None and fitted is not None
    row = result[findings.chosen].row() | {name: run.row()[name] for name in ("status", "steps", "cost")}
    best = {"run": findings.chosen, "selected_by": findings.selected_by, "chosen_on": sorted(findings.chosen_on)} | row
    others = [name for name in result.varying() if name != "seed"]
    (seeds,) = (result.rank_by[group] for group in groups_by(result.settings, others) if findings.chosen in group)
    if len(seeds) > 1:
        with np.errstate(invalid="ignore"):
            best |= {"seed_mean": seeds.mean(), "seed_spread": seeds.std(ddof=1)}
    if findings.optimum_cost is not None:
        best |= {"optimum_cost": findings.optimum_cost, "above_optimum": max(run.cost - findings.optimum_cost, 0)}
    if run.model.has_linear_scores:
        best |= _describe_coefficients(findings, notes)
    return (
        best
        | findings.experiment.task.describe(findings)
        | {"threshold": fitted.threshold, "metrics": findings.metrics}
    )


def _describe_coefficients(findings: Findings, notes: list[str]) -> Summary:
    experiment, run = findings.experiment, findings.best
    features, train = experiment.features, experiment.train

    def named(values: np.ndarray) -> dict[str, Any]:
        return dict(zip(("intercept", *features.names), values.tolist(), strict=True))

    rows = list(map(named, np.atleast_2d(features.original_units(run.params))))
    by_output = dict(zip(map(str, train.classes or train.targets), rows, strict=False))
    found = {"theta": run.params, "coefficients": rows[0] if run.params.ndim == 1 else by_output}
    if why_not(run) or "class_weight" in experiment.keywords:
        return found
    try:
        if len(features.names) > MAX_INFERENCE_FEATURES:
            raise InputError(f"Standard errors are found for up to {MAX_INFERENCE_FEATURES:,} features.")
        y = train.y if train.classes is None else np.asarray(train.classes)[train.y.astype(int)]
        rows_in = experiment.X, experiment.shared.target_log.forward(y), train.weights
        spread = inference(run, *rows_in, to_units=features.original_units)
    except InputError as error:
        notes.append(str(error))
        return found
    return found | {name: named(values) for name, values in spread._asdict().items() if values is not None}
