"""A question gives a function some values, knows the right answers, and explains a wrong one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from jaxml.gradcheck import Report
from jaxml.gradcheck.evidence import FLOAT32, TOLERANCE
from jaxml.grading.binding import Offer
from jaxml.grading.calls import Program, Reply, Signature
from jaxml.grading.conventions import Convention
from jaxml.grading.grade import Check
from jaxml.grading.layouts import Layout, Values
from jaxml.grading.readings import Reading
from jaxml.grading.theta_forms import Shapes


@dataclass(frozen=True, eq=False)
class Case:
    """One call. Where λ is varied, the first case has λ = 0."""

    name: str
    values: Values

    @property
    def l2(self) -> float:
        return self.values.get("lambda", 0.0)


@dataclass(eq=False)
class Attempt:
    """A learner's function, called in one convention and read in one way."""

    program: Program
    question: Question
    convention: Convention
    reading: Reading
    first_reply: Reply
    _answers: dict[Case, np.ndarray] = field(default_factory=dict)

    @cached_property
    def cases(self) -> list[Case]:
        return self.question.cases_for(self.convention)

    def ask(self, values: Values) -> np.ndarray:
        """The function's answer, as one flat vector."""
        return self.reading.answer(self.program.call(self.convention.call(values)))

    def answer(self, case: Case) -> np.ndarray:
        if case not in self._answers:
            is_first = case is self.question.cases[0]
            self._answers[case] = self.reading.answer(self.first_reply) if is_first else self.ask(case.values)
        return self._answers[case]

    def difference(self, case: Case) -> float:
        """From the nearest of the right answers."""
        answer, rights = self.question.compared(self, case)
        return min(relative_difference(answer, right) for right in rights)


class Question(ABC):
    of: str  # what is asked for: "cost", "gradient", …
    data: str  # what it is asked on, in words
    offer: Offer
    cases: Sequence[Case]
    theta_shapes: Shapes = ()
    tolerance = TOLERANCE
    nearly = FLOAT32  # an answer this close to the first right one shows that the convention is the learner's own
    checks_every_case = False  # or stops at the first failure, which is dear to explain
    is_special_size = False  # whether it is only for code that is written for one size of data

    def suits(self, signature: Signature) -> bool:
        return True

    def cases_for(self, convention: Convention) -> list[Case]:
        return list(self.cases)

    @abstractmethod
    def readings(self, reply: Reply, layout: Layout) -> list[Reading]:
        """Each way in which a reply may hold the answer."""

    @abstractmethod
    def compared(self, attempt: Attempt, case: Case) -> tuple[np.ndarray, Iterable[np.ndarray]]:
        """The function's answer, and every answer that counts as right."""

    @abstractmethod
    def explain(self, attempt: Attempt, case: Case) -> Report:
        """The report on an answer that is not right."""

    def misshapen(self, reply: Reply, convention: Convention) -> Report | None:
        """The report on a reply that is meant to be the answer but cannot be read as one."""
        return None

    def rules_out(self, reply: Reply) -> bool:
        """Whether a reply with no answer shows that no other way of calling the function would give one."""
        return False

    def notes(self, attempt: Attempt) -> list[str]:
        """What a verdict on this attempt leaves open."""
        return []

    def checks(self, attempt: Attempt) -> list[Check]:
        checks: list[Check] = []
        for case in attempt.cases:
            if self.checks_every_case or all(check.report.verdict != "fail" for check in checks):
                checks.append(Check(self.of, case.name, case.l2, self.report(attempt, case)))
        return checks

    def report(self, attempt: Attempt, case: Case) -> Report:
        if (difference := attempt.difference(case)) <= self.tolerance:
            return Report("pass", f"The {self.of} agrees with the course's.", difference=difference)
        return self.explain(attempt, case)


def relative_difference(answer: np.ndarray, right: np.ndarray) -> float:
    """The largest in any entry. One that is under a thousandth of the largest counts as that large."""
    if np.array_equal(answer, right):
        return 0.0
    with np.errstate(all="ignore"):
        sizes = np.maximum(abs(right), abs(right).max() / 1000)
        return float(np.nan_to_num(np.max(abs(answer - right) / sizes), nan=np.inf, posinf=np.inf))


def multiple_of(answer: np.ndarray, right: np.ndarray) -> float | None:
    """The c with answer = c·right, if there is one other than 0."""
    with np.errstate(all="ignore"):
        factor = float(answer @ right / (right @ right))
    return factor if factor and relative_difference(answer, factor * right) <= TOLERANCE else None


def unexplained(of: str, answer: np.ndarray, difference: float) -> Report:
    """The report on a wrong answer in which no particular mistake was found."""
    if not np.isfinite(answer).all():
        text = f"The {of} is not finite. Look for log(0), 0/0 or the log of a negative number."
        return Report("fail", text, "not finite", difference=difference)
    if not answer.any():
        return Report("fail", f"The {of} gives only zeros. Has it been filled in?", "all zeros", difference=difference)
    if difference <= FLOAT32:
        text = f"The {of} is off by only {difference:.0e}, which float32 or rounding could explain. Use float64."
        return Report("inconclusive", text, "low precision", difference=difference)
    return Report("fail", f"The {of} is wrong, in no pattern that jaxml knows.", "unknown", difference=difference)
