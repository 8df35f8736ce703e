"""From the evidence to a verdict."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from jaxml.compiling.cpus import on_cpu
from jaxml.gradcheck.evidence import Evidence, Probe
from jaxml.gradcheck.flat_params import ShapeError
from jaxml.gradcheck.mistakes import OF_A_MODEL, Explanation, diagnose
from jaxml.gradcheck.report import Entry, Finding, Leg, Remainders, Report, Verdict
from jaxml.gradcheck.subject import Subject
from jaxml.models.parts import Params
from jaxml.precision import full_precision

SHOWN = 5


def check_gradient(cost: Callable, gradient: Callable | None, params: Params, *args: Any) -> Report:
    """Compare gradient(params, *args) with jax.grad of cost(params, *args) and with finite differences, in float64.

    `params` is any pytree of arrays or PyTorch tensors, or an Equinox module. If cost returns (J, gradient), pass None
    for `gradient`. A cost that JAX cannot follow, such as one in NumPy, is checked by finite differences alone. Prefer
    a point that is not all zeros, where a mistake in the penalty cannot show.

    >>> X, y = np.array([[1, 2.0], [1, 3], [1, 5]]), np.array([1, 4.0, 6])
    >>> def cost(theta, X, y): return np.mean((X @ theta - y) ** 2) / 2
    >>> def gradient(theta, X, y): return X.T @ (X @ theta - y)
    >>> report = check_gradient(cost, gradient, [0.5, -1], X, y)
    >>> report.verdict, report.kind
    ('fail', 'missing 1/m')
    """
    with full_precision(), on_cpu(), np.errstate(all="ignore"):
        subject = Subject(cost, gradient, params, args)
        with suppress(ShapeError):  # the check itself reports it
            subject.refresh()
        return judge(subject)


def assert_gradient(cost: Callable, gradient: Callable | None, params: Params, *args: Any) -> None:
    """check_gradient for a test suite: raise AssertionError with the report unless the verdict is "pass"."""
    __tracebackhide__ = True
    if not (report := check_gradient(cost, gradient, params, *args)):
        raise AssertionError(f"gradient check: {report}")


def judge(subject: Subject, explanations: Sequence[Explanation] = OF_A_MODEL) -> Report:
    """The verdict on a subject at its own point. Call it inside `full_precision`."""
    try:
        with np.errstate(all="ignore"):
            subject.compile()
            return _judge_around(Evidence(subject, subject.flat.theta), explanations)
    except ShapeError as error:
        return Report("fail", str(error), "transposed" if error.transposed else "wrong shape", error.place, "formula")


def _judge_around(here: Evidence, explanations: Sequence[Explanation]) -> Report:
    """At a kink no formula is right, and at an optimum a wrong one may be zero too: both need a second point."""
    report = _judge_point(here, explanations)
    is_level = report.verdict == "pass" and bool(here.unresolved)
    if not is_level and report.kind != "kink":
        return report
    nearby = _judge_point(Evidence(here.subject, here.theta + here.displacement()), explanations)
    reason = "The gradient is about zero here" if is_level else "The cost has a kink here"
    if nearby.verdict == "fail" or (is_level and not nearby):
        return replace(nearby, diagnosis=f"{nearby.diagnosis} ({reason}, so this is from a point close by.)")
    if is_level:
        return replace(nearby, diagnosis=f"{report.diagnosis} {reason}, so a point close by was checked too.")
    return replace(report, diagnosis=report.diagnosis + (" At a point close by, the formula passes." if nearby else ""))


def _judge_point(evidence: Evidence, explanations: Sequence[Explanation]) -> Report:
    if not evidence.probes:
        text = (
            f"The cost is {evidence.cost} here, so it has no slope. Look for log(0) or an overflow, or move the point."
        )
        return Report("inconclusive", text, "cost not finite")
    if evidence.kinks:
        return _report(evidence, "inconclusive", _kink(evidence))
    formula_is_wrong = evidence.against(evidence.formula)
    autodiff_is_wrong = evidence.against(evidence.autodiff)
    if formula_is_wrong and autodiff_is_wrong and evidence.legs_agree:
        return _report(evidence, "fail", _wrong_autodiff(evidence, formula_too=True), "differences")
    if formula_is_wrong:
        finding = diagnose(evidence, explanations)
        if autodiff_is_wrong:
            finding = finding._replace(text=f"{finding.text} jax.grad is wrong here too, in another way.")
        return _report(evidence, "fail", finding, "formula")
    if autodiff_is_wrong:
        return _report(evidence, "fail", _wrong_autodiff(evidence, formula_too=False), "autodiff")
    if doubt := _doubt(evidence):
        return _report(evidence, "inconclusive", doubt)
    return _report(evidence, "pass", _agreement(evidence))


def _agreement(evidence: Evidence) -> Finding:
    size = evidence.theta.size
    extent = "in every entry" if len(evidence.entries) == size else f"along random directions in all {size:,} entries"
    if evidence.autodiff is None:
        return Finding(None, f"The formula agrees with finite differences {extent}; JAX cannot follow this cost.")
    return Finding(None, f"The formula, jax.grad and finite differences agree {extent}.")


def _wrong_autodiff(evidence: Evidence, formula_too: bool) -> Finding:
    place = _place(evidence, evidence.against(evidence.autodiff))
    where = place if len(evidence.entries) == evidence.theta.size else f"{place} at least"
    sides = (
        f"The formula and jax.grad agree, but the cost's own values contradict both in {where}."
        if formula_too
        else f"The formula agrees with finite differences, and jax.grad is the odd one out in {where}."
    )
    causes = "abs, maximum or a norm at exactly 0, a NaN in the unused branch of a where, stop_gradient"
    return Finding("wrong autodiff", f"{sides} Look in the cost for {causes}, or a custom derivative.", place)


def _kink(evidence: Evidence) -> Finding:
    probe = evidence.kinks[0]
    left, right = probe.slope.value - probe.slope.jump / 2, probe.slope.value + probe.slope.jump / 2
    return Finding(
        "kink",
        f"The cost has a kink here, as abs and ReLU have at 0: along {_name(evidence, probe)} its slope is "
        f"{left:.4g} on one side and {right:.4g} on the other, so there is no gradient to compare with.",
        _place(evidence, evidence.kinks),
    )


def _doubt(evidence: Evidence) -> Finding | None:
    """Why an absence of contradictions may still not be a pass."""
    if edges := [probe for probe in evidence.probes if np.isinf(probe.slope.error)]:
        text = "The cost is not finite right beside this point, so its slope cannot be measured. Move the point inward."
        return Finding("cost not finite", text, _place(evidence, edges))
    close = evidence.doubting(evidence.formula)
    if close and evidence.subject.is_single_precision:
        text = "The formula answers in less than float64, and is off by no more than that could explain. Use float64."
        return Finding("low precision", text, _place(evidence, close))
    if blurred := evidence.blurred + close:
        if not any(probe.slope.value or probe.slope.bend for probe in evidence.probes):
            return Finding("flat cost", "The cost does not change near this point. Does it use its parameters?")
        text = (
            f"The cost is too noisy to judge: it wavers by {evidence.noise.level:.0e} around {evidence.cost:.6g}, "
            "which could hide a small mistake. Look for float32, rounding, randomness, a jump or a huge constant in it."
        )
        if evidence.autodiff is not None:
            text += f" The formula and jax.grad {'agree' if evidence.legs_agree else 'differ'}."
        return Finding("noisy cost", text, _place(evidence, blurred))
    return None


def _name(evidence: Evidence, probe: Probe) -> str:
    return evidence.subject.flat.entry(probe.indices[0]) if probe.is_entry else "a random direction"


def _place(evidence: Evidence, probes: list[Probe]) -> str:
    mask = np.zeros(evidence.theta.size, bool)
    for probe in [probe for probe in probes if probe.is_entry] or probes:
        mask[probe.indices] = True
    return evidence.subject.flat.place(mask)


def _report(evidence: Evidence, verdict: Verdict, finding: Finding, odd_one_out: Leg | None = None) -> Report:
    formula, autodiff = evidence.formula, evidence.autodiff
    blamed = autodiff if autodiff is not None and odd_one_out == "autodiff" else formula
    ranked = sorted(evidence.probes, key=lambda probe: (not probe.is_entry, -evidence.difference(probe, blamed)))
    worst = tuple(
        Entry(
            _name(evidence, probe),
            probe.claim(formula),
            None if autodiff is None else probe.claim(autodiff),
            probe.slope.value,
            probe.slope.error,
        )
        for probe in ranked[:SHOWN]
    )
    difference = max((evidence.difference(probe, formula) for probe in evidence.smooth), default=np.nan)
    return Report(
        verdict, finding.text, finding.kind, finding.place, odd_one_out, difference, worst, _remainders(evidence)
    )


def _remainders(evidence: Evidence) -> Remainders | None:
    move = evidence.displacement()
    if not move.any() or not np.isfinite(evidence.formula).all():
        return None
    shares = np.logspace(-7, 1, 17)
    change = np.array([evidence.subject.cost(evidence.theta + share * move) for share in shares]) - evidence.cost
    return Remainders(
        shares * np.linalg.norm(move),
        abs(change),
        abs(change - shares * (evidence.formula @ move)),
        None if evidence.autodiff is None else abs(change - shares * (evidence.autodiff @ move)),
        evidence.noise.level,
    )
