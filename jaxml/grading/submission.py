"""Find learners' files, and check the functions that `jaxml check` names in each."""

import glob
from pathlib import Path
from typing import Any, NamedTuple

from jaxml.errors import InputError
from jaxml.grading.binding import Stated
from jaxml.grading.calls import CodeError, Function
from jaxml.grading.full_check import check_as_any, full_check
from jaxml.grading.grade import Grade
from jaxml.grading.learner_process import Limits, PythonProgram
from jaxml.grading.octave import OctaveProgram
from jaxml.grading.parts import Part
from jaxml.grading.questions.cost import Cost
from jaxml.grading.questions.descent import Descent
from jaxml.grading.questions.gradient import Gradient
from jaxml.grading.scenario import Scenario
from jaxml.grading.search import examine
from jaxml.grading.sizes import Asking, Sizes

PROGRAMS: dict[str, type[PythonProgram | OctaveProgram]] = {
    ".py": PythonProgram,
    ".ipynb": PythonProgram,
    ".m": OctaveProgram,
}


class Submission(NamedTuple):
    """A file, and the names of its functions to check."""

    path: Path
    gradient: str | None = None
    cost: str | None = None
    is_from_glob: bool = False


def matching(pattern: str) -> list[Path]:
    """The path of this name if there is one, and otherwise those that match it as a glob."""
    path = Path(pattern).expanduser()
    return [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207


def find_submissions(gradient: str | None, cost: str | None) -> list[Submission]:
    """The files of two FILE:NAME patterns, in order. FILE may be a glob."""
    names: dict[Path, dict[str, Any]] = {}
    for of, text in (("gradient", gradient), ("cost", cost)):
        if text is None:
            continue
        pattern, _, name = text.rpartition(":")
        if not pattern or not all(part.isidentifier() for part in name.split(".", 1)):
            raise InputError(f"--{of} needs a file and a function in it, as in --{of} ex1.py:{of}, but got {text!r}.")
        if not (files := [file for file in matching(pattern) if file.is_file()]):
            raise InputError(f"--{of}: no file matches {pattern!r} from the folder {Path.cwd()}.")
        for file in files:
            names.setdefault(file, {}).update({of: name, "is_from_glob": file != Path(pattern).expanduser()})
    return [Submission(path, **names[path]) for path in sorted(names)]


def check_submission(
    submission: Submission, data: Sizes | Scenario | list[Part], stated: Stated, limits: Limits
) -> Grade:
    """Check a file's functions in a process of its own. A fault of the file's never raises.

    `data` is what to check a gradient and a cost on, or else the parts that the functions may be.
    """
    file, grade = submission.path.resolve(), Grade(str(submission.path))
    try:
        with PROGRAMS.get(file.suffix.lower(), PythonProgram)(file.parent, limits) as program:
            if isinstance(data, list):
                if submission.gradient:
                    grade += check_as_any(data, program, Function(file, submission.gradient), stated)
                if submission.cost:
                    others = [part for part in data if "gradient" not in part.name]
                    grade += check_as_any(others, program, Function(file, submission.cost), stated)
                return grade
            if submission.gradient:
                signature = program.describe(Function(file, submission.gradient))
                match = examine(program, signature, Asking([Gradient, Descent], data)(signature), stated)
                grade += full_check(match, with_cost=not submission.cost)
            if submission.cost:
                signature = program.describe(Function(file, submission.cost))
                grade += examine(program, signature, Asking([Cost], data)(signature), stated).grade
    except CodeError as error:
        return Grade(grade.name, error=str(error))
    return grade
