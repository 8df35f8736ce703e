"""One class against the rest, solved a round at a time.

SMO comes first. It crawls where the kernel is nearly flat and C is large, so once it has had as much time as the
interior-point method needs, that takes over. For the linear kernel on few features it does so from the start.
Rows that are mostly zeros go to coordinate ascent before either, and on the same terms.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from jaxml.compiling.compiler import Compiler
from jaxml.training.solvers.svm import coordinate_ascent, interior_point, smo
from jaxml.training.solvers.svm.kernel import Kernel

ENTRIES_IN_A_ROUND = 2**28  # of the kernel, that SMO reads: a few tenths of a second
MOST_ROUNDS = 500  # of coordinate ascent, which leaves the next method half of the default steps
STEPS_WITHOUT_GAIN = 15  # the gap may widen for a while on the way


class Solution(NamedTuple):
    """The optimum lies between `dual` and `primal`, which is J here."""

    beta: np.ndarray
    b: float
    primal: float
    dual: float
    weights: np.ndarray | None = None  # w of the linear kernel, where it is known better than Xᵀβ gives it
    stretch: float = 1  # `primal` is J for β and b times this

    @property
    def gap(self) -> float:
        return (self.primal - self.dual) / (self.primal or 1)


class Problem:
    def __init__(self, kernel: Kernel, t: np.ndarray, w: np.ndarray, tolerance: float) -> None:
        self.kernel, self.t, self.w, self.tolerance = kernel, t, w, tolerance
        self.C, self.solution = np.inf, Solution(np.zeros(len(t)), 0, 0, 0)
        self.suits_coordinates = kernel.sparse is not None

    def begin(self, C: float) -> Solution:
        """Turn to another C, which is no smaller than the last, and give the solution that has learned nothing."""
        self._rounds, self.is_done = self._solve(self.solution, growth=max(C / self.C, 1)), False
        self.C, self.upper = C, C * self.w
        self.low, self.high = np.minimum(self.t * self.upper, 0), np.maximum(self.t * self.upper, 0)
        self.solution = Solution(np.zeros(len(self.t)), 0, self.upper.sum(), 0)
        return self.solution

    def advance(self) -> Solution:
        """The best solution after one more round."""
        if not self.is_done:
            with np.errstate(all="ignore"):
                found = next(self._rounds, None)
            self.solution = found if found is not None and found.gap <= self.solution.gap else self.solution
            self.is_done = found is None or self.solution.gap <= self.tolerance
        return self.solution

    def _solve(self, last: Solution, growth: float) -> Iterator[Solution]:
        kernel, t = self.kernel, self.t
        if (t == t[0]).all():  # as in a fold that lacks the class
            yield Solution(0 * t, t[0], 0, 0)
            return
        if self.suits_coordinates:
            yield from self._by_coordinates(last)
            last, growth, self.suits_coordinates = self.solution, 1, False  # a larger C would be slower still
        kernel.prepare()
        if not kernel.needs_matrix:
            yield from self._by_interior_point()
        else:
            beta = interior_point.balanced(last.beta)
            pull = kernel.times(beta) if beta.any() else beta
            scale = np.clip(t @ beta / (beta @ pull or 1), 1, growth)  # as far along β as the dual rises
            yield from self._by_smo((scale * beta).clip(self.low, self.high), t - scale * pull, may_give_way=True)

    def _by_coordinates(self, last: Solution) -> Iterator[Solution]:
        """It ends once it has taken about as long as the next method will, if the rows allow another."""
        kernel, X, (m, n) = self.kernel, self.kernel.sparse, self.kernel.X.shape
        assert X is not None and kernel.entries is not None
        next_work = 12 * m * m if kernel.needs_matrix else 30 * (X.nnz**2 / m + n**3 / 200 + 100 * m)  # in entries read
        rounds = min(int(next_work / (coordinate_ascent.PASSES + 2) / (X.nnz + 10 * m + 10_000)), MOST_ROUNDS)
        b = last.b if last.weights is None else last.b - last.weights @ kernel.origin
        found = coordinate_ascent.positions(X, kernel.entries, self.t, self.upper, last.beta, b)
        for (beta, w, b, _), margins in islice(found, rounds if kernel.can_be_built else None):
            feasible = interior_point.balanced(beta)
            dual = self.t @ feasible - np.sum((feasible @ X) ** 2) / 2
            primal, stretch = self._stretched(beta, margins, w @ w / 2)
            yield Solution(beta, b + w @ kernel.origin, primal, dual, w, stretch)

    def _by_smo(self, beta: np.ndarray, g: np.ndarray, may_give_way: bool) -> Iterator[Solution]:
        kernel, m = self.kernel, self.kernel.m
        fixed = kernel.matrix, kernel.diagonal, kernel.padded(self.low), kernel.padded(self.high)
        # So many steps take about as long as the interior-point method on the rows, or else as factoring K.
        patience = 10 * m + kernel.X.shape[1] ** 2 // 2 if kernel.has_own_features else 50 * m + m * m // 100
        slope, taken = self.tolerance, 0
        while slope > 1e-16:
            most = min(ENTRIES_IN_A_ROUND // kernel.size, patience)
            limits = np.float64(slope**2 / (kernel.diagonal.max() or 1)), np.int64(most)
            found = Compiler().call(smo.steps, (), *fixed, kernel.padded(beta), kernel.padded(g), *limits)
            beta, count = found[0][:m], int(found[2])
            g, taken = self.t - kernel.times(beta), taken + count  # afresh, so that the gap owes nothing to drift
            solution = self._solution(beta, g)
            if count == most or solution.gap <= self.tolerance:
                yield solution
            if count < most:
                slope *= min(0.1, 0.3 * self.tolerance / solution.gap)
            if taken >= patience and not may_give_way:
                break
            if taken >= patience and 2 * taken > kernel.features.shape[1] ** 2:
                yield from self._by_interior_point()
                return
        yield solution

    def _solution(self, beta: np.ndarray, g: np.ndarray) -> Solution:
        """At the optimum, b is at least the g of each β that can rise, and at most that of each that can fall."""
        b = (g[beta < self.high].max() + g[beta > self.low].min()) / 2
        half_norm = beta @ (self.t - g) / 2
        primal, stretch = self._stretched(beta, 1 - self.t * (g - b), half_norm)
        return Solution(beta, b, primal, self.t @ beta - half_norm, stretch=stretch)

    def _stretched(self, beta: np.ndarray, margins: np.ndarray, half_norm: float) -> tuple[float, float]:
        """J and the stretch. A large C magnifies the rounding of margins that should be just 1, which it clears."""
        stretches = 1, 1 + 2 * min(1 - margins[abs(beta) < self.upper].min(initial=1), 1e-3) + 1e-12
        return min((self.upper @ (1 - s * margins).clip(0) + s**2 * half_norm, s) for s in stretches)

    def _by_interior_point(self) -> Iterator[Solution]:
        """On a factor of K it gives only a start for SMO, as the factor's weights cannot predict for new rows."""
        kernel, best, idle = self.kernel, None, 0
        for theta, beta, primal, dual in interior_point.iterates(kernel.features, self.t, self.upper):
            found = Solution(beta, theta[0], primal, dual, theta[1:])
            best, idle = (found, 0) if best is None or found.gap < best.gap else (best, idle + 1)
            yield best if kernel.has_own_features else self.solution
            if idle > STEPS_WITHOUT_GAIN and best.gap < 0.01:
                break
        if best is not None and not kernel.has_own_features:
            beta = interior_point.balanced(best.beta)
            yield from self._by_smo(beta, self.t - kernel.times(beta), may_give_way=False)
