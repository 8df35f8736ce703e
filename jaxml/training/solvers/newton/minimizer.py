"""Newton's method for any table: large, sparse, ill-conditioned, or with no optimum at all.

Where a Hessian costs much more than a step, the last one is kept and corrected by the recent steps, as in L-BFGS, and
it may come from a sample of the rows or be only a diagonal. Either way a run ends on a bound, which is taken with a
matrix that is no larger than the Hessian.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from math import log
from typing import Any

import jax
import numpy as np

from jaxml.cores import single_threaded_blas
from jaxml.models.structure import LOG_LOSS
from jaxml.training.inputs import TrainingData
from jaxml.training.notices import DigitsLost, OutOfSteps, Separable, Stalled, Unverified
from jaxml.training.solver import End, Point
from jaxml.training.solvers.newton.curvature import (
    MAX_ORDER,
    MEMORY,
    Curvature,
    Form,
    IllConditionedError,
    Recipe,
    affordable,
    corrected,
    step_seconds,
)
from jaxml.training.solvers.newton.linear_cost import LinearCost
from jaxml.training.solvers.newton.objective import Objective, Place
from jaxml.training.solvers.newton.stopping import GOAL, PROVEN, goal_for, is_proven

CHEAP_SECONDS = 1e-3  # where a Hessian takes no longer, each run starts afresh and ends on a fresh one
CREDIT = 12  # Hessians may take as long as the steps have, and this many more
FALL = 0.25  # once the cost has fallen to this share, the classes' centres are found again
SAMPLED_STEPS = 20  # a run that still needs Hessians after so many has a row that matters outside the sample
MOST_LEAPS = 4  # each takes a far row's curvature down by e³⁰
ROUGH_ORDER = 64  # a Hessian of this many rows or more is first tried in float32


class Minimizer:
    """One table, for one run after another. It keeps its last Hessian between them."""

    def __init__(self, data: TrainingData) -> None:
        self.data, self.objective = data, Objective(data)
        self.is_cheap = affordable(self.cost, CHEAP_SECONDS)[:2] == (Form.WHOLE, self.cost.m)
        self.curvature: Curvature | None = None
        self.last: np.ndarray | None = None  # where the last run ended
        self.shifts: bool | None = None if self.cost.K > 1 else False
        self.has_refreshed, self.may_be_rough = False, True

    @property
    def cost(self) -> LinearCost:
        return self.objective.cost

    def minimize(
        self, start: np.ndarray, hyper: Mapping[str, Any], steps: int, tolerance: float | None, follow: bool = False
    ) -> Iterator[Point | End]:
        """Each point from `start` on, and the end. To `follow` is to try first where the last run ended."""
        self.objective.use(hyper)
        self.has_refreshed = False
        self.curvature = None if self.is_cheap else self.curvature
        with single_threaded_blas(len(self.cost.shares) > 1), np.errstate(all="ignore"):
            here = self.objective.at(start)
            if not np.isfinite(here.gradient).all():
                assert self.data.summary  # which names a NaN in X, if that is the cause
            first_cost, jumped = here.cost, False
            yield self.objective.point(here)
            if (
                follow
                and self.last is not None
                and steps
                and (there := self.objective.place(self.last)).cost < here.cost
            ):
                here, jumped = there, True
                yield self.objective.point(here)
            if not np.isfinite(here.cost):
                yield End(False)
                return
            yield from self._descend(here, first_cost, steps - jumped, tolerance)

    def _descend(self, here: Place, first_cost: float, steps: int, tolerance: float | None) -> Iterator[Point | End]:
        pairs: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=MEMORY)
        is_log_loss, before = LOG_LOSS in self.data.model.structure, here
        may_separate = is_log_loss and self.objective.l2 == 0
        leaps_left = MOST_LEAPS if is_log_loss and not may_separate else 0
        inverse, is_fresh, taken, is_stalled, is_proving = None, False, 0, False, False
        per_step, gaps = step_seconds(self.cost), deque[float](maxlen=5)
        credit = CREDIT * per_step
        cost_then = here.cost  # when the Hessian was last found
        with suppress(IllConditionedError):
            inverse = self.curvature and self._inverse(strict=False)
        recipe = None if inverse else affordable(self.cost, 1.5 * per_step)
        while True:
            if may_separate and here.worst_loss < np.log(2) - 1e-9:  # every row is classed rightly
                yield End(False, (self._separable(here.theta),))
                return
            if recipe:
                if taken >= SAMPLED_STEPS and recipe.form is Form.WHOLE:
                    recipe = Recipe(Form.WHOLE, self.cost.m, recipe.seconds * self.cost.m / recipe.rows)
                here, inverse = self._refresh(here, recipe.form, recipe.rows)
                is_fresh, credit, recipe = True, credit - recipe.seconds, None
                cost_then = here.cost if taken else np.inf  # the first step moves the centres most
                pairs.clear()
                gaps.clear()
            assert inverse and self.curvature
            self.last, step = here.theta, corrected(inverse, pairs, here.gradient)
            gap, (size, goal) = np.vdot(step, here.gradient) / 2, goal_for(here.cost, first_cost, tolerance)
            if gap > goal and not is_fresh:
                saved = min((_steps_left(gaps, gap, goal) - 3) * per_step, credit)
                if recipe := self._for_proof() if is_proving else self._better(saved, here.cost < FALL * cost_then):
                    continue
            if gap <= goal and self.is_cheap and not (is_fresh or tolerance):  # so the last step doubles the digits
                recipe = Recipe(Form.WHOLE, self.cost.m)
                continue
            # One row that lies far out can make up all of a column's curvature, and hide what the others would gain.
            may_hide = gap <= goal and leaps_left and taken < steps and not _keeps_curvature(before, here)
            if may_hide and (far := self.objective.far_along(here, -step)):
                before, here, taken, leaps_left = here, far, taken + 1, leaps_left - 1
                recipe = Recipe(self.curvature.form, self.cost.m)
                yield self.objective.point(here)
                continue
            if gap <= goal or is_stalled or taken == steps:
                bound = self._bound(here, inverse, is_fresh)
                if (is_shown := is_proven(bound, size, tolerance)) or taken == steps:
                    break
                # A few more steps may bring the penalty's bound within reach, for less than a Hessian costs.
                if is_stalled or self.objective.l2 == 0 or bound > 1e7 * gap or is_proving:
                    if self.objective.order() > MAX_ORDER or (is_proving and (is_fresh or is_stalled)):
                        break
                    is_proving, is_stalled, recipe = True, False, self._for_proof()
                    continue
            there = self.objective.line_search(here, step, 2 * gap)
            if is_stalled := there is None:
                continue
            assert there is not None
            moved, bent = there.theta - here.theta, there.gradient - here.gradient
            if (overlap := np.vdot(moved, bent)) > 0:
                pairs.append((moved, bent, overlap))
            gaps.append(gap)
            before, here, taken, is_fresh, credit = here, there, taken + 1, False, credit + per_step
            yield self.objective.point(here)

        if may_separate and gap <= max(goal, PROVEN * size) and self.objective.far_along(here, -step):
            yield End(False, (self._separable(-step),))
            return
        if is_shown and 0 < gap <= GOAL * size and taken < steps and gap > 1e-28 * size:
            here = here._replace(theta=here.theta - step, cost=here.cost - gap)  # exact, this near the optimum
            yield self.objective.point(here)
        yield self._end(here, is_shown, taken == steps, steps)

    def _better(self, seconds: float, is_due: bool) -> Recipe | None:
        """The Hessian to go on with, if one worth having takes no longer than the steps that it would save.

        The corrections soon do as much for a rough form as finding it again, except where its classes' centres move.
        """
        old, new = self.curvature, affordable(self.cost, seconds)
        assert old is not None
        is_fresher = new.form is Form.WHOLE and new.rows >= old.share * self.cost.m - 1
        has_moved = is_due and self.cost.K > 1 and seconds > 3 * step_seconds(self.cost) and new.form == old.form
        return new if new.form > old.form or is_fresher or has_moved else None

    def _for_proof(self) -> Recipe:
        m, has_all = self.cost.m, self.curvature and self.curvature.share == 1
        return Recipe(Form.WHOLE, m if has_all else min(m, 40 * self.objective.order() + 2000))

    def _refresh(self, here: Place, form: Form, rows: int) -> tuple[Place, Callable]:
        """As digits are lost, float32 and a sample give way to float64 and all rows, and those to whitened columns."""
        is_first, self.has_refreshed = not self.has_refreshed or not self.curvature or self.curvature.form < form, True
        can_whiten = is_first and self.objective.basis is None and self.objective.can_factor_rows()
        self.may_be_rough &= not self.is_cheap and self.objective.order() >= ROUGH_ORDER
        tries = [(rows, True)] * (self.may_be_rough and form is Form.WHOLE) + [(rows, False), (self.cost.m, False)]
        for count, rough in dict.fromkeys(tries):
            self.curvature = Curvature.at(self.cost, here.theta, here.curvatures, form, count, rough)
            is_finite = np.isfinite(self.curvature.matrix).all()
            if not (is_finite or rough):
                self.data.refuse_numbers()
            if self.shifts is None:
                self.shifts = self._shifts(here)
            if self.shifts and abs(here.theta.sum(axis=0)).max() >= 1e-9:
                here = self.objective.place(here.theta - here.theta.mean(axis=0))
            with suppress(IllConditionedError):
                if is_finite:
                    return here, self._inverse(strict=rough or count < self.cost.m or can_whiten)
            self.may_be_rough = False
        self.last = None
        return self._refresh(self.objective.whiten(here), form, rows)

    def _inverse(self, strict: bool) -> Callable:
        assert self.curvature is not None
        return self.curvature.inverse(self.objective.penalty_hessian, bool(self.shifts), strict)

    def _shifts(self, here: Place) -> bool:
        assert self.curvature is not None
        with jax.enable_x64(True):
            bends = self.cost.bends(here.theta, self.cost.shares[0][0], np.ones((1, 1)))
        return bool(np.abs(bends).max() < 1e-10 * self.curvature.of_intercepts.sum() / self.cost.m)

    def _bound(self, here: Place, inverse: Callable, is_fresh: bool) -> float:
        """How far above the optimum a point can be, by the Hessian of some of the rows or by the penalty's alone."""
        assert self.curvature is not None
        share = self.curvature.share * (1 if is_fresh else self.curvature.least_share_left(here.curvatures))
        is_whole = self.curvature.form is Form.WHOLE and share > 0
        by_rows = np.vdot(here.gradient, inverse(here.gradient)) / 2 / min(share, 1) if is_whole else np.inf
        if not self.objective.l2 or self.objective.basis is not None:
            return by_rows
        centred = self.curvature.centred(here.gradient)
        of_intercepts = (centred[:, 0] ** 2 / np.maximum(self.curvature.of_intercepts, 1e-300)).sum()
        return min(by_rows, of_intercepts + np.vdot(centred[:, 1:], centred[:, 1:]) / self.objective.l2)

    def _separable(self, direction: np.ndarray) -> Separable:
        return separable_along(self.objective.to_theta(direction), self.data)

    def _end(self, here: Place, is_shown: bool, is_out_of_steps: bool, steps: int) -> End:
        notices = self.objective.dependence if self.objective.l2 == 0 else ()
        if is_shown and self.objective.drift(here) > 5 * PROVEN * abs(here.cost) + 1e-20:
            notices = (DigitsLost(),)
        if is_shown or DigitsLost() in notices:
            return End(DigitsLost() not in notices, notices)
        if is_out_of_steps:
            return End(False, (*notices, OutOfSteps(steps)) if steps else notices)
        cause = (
            Unverified(self.objective.order())
            if self.objective.order() > MAX_ORDER
            else Stalled("newton", "float64", None)
        )
        return End(False, (*notices, cause))


def separable_along(direction: np.ndarray, data: TrainingData) -> Separable:
    """The notice for a direction in which the cost falls for ever, with the columns that count most in it."""
    by_column = (np.abs(np.atleast_2d(direction)[:, 1:]) * data.summary.deviation[: data.features]).max(axis=0)
    names, strong = data.names, np.count_nonzero(by_column > 0.1 * by_column.max(initial=0))
    return Separable(tuple(names[column] for column in np.argsort(-by_column)[:strong]))


def _keeps_curvature(before: Place, here: Place) -> bool:
    """Whether the last step is known to have left every row most of its curvature."""
    if here is before or here.curvatures is None or before.curvatures is None:
        return False
    return bool((here.curvatures >= 0.9 * before.curvatures).all())


def _steps_left(gaps: deque[float], gap: float, goal: float) -> float:
    """At the pace of the last few steps. Nothing is known before the first."""
    if not gaps:
        return 0
    return len(gaps) * log(gap / goal) / log(gaps[0] / gap) if 0 < goal < gap < 0.99 * gaps[0] else np.inf
