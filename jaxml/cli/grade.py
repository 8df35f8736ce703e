"""jaxml grade: a verdict on every part of an exercise, for a whole class."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from jaxml.errors import InputError

if TYPE_CHECKING:
    from jaxml.grading.learner_process import Limits

STATUS = {"pass": 0, "fail": 1, "error": 1, "missing": 1, "inconclusive": 3}
MAX_SECONDS = 86_400
MIN_GIGABYTES, MAX_GIGABYTES = 0.25, 4096


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("submissions", nargs="+", metavar="GLOB", help="a file or a folder for each learner; their code is run")
    add("--exercise", required=True, help="ex1 to ex5, or a 2022 lab by course and week, such as c1w3")
    add("--html", type=Path, metavar="FILE", help="also write one page for the whole class")
    add_limit_flags(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print one JSON document")
    output.add_argument("--csv", action="store_true", help="print CSV, one row for each submission")


def add_limit_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--timeout", type=float, default=20.0, metavar="SECONDS", help="the time limit for each function (default: 20)")
    add("--memory", type=float, default=2.0, metavar="GB", help="the memory limit for a learner's process (default: 2)")


def limits_of(args: argparse.Namespace) -> Limits:
    from jaxml.grading.learner_process import Limits

    if not 0 < args.timeout <= MAX_SECONDS:
        raise InputError(f"--timeout must be above 0 and at most {MAX_SECONDS:,} seconds, but is {args.timeout:g}.")
    if not MIN_GIGABYTES <= args.memory <= MAX_GIGABYTES:
        raise InputError(f"--memory must be from {MIN_GIGABYTES} to {MAX_GIGABYTES:,} GB, but is {args.memory:g}.")
    return Limits(args.timeout, args.memory)


def execute(args: argparse.Namespace) -> int:
    from jaxml.grading.exercises import parts_of
    from jaxml.grading.grade import overall
    from jaxml.grading.marking import find_class, mark_class
    from jaxml.report import marks
    from jaxml.report.checks import progress_bar

    parts, paths, limits = parts_of(args.exercise), find_class(args.submissions), limits_of(args)
    if args.html and (args.html.is_dir() or not args.html.parent.is_dir()):
        raise InputError(f"Cannot write the page to {args.html}. Name a file in a folder that exists.")
    with progress_bar(len(paths)) as done:
        marked = mark_class(paths, parts, limits, done)
    if args.html:
        marks.write_page(args.html, args.exercise, marked)
    write = marks.write_json if args.json else marks.write_rows if args.csv else marks.print_marks
    write(sys.stdout, args.exercise, marked)
    return STATUS[overall(grade for each in marked for grade in each.grades)]
