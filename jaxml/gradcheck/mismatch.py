"""A wrong formula beside the true gradient, entry by entry: what a diagnosis reasons about."""

from typing import NamedTuple

import numpy as np

from jaxml.gradcheck.evidence import ROUNDING, TOLERANCE, Evidence


class Mismatch(NamedTuple):
    """Arrays of shape (points, entries). Where the truth is not known it is NaN, and nothing counts as off."""

    theta: np.ndarray
    formula: np.ndarray
    truth: np.ndarray
    tolerance: np.ndarray

    @classmethod
    def at(cls, *points: Evidence) -> Mismatch:
        rows = [(point.theta, point.formula, *_truth(point)) for point in points]
        return cls(*map(np.array, zip(*rows, strict=True)))

    @property
    def known(self) -> np.ndarray:
        return np.any(np.isfinite(self.truth), axis=0)

    @property
    def wrong(self) -> np.ndarray:
        """A mask of the entries in which the formula is off at any point."""
        return np.any(self.off(self.formula), axis=0)

    def off(self, gradient: np.ndarray, factor: float = 1.0) -> np.ndarray:
        """Where a gradient is not the truth times a factor."""
        return abs(gradient - factor * self.truth) > abs(factor) * self.tolerance

    def only(self, mask: np.ndarray) -> Mismatch:
        return self._replace(truth=np.where(mask, self.truth, np.nan))

    def multiple(self, values: np.ndarray, of: np.ndarray) -> float | None:
        """The c with values = c·of wherever the truth is known, if two or more clear readings bear it out."""
        clarity = np.where(np.isfinite(self.truth), abs(of) / self.tolerance, 0)
        best = np.unravel_index(clarity.argmax(), clarity.shape)
        c = float(values[best] / of[best])
        slack = 2 * (self.tolerance + abs(of) / clarity[best]) + TOLERANCE * abs(values)
        fits = not (np.isfinite(self.truth) & ~(abs(values - c * of) <= slack)).any()
        return c if fits and np.count_nonzero(abs(c) * clarity > 10) >= 2 else None

    def factor(self) -> float | None:
        """The a with formula = a·truth wherever the truth is known."""
        sizes = np.nanmax(abs(self.formula) * np.isfinite(self.truth)) / np.nanmax(abs(self.truth), initial=0)
        return self._replace(tolerance=self.tolerance * sizes).multiple(self.formula, of=self.truth)


def _truth(point: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """jax.grad's answer if the finite differences bear it out, or else those entries that they have measured."""
    truth, tolerance = np.full((2, point.theta.size), np.nan)
    if not point.probes:
        return truth, tolerance
    if point.autodiff is not None and not point.against(point.autodiff):
        truth = point.autodiff.copy()
        tolerance = TOLERANCE * abs(truth) + ROUNDING * abs(truth).max()
        if len(point.entries) < truth.size:  # at an optimum the entries are all rounding, which the directions show
            tolerance += min(probe.slope.error / probe.length for probe in point.probes)
    else:
        point.sample_entries()
    for index, probe in point.entries.items():
        truth[index] = np.nan if probe.slope.jump else probe.slope.value
        tolerance[index] = point.tolerance(probe)
    return truth, tolerance
