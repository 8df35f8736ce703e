"""A part of an exercise, and the search for the function that a learner wrote for it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from jaxml.grading.binding import Stated
from jaxml.grading.calls import CodeError, Function, Program, Signature, UnfitError
from jaxml.grading.grade import Grade
from jaxml.grading.questions.question import Question
from jaxml.grading.roles import simplified
from jaxml.grading.search import Match, examine

# Functions that are never called, by how a word of their name begins: they draw, read, submit or test.
NEVER_CALLED = re.compile(
    r"\b(plot|plt|draw|disp|show|visual|print|load|read|save|write|submit|grader?\b|test|check|numerical|fmincg)"
    r"|^(main|init)$"
)


class Part(NamedTuple):
    """
    names:     patterns for the name of its function, the likeliest first. Any other function is tried last.
    questions: what to ask in turn, or a function that gives the rounds of questions for a signature.
    """

    name: str
    names: Sequence[str]
    questions: Sequence[Question] | Callable[[Signature], Iterable[Sequence[Question]]]

    def likelihood(self, function: Function) -> int:
        """The position of the first pattern that a function's name fits."""
        fits = (index for index, pattern in enumerate(self.names) if re.search(pattern, simplified(function.name)))
        return next(fits, len(self.names))

    def examine(self, program: Program, function: Function, stated: Stated, briefly: bool = False) -> Match:
        signature = program.describe(function)
        rounds = self.questions(signature) if callable(self.questions) else [[each] for each in self.questions]
        return examine(program, signature, rounds, stated, briefly)


def grade_part(part: Part, functions: Sequence[tuple[Program, Function]]) -> Grade:
    """The best verdict among the functions with the likeliest name for which there is one.

    So a wrong costFunction is not saved by a right costFunctionReg. A function with no likely name counts only if
    its answers show that it is meant for this part.
    """
    for likelihood in range(len(part.names) + 1):
        is_named = likelihood < len(part.names)
        matches, errors = [], []
        for program, function in functions:
            if part.likelihood(function) != likelihood or NEVER_CALLED.search(_words(function.name)):
                continue
            try:
                match = part.examine(program, function, Stated(), briefly=not is_named)
            except CodeError as error:
                errors += [str(error)] if is_named and not isinstance(error, UnfitError) else []
                continue
            if is_named or match.is_recognised:
                where = f"{function.file.name}:" if function.file else ""
                calls = [where + convention for convention in match.grade.conventions]
                matches.append(match._replace(grade=replace(match.grade, name=part.name, conventions=calls)))
            if match.grade:
                break
        if matches:
            return min(matches, key=lambda match: match.rank).grade
        if errors:
            return Grade(part.name, error=errors[0])
    return Grade(part.name, notes=["No function was found that takes and gives what this part needs."])


def _words(name: str) -> str:
    """
    >>> _words("Model.plotData_v2")
    'plot data v2'
    """
    return " ".join(re.findall("[A-Z]+(?![a-z])|[A-Z]?[^A-Z_]+", name.rpartition(".")[2])).lower()
