"""Find the columns that are the target in other words: under other labels, or in other units.

A column is accused only if it has no noise of its own, however well it predicts.
"""

import numpy as np

from jaxml.data import labels
from jaxml.data.roles import Role
from jaxml.data.table import Table

SAMPLE_ROWS = 2000
MAX_LABELS = 20  # a regression target with no more values than this can be given away by a label


def find_leaks(table: Table, roles: dict[str, Role], y: np.ndarray, has_classes: bool) -> tuple[str, ...]:
    """The columns among `roles` that give away a target. Each is tried on a sample of the rows first."""
    rows = np.sort(np.random.default_rng(0).choice(len(y), min(len(y), SAMPLE_ROWS), replace=False))
    sample = table.take(rows)

    def gives_away(name: str, target: np.ndarray) -> bool:
        role, few = roles[name], target[rows]
        if role == Role.NUMBER and not has_classes:
            if _is_converted(sample.numbers(name), few, is_alone=len(roles) == 1):
                return True
        elif role in (Role.WORDS, Role.DATE) and not has_classes:
            return False
        most = 10 * (int(target.max()) + 1) if has_classes else 0
        if not has_classes and (role == Role.NUMBER or (most := len(np.unique(few))) > MAX_LABELS):
            return False
        return any(
            _decides(_levels(sample, name, role, by_presence), few, most, is_sample=True)
            and _decides(_levels(table, name, role, by_presence), target, most, is_sample=False)
            for by_presence in (False, True)
        )

    return tuple(name for name in roles if any(gives_away(name, target) for target in y.reshape(len(y), -1).T))


def _levels(table: Table, name: str, role: Role, by_presence: bool) -> np.ndarray:
    """A value for each row's level, or only for whether it has a value: a refund or a date of leaving may tell all."""
    if role == Role.NUMBER:
        values = table.numbers(name)
        return np.isnan(values) | (values == 0) if by_presence else values
    return labels.is_missing(table.text(name)) if by_presence else table.text(name).codes


def _decides(column: np.ndarray, target: np.ndarray, most_levels: int, is_sample: bool) -> bool:
    """Whether each of a few levels goes with one label, but for a slip or two, and more surely than chance allows."""
    (levels, level), (classes, label) = (np.unique(values, return_inverse=True) for values in (column, target))
    if len(levels) > most_levels or 4 * len(levels) > len(column):
        return False
    pairs, counts = np.unique(level * len(classes) + label, return_counts=True)
    right = np.zeros(len(levels), int)
    np.maximum.at(right, pairs // len(classes), counts)
    shares = np.bincount(label) / len(label)
    errors, errors_of_a_guess = len(label) - right.sum(), len(label) * (1 - shares.max())
    if is_sample:
        return bool(errors <= 0.05 * errors_of_a_guess + 1)
    if column.dtype.kind == "f" and len(levels) > len(classes):
        return False  # a threshold on a measurement, which may be honest
    # The logarithm of the chance that rows with these shares of the labels would sort themselves so well.
    chance = len(levels) * np.log(len(classes)) + np.log(shares[pairs % len(classes)]) @ counts
    return bool(errors <= 0.01 * errors_of_a_guess and chance < np.log(1e-3))


def _is_converted(x: np.ndarray, y: np.ndarray, is_alone: bool) -> bool:
    """Whether either is a straight line in the other or in its logarithm, to within the rounding of its digits.

    A table's only feature may well follow an exact law, so it must equal the target.
    """
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    if len(x) < 10 or not np.ptp(x) or not np.ptp(y):
        return False
    if is_alone:
        return bool((x == y).all())
    pairs = [(x, y), (y, x), *((a, np.log(b)) for a, b in ((x, y), (y, x)) if b.min() > 0)]
    pairs += [(a, np.log1p(b)) for a, b in ((x, y), (y, x)) if b.min() >= 0]
    return any(_is_rounded_line(*pair) for pair in pairs)


def _is_rounded_line(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether a = round(α + β·b). Rounding spreads the residuals evenly over one step, and noise does not."""
    with np.errstate(all="ignore"):
        u, v = a - a.mean(), b - b.mean()
        residuals = u - v * (u @ v) / (v @ v)
        if not residuals.std() < 0.003 * u.std():
            return False
    spread = np.ptp(residuals)
    if spread <= 3e-7 * np.ptp(a):  # as exact as float32
        return True
    steps = (10.0**-digits for digits in range(9) if np.allclose(a, np.round(a, digits), rtol=1e-13, atol=0))
    step = next(steps, 0.0)
    return bool(len(a) >= 30 and 0.8 * step <= spread <= min(1.2 * step, 4 * residuals.std()))
