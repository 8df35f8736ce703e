"""What the questions about a model's cost, gradient and descent share."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal

from jaxml.gradcheck import Report
from jaxml.grading.binding import Offer
from jaxml.grading.calls import Reply, Signature
from jaxml.grading.conventions import Convention
from jaxml.grading.layouts import shapes_of
from jaxml.grading.questions.question import Attempt, Case, Question
from jaxml.grading.roles import roles_of
from jaxml.grading.scenario import Scenario

Penalty = Literal["none", "required", "if taken"]


class AboutModel(Question):
    """`penalty` says whether λ is varied: never, always, or for a function that takes one."""

    needs: ClassVar[tuple[set[str], ...]]
    penalty_term = "λ/m·θ, and 0 for the intercept"
    other_roles: ClassVar[tuple[str, ...]] = ()

    def __init__(self, scenario: Scenario, penalty: Penalty = "if taken", is_special_size: bool = False) -> None:
        self.scenario, self.penalty, self.is_special_size = scenario, penalty, is_special_size
        self.data, self.theta_shapes = scenario.description, shapes_of(scenario.points[0].params)
        self.cases = [case for case in self.all_cases() if penalty != "none" or not case.l2]

    def all_cases(self) -> list[Case]:
        return [Case(name, self.scenario.values(params, l2)) for name, params, l2 in self.scenario.points]

    @cached_property
    def offer(self) -> Offer:  # type: ignore[override]
        also = {"lambda"} if self.penalty == "required" else set()
        roles = (*self.cases[0].values, "b", *self.other_roles)
        return Offer(roles, tuple(frozenset(need | also) for need in self.needs))

    def suits(self, signature: Signature) -> bool:
        """A function that takes a number of steps is a descent, not a cost or a gradient."""
        return "steps" in self.offer.roles or not any(roles_of(slot.name) == ["steps"] for slot in signature.slots)

    def cases_for(self, convention: Convention) -> list[Case]:
        varies = "lambda" in convention.roles and (self.penalty == "required" or not convention.ignored_lambda)
        return [case for case in self.cases if varies or not case.l2]

    def rules_out(self, reply: Reply) -> bool:
        """One number and nothing else is a cost."""
        return [output.array.size for output in reply.returned] == [1] and not reply.changed

    def report(self, attempt: Attempt, case: Case) -> Report:
        """Whatever is right at λ = 0 and wrong at another λ has a wrong penalty."""
        report = super().report(attempt, case)
        if report.kind != "unknown" or any(
            attempt.difference(each) > self.nearly for each in attempt.cases if not each.l2
        ):
            return report
        text = f"The {self.of} is right at λ = 0, but its penalty term is wrong. It should be {self.penalty_term}."
        return replace(report, kind="wrong penalty", diagnosis=text)

    def notes(self, attempt: Attempt) -> list[str]:
        notes = []
        if self.penalty == "if taken" and (name := attempt.convention.ignored_lambda):
            notes.append(f"{name} is never read, so the check is without a penalty.")
        if self.is_special_size:
            notes.append(f"It is written for one size of data, so the check is with n = {self.scenario.X.shape[1]}.")
        return notes
