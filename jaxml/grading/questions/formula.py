"""A question that is declared by its inputs, its right answer and its well-known wrong ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxml.gradcheck import Report
from jaxml.gradcheck.evidence import FLOAT32, TOLERANCE
from jaxml.gradcheck.factors import explain_factor
from jaxml.grading.binding import Offer
from jaxml.grading.calls import Reply
from jaxml.grading.conventions import Convention
from jaxml.grading.layouts import Layout, Values, flatten, shapes_of
from jaxml.grading.questions.question import Attempt, Case, Question, multiple_of, relative_difference, unexplained
from jaxml.grading.readings import Reading, consecutive, readings

Answer = Callable[[Values], Any]  # gives an array, or a tuple of them in the order in which they are returned


class Mistake(NamedTuple):
    kind: str
    text: str
    answer: Answer


@dataclass(eq=False)
class Formula(Question):
    """
    inputs:      the values of each call, by role, drawn from a seeded generator.
    needs:       the roles that a function must take. It may take the other inputs too.
    right:       every answer that counts as right.
    patterns:    the names that stand for each role that is not in roles.ROLES.
    gives_theta: whether the answer is a θ, which may then come back in any of its forms.
    is_trained:  whether the answer comes from the learner's own optimizer, which may have stopped early.
    canonical:   one flat form for all the answers that are the same, such as eigenvectors of either sign.
    """

    of: str
    inputs: Callable[[np.random.Generator], Sequence[Values]]
    needs: Sequence[str]
    right: Sequence[Answer]
    _: KW_ONLY
    mistakes: Sequence[Mistake] = ()
    patterns: Mapping[str, str] = field(default_factory=dict)
    gives_theta: bool = False
    is_trained: bool = False
    is_special_size: bool = False
    canonical: Callable[[np.ndarray], np.ndarray] = np.asarray
    data = "seeded numbers"

    def __post_init__(self) -> None:
        self.tolerance, self.nearly = (0.02, 0.02) if self.is_trained else (TOLERANCE, FLOAT32)
        self._answers: dict[tuple[Answer, Case], Any] = {}

    @cached_property
    def cases(self) -> list[Case]:  # type: ignore[override]
        inputs = self.inputs(np.random.default_rng(0))
        return [Case(f"input {number}", values) for number, values in enumerate(inputs, 1)]

    @cached_property
    def offer(self) -> Offer:  # type: ignore[override]
        roles = tuple(self.cases[0].values)
        return Offer(
            (*roles, "b") if "theta" in roles else roles, (frozenset(self.needs),), tuple(self.patterns.items())
        )

    @cached_property
    def theta_shapes(self) -> Any:  # type: ignore[override]
        first = self.cases[0]
        return shapes_of(self._answer(self.right[0], first) if self.gives_theta else first.values.get("theta"))

    def readings(self, reply: Reply, layout: Layout) -> list[Reading]:
        return readings(reply, layout.theta.answers if self.gives_theta else [consecutive(self._shapes())])

    def compared(self, attempt: Attempt, case: Case) -> tuple[np.ndarray, Iterator[np.ndarray]]:
        return self.canonical(attempt.answer(case)), (self._flat(right, case) for right in self.right)

    def explain(self, attempt: Attempt, case: Case) -> Report:
        answer, difference = self.canonical(attempt.answer(case)), attempt.difference(case)
        for kind, text, wrong in self.mistakes:
            if relative_difference(answer, self._flat(wrong, case)) <= self.tolerance:
                return Report("fail", text, kind, difference=difference)
        report, right = unexplained(self.of, answer, difference), self._flat(self.right[0], case)
        if report.kind == "unknown" and self.is_trained:
            text = f"The {self.of} is not that of the optimum. Either it is wrong, or its training stops too early."
            return Report("inconclusive", text, "not at the optimum", difference=difference)
        if report.kind == "unknown" and (factor := multiple_of(answer, right)):
            kind, words = explain_factor(factor, {case.values["m"]} if "m" in case.values else {np.inf})  # type: ignore[arg-type]
            if answer.size > 1 or kind != "constant factor":
                return Report("fail", f"The {self.of} is {words}.", kind, difference=difference)
        return report

    def misshapen(self, reply: Reply, convention: Convention) -> Report | None:
        if not reply.returned or self.is_trained:
            return None
        got, needed = (
            ", ".join(map(str, shapes)) for shapes in (shapes_of([x.array for x in reply.returned]), self._shapes())
        )
        return Report("fail", f"It returns shape {got}, but the {self.of} has shape {needed}.", "wrong shape")

    def _flat(self, formula: Answer, case: Case) -> np.ndarray:
        return self.canonical(flatten(self._answer(formula, case)))

    def _shapes(self) -> tuple[tuple[int, ...], ...]:
        return shapes_of(self._answer(self.right[0], self.cases[0]))

    def _answer(self, formula: Answer, case: Case) -> Any:
        if (formula, case) not in self._answers:
            self._answers[formula, case] = jax.tree.map(lambda array: np.asarray(array, float), formula(case.values))
        return self._answers[formula, case]
