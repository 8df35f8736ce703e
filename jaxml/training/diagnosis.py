"""After the loop: check that a run that looks converged is at the optimum, and say what went wrong with the others."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from jaxml.cores import WAKES_BLAS, single_threaded_blas
from jaxml.models.parts import Hyper, host_scores
from jaxml.models.structure import CONVEX, LINEAR, LOG_LOSS, RIDGE
from jaxml.notice import Notice
from jaxml.settings import groups_by
from jaxml.training import stopping
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.notices import DigitsLost, Diverged, OutOfSteps, RankDeficient, Separable, Stalled
from jaxml.training.result import Result
from jaxml.training.selection.stable_rate import starting_stable_rate
from jaxml.training.solver import DETERMINISTIC, TO_THE_END, End, Point
from jaxml.training.solvers.newton import Newton, on_device, plain
from jaxml.training.solvers.newton.minimizer import Minimizer, separable_along

NEAR_ENOUGH = {"float64": 1e-6, "float32": 1e-4}  # to the optimum's cost, as a share of it
CHECK_STEPS = 200


def confirmed(result: Result, data: TrainingData, grid: Grid) -> Result:
    """A small gradient can hide a long, flat valley. So Newton's method goes on from the best run of each cost."""
    model, solver = data.model, grid.solver
    at_optimum, diverged = result.status == "converged", result.status == "diverged"
    notices: list[Notice] = []
    has_own_penalty = any(setting.section == "model" for setting in solver.settings)
    if {LINEAR, RIDGE, CONVEX} <= model.structure and not has_own_penalty:
        check, order = _Check(data, grid, notices), result.params[0].size
        for group in groups_by(result.settings, [setting.name for setting in model.settings]):
            if not (group := group[~diverged[group]]).size:
                continue
            lowest = group[result.cost[group].argmin()]
            may_separate = LOG_LOSS in model.structure and result.l2[lowest] == 0
            if may_separate and _classes_every_row_rightly(result.params[lowest], result.cost[lowest], data):
                at_optimum[group] = False
                notices.append(separable_along(result.params[lowest], data))
            elif at_optimum[group].any() or (may_separate and solver.seeks_optimum):
                with single_threaded_blas(max(len(data.rows), order) * order**2 > WAKES_BLAS):
                    at_optimum[group] &= check.are_near_optimum(result, group, lowest)
    if solver.seeks_optimum and CONVEX in model.structure and not (grid.patience or data.options.halving or notices):
        notices += _why_short(result.steps[~at_optimum & ~diverged], result.execution.dtype, data, grid)
    return replace(result, status=stopping.status(diverged, at_optimum)).noting(*notices)


class _Check:
    """Newton's method on one table, from the ends of runs. It adds what it finds to `notices`."""

    def __init__(self, data: TrainingData, grid: Grid, notices: list[Notice]) -> None:
        self.data, self.grid, self.notices = data, grid, notices

    @cached_property
    def minimizer(self) -> Minimizer:
        return Minimizer(self.data)

    def are_near_optimum(self, result: Result, group: np.ndarray, lowest: int) -> np.ndarray:
        data, hyper = self.data, {name: values[lowest] for name, values in result.settings.items()}
        share = max(NEAR_ENOUGH[result.execution.dtype], self.grid.tolerance or 0)
        if (found := self._cost_and_optimum(result.params[lowest], hyper, share / 10)) is None:
            return np.zeros(len(group), bool)
        # An optimum of nearly zero is measured against the cost of a fit that has learned nothing.
        (cost, optimum), costs, spread = found, result.cost[group], data.summary.deviation[data.features :]
        idle = (spread**2).sum() / 2 if data.model.is_least_squares else result.history[group, 0].max()
        allowed = share * max(abs(optimum), share * abs(idle - optimum)) + 1e-28 * idle
        if abs(cost - result.cost[lowest]) > allowed / 30:  # the loop's own costs have too few digits to judge by
            (objective := self.minimizer.objective).use(hyper)
            costs = np.array([objective.at(result.params[run]).cost for run in group]) / data.weight
        return costs - optimum <= allowed

    def _cost_and_optimum(self, theta: np.ndarray, hyper: Hyper, tolerance: float) -> tuple[float, float] | None:
        """J in float64, at θ and at its least. None if there is no optimum that θ could hold."""
        if on_device.suits(data := self.data):
            design = on_device.OnDevice(data, hyper)
            if way := plain.way(design, np.atleast_2d(theta), float(hyper["l2"]), CHECK_STEPS, tolerance):
                return way[1][0] / data.weight, way[1][-1] / data.weight
        *points, end = self.minimizer.minimize(theta, hyper, CHECK_STEPS, tolerance)
        assert isinstance(end, End) and isinstance(points[0], Point) and isinstance(points[-1], Point)
        for notice in end.notices:
            if isinstance(notice, Separable | DigitsLost):
                self.notices.append(notice)
                return None
            if isinstance(notice, RankDeficient) and self.grid.solver.seeks_optimum:
                self.notices.append(replace(notice, is_minimum_norm=False))
        return points[0].cost, points[-1].cost


def _classes_every_row_rightly(theta: np.ndarray, cost: float, data: TrainingData) -> bool:
    """Whether each row's own class has a positive score, and every other class a negative one."""

    def holds_for(some: slice) -> bool:
        X, y, _ = data.rows.on_host(some)
        z = host_scores(np.atleast_2d(theta), X)
        own = y[:, None] == (np.arange(len(theta)) if theta.ndim == 2 else 1)
        return bool((np.where(own, z, -z) > 0).all())

    return holds_for(slice(0, None, max(len(data.rows) // 256, 1))) and holds_for(slice(None))


def _why_short(steps: np.ndarray, dtype: str, data: TrainingData, grid: Grid) -> list[Notice]:
    if not steps.size or not grid.steps:
        return []
    if steps.max() >= grid.steps - 30:  # a line search may have turned the last few down
        return [OutOfSteps(grid.steps)]
    can_use_newton = Newton.needs <= data.model.structure | data.job | {DETERMINISTIC, TO_THE_END}
    return [Stalled(grid.solver.name, dtype, "newton" if can_use_newton and not grid.solver.takes("l1") else None)]


def explained(result: Result, data: TrainingData, grid: Grid) -> Result:
    """With advice on any runs that diverged. A search for a rate tries too large a one on purpose, and gets none."""
    diverged = result.status == "diverged"
    if not diverged.any() or (grid.searches("learning_rate") and not diverged.all()):
        return result
    if result.stable_rate is None and grid.solver.follows_gradient:
        result = replace(result, stable_rate=starting_stable_rate(data, grid))
    first = np.flatnonzero(diverged)[np.nan_to_num(result.learning_rate[diverged]).argmin()]
    rate, stable = float(result.learning_rate[first]), result.stable_rate if grid.solver.follows_gradient else None
    size = np.hypot(data.summary.mean, data.summary.deviation)[: data.features]
    return result.noting(
        Diverged(
            None if np.isnan(rate) else rate,
            int(result.steps[first]),
            int(diverged.sum()),
            len(result),
            stable if stable is not None and np.isfinite(stable) else None,
            features_are_large=bool(size.max(initial=0) > 5),
        )
    )
