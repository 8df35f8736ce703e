"""The slope of φ(t) = J(θ + t·d) − J(θ) at t = 0, by extrapolated central differences with an error estimate.

No step is assumed. The search starts at a step that barely lifts φ above its noise, and climbs for as long as the
error falls. Coming from below, it cannot be misled by how φ looks from afar, where a sigmoid is a step.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from math import isfinite, isnan
from typing import NamedTuple

import numpy as np

from jaxml.gradcheck.noise import DECADES, Noise

RATIO = 4  # between one step and the next
FAINT = 30  # a change of this many times the noise is where the climb starts
MARGIN = 8  # standard deviations of noise allowed for
SHARP = 1e-3  # a relative error above which the steps may have outgrown the smooth region
ENOUGH = 1e-11  # a relative error that is not worth improving on


class Slope(NamedTuple):
    value: float
    error: float  # a bound on |value − φ′(0)|; infinite if the cost is not finite on both sides
    jump: float  # the slope on the right less the slope on the left; 0 unless there is a kink
    bend: float  # how much the slope changes over `step`
    step: float  # the largest step used; 0 if φ did not move

    @property
    def is_sharp(self) -> bool:
        """Whether φ stood far enough above its noise, while still smooth, for the error estimate to be trusted."""
        return bool(self.step) and self.error < SHARP * (abs(self.value) + self.bend)


class Rung(NamedTuple):
    """What one step of the climb shows."""

    slope: Slope
    is_curved: bool  # curvature, not noise, now limits the result, so larger steps are not to be trusted
    largest_jump: float  # a "kink" beyond this at a larger step is only a curve seen from afar


def slope_at_zero(phi: Callable[[float], float], noise: Noise, scale: float, allowed: float = 0.0) -> Slope:
    """φ′(0) for a φ with φ(0) = 0. `scale` is a guess at the size of t, and `allowed` an error that will do.

    >>> slope = slope_at_zero(lambda t: np.expm1(1e6 * t), Noise(1e-16, 1.0), scale=1.0)
    >>> abs(slope.value - 1e6) < slope.error < 1e-3
    True
    """
    phi = cache(phi)
    step = _faint_step(phi, noise, scale)
    best = _extrapolate(phi, noise, step)
    largest_jump = np.inf
    for _ in range(DECADES):
        if best.is_curved or not best.slope.error > max(allowed, ENOUGH * abs(best.slope.value)):
            break
        largest_jump = min(largest_jump, best.largest_jump)
        step *= RATIO
        rung = _extrapolate(phi, noise, step)
        if not rung.slope.error < best.slope.error or abs(rung.slope.jump) > largest_jump:
            break
        best = rung
    return best.slope


def _change(phi: Callable[[float], float], step: float) -> float:
    """The larger of the two sides', or NaN if either is."""
    right, left = abs(phi(step)), abs(phi(-step))
    return right if right > left or isnan(right) else left


def _faint_step(phi: Callable[[float], float], noise: Noise, scale: float) -> float:
    """A step that changes φ by no more than FAINT times its noise, and not by far less."""
    faint, stride = FAINT * noise.level, RATIO**4
    step = 2.0 ** np.round(np.log2(max(scale, 1e-300)) - 32)  # powers of two add to θ with the least rounding
    if _change(phi, step) <= faint:
        while step < max(scale, 1) * 10.0**DECADES and _change(phi, step * stride) <= faint:
            step *= stride
    else:
        while step > scale / 10.0**DECADES and not _change(phi, step) <= faint:
            step /= stride
    return float(step)


def _extrapolate(phi: Callable[[float], float], noise: Noise, step: float) -> Rung:
    """Richardson's extrapolation from the two smaller of three steps, checked against that from the two larger.

    (φ(h) − φ(−h))/2h = slope + a·h² + …   and   (φ(h) + φ(−h))/h = jump + b·h + …
    """
    h = step / RATIO**2, step / RATIO, step
    right, left = [phi(t) for t in h], [phi(-t) for t in h]
    if not (h[0] > 0 and all(map(isfinite, right + left))):
        return Rung(Slope(np.nan, np.inf, 0.0, 0.0, 0.0), True, np.inf)
    central = [(right[i] - left[i]) / (2 * h[i]) for i in range(3)]
    sides = [(right[i] + left[i]) / h[i] for i in range(3)]
    slopes = [(RATIO**2 * finer - coarser) / (RATIO**2 - 1) for finer, coarser in pairwise(central)]
    jumps = [(RATIO * finer - coarser) / (RATIO - 1) for finer, coarser in pairwise(sides)]
    blur = MARGIN * noise.after(_change(phi, h[0])) / h[0]
    bend = abs(sides[2]) / 2 + abs(central[2] - slopes[0])
    truncation = 2 * abs(slopes[1] - slopes[0])
    # The last term allows for the rounding in a gradient whose terms cancel, as they do at an optimum.
    error = blur + truncation + 1e-8 * bend
    jump_error = 4 * (blur + abs(jumps[1] - jumps[0]))
    is_kink = abs(jumps[0]) > jump_error
    has_moved = _change(phi, step) > FAINT * noise.level
    slope = Slope(float(slopes[0]), float(error), float(jumps[0] * is_kink), float(bend), step * has_moved)
    is_far = jump_error > 16 * blur and _change(phi, step) > noise.magnitude / 100  # the even part bends, too
    return Rung(slope, bool(truncation > 3 * blur or is_far), abs(jumps[0]) + jump_error)
