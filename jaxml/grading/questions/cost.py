"""Compare the values of a learner's cost with the model's, and name the mistake."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from jaxml.gradcheck import Report
from jaxml.gradcheck.evidence import TOLERANCE
from jaxml.gradcheck.factors import explain_factor, near
from jaxml.gradcheck.report import Finding
from jaxml.grading.calls import Reply
from jaxml.grading.layouts import Layout
from jaxml.grading.questions.about_model import AboutModel
from jaxml.grading.questions.question import Attempt, Case, unexplained
from jaxml.grading.readings import Reading, consecutive, readings

EPSILONS = (1e-4, 1e-5, 1e-6, 1e-7)  # what learners add to h to keep log(h) finite; a smaller one does not show


class Terms(NamedTuple):
    """The parts from which right and wrong costs are made, at one point."""

    loss: float
    penalty: float
    penalty_of_biases: float
    loss_at_minus_theta: float
    loss_without_biases: float


class Cost(AboutModel):
    of = "cost"
    penalty_term = "λ/(2m)·Σθ², without the intercept"
    checks_every_case = True
    needs = ({"X", "y", "theta"}, {"y", "output"})

    @cached_property
    def terms(self) -> dict[Case, Terms]:
        return {case: self._terms(case) for case in self.cases}

    def readings(self, reply: Reply, layout: Layout) -> list[Reading]:
        return readings(reply, [consecutive([()])], may_be_in_place=False)

    def compared(self, attempt: Attempt, case: Case) -> tuple[np.ndarray, Iterator[np.ndarray]]:
        terms = self.terms[case]
        return attempt.answer(case), (np.array([terms.loss + terms.penalty - each]) for each in self._savings[case])

    def explain(self, attempt: Attempt, case: Case) -> Report:
        """One value says little about a mistake, so the diagnosis draws on all the points."""
        values = np.concatenate([attempt.answer(each) for each in attempt.cases]).astype(float)
        terms = Terms(*np.transpose([self.terms[each] for each in attempt.cases]))
        report = unexplained(self.of, values, max(map(attempt.difference, attempt.cases)))
        with np.errstate(all="ignore"):
            if report.kind in ("unknown", "low precision") and (
                finding := _name_mistake(values, terms, self.scenario.y.size)
            ):
                report = Report("fail", finding.text, finding.kind)
        (value,), (loss, penalty, *_) = attempt.answer(case), self.terms[case]
        text = f"{report.diagnosis} It gives {value:.9g} for {loss + penalty:.9g}."
        return replace(report, diagnosis=text, difference=attempt.difference(case))

    def _terms(self, case: Case) -> Terms:
        model, X, y, params = self.scenario.model, self.scenario.X, self.scenario.y, case.values["theta"]
        loss = model.cost(params, X, y)
        biases = jax.tree.map(lambda leaf: leaf * (np.arange(leaf.shape[-1]) == 0) if leaf.ndim else leaf, params)
        return Terms(
            loss,
            model.cost(params, X, y, case.l2) - loss,
            case.l2 * sum(np.sum(leaf**2) for leaf in jax.tree.leaves(biases)) / (2 * len(y)),
            model.cost(jax.tree.map(np.negative, params), X, y),
            model.cost(jax.tree.map(np.subtract, params, biases), X, y),
        )

    @cached_property
    def _savings(self) -> dict[Case, list[float]]:
        """By how much log(h + ε) lowers the cost at each point, for no ε and for each usual one."""
        scenario, savings = self.scenario, {}
        for case in self.cases:
            savings[case] = [0.0]
            if scenario.model.task != "regression":
                h = scenario.output(case.values["theta"], scenario.X)
                is_label = scenario.y == 1 if h.ndim == 1 else scenario.y[:, None] == np.arange(h.shape[1])
                logged = h[is_label] if scenario.is_softmax else np.where(is_label, h, 1 - h)
                savings[case] += [np.log1p(epsilon / logged).sum() / len(h) for epsilon in EPSILONS]
        return savings


def _name_mistake(values: np.ndarray, terms: Terms, m: int) -> Finding | None:
    """Look for J = a·loss + b·penalty + c·(the penalty that the biases would bear); a right J has 1, 1 and 0."""
    if np.allclose(values, terms.loss_at_minus_theta + terms.penalty, rtol=TOLERANCE, atol=0):
        text = "The cost uses −z where it needs z. Look for exp(z) in place of exp(−z), or y and 1 − y exchanged."
        return Finding("wrong sign in sigmoid", text)
    if np.allclose(values, terms.loss_without_biases + terms.penalty, rtol=TOLERANCE, atol=0):
        return Finding("missing intercept", "The cost's hypothesis leaves out the intercept. Add b, or θ₀, to z.")
    columns = np.column_stack([terms.loss, terms.penalty, terms.penalty_of_biases])
    weights = 1 / np.maximum(abs(values), np.finfo(float).eps * abs(columns).max())
    (a, b, c), *_ = np.linalg.lstsq(columns * weights[:, None], values * weights)
    has_penalty = columns[:, 1].any()
    if not np.allclose(columns @ [a, b, c], values, rtol=TOLERANCE, atol=0) or a == 0:
        return None
    if not near(a, 1):
        kind, words = explain_factor(a, {m})
        subject = "The cost" if near(a, b) or not has_penalty else "Apart from its penalty term, the cost"
        return Finding(kind, f"{subject} is {words}.")
    if abs(c) > 1e-3 and near(c, b):
        return Finding("penalised intercept", "The cost penalises the intercept: leave θ₀ and the biases out of Σθ².")
    if abs(b) < 1e-4 and has_penalty:
        return Finding("missing penalty", "The cost lacks the penalty λ/(2m)·Σθ².")
    if has_penalty and not near(b, 1):
        return Finding("wrong penalty", f"The cost's penalty term is {explain_factor(b, {m})[1]}.")
    return None
