"""Newton's method, θ := θ − H⁻¹∇J, for a convex model with linear scores.

Where a Hessian costs much more than a step, the last one is kept and corrected by the recent steps, as in L-BFGS, and
it may come from a sample of the rows or be only a diagonal. Either way a run ends on a bound: Newton's decrement,
∇JᵀH⁻¹∇J / 2, is the distance to the optimum's cost, and it is taken with a matrix that is no larger than the Hessian.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import log
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxml.cores import single_threaded_blas
from jaxml.models.parts import host_scores
from jaxml.models.structure import CONVEX, LINEAR, LOG_LOSS, RIDGE, SMOOTH
from jaxml.notice import Notice
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.notices import DigitsLost, OutOfSteps, Separable, Stalled, Unverified
from jaxml.training.rows import triangle_of
from jaxml.training.solver import DETERMINISTIC, ON_HOST, TO_THE_END, DirectSolver, End, Point
from jaxml.training.solvers.curvature import (
    MAX_ORDER,
    Curvature,
    Form,
    IllConditionedError,
    Recipe,
    affordable,
    step_seconds,
)
from jaxml.training.solvers.exact import dependence
from jaxml.training.solvers.linear_cost import LinearCost
from jaxml.training.summary import row_space

GOAL = 1e-11  # a run stops this near the optimum's cost, as a share of it, and then takes one more step
PROVEN = 1e-7  # and has converged if it is shown to be this near
CHEAP_SECONDS = 1e-3  # where a Hessian takes no longer, each run starts afresh and ends on a fresh one
CREDIT = 12  # Hessians may take as long as the steps have, and this many more
ROUGH_ORDER = 64  # a Hessian of this many rows or more is first tried in float32
MEMORY = 20
MAX_TRIALS = 40


@dataclass(frozen=True)
class Newton(DirectSolver):
    name = "newton"
    path = "Newton's method"
    needs = frozenset({LINEAR, RIDGE, CONVEX, SMOOTH, ON_HOST, DETERMINISTIC, TO_THE_END})

    def solve(self, data: TrainingData, grid: Grid) -> Generator[tuple[int, Point | End]]:
        """Runs go from the largest λ down. Where steps are dear, the first step of each is to the last one's end."""
        values, minimizer = grid.values(), Minimizer(data)
        held = data.validation and LinearCost(data.model, data.validation.fewest_rows.on_host(), minimizer.outputs)
        for run in np.argsort(-values["l2"], kind="stable").tolist():
            hyper = {name: axis[run] for name, axis in values.items()}
            start = data.start(int(hyper["seed"]), data.options.init)
            for news in minimizer.minimize(start, hyper, grid.steps, grid.tolerance, not minimizer.is_cheap):
                if isinstance(news, Point) and held and data.validation:
                    held.hyper = minimizer.cost.hyper
                    loss = held.sums(np.atleast_2d(news.params), with_gradient=False).loss
                    news = news._replace(validation_loss=loss / data.validation.weight)
                yield run, news


class _Place(NamedTuple):
    """Everything here is m times what it is in J."""

    theta: np.ndarray
    cost: float
    gradient: np.ndarray
    worst_loss: float
    curvatures: np.ndarray | None


class Minimizer:
    """One table, for one run after another. It keeps its coordinates and its last Hessian between them."""

    def __init__(self, data: TrainingData) -> None:
        self.data, self.outputs = data, np.shape(data.first_start)[:-1]
        self.cost = self.own_cost = LinearCost(data.model, data.fewest_rows.on_host(), self.outputs)
        self.is_cheap = affordable(self.cost, CHEAP_SECONDS)[:2] == (Form.WHOLE, self.cost.m)
        self.basis: Any = None  # once the columns are whitened, θ[1:] = basis·u[1:]
        self.curvature: Curvature | None = None
        self.last: np.ndarray | None = None  # where the last run ended
        self.shifts: bool | None = None if self.cost.K > 1 else False
        self.l2, self.has_refreshed, self.may_be_rough, self.dependence = 0.0, False, True, tuple[Notice, ...]()

    def minimize(
        self, start: np.ndarray, hyper: Mapping[str, Any], steps: int, tolerance: float | None, follow: bool = False
    ) -> Iterator[Point | End]:
        """Each point from `start` on, and the end. To `follow` is to try first where the last run ended."""
        self.l2, self.has_refreshed = float(hyper["l2"]), False
        self.curvature = None if self.is_cheap else self.curvature
        self.cost.hyper = self.own_cost.hyper = {name: np.float64(hyper[name]) for name in self.data.model.hyper}
        with single_threaded_blas(len(self.cost.shares) > 1), np.errstate(all="ignore"):
            here = self._place(self._from_theta(start))
            if not np.isfinite(here.gradient).all():
                assert self.data.summary  # which names a NaN in X, if that is the cause
            first_cost, jumped = here.cost, False
            yield self._point(here)
            if follow and self.last is not None and steps and (there := self._place(self.last)).cost < here.cost:
                here, jumped = there, True
                yield self._point(here)
            if not np.isfinite(here.cost):
                yield End(False)
                return
            yield from self._descend(here, first_cost, steps - jumped, tolerance)

    def cost_at(self, theta: np.ndarray) -> float:
        """J in float64, with the settings of the last run."""
        return self._place(self._from_theta(theta)).cost / self.data.weight

    def _descend(self, here: _Place, first_cost: float, steps: int, tolerance: float | None) -> Iterator[Point | End]:
        pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)
        may_separate = LOG_LOSS in self.data.model.structure and self.l2 == 0
        inverse, is_fresh, taken, is_stalled, is_proving = None, False, 0, False, False
        credit, last_gap, per_step = CREDIT * step_seconds(self.cost), np.inf, step_seconds(self.cost)
        with suppress(IllConditionedError):
            inverse = self.curvature and self._inverse(strict=False)
        recipe = None if inverse else affordable(self.cost, 1.5 * per_step)
        while True:
            if may_separate and here.worst_loss < np.log(2) - 1e-9:  # every row is classed rightly
                yield End(False, (self._separable(here.theta),))
                return
            if recipe:
                here, inverse = self._refresh(here, recipe.form, recipe.rows)
                is_fresh, credit, recipe = True, credit - recipe.seconds, None
                pairs.clear()
            assert inverse and self.curvature
            self.last, step = here.theta, _corrected(inverse, pairs, here.gradient)
            gap, fall = np.vdot(step, here.gradient) / 2, first_cost - here.cost
            size = max(abs(here.cost), 1e-6 * fall)
            goal = max(GOAL * size, (tolerance or 0) ** 2 * fall)
            if gap > goal and not is_fresh:
                steps_left = log(gap / goal) / log(last_gap / gap) if 0 < goal < gap < 0.99 * last_gap else np.inf
                saved = min((steps_left - 3) * per_step, credit)
                if recipe := self._for_proof() if is_proving else self._better(saved):
                    continue
            if gap <= goal and self.is_cheap and not (is_fresh or tolerance):  # so the last step doubles the digits
                recipe = Recipe(Form.WHOLE, self.cost.m)
                continue
            if gap <= goal or is_stalled or taken == steps:
                bound = self._bound(here, inverse, is_fresh)
                is_proven = bound <= max(PROVEN * size, (tolerance or 0) * size)
                if is_proven or taken == steps:
                    break
                # A few more steps may bring the penalty's bound within reach, for less than a Hessian costs.
                if is_stalled or self.l2 == 0 or bound > 1e7 * gap or is_proving:
                    if self._order() > MAX_ORDER or (is_proving and (is_fresh or is_stalled)):
                        break
                    is_proving, is_stalled, recipe = True, False, self._for_proof()
                    continue
            there = self._line_search(here, step, 2 * gap)
            if is_stalled := there is None:
                continue
            assert there is not None
            moved, bent = there.theta - here.theta, there.gradient - here.gradient
            if np.vdot(moved, bent) > 0:
                pairs.append((moved, bent))
            here, taken, is_fresh, last_gap, credit = there, taken + 1, False, gap, credit + per_step
            yield self._point(here)

        if may_separate and gap <= max(goal, PROVEN * size) and self._falls_for_ever(here, -step):
            yield End(False, (self._separable(-step),))
            return
        if is_proven and 0 < gap <= GOAL * size and taken < steps and gap > 1e-28 * size:
            here = here._replace(theta=here.theta - step, cost=here.cost - gap)  # exact, this near the optimum
            yield self._point(here)
        yield self._end(here, is_proven, taken == steps, steps)

    def _better(self, seconds: float) -> Recipe | None:
        """The Hessian to go on with, if one worth having takes no longer than the steps that it would save.

        A rough form is not found twice, since the corrections soon do as much for it.
        """
        old, new = self.curvature, affordable(self.cost, seconds)
        assert old is not None
        is_fresher = new.form is Form.WHOLE and new.rows >= old.share * self.cost.m - 1
        return new if new.form > old.form or is_fresher else None

    def _for_proof(self) -> Recipe:
        m, has_all = self.cost.m, self.curvature and self.curvature.share == 1
        return Recipe(Form.WHOLE, m if has_all else min(m, 40 * self._order() + 2000))

    def _refresh(self, here: _Place, form: Form, rows: int) -> tuple[_Place, Callable]:
        """As digits are lost, float32 and a sample give way to float64 and all rows, and those to whitened columns."""
        is_first, self.has_refreshed = not self.has_refreshed or not self.curvature or self.curvature.form < form, True
        can_whiten = is_first and self.basis is None and self._can_factor_rows()
        self.may_be_rough &= not self.is_cheap and self._order() >= ROUGH_ORDER
        tries = [(rows, True)] * (self.may_be_rough and form is Form.WHOLE) + [(rows, False), (self.cost.m, False)]
        for count, rough in dict.fromkeys(tries):
            self.curvature = Curvature.at(self.cost, here.theta, here.curvatures, form, count, rough)
            is_finite = np.isfinite(self.curvature.matrix).all()
            if not (is_finite or rough):
                self.data.refuse_numbers()
            if self.shifts is None:
                self.shifts = self._shifts(here)
            if self.shifts and abs(here.theta.sum(axis=0)).max() >= 1e-9:
                here = self._place(here.theta - here.theta.mean(axis=0))
            with suppress(IllConditionedError):
                if is_finite:
                    return here, self._inverse(strict=rough or count < self.cost.m or can_whiten)
            self.may_be_rough = False
        return self._refresh(self._whiten(here), form, rows)

    def _can_factor_rows(self) -> bool:
        """Whitened columns are dense, so a sparse X is whitened only if they take a few megabytes."""
        m, n = self.cost.m, self.data.features
        return m * n <= 2**20 if self.data.is_sparse else min(m, n) <= MAX_ORDER

    def _inverse(self, strict: bool) -> Callable:
        assert self.curvature is not None
        penalty = self.l2 if self.basis is None else self.l2 * self.basis.T @ self.basis
        return self.curvature.inverse(penalty, bool(self.shifts), strict)

    def _shifts(self, here: _Place) -> bool:
        assert self.curvature is not None
        with jax.enable_x64(True):
            bends = self.cost.bends(here.theta, self.cost.blocks[0], np.ones((1, 1)))
        return bool(np.abs(bends).max() < 1e-10 * self.curvature.of_intercepts.sum() / self.cost.m)

    def _whiten(self, here: _Place) -> _Place:
        """Go on in coordinates in which the columns are centred and orthonormal, without those that add nothing."""
        data, n, theta = self.data, self.data.features, here.theta
        space = row_space(data.summary, data.root)
        self.triangle = triangle_of(data.root[:, :n] @ space.basis / np.sqrt(data.weight))
        self.space, self.dependence = space.basis, dependence(data, space)
        self.basis = np.linalg.solve(self.triangle.T, space.basis.T).T
        rows = self.own_cost.rows
        self.cost = LinearCost(data.model, rows._replace(X=(rows.X - data.summary.mean[:n]) @ self.basis), self.outputs)
        self.cost.hyper, self.last = self.own_cost.hyper, None
        # Dropping directions may spoil a point that lay far along them.
        return min(
            self._place(self._from_theta(theta)), self._place(self._from_theta(0 * theta)), key=lambda at: at.cost
        )

    def _from_theta(self, theta: np.ndarray) -> np.ndarray:
        theta = np.atleast_2d(np.asarray(theta, np.float64))
        if self.basis is None:
            return theta
        intercept = theta[:, 0] + theta[:, 1:] @ self.data.summary.mean[: self.data.features]
        return np.column_stack([intercept, theta[:, 1:] @ self.space @ self.triangle.T])

    def _to_theta(self, u: np.ndarray) -> np.ndarray:
        if self.basis is None:
            return u
        slopes = u[:, 1:] @ self.basis.T
        return np.column_stack([u[:, 0] - slopes @ self.data.summary.mean[: self.data.features], slopes])

    def _place(self, u: np.ndarray) -> _Place:
        loss, gradient, worst, curvatures = self.cost.sums(u)
        if self.l2:
            slopes = u[:, 1:] if self.basis is None else u[:, 1:] @ self.basis.T
            loss += self.l2 * np.vdot(slopes, slopes) / 2
            gradient = gradient.copy()
            gradient[:, 1:] += self.l2 * (slopes if self.basis is None else slopes @ self.basis)
        return _Place(u, loss, gradient, worst, curvatures)

    def _point(self, here: _Place) -> Point:
        return Point(self._to_theta(here.theta).reshape(*self.outputs, -1), here.cost / self.data.weight, None)

    def _line_search(self, here: _Place, step: np.ndarray, slope: float) -> _Place | None:
        """The whole step if it lowers the cost enough, or else a shorter one. None if there is no such step."""
        length = 1.0
        for _ in range(MAX_TRIALS if slope > 0 else 0):
            there = self._place(here.theta - length * step)
            rise = there.cost - here.cost
            if rise < -1e-4 * length * slope:
                return there
            if length * slope < 1e-15 * abs(here.cost):
                break
            length *= np.clip(np.nan_to_num(length * slope / (2 * (rise + length * slope))), 0.01, 0.5)
        return None

    def _bound(self, here: _Place, inverse: Callable, is_fresh: bool) -> float:
        """How far above the optimum a point can be, by the Hessian of some of the rows or by the penalty's alone."""
        assert self.curvature is not None
        share = self.curvature.share * (1 if is_fresh else self.curvature.least_share_left(here.curvatures))
        is_whole = self.curvature.form is Form.WHOLE and share > 0
        by_rows = np.vdot(here.gradient, inverse(here.gradient)) / 2 / min(share, 1) if is_whole else np.inf
        if not self.l2 or self.basis is not None:
            return by_rows
        centred = self.curvature.centred(here.gradient)
        of_intercepts = (centred[:, 0] ** 2 / np.maximum(self.curvature.of_intercepts, 1e-300)).sum()
        return min(by_rows, of_intercepts + np.vdot(centred[:, 1:], centred[:, 1:]) / self.l2)

    def _order(self) -> int:
        return self.cost.K * (self.cost.rows.X.shape[1] + 1)

    def _falls_for_ever(self, here: _Place, step: np.ndarray) -> bool:
        """Near an optimum, Newton's step hardly moves any score. Where rows can be split off, it never gets short."""
        z, change = (np.abs(host_scores(theta, self.cost.rows.X)) for theta in (here.theta, step))
        if not (change > np.maximum(0.1, 1e-3 * z)).any():
            return False
        far = self._place(here.theta + 30 / change[change > np.maximum(0.1, 1e-3 * z)].min().clip(1) * step)
        return far.cost <= here.cost + 1e-6 * abs(here.cost)

    def _separable(self, direction: np.ndarray) -> Separable:
        return separable_along(self._to_theta(direction), self.data)

    def _end(self, here: _Place, is_proven: bool, is_out_of_steps: bool, steps: int) -> End:
        notices = self.dependence if self.l2 == 0 else ()
        if self.basis is not None and is_proven:  # θ itself must be able to give those scores
            drift = self.own_cost.sums(self._to_theta(here.theta), False).loss - self.cost.sums(here.theta, False).loss
            notices = (DigitsLost(),) if abs(drift) > 5 * PROVEN * abs(here.cost) + 1e-20 else notices
        if is_proven or DigitsLost() in notices:
            return End(DigitsLost() not in notices, notices)
        if is_out_of_steps:
            return End(False, (*notices, OutOfSteps(steps)) if steps else notices)
        cause = Unverified(self._order()) if self._order() > MAX_ORDER else Stalled("newton", "float64", None)
        return End(False, (*notices, cause))


def separable_along(direction: np.ndarray, data: TrainingData) -> Separable:
    """The notice for a direction in which the cost falls for ever, with the columns that count most in it."""
    by_column = (np.abs(np.atleast_2d(direction)[:, 1:]) * data.summary.deviation[: data.features]).max(axis=0)
    names, strong = data.names, np.count_nonzero(by_column > 0.1 * by_column.max(initial=0))
    return Separable(tuple(names[column] for column in np.argsort(-by_column)[:strong]))


def _corrected(inverse: Callable, pairs: deque, gradient: np.ndarray) -> np.ndarray:
    """H⁻¹∇J, with H made to agree with how the gradient changed over each recent step (the BFGS formula)."""
    amounts = []
    for moved, bent in reversed(pairs):
        amounts.append(np.vdot(moved, gradient) / np.vdot(moved, bent))
        gradient = gradient - amounts[-1] * bent
    step = inverse(gradient)
    if pairs:
        step *= np.vdot(*pairs[-1]) / np.vdot(pairs[-1][1], inverse(pairs[-1][1]))
    for (moved, bent), amount in zip(pairs, reversed(amounts), strict=True):
        step += (amount - np.vdot(bent, step) / np.vdot(moved, bent)) * moved
    return step
