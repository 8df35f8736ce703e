"""Grade whole submissions, each a file or a folder, on every part of an exercise."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from jaxml.cores import in_parallel
from jaxml.errors import InputError
from jaxml.grading.calls import CodeError, Function, Program
from jaxml.grading.grade import Grade
from jaxml.grading.learner_process import Limits
from jaxml.grading.parts import Part, grade_part
from jaxml.grading.submission import PROGRAMS, matching

NOT_THE_LEARNERS = ("site-packages", "__pycache__", "__MACOSX", "lib")  # the course's submit script lives in lib


class Marks(NamedTuple):
    """A submission's grade for each part, and what could not be read in it."""

    name: str
    grades: list[Grade]
    notes: list[str]

    @property
    def score(self) -> int:
        return sum(map(bool, self.grades))


class CommonMistake(NamedTuple):
    part: str
    kind: str
    diagnosis: str  # as the first learner who made it is told
    names: list[str]


def find_class(patterns: Sequence[str]) -> list[Path]:
    """The folders and code files that some globs match."""
    found: dict[Path, None] = {}
    for pattern in patterns:
        if not (paths := [path for path in matching(pattern) if path.is_dir() or path.suffix.lower() in PROGRAMS]):
            raise InputError(f"No folder and no {', '.join(PROGRAMS)} file matches {pattern!r} from {Path.cwd()}.")
        found |= dict.fromkeys(path for path in paths if path.name not in ("__pycache__", "__MACOSX"))
    return list(found)


def mark_class(paths: Sequence[Path], parts: Sequence[Part], limits: Limits, done: Callable[[], None]) -> list[Marks]:
    """Mark a submission on each core, and call `done` after each."""

    def mark_one(path: Path) -> Marks:
        marks = mark(path, parts, limits)
        done()
        return marks

    return in_parallel(mark_one, paths)


def mark(path: Path, parts: Sequence[Part], limits: Limits) -> Marks:
    """The files of one language in one folder share a process."""
    functions: list[tuple[Program, Function]] = []
    programs: dict[tuple[type, Path], Program] = {}
    files = _code_files(path.resolve())
    notes = [] if files else [f"It holds no {', '.join(PROGRAMS)} file."]
    with ExitStack() as stack:
        for file in files:
            kind = PROGRAMS[file.suffix.lower()]
            if (kind, file.parent) not in programs:
                programs[kind, file.parent] = started = kind(file.parent, limits)
                stack.push(started)
            program = programs[kind, file.parent]
            try:
                functions += [(program, Function(file, name)) for name, own in program.functions(file).items() if own]
            except CodeError as error:
                notes.append(str(error))
        return Marks(str(path), [grade_part(part, functions) for part in parts], notes)


def commonest_mistakes(marked: Sequence[Marks]) -> list[CommonMistake]:
    failed: dict[tuple[str, str], list[tuple[str, Grade]]] = defaultdict(list)
    for marks in marked:
        for grade in marks.grades:
            if grade.verdict == "fail":
                failed[grade.name, str(grade.kind)].append((marks.name, grade))
    mistakes = [
        CommonMistake(part, kind, found[0][1].decisive[0].report.diagnosis, [name for name, _ in found])
        for (part, kind), found in failed.items()
    ]
    return sorted(mistakes, key=lambda mistake: -len(mistake.names))


def _code_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in PROGRAMS and file.is_file()
        if not any(part.startswith(".") or part in NOT_THE_LEARNERS for part in file.relative_to(path).parts)
    ]
