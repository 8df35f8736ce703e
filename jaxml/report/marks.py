"""The results of `jaxml grade` as text, JSON, CSV and one HTML page."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from jaxml.errors import InputError
from jaxml.grading.grade import Grade, overall
from jaxml.grading.marking import Marks, commonest_mistakes
from jaxml.report.checks import one_line, print_notes, print_verdicts
from jaxml.report.spreadsheet import write_csv

MOST_MISTAKES = 8


def summary(exercise: str, marked: Sequence[Marks]) -> str:
    parts = len(marked[0].grades)
    if len(marked) == 1:
        return f"{exercise}: the score is {marked[0].score} of {parts}."
    mean, full = sum(marks.score for marks in marked) / len(marked), sum(marks.score == parts for marks in marked)
    return f"{exercise}: {len(marked):,} submissions, {full} with full marks. The mean score is {mean:.1f} of {parts}."


def print_marks(file: TextIO, exercise: str, marked: Sequence[Marks]) -> None:
    """For one submission, a sentence on every part. For a class, a table, and a sentence on what did not pass."""
    if len(marked) > 1:
        header = ["name", "score", *(grade.name for grade in marked[0].grades)]
        rows = [[marks.name, str(marks.score), *(grade.verdict for grade in marks.grades)] for marks in marked]
        print_verdicts(file, [header, *rows])
        print(file=file)
    for marks in marked:
        shown = [grade for grade in marks.grades if len(marked) == 1 or grade.verdict not in ("pass", "missing")]
        lines = [*marks.notes, *(f"{grade.name}: {grade.headline}. {grade.diagnosis}" for grade in shown)]
        if lines:
            print_notes(file, [one_line(marks.name), *(f"  {one_line(line)}" for line in lines), ""])
    if len(marked) > 1 and (mistakes := commonest_mistakes(marked)[:MOST_MISTAKES]):
        rows = [[mistake.kind, mistake.part, str(len(mistake.names))] for mistake in mistakes]
        print_verdicts(file, [["commonest mistakes", "part", "submissions"], *rows], left=2)
        print(file=file)
    print_notes(file, [summary(exercise, marked)])


def write_json(file: TextIO, exercise: str, marked: Sequence[Marks]) -> None:
    def record(grade: Grade) -> dict[str, Any]:
        fields = {"verdict": grade.verdict, "kind": grade.kind, "diagnosis": grade.diagnosis}
        return {"part": grade.name, **fields, "called_as": next(iter(grade.conventions), None)}

    document = {
        "format": 1,
        "exercise": exercise,
        "verdict": overall(grade for marks in marked for grade in marks.grades),
        "out_of": len(marked[0].grades),
        "submissions": [
            {"name": marks.name, "score": marks.score, "notes": marks.notes, "parts": list(map(record, marks.grades))}
            for marks in marked
        ],
        "mistakes": [mistake._asdict() for mistake in commonest_mistakes(marked)],
    }
    print(json.dumps(document, indent=2), file=file)


def write_rows(file: TextIO, exercise: str, marked: Sequence[Marks]) -> None:
    parts = [grade.name for grade in marked[0].grades]
    header = ["name", "score", "out of", *parts, *(f"{part}: diagnosis" for part in parts), "notes"]
    rows = [
        [
            one_line(marks.name),
            marks.score,
            len(parts),
            *(grade.verdict for grade in marks.grades),
            *(one_line(grade.diagnosis) for grade in marks.grades),
            one_line(" ".join(marks.notes)),
        ]
        for marks in marked
    ]
    write_csv(file, header, rows)


def write_page(path: Path, exercise: str, marked: Sequence[Marks]) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("jaxml.report")
    template = Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template("marks.html")
    passes = [sum(map(bool, grades)) for grades in zip(*(marks.grades for marks in marked), strict=True)]
    page = template.render(
        exercise=exercise,
        summary=summary(exercise, marked),
        marked=marked,
        passes=passes,
        mistakes=commonest_mistakes(marked)[:MOST_MISTAKES],
    )
    try:
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"Cannot write the page to {path}: {error.strerror}.") from None
