"""Compare a learner's descent loop with the course's over several steps, and name the mistake."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from jaxml.gradcheck import Report
from jaxml.gradcheck.factors import explain_factor, near
from jaxml.gradcheck.flat_params import FlatParams
from jaxml.grading.calls import Reply, Signature
from jaxml.grading.layouts import Layout, Values, flatten
from jaxml.grading.questions.about_model import AboutModel
from jaxml.grading.questions.gradient import check_flat
from jaxml.grading.questions.loops import Loop, WrongLoop, descend, wrong_loops
from jaxml.grading.questions.question import Attempt, Case, multiple_of, relative_difference, unexplained
from jaxml.grading.readings import Reading, readings
from jaxml.grading.roles import PARAMETER, roles_of
from jaxml.models.parts import Params

# For each point, the rate as a share of a stable one, and the number of steps. Few steps leave θ far from the
# optimum, where right and wrong loops would meet.
SCHEDULES = {"point 1": (0.4, 11), "point 2": (0.25, 14)}


class Descent(AboutModel):
    of = "descent"
    needs = ({"X", "y", "theta", "alpha", "steps"}, {"X", "y", "alpha"})
    other_roles = ("cost function", "gradient function")

    def all_cases(self) -> list[Case]:
        X, cases = np.insert(self.scenario.X, 0, 1, axis=1), []
        largest_l2 = max(point.l2 for point in self.scenario.points)
        curvature = (np.linalg.norm(X, 2) ** 2 + largest_l2) / len(X)  # that of least squares, the steepest here
        for case in super().all_cases():
            if case.name in SCHEDULES:
                share, steps = SCHEDULES[case.name]
                alpha = float(f"{share / curvature:.2g}")
                cases.append(Case(case.name, {**case.values, "alpha": alpha, "steps": steps}))
        return cases

    def suits(self, signature: Signature) -> bool:
        """Its rate or its steps go by a known name, or else it has arguments enough for both to be found by trial."""
        named = [roles_of(slot.name) for slot in signature.slots]
        required = sum(slot.holds is None for slot in signature.slots)
        return required > 3 or any("alpha" in roles or "steps" in roles for roles in named)

    def readings(self, reply: Reply, layout: Layout) -> list[Reading]:
        return readings(reply, filter(None, [layout.theta.pieces, *layout.theta.answers]))

    def compared(self, attempt: Attempt, case: Case) -> tuple[np.ndarray, list[np.ndarray]]:
        """How far θ has moved."""
        start = self._start(attempt, case)
        return attempt.answer(case) - start, [self._run(descend, attempt, case, start) - start]

    def report(self, attempt: Attempt, case: Case) -> Report:
        if (report := super().report(attempt, case)) and report.difference <= self.tolerance:
            steps = f"{case.values['steps']} steps" if "steps" in attempt.convention.roles else "one step"
            return replace(
                report, diagnosis=f"The descent agrees with the course's over {steps} at α = {case.values['alpha']:g}."
            )
        return report

    def explain(self, attempt: Attempt, case: Case) -> Report:
        start, difference = self._start(attempt, case), attempt.difference(case)
        moved = attempt.answer(case) - start
        if np.isfinite(start).all() and self._stops_by_a_tolerance(attempt, case, start):
            return Report("pass", "The descent agrees with the course's until it stops by its own tolerance.")
        for kind, text, loop in self._wrong_loops:
            if relative_difference(moved, self._run(loop, attempt, case, start) - start) <= self.tolerance:
                return Report("fail", text, kind, difference=difference)
        if (report := self._explain_step(attempt, case, start)) is None:
            report = unexplained(self.of, moved, difference)
        return replace(report, difference=difference)

    def _explain_step(self, attempt: Attempt, case: Case, start: np.ndarray) -> Report | None:
        """Look at how the answer depends on each argument, and at the gradient that a single step shows."""
        values, alpha, has_steps = case.values, case.values["alpha"], "steps" in attempt.convention.roles

        def is_same_with(**changes: object) -> bool:
            return np.allclose(attempt.ask({**values, **changes}), attempt.answer(case), rtol=1e-9, atol=0)

        step = start - attempt.ask({**values, "steps": 1})
        factor = multiple_of(step / alpha, self._gradient(case)(start))
        if np.array_equal(attempt.answer(case), flatten(values["theta"])) or not attempt.answer(case).any():
            return Report("fail", "θ does not move. Has the update been filled in?", "all zeros")
        if is_same_with(alpha=alpha / 2) and (factor or not step.any()):
            return Report("fail", "The steps do not depend on alpha. Multiply the gradient by it.", "alpha ignored")
        if is_same_with(X=2 * values["X"]) and not is_same_with(X=values["X"] ** 2):
            text = "The function scales the features itself, so its steps cannot be compared with the course's."
            return Report("inconclusive", text, "scales the features")
        if has_steps and is_same_with(steps=values["steps"] + 1) and not factor:
            return Report("fail", "The result does not depend on the number of steps.", "steps ignored")
        report = None
        if np.array_equal(start, flatten(values["theta"])):
            report = check_flat(self.scenario, case, partial(_gradient_of_one_step, attempt, values))
        elif factor and not near(factor, 1):
            kind, words = explain_factor(factor, {len(self.scenario.y)})
            report = Report("fail", f"The gradient is {words}.", kind)
        is_unnamed = report is None or report.kind in ("unknown", "not finite")
        if not has_steps and is_unnamed and self._goes_far(attempt, case, start):
            text = "The function takes no number of steps, and does not give what one step would. Let it take one."
            return Report("inconclusive", text, "no number of steps")
        return report if report is not None and report.verdict == "fail" else None

    def _stops_by_a_tolerance(self, attempt: Attempt, case: Case, start: np.ndarray) -> bool:
        """Whether it ends early on the right path, although it takes every one of three long steps."""
        if "steps" not in attempt.convention.roles:
            return False
        gradient, alpha = self._gradient(case), case.values["alpha"]
        path = accumulate(
            range(case.values["steps"]), lambda theta, _: descend(gradient, theta, alpha, 1), initial=start
        )
        if all(relative_difference(attempt.answer(case) - start, theta - start) > self.tolerance for theta in path):
            return False
        moved = attempt.ask({**case.values, "alpha": 10 * alpha, "steps": 3}) - start
        return relative_difference(moved, descend(gradient, start, 10 * alpha, 3) - start) <= self.tolerance

    def _goes_far(self, attempt: Attempt, case: Case, start: np.ndarray) -> bool:
        """Whether the cost ends lower than after a few right steps, as for a loop with its own stopping rule."""
        flat, (model, X, y) = FlatParams(case.values["theta"]), (self.scenario.model, self.scenario.X, self.scenario.y)
        ends = attempt.answer(case), descend(self._gradient(case), start, case.values["alpha"], case.values["steps"])
        theirs, ours = (model.cost(flat.unflatten(theta), X, y, case.l2) for theta in ends)
        return bool(theirs < ours)

    @cached_property
    def _wrong_loops(self) -> list[WrongLoop]:
        return list(wrong_loops(flatten(self.cases[0].values["theta"]).size, len(self.scenario.y)))

    def _start(self, attempt: Attempt, case: Case) -> np.ndarray:
        """A function that is not handed θ makes its own, which shows when the rate is zero."""
        slots = attempt.convention.binding.slots
        if any(slot.place == "argument" and PARAMETER.fullmatch(role) for slot, role in slots.items()):
            return flatten(case.values["theta"])
        return attempt.ask({**case.values, "alpha": 0.0})

    def _gradient(self, case: Case) -> Callable[[np.ndarray], np.ndarray]:
        flat, (model, X, y) = FlatParams(case.values["theta"]), (self.scenario.model, self.scenario.X, self.scenario.y)
        return lambda theta: flatten(model.gradient(flat.unflatten(theta), X, y, case.l2))

    @cached_property
    def _results(self) -> dict[tuple, np.ndarray]:
        return {}

    def _run(self, loop: Loop, attempt: Attempt, case: Case, start: np.ndarray) -> np.ndarray:
        """Where a loop ends. A whole class starts from the same θ, so the result is kept."""
        steps = case.values["steps"] if "steps" in attempt.convention.roles else 1
        key = loop, case, steps, start.tobytes()
        if not np.isfinite(start).all():
            return start
        if key not in self._results:
            self._results[key] = loop(self._gradient(case), start.astype(float), case.values["alpha"], steps)
        return self._results[key]


def _gradient_of_one_step(attempt: Attempt, values: Values, params: Params) -> np.ndarray:
    return (flatten(params) - attempt.ask({**values, "theta": params, "steps": 1})) / values["alpha"]
