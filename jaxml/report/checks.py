"""The results of `jaxml check` as terminal tables, JSON, CSV and a plot."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import isfinite
from pathlib import Path
from typing import Any, TextIO

from rich.progress import Progress
from rich.text import Text

from jaxml.errors import InputError
from jaxml.experiment.files import strict
from jaxml.grading.grade import Check, Grade, overall, vagueness
from jaxml.report.spreadsheet import write_csv
from jaxml.report.terminal import console_for, plain
from jaxml.text_table import Rows, table_lines

STYLES = {"pass": "green", "fail": "bold red", "error": "bold magenta", "inconclusive": "yellow", "missing": "dim"}
COLUMNS = ("name", "verdict", "kind", "diagnosis", "difference", "conventions", "notes")


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call when an item is done. The bar shows only in a terminal."""
    console = console_for(sys.stderr)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Checking", total=total)
        yield lambda: progress.advance(bar)


def print_notes(file: TextIO, notes: Iterable[str]) -> None:
    for note in notes:
        print(plain(note), file=file)


def print_verdicts(file: TextIO, rows: Rows, left: int | None = None) -> None:
    """A table with its verdicts in colour."""
    console = console_for(file)
    for number, line in enumerate(table_lines([[one_line(cell) for cell in row] for row in rows], left)):
        text = Text(line, "" if number else "bold")
        for verdict, style in STYLES.items():
            text.highlight_regex(rf"(?<=  ){verdict}\b", style)
        console.print(text, soft_wrap=True)


def one_line(text: str) -> str:
    return plain(text).replace("\n", r"\n")


def print_grades(file: TextIO, grades: Sequence[Grade]) -> None:
    """A row for each point if there is one grade, and otherwise a row for each grade."""
    if len(grades) == 1 and grades[0].checks:
        _print_one(file, grades[0])
    else:
        _print_many(file, grades)


def _print_one(file: TextIO, grade: Grade) -> None:
    print_notes(file, [*(f"Called as {each}." for each in grade.conventions), ""])
    rows = [[of, at, f"{l2:g}", report.headline, _number(report.difference)] for of, at, l2, report in grade.checks]
    print_verdicts(file, [["of", "at", "λ", "verdict", "difference"], *rows])
    print_notes(file, ["", f"{grade.name}: {grade.verdict}. {grade.diagnosis}"])
    for _, point, l2, report in grade.decisive:
        if report.worst_rows:
            print_notes(file, ["", f"The worst entries at {point} with λ = {l2:g}:"])
            print_verdicts(file, report.worst_rows, left=1)


def _print_many(file: TextIO, grades: Sequence[Grade]) -> None:
    """Conventions are numbered and listed below the table, since most of a class shares one."""
    conventions = list(dict.fromkeys(convention for grade in grades for convention in grade.conventions))
    columns = {
        "name": [grade.name for grade in grades],
        "verdict": [grade.headline for grade in grades],
        "checks passed": [f"{grade.passed}/{len(grade.checks)}" if grade.checks else "-" for grade in grades],
        "difference": [_number(grade.difference) for grade in grades],
        "called as": [", ".join(str(conventions.index(each) + 1) for each in grade.conventions) for grade in grades],
    }
    print_verdicts(file, list(zip(*([name, *cells] for name, cells in columns.items() if any(cells)), strict=True)))
    sentences = [f"{grade.name}: {grade.diagnosis}" for grade in grades if not grade or grade.notes]
    numbered = [f"{number}. {convention}." for number, convention in enumerate(conventions, 1)]
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(g.verdict for g in grades).most_common())
    for paragraph in filter(None, (sentences, numbered, [counts])):
        print_notes(file, ["", *paragraph])


def _number(value: float | None) -> str:
    return "-" if value is None or not isfinite(value) else f"{value:.0e}" if value else "0"


def write_json(file: TextIO, grades: Sequence[Grade], notes: Sequence[str]) -> None:
    results = [
        {column: strict(getattr(grade, column)) for column in COLUMNS} | {"checks": list(map(_record, grade.checks))}
        for grade in grades
    ]
    document = {"format": 1, "verdict": overall(grades), "notes": notes, "results": results}
    print(json.dumps(document, indent=2, allow_nan=False), file=file)


def _record(check: Check) -> dict[str, Any]:
    fields = ("verdict", "kind", "diagnosis", "place", "odd_one_out", "difference")
    worst = [strict(entry._asdict()) for entry in check.report.worst]
    report = {field: strict(getattr(check.report, field)) for field in fields}
    return {"of": check.of, "point": check.point, "l2": check.l2, **report, "worst": worst}


def write_rows(file: TextIO, grades: Sequence[Grade]) -> None:
    def cell(value: Any) -> Any:
        value = " | ".join(value) if isinstance(value, list | tuple) else strict(value)
        return plain(value) if isinstance(value, str) else value

    write_csv(file, COLUMNS, ([cell(getattr(grade, column)) for column in COLUMNS] for grade in grades))


def save_taylor_plot(path: Path, grades: Sequence[Grade]) -> None:
    """Plot the check that says most: the plainest failure, if there is one."""
    from matplotlib.figure import Figure

    from jaxml.report.plot.style import label, literal, new_figure
    from jaxml.report.plot.taylor import taylor

    drawable = [(grade.name, check) for grade in grades for check in grade.checks if check.report.remainders]
    if not drawable:
        print_notes(sys.stderr, [f"{path} was not written: there is no finite gradient of the right shape to draw."])
        return
    name, check = min(drawable, key=lambda pair: vagueness(pair[1].report))
    figure = new_figure(Figure)
    ax = taylor(check.report, figure.subplots())
    label(ax, f"{literal(name)}: {check.report.headline}", ax.get_xlabel(), ax.get_ylabel())
    try:
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot write the plot to {path}: {error}. Name a .png, .svg or .pdf in a folder that exists."
        ) from None
