"""jaxml check: verify gradients, jaxml's own or a learner's."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxml.cli.grade import STATUS, add_limit_flags, limits_of
from jaxml.cli.own_model import add_model_flag, own_model
from jaxml.errors import InputError

if TYPE_CHECKING:
    from jaxml.experiment.set_up import Experiment
    from jaxml.grading.grade import Grade
    from jaxml.grading.scenario import Scenario


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "what",
        nargs="?",
        metavar="WHAT",
        help="a config, data file or built-in data set (default: every built-in model)",
    )
    add("--kind", help="the kind of model, such as linear or logistic (default: from WHAT)")
    add_model_flag(parser)
    add("--target", metavar="COLUMN", help="the column of WHAT to predict")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a config key; may be repeated")
    add(
        "--gradient",
        metavar="FILE:NAME",
        help="a gradient or a descent loop in a .py, .ipynb or .m file; FILE may be a glob, and its code is run",
    )
    add("--cost", metavar="FILE:NAME", help="a cost function to check, likewise")
    add("--args", metavar="ROLES", help="what its arguments are, if their names do not tell: X,y,theta or a=X,b=y")
    add_limit_flags(parser)
    add("--plot", type=Path, metavar="FILE", help="write the Taylor-remainder plot of the worst gradient")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print one JSON document")
    output.add_argument("--csv", action="store_true", help="print CSV, one row for each model or file")


def execute(args: argparse.Namespace) -> int:
    _validate(args)

    from jaxml.grading.grade import overall
    from jaxml.report import checks

    grades, notes = _grade(args)
    if args.json:
        checks.write_json(sys.stdout, grades, notes)
    elif args.csv:
        checks.print_notes(sys.stderr, notes)
        checks.write_rows(sys.stdout, grades)
    else:
        checks.print_notes(sys.stdout, notes)
        checks.print_grades(sys.stdout, grades)
    if args.plot:
        checks.save_taylor_plot(args.plot, grades)
    return STATUS[overall(grades)]


def _validate(args: argparse.Namespace) -> None:
    if not args.what and (args.target or args.set):
        raise InputError("--target and --set apply to a config or a data file. Name one: jaxml check WHAT.")
    if args.kind and args.model:
        raise InputError("--kind and --model each name the model. Keep one of them.")
    if not (args.gradient or args.cost) and args.args:
        raise InputError("--args describes a function of yours. Name it with --gradient or --cost.")
    if (args.gradient or args.cost) and not (args.what or args.kind or args.model):
        from jaxml.models import KINDS

        raise InputError(f"Say which model the code is for: name its data file, or add --kind {'|'.join(KINDS)}.")
    if args.plot and args.cost and not args.gradient:
        raise InputError("--plot draws the check of a gradient. Add --gradient, or leave --plot out.")


def _grade(args: argparse.Namespace) -> tuple[list[Grade], list[str]]:
    """A grade for each model or file, and the notes to print with them."""
    from jaxml.cores import in_parallel
    from jaxml.grading.binding import parse_stated
    from jaxml.grading.direct_models import DIRECT_MODELS, grade_direct, seeded_rows
    from jaxml.grading.exercises import OTHER_PARTS
    from jaxml.grading.questions.gradient import grade_model
    from jaxml.grading.scenario import BUILT_IN, Seeded, built_in
    from jaxml.grading.sizes import sizes_for
    from jaxml.grading.submission import Submission, check_submission, find_submissions
    from jaxml.models.structure import DIRECT
    from jaxml.report.checks import progress_bar

    if not (args.what or args.kind or args.model):
        grades = [grade_model(name, Seeded(model).scenario()) for name, model in BUILT_IN.items()]
        return grades + [grade_direct(name, each, *seeded_rows(each)) for name, each in DIRECT_MODELS.items()], []
    submissions, stated, limits = find_submissions(args.gradient, args.cost), parse_stated(args.args), limits_of(args)
    model: Any = built_in(args.kind) if args.kind else own_model(args)
    experiment = _experiment(args, model) if args.what else None
    model = experiment.model if experiment else model
    if DIRECT in model.structure:
        if not submissions:
            return _own_gradient(model, experiment)
        data: Any = list(OTHER_PARTS[model.name])
        notes = ["These functions are checked on seeded numbers, and not on the data."] if experiment else []
    else:
        scenario, notes = _on_data(experiment, for_learners=bool(submissions)) if experiment else (None, [])
        if not submissions:
            scenario = scenario or Seeded(model).scenario()
            return [grade_model(scenario.model.name, scenario)], notes or [f"Checking {scenario.description}."]
        data = scenario or sizes_for(model)
    with progress_bar(len(submissions)) as done:

        def check(submission: Submission) -> Grade:
            grade = check_submission(submission, data, stated, limits)
            done()
            return grade

        grades = in_parallel(check, submissions)
    for submission, grade in zip(submissions, grades, strict=True):
        if grade.error and not submission.is_from_glob:
            raise InputError(f"{grade.name}: {grade.error}")
    return grades, notes


def _own_gradient(model: Any, experiment: Experiment | None) -> tuple[list[Grade], list[str]]:
    from jaxml.grading.direct_models import grade_direct, sampled_rows, seeded_rows

    X, y = sampled_rows(model, experiment.X, experiment.y) if experiment else seeded_rows(model)
    rows = f"{len(y):,} of {len(experiment.y):,} rows" if experiment else f"{len(y)} seeded rows"
    notes = [
        *(experiment.notes if experiment else ()),
        f"Checking the {model.name} model on {rows} with n = {X.shape[1]}.",
    ]
    return [grade_direct(model.name, model, X, y)], notes


def _experiment(args: argparse.Namespace, model: Any) -> Experiment:
    from jaxml.experiment.config import read_request
    from jaxml.experiment.set_up import set_up

    overrides = [*args.set, f"model.kind={args.kind}"] if args.kind else args.set
    return set_up(read_request(args.what, args.target, overrides), model if args.model else None)[0]


def _on_data(experiment: Experiment, for_learners: bool) -> tuple[Scenario, list[str]]:
    from jaxml.grading.scenario import scenario_on

    l2 = () if isinstance(stated := experiment.keywords.get("l2", ()), str) else stated
    scenario = scenario_on(experiment.model, experiment.X, experiment.y, experiment.classes, l2, for_learners)
    moved = ", each feature rescaled and moved off centre so that no mistake cancels" if for_learners else ""
    return scenario, [*experiment.notes, f"Checking {scenario.description}{moved}."]
