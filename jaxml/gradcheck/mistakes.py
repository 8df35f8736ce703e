"""Name the mistake in a wrong formula.

Each explanation is a claim about every wrong entry, and must hold at a second point as well, so that a coincidence
cannot pass for a pattern. They are tried from the most specific to the least.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxml.gradcheck.evidence import SAMPLED, Evidence
from jaxml.gradcheck.factors import explain_factor, near
from jaxml.gradcheck.flat_params import FlatParams
from jaxml.gradcheck.mismatch import Mismatch
from jaxml.gradcheck.noise import random_weights
from jaxml.gradcheck.report import Finding, Kind
from jaxml.gradcheck.subject import Subject

Explanation = Callable[[Subject, Mismatch], Finding | None]

UNKNOWN = Finding("unknown", "The formula is wrong, in no pattern that jaxml knows. Compare the worst entries.")


def diagnose(here: Evidence, explanations: Sequence[Explanation]) -> Finding:
    subject = here.subject
    if (broken := ~np.isfinite(here.formula)).any():
        place = subject.flat.place(broken)
        value = "NaN" if np.isnan(here.formula).any() else "infinity"
        text = f"The formula gives {value} in {place}, where the cost is finite. Look for 0/0, log(0) or an overflow."
        return Finding("not finite", text, place)
    if not here.formula.any():
        return Finding("all zeros", "The formula gives nothing but zeros. Has it been filled in?", subject.flat.name)
    moved = here.theta * (1 + 0.2 * random_weights(np.random.default_rng(3), here.theta.size)) + here.displacement()
    mismatch = Mismatch.at(here, Evidence(subject, moved, here.entries))
    if not mismatch.wrong.any():
        return UNKNOWN
    return next(filter(None, (explain(subject, mismatch) for explain in explanations)), UNKNOWN)


def _scaled(subject: Subject, mismatch: Mismatch) -> Finding | None:
    """formula = a·truth."""
    flat, wrong = subject.flat, mismatch.wrong
    factor = mismatch.only(wrong).factor()
    if factor is None:
        return None
    kind, words = explain_factor(factor, subject.row_counts)
    if not mismatch.off(mismatch.formula, factor).any():
        return Finding(kind, f"The gradient is {words}.", subject.flat.name)
    place = flat.place(wrong)
    confined = _confined(subject, mismatch)
    if kind == "constant factor" and confined and confined.kind in ("wrong entry", "wrong layer"):
        kind = confined.kind
    return Finding(kind, f"{_part_of_gradient(flat, place)} is {words}. {_the_rest(mismatch)}", place)


def _rearranged(subject: Subject, mismatch: Mismatch) -> Finding | None:
    """The right numbers in the wrong places."""
    flat, wrong = subject.flat, mismatch.wrong
    findings = []
    for block in flat.blocks_in(wrong):
        part = Mismatch(*(array[:, block.span] for array in mismatch))
        for kind, words, order in _orders(block.shape):
            moved = np.where(order >= 0, part.formula[:, order], part.truth)
            if (part.wrong & (order >= 0)).any() and not part.off(moved).any():
                findings.append(Finding(kind, f"The entries of {block.name} are {words}.", block.name))
                break
    if len(findings) == len(flat.blocks_in(wrong)):
        places = ", ".join(str(finding.place) for finding in findings)
        return Finding(findings[0].kind, " ".join(finding.text for finding in findings), places)
    readings = np.isfinite(mismatch.truth) & wrong
    matches = [
        _holds(formula, truth[read], tolerance[read])
        for (_, formula, truth, tolerance), read in zip(zip(*mismatch, strict=True), readings, strict=True)
    ]
    if all(matches) and wrong.sum() > 1:
        place = flat.place(wrong)
        text = f"The right numbers are in the wrong order in {place}. Unroll the gradient just as the parameters are."
        return Finding("reordered", text, place)
    return None


def _orders(shape: tuple[int, ...]) -> Iterator[tuple[Kind, str, np.ndarray]]:
    """Common slips, each with where the entries of an array have gone; −1 for those that have dropped off an end."""
    index = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    if len(shape) == 2:
        words = (
            "transposed" if shape[0] == shape[1] else "transposed, as when row-major and column-major order are mixed"
        )
        yield "transposed", words, index.reshape(shape[::-1]).T.ravel()
        yield "transposed", words, index.T.ravel()
    for axis, length in enumerate(shape):
        along = "" if len(shape) == 1 else f" along axis {axis}"
        for shift, way in ((-1, "late"), (1, "early")) if length > 2 else ():
            order = np.roll(index, shift, axis)
            np.moveaxis(order, axis, 0)[min(shift, 0)] = -1
            yield (
                "shifted",
                f"shifted: each comes one place too {way}{along}. Is the bias at the wrong end?",
                order.ravel(),
            )


def _holds(values: np.ndarray, wanted: np.ndarray, tolerance: np.ndarray) -> bool:
    """Whether each wanted number is somewhere among the values."""
    values = np.sort(values)
    return bool((np.searchsorted(values, wanted + tolerance) > np.searchsorted(values, wanted - tolerance)).all())


def _penalty(subject: Subject, mismatch: Mismatch) -> Finding | None:
    """formula = a·truth + c·θ, since the penalty's gradient is a multiple of θ. The biases, which have none, give a."""
    first = np.arange(subject.flat.size) == 0
    for factor in (1.0, mismatch.only(first & mismatch.wrong).factor()):
        if factor is None:
            continue
        extra = mismatch.formula - factor * mismatch.truth
        off = np.any(mismatch.off(mismatch.formula, factor), axis=0)
        part = mismatch._replace(tolerance=mismatch.tolerance * (1 + abs(factor))).only(off)
        rate = part.multiple(extra, of=mismatch.theta)
        if rate is not None and factor == 1:
            return _name_penalty(subject, mismatch, rate)
        if rate is not None:
            kind, words = explain_factor(factor, subject.row_counts)
            return Finding(kind, f"Apart from its penalty term, the gradient is {words}.", subject.flat.name)
        if factor == 1 and part.multiple(abs(extra), of=abs(mismatch.theta)):
            added = subject.flat.place(off & (np.nansum(extra * mismatch.theta, axis=0) > 0))
            text = f"The penalty falls on the wrong entries: on {added}, which the cost spares, and not on some others."
            return Finding("penalised intercept", text, added)
    return None


def _name_penalty(subject: Subject, mismatch: Mismatch, extra: float) -> Finding:
    """The formula has `extra`·θ too much in its wrong entries."""
    wrong, theta = mismatch.wrong, mismatch.theta[-1]
    place, term = subject.flat.place(wrong), f"{abs(extra):.4g}·θ"
    is_penalised = False  # whether the cost puts a penalty on the wrong entries, or would if λ were not 0
    for l2, unit in subject.penalties(theta, int(np.argmax(abs(theta) * wrong))):
        rate = l2 * unit
        if near(extra, -rate):
            break
        if near(rate + extra, unit):
            text = f"The penalty term of {place} does not depend on λ: it has 1/m where it needs λ/m."
            return Finding("wrong penalty", text, place)
        if abs(rate) > 1e-6 * abs(extra):
            kind, words = explain_factor(1 + extra / rate, subject.row_counts)
            if kind != "constant factor":
                return Finding("wrong penalty", f"The penalty term of {place} is {words}.", place)
        is_penalised |= unit > 1e-6 * abs(extra)
    only_biases = not (wrong & ~subject.flat.biases).any()
    spares_biases = not (wrong & subject.flat.biases).any()
    may_be_biases = not is_penalised and not spares_biases and wrong.sum() <= mismatch.known.sum() / 2
    if extra > 0 and (only_biases or may_be_biases):
        text = (
            f"The intercept is penalised: the formula adds {term} to {place}, which the cost leaves out of its penalty."
        )
        return Finding("penalised intercept", text, place)
    if extra > 0:
        return Finding("wrong penalty", f"The formula adds {term} more to {place} than the cost's penalty does.", place)
    if only_biases and subject.flat.size > 1:
        text = (
            f"The cost penalises the intercept, {place}, by {term}, and the formula does not. Spare it in the cost too."
        )
        return Finding("penalised intercept", text, place)
    return Finding("missing penalty", f"The penalty is missing: the formula lacks a term {term} in {place}.", place)


def _sigmoid_slope(subject: Subject, mismatch: Mismatch) -> Finding | None:
    """With a layer's weights at zero, g′(z) is exactly ¼ on every row, so leaving it out is exactly a factor of 4."""
    flat = subject.flat
    zeroed = _whole_arrays(flat, mismatch.wrong)
    if len(flat.blocks) == 1 and mismatch.known.all():  # layers unrolled into one vector
        zeroed = mismatch.wrong
    entries = np.flatnonzero(mismatch.wrong)[:SAMPLED]
    points = [Evidence(subject, theta * ~zeroed, entries) for theta in mismatch.theta]
    factor = Mismatch.at(*points).only(zeroed).factor()
    place = flat.place(zeroed)
    if factor and near(factor, 4):
        text = f"The sigmoid's derivative is missing from the gradient of {place}: multiply its δ by g′(z) = a·(1 − a)."
        return Finding("missing sigmoid derivative", text, place)
    if factor and near(factor, 1 / 4):
        text = f"The gradient of {place} has a factor g′(z) too many. With cross-entropy it cancels, leaving δ = h − y."
        return Finding("extra sigmoid derivative", text, place)
    return None


def _sign_of_scores(subject: Subject, mismatch: Mismatch) -> Finding | None:
    """g(−z) for g(z) gives the last layer the gradient that belongs to −θ."""
    last = np.arange(subject.flat.size) >= subject.flat.blocks[-1].span.start
    if not _belongs_to(subject, mismatch.only(last), -mismatch.theta):
        return None
    text = "The formula uses −z where it needs z. Look for exp(z) in place of exp(−z) inside the sigmoid."
    return Finding("wrong sign in sigmoid", text, subject.flat.name)


def _intercept_left_out(subject: Subject, mismatch: Mismatch) -> Finding | None:
    """Scores without b give the gradient that belongs to b = 0."""
    if not _belongs_to(subject, mismatch, mismatch.theta * ~subject.flat.biases):
        return None
    place = subject.flat.place(mismatch.wrong)
    text = f"The gradient of {place} is computed from a hypothesis that leaves out the intercept. Add b, or θ₀, to z."
    return Finding("missing intercept", text, place)


def _belongs_to(subject: Subject, mismatch: Mismatch, points: np.ndarray) -> bool:
    """Whether the wrong entries are the true gradient at other points, but for a penalty on the weights."""
    entries = np.flatnonzero(mismatch.wrong)[:SAMPLED]
    if not entries.size:
        return False
    there = Mismatch.at(*(Evidence(subject, theta, entries) for theta in points))
    there = there._replace(theta=mismatch.theta, formula=mismatch.formula).only(mismatch.wrong)
    if not there.known.any() or (there.wrong & subject.flat.biases).any():
        return False
    extra = there.formula - there.truth
    return not there.wrong.any() or there.only(there.wrong).multiple(extra, of=there.theta) is not None


def _confined(subject: Subject, mismatch: Mismatch) -> Finding | None:
    """The mistake is in one entry, or spares some arrays or entries."""
    flat, wrong = subject.flat, mismatch.wrong
    place = flat.place(wrong)
    verb = "is left at zero" if not mismatch.formula[:, wrong].any() else "is wrong"
    if wrong.sum() == 1 and flat.size > 1:
        return Finding("wrong entry", f"The gradient of {place} {verb}. {_the_rest(mismatch)}", place)
    if len(flat.blocks_in(wrong)) < len(flat.blocks):
        return Finding("wrong layer", f"The gradient of {place} {verb}. {_the_rest(mismatch)}", place)
    if (mismatch.known & ~wrong).any():
        return Finding(
            "unknown",
            f"{_part_of_gradient(flat, place)} {verb}, in no pattern that jaxml knows. {_the_rest(mismatch)}",
            place,
        )
    return None


def _confined_in_network(subject: Subject, mismatch: Mismatch) -> Finding | None:
    finding = _confined(subject, mismatch)
    if finding and finding.kind == "wrong layer":
        advice = "In a network, check the δ that reaches this layer and the derivative of its activation."
        return finding._replace(text=f"{finding.text} {advice}")
    return finding


def _part_of_gradient(flat: FlatParams, place: str) -> str:
    return "Part of the gradient" if place == flat.name else f"The gradient of {place}"


def _whole_arrays(flat: FlatParams, mask: np.ndarray) -> np.ndarray:
    whole = np.zeros_like(mask)
    for block in flat.blocks_in(mask):
        whole[block.span] = True
    return whole


def _the_rest(mismatch: Mismatch) -> str:
    return "The rest is right." if mismatch.known.all() else "The other entries that were sampled are right."


OF_ANY_FUNCTION = (_scaled, _rearranged, _confined)
OF_A_MODEL = (
    _scaled,
    _rearranged,
    _penalty,
    _sign_of_scores,
    _intercept_left_out,
    _sigmoid_slope,
    _confined_in_network,
)
