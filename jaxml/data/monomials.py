"""Polynomial features in the course's order: u, v, u², uv, v², u³, ..."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxml.data import limits
from jaxml.data.scaling import finite_matrix
from jaxml.errors import InputError


class Monomials:
    """The products of some numbers, up to a degree.

    The numbers come in groups of (size, binary). Two of one binary group are never multiplied, nor one by itself.

    >>> Monomials([(1, False), (1, True)], degree=3).names(["age", "smoker"])
    ['age', 'smoker', 'age^2', 'age*smoker', 'age^3', 'age^2*smoker']
    """

    def __init__(self, groups: Sequence[tuple[int, bool]], degree: int):
        limits.require_degree(degree)
        self.width = sum(size for size, _ in groups)
        self.count = _count(groups, int(degree))
        limits.require_count(self.count, self.width, degree)
        partners: list[int] = []  # for each number, the first that it may be multiplied by
        for size, binary in groups:
            partners += [len(partners) + size] * size if binary else range(len(partners), len(partners) + size)
        self.terms: list[tuple[int, ...]] = [(i,) for i in range(self.width)]
        self.steps: list[tuple[int, int]] = []  # (term, first number): that term times every number from there on
        for parent, term in enumerate(self.terms):  # the list grows as it is read
            if len(term) < degree and (first := partners[term[-1]]) < self.width:
                self.steps.append((parent, first))
                self.terms += [(*term, i) for i in range(first, self.width)]

    def names(self, names: Sequence[str]) -> list[str]:
        return [
            "*".join(names[i] + (f"^{power}" if power > 1 else "") for i, power in Counter(term).items())
            for term in self.terms
        ]

    def expand(self, block: np.ndarray) -> None:
        """Fill a (count, rows) block from the numbers at its top."""
        start = self.width
        for parent, first in self.steps:
            stop = start + self.width - first
            np.multiply(block[parent], block[first : self.width], out=block[start:stop])
            start = stop


def _count(groups: Sequence[tuple[int, bool]], degree: int) -> int:
    """Σₖ (ways to pick one number from each of k binary groups) · C(free + degree − k, free), less the constant."""
    free = sum(size for size, binary in groups if not binary)
    ways = [1] + [0] * degree
    for size in (size for size, binary in groups if binary):
        ways = [1] + [ways[k] + size * ways[k - 1] for k in range(1, degree + 1)]
    return sum(way * math.comb(free + degree - k, free) for k, way in enumerate(ways)) - 1


def polynomial(X: Any, degree: int) -> np.ndarray:
    """Every monomial of X's columns up to a degree: the course's mapFeature, without its column of ones.

    >>> polynomial([[2, 3]], 2)
    array([[2., 3., 4., 6., 9.]])
    """
    X = finite_matrix(X)
    monomials = Monomials([(X.shape[1], False)], degree)
    out = limits.new_matrix(len(X), monomials.count)
    out[:, : X.shape[1]] = X
    with np.errstate(over="ignore", invalid="ignore"):
        monomials.expand(out.T)
    if not np.isfinite(out).all():
        raise InputError(f"Degree {degree} of these numbers is too large for float64. Lower it, or scale X first.")
    return out
