"""Run an experiment from end to end: config, training, run folder and report."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import jax

from jaxml.errors import InputError
from jaxml.experiment import expect, files, folder, saved
from jaxml.experiment.before_training import check
from jaxml.experiment.checkpoint import Checkpoints, require_same
from jaxml.experiment.config import Request, as_plain, has_grid, read_request, with_rates
from jaxml.experiment.fit import fit_experiments
from jaxml.experiment.set_up import set_up
from jaxml.experiment.summary import of_notices
from jaxml.models import Model
from jaxml.report.outcome import Outcome
from jaxml.report.spreadsheet import write_csv
from jaxml.training import Interrupted, Monitor

Overrides = Sequence[str] | Mapping[str, Any]


class AlreadyFinishedError(InputError):
    """There is nothing to resume. `summary` is the finished run's."""

    def __init__(self, path: Path, summary: dict[str, Any]) -> None:
        super().__init__(f"The run in {path} has already finished. Open its model with jaxml.load.")
        self.summary = summary


def run(
    what: Any,
    target: str | Sequence[str] | None = None,
    set: Overrides = (),
    *,
    out: str | os.PathLike | bool | None = None,
    plots: bool = True,
    overwrite: bool = False,
    resume: bool = False,
    model: Model | None = None,
    monitor: Monitor | None = None,
) -> Outcome:
    """Run a config (a file or a dict), a data file, a built-in data set or a data frame.

    target:     the column to predict, or several.
    set:        changes to the config, as {"train.steps": 500} or ["train.steps=500"].
    out:        the run folder. By default a new one under runs/; False for none.
    plots:      whether the folder gets figures and report.html.
    overwrite:  replace an earlier run in `out`.
    resume:     continue an interrupted run in `out`.
    model:      a `jaxml.Model` of your own, in place of model.kind.
    monitor:    a `jaxml.training.Monitor`, to follow progress.
    """
    return _execute(read_request(what, target, set), out, plots, overwrite, resume, model, monitor or Monitor())


def sweep(
    what: Any,
    target: str | Sequence[str] | None = None,
    set: Overrides = (),
    *,
    rates: Any = None,
    out: str | os.PathLike | bool | None = None,
    plots: bool = True,
    overwrite: bool = False,
    resume: bool = False,
    model: Model | None = None,
    monitor: Monitor | None = None,
) -> Outcome:
    """`run` over many learning rates: `rates`, or the config's own grid, or else ones that are searched for."""
    request = read_request(what, target, set)
    if rates is not None or not has_grid(request.config):
        request = request._replace(config=with_rates(request.config, "auto" if rates is None else rates))
    return _execute(request, out, plots, overwrite, resume, model, monitor or Monitor())


def _execute(
    request: Request, out: Any, plots: bool, overwrite: bool, resume: bool, model: Model | None, monitor: Monitor
) -> Outcome:
    if resume and (overwrite or not out):
        raise InputError("--resume continues the run in the folder that --out names, and cannot go with --overwrite.")
    expect.check_keys(request.config.expect)
    experiments = set_up(request, model)
    check(experiments)
    writes, shared = out is not False and jax.process_index() == 0, experiments[0].shared
    if not writes and not resume:
        return _unless_interrupted(Outcome.of(fit_experiments(experiments, monitor)))

    path = folder.new_folder(Path("runs", request.name)) if out is None or out is True else Path(out)
    with folder.claimed(path, overwrite, resume) if writes else nullcontext():
        identity = _identity(as_plain(shared.config), shared.fingerprint)
        checkpoints = Checkpoints(path, identity, resume, writes, monitor)
        if resume and not checkpoints.continues:
            _require_unfinished(path, identity, model)
        try:
            outcome = Outcome.of(fit_experiments(experiments, checkpoints))
            if outcome.interrupted:
                checkpoints.save()
            if writes:
                _publish(outcome, path, plots and not outcome.interrupted, identity)
        except KeyboardInterrupt:  # outside training, such as while figures are drawn
            checkpoints.save()
            raise
        if writes and not outcome.interrupted:
            checkpoints.remove()
    return _unless_interrupted(outcome)


def _unless_interrupted(outcome: Outcome) -> Outcome:
    if outcome.interrupted:
        raise Interrupted(outcome.result, outcome)
    return outcome


def _identity(config: dict[str, Any], fingerprint: str) -> dict[str, Any]:
    """What decides a run's result. The data counts by its content, wherever its file lies."""
    keys = {
        f"{name}.{key}": value
        for name in ("data", "features", "model", "train", "expect")
        for key, value in config[name].items()
    }
    return {key: value for key, value in keys.items() if key not in ("data.source", "train.device")} | {
        "data": fingerprint
    }


def _require_unfinished(path: Path, identity: dict[str, Any], model: Model | None) -> None:
    if summary := folder.read_summary(path):
        require_same(summary["request"], identity, path)
        if not summary["interrupted"]:
            if summary["best"] is not None:
                saved.load(path, model)  # a run whose model has since been lost or damaged is not called saved
            raise AlreadyFinishedError(path, summary)


def _publish(outcome: Outcome, path: Path, plots: bool, identity: dict[str, Any]) -> None:
    result, summary = outcome.result, outcome.summary
    with folder.publishing(path) as stage:
        histories = {
            "steps": result.history_steps,
            "cost": result.history,
            "validation_loss": result.validation_history,
        }
        files.write_arrays(stage / "history.npz", {name: a for name, a in histories.items() if a is not None})
        with files.replacing(stage / "runs.csv", "w", encoding="utf-8", newline="") as file:
            write_csv(file, list(summary["runs"][0]), (row.values() for row in summary["runs"]))
        if outcome.fitted is not None:
            outcome.fitted.save(stage / saved.FILE)
        if plots:
            from jaxml.report.page import write_report

            outcome.notices += write_report(outcome, summary, stage)
            summary |= of_notices(outcome)
        summary |= {"request": identity, "files": sorted(file.name for file in stage.iterdir())}
        with files.replacing(stage / folder.RESULT, "w") as file:
            json.dump(summary, file, indent=1, allow_nan=False)
    outcome.folder = path
