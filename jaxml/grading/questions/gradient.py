"""Compare a learner's gradient with the model's. The checker in jaxml.gradcheck names a mistake."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np

from jaxml.compiling.cpus import on_cpu
from jaxml.gradcheck import Report
from jaxml.gradcheck.check import judge
from jaxml.gradcheck.flat_params import FlatParams
from jaxml.gradcheck.subject import Subject
from jaxml.grading.calls import Reply
from jaxml.grading.conventions import Convention
from jaxml.grading.grade import Check, Grade
from jaxml.grading.layouts import Layout, flatten
from jaxml.grading.questions.about_model import AboutModel
from jaxml.grading.questions.question import Attempt, Case
from jaxml.grading.readings import Reading, readings
from jaxml.grading.roles import simplified
from jaxml.grading.scenario import Scenario
from jaxml.models.parts import Params
from jaxml.precision import full_precision


class Gradient(AboutModel):
    of = "gradient"
    needs = ({"X", "y", "theta"}, {"X", "y", "output"}, {"y", "cache"})
    other_roles = ("cache",)

    @cached_property
    def rights(self) -> dict[Case, np.ndarray]:
        model, X, y = self.scenario.model, self.scenario.X, self.scenario.y
        return {case: flatten(model.gradient(case.values["theta"], X, y, case.l2)) for case in self.cases}

    def readings(self, reply: Reply, layout: Layout) -> list[Reading]:
        return readings(reply, filter(None, [layout.theta.pieces, *layout.theta.answers]))

    def compared(self, attempt: Attempt, case: Case) -> tuple[np.ndarray, list[np.ndarray]]:
        return attempt.answer(case), [self.rights[case]]

    def explain(self, attempt: Attempt, case: Case) -> Report:
        return check_flat(self.scenario, case, lambda params: attempt.ask({**case.values, "theta": params}))

    def misshapen(self, reply: Reply, convention: Convention) -> Report | None:
        """A cost may return the hypothesis beside J. Anything else that is returned is meant for the gradient."""
        shapes = [output.array.shape for output in reply.returned]
        is_named = re.search("grad|back", simplified(convention.binding.signature.function.name))
        if not shapes or not (is_named or any(len(self.scenario.y) not in shape for shape in shapes[1:])):
            return None
        needed = [piece.shape for piece in convention.layout.theta.pieces.values()] or list(self.theta_shapes)
        if len(shapes) < len(needed) and {np.prod(shape) for shape in shapes} <= {np.prod(shape) for shape in needed}:
            text = "It returns only a piece of the gradient. Check the function that returns all of it, or the descent."
            return Report("inconclusive", text, "part of the gradient")
        text = f"It returns shape {', '.join(map(str, shapes))}, but the gradient needs {', '.join(map(str, needed))}."
        if any(shape[::-1] in shapes and shape not in shapes for shape in needed):
            return Report("fail", f"{text} Transpose it.", "transposed")
        return Report("fail", f"{text} Is the intercept left out, or a sum taken over the wrong axis?", "wrong shape")


class ThreeWayGradient(Gradient):
    """A right gradient is set against finite differences too, which gives it a table of entries and a Taylor plot."""

    checks_every_case = True

    def report(self, attempt: Attempt, case: Case) -> Report:
        report = super().report(attempt, case)
        return (self.explain(attempt, case) or report) if report else report


def check_flat(scenario: Scenario, case: Case, gradient: Callable[[Params], np.ndarray]) -> Report:
    """check_gradient for a function that answers with one flat vector."""
    flat = FlatParams(case.values["theta"])
    return _check(scenario, lambda params, X, y, l2: flat.unflatten(gradient(params)), case.values["theta"], case.l2)


def grade_model(name: str, scenario: Scenario) -> Grade:
    """Check a model's own hand-derived gradient."""
    by_hand = scenario.model.gradient_by_hand
    return Grade(
        name, [Check("gradient", at, l2, _check(scenario, by_hand, params, l2)) for at, params, l2 in scenario.points]
    )


def _check(scenario: Scenario, gradient: Callable, params: Params, l2: float) -> Report:
    with full_precision(), on_cpu():
        return judge(Subject(scenario.cost, gradient, params, (scenario.X, scenario.y, l2)))
