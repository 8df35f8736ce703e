"""The three answers at one point, and how they compare."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxml.gradcheck.differences import FAINT, Slope, slope_at_zero
from jaxml.gradcheck.noise import measure_noise, random_weights
from jaxml.gradcheck.subject import Subject

TOLERANCE = 1e-6  # two answers agree within this relative difference, plus the error of the finite differences
RESOLUTION = 1e-4  # a slope known less well than this cannot support a pass
ROUNDING = 1e-12  # what may stand for zero in a gradient, beside its largest entry
CERTAIN = 10  # a gap of this many errors is beyond doubt, even if the error estimate is a little off
FLOAT32 = 1e-4  # what float32's rounding may account for, beside a gradient's largest entry
EVERY_ENTRY = 50  # up to this many parameters, each is measured on its own
SUSPECTS = 4
SAMPLED = 6


class Probe(NamedTuple):
    """The slope measured along some entries: one alone with weight 1, or many with random weights."""

    indices: np.ndarray
    weights: np.ndarray
    slope: Slope

    @property
    def is_entry(self) -> bool:
        return len(self.indices) == 1

    @property
    def is_resolved(self) -> bool:
        return self.slope.error < RESOLUTION * abs(self.slope.value)

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.weights))

    def claim(self, gradient: np.ndarray) -> float:
        """The slope that a gradient predicts."""
        return float(gradient[self.indices] @ self.weights)

    def gap(self, gradient: np.ndarray) -> float:
        return self.claim(gradient) - self.slope.value


class Evidence:
    """The formula, jax.grad and finite differences at theta. There are no probes if the cost is not finite.

    Given `entries`, it measures those alone, which serves a diagnosis but not a verdict.
    """

    def __init__(self, subject: Subject, theta: np.ndarray, entries: Iterable[int] | None = None) -> None:
        self.subject, self.theta = subject, theta
        self.formula = subject.formula(theta)
        self.autodiff = subject.autodiff(theta)
        self.cost = subject.cost(theta)
        self.probes: list[Probe] = []
        self.entries: dict[int, Probe] = {}
        self._rng = np.random.default_rng(0)
        self._steepest = 0.0
        if not np.isfinite(self.cost):
            return
        self.noise = measure_noise(subject.cost, theta, self.cost, self._rng)
        if entries is not None:
            self.measure_entries(entries)
        elif theta.size <= EVERY_ENTRY:
            self.measure_entries(range(theta.size))
        else:
            self._measure_directions()

    def tolerance(self, probe: Probe) -> float:
        error = probe.slope.error
        if not probe.slope.is_sharp:  # a faint slope is known less well than its own error, or any other's, suggests
            others = [each.slope.error / each.length for each in self.probes if each.slope.is_sharp]
            error = FAINT * (error + max(others, default=np.inf) * probe.length)
        zero = 0.0 if probe.is_resolved else ROUNDING * self._steepest * probe.length
        return error + TOLERANCE * abs(probe.slope.value) + zero

    def doubting(self, gradient: np.ndarray) -> list[Probe]:
        """The probes that a gradient does not agree with. A kink has no say."""
        return [probe for probe in self.smooth if not abs(probe.gap(gradient)) <= self.tolerance(probe)]

    def against(self, gradient: np.ndarray | None) -> list[Probe]:
        """The probes that contradict a gradient beyond doubt."""
        if gradient is None:
            return []
        slack = FLOAT32 * self._steepest * self.subject.is_single_precision
        return [
            probe
            for probe in self.doubting(gradient)
            if not abs(probe.gap(gradient)) <= CERTAIN * probe.slope.error + slack * probe.length
        ]

    def difference(self, probe: Probe, gradient: np.ndarray) -> float:
        """A relative difference that stays small where both answers are zero within the error."""
        size = max(abs(probe.claim(gradient)), self.tolerance(probe) / TOLERANCE)
        return float(np.nan_to_num(abs(probe.gap(gradient)) / np.float64(size), nan=np.inf, posinf=np.inf))

    @property
    def smooth(self) -> list[Probe]:
        return [probe for probe in self.probes if np.isfinite(probe.slope.error) and not probe.slope.jump]

    @property
    def kinks(self) -> list[Probe]:
        return [probe for probe in self.probes if probe.slope.jump and probe.slope.is_sharp]

    @property
    def unresolved(self) -> list[Probe]:
        """The probes whose error is small neither beside their own slope nor beside the gradient as a whole."""
        largest = max((abs(probe.slope.value) / probe.length for probe in self.probes if probe.is_resolved), default=0)
        return [
            probe
            for probe in self.probes
            if not probe.is_resolved and not probe.slope.error / probe.length < TOLERANCE * largest
        ]

    @property
    def blurred(self) -> list[Probe]:
        """The unresolved probes, but for those that are so only because the slope passes through zero here."""
        return [
            probe
            for probe in self.unresolved
            if not probe.slope.error < max(RESOLUTION * probe.slope.bend, TOLERANCE * self._steepest * probe.length)
        ]

    @property
    def legs_agree(self) -> bool:
        """Whether the formula and jax.grad give the same answer."""
        return self.autodiff is not None and not self._disputed().size

    def displacement(self) -> np.ndarray:
        """A short move in a random direction, at the scale on which the cost is smooth in each entry."""
        move = np.zeros_like(self.theta)
        for probe, weight in zip(self.probes, random_weights(np.random.default_rng(1), len(self.probes)), strict=True):
            move[probe.indices] += weight * probe.slope.step * probe.weights
        return move

    def measure_entries(self, indices: Iterable[int]) -> None:
        for index in map(int, indices):
            if index not in self.entries:
                self.entries[index] = self._keep(self._probe(np.array([index]), np.ones(1)))

    def sample_entries(self) -> None:
        """Measure some weights and some biases of every array, to see a pattern without jax.grad's help."""
        flat, rng = self.subject.flat, np.random.default_rng(2)
        biases, each = flat.biases, max(2, SAMPLED // len(flat.blocks))
        for block in flat.blocks:
            indices, is_bias = np.arange(flat.size)[block.span], biases[block.span]
            self.measure_entries(rng.permutation(indices[~is_bias])[:each])
            self.measure_entries(indices[is_bias][:2])

    def _probe(self, indices: np.ndarray, weights: np.ndarray, allowed: float = 0.0) -> Probe:
        def phi(t: float) -> float:
            theta = self.theta.copy()
            theta[indices] += t * weights
            return self.subject.cost(theta) - self.cost

        scale = float(abs(self.theta[indices]).max() or abs(self.theta).max() or 1)
        return Probe(indices, weights, slope_at_zero(phi, self.noise, scale, allowed))

    def _keep(self, probe: Probe) -> Probe:
        self.probes.append(probe)
        if probe.slope.is_sharp:
            self._steepest = max(self._steepest, (abs(probe.slope.value) + probe.slope.bend) / probe.length)
        return probe

    def _measure_directions(self) -> None:
        """Move all entries at once, evenly and so that small slopes count as much as large; then follow up doubts."""
        size = self.theta.size
        sizes = np.nan_to_num(abs(self.formula), nan=0, posinf=0)
        small = np.quantile(sizes[sizes > 0], 0.1) if sizes.any() else 1.0
        directions = [
            self._keep(self._probe(np.arange(size), random_weights(self._rng, size) * balance))
            for balance in (1.0, small / np.maximum(sizes, small)) * 2
        ]
        self.measure_entries(self._disputed()[:SUSPECTS])
        if not any(probe.is_entry for probe in self.against(self.formula) + self.against(self.autodiff)):
            doubted = max(directions, key=lambda probe: abs(probe.gap(self.formula)) / probe.slope.error)
            if doubted.slope.jump == 0 and abs(doubted.gap(self.formula)) > doubted.slope.error:
                self.measure_entries(self._narrow(doubted))

    def _disputed(self) -> np.ndarray:
        """The entries where the formula is not finite or differs from jax.grad, worst first."""
        if self.autodiff is None:
            return np.flatnonzero(~np.isfinite(self.formula))
        allowed = TOLERANCE * abs(self.autodiff) + ROUNDING * self._steepest + np.finfo(float).tiny
        excess = np.nan_to_num(abs(self.formula - self.autodiff) / allowed, nan=np.inf)
        return np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 1)]

    def _narrow(self, probe: Probe) -> np.ndarray:
        """Halve a direction, keeping the half that holds more of its gap, until one entry is left."""
        indices, weights, gap = probe.indices, probe.weights, probe.gap(self.formula)
        while half := len(indices) // 2:
            first = self._probe(indices[:half], weights[:half], allowed=abs(gap) / 20).gap(self.formula)
            keep, gap = (slice(half), first) if abs(first) >= abs(gap - first) else (slice(half, None), gap - first)
            indices, weights = indices[keep], weights[keep]
        return indices
