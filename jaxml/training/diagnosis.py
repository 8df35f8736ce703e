"""After the loop: check that a run that looks converged is at the optimum, and say what went wrong with the others."""

from dataclasses import replace

import numpy as np

from jaxml.cores import single_threaded_blas
from jaxml.models.parts import host_scores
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
from jaxml.training.solvers.newton import Newton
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
        minimizer = None
        for group in groups_by(result.settings, [setting.name for setting in model.settings]):
            if not (group := group[~diverged[group]]).size:
                continue
            lowest = group[result.cost[group].argmin()]
            may_separate = LOG_LOSS in model.structure and result.l2[lowest] == 0
            if may_separate and _classes_every_row_rightly(result.params[lowest], result.cost[lowest], data):
                at_optimum[group] = False
                notices.append(separable_along(result.params[lowest], data))
            elif at_optimum[group].any() or (may_separate and solver.seeks_optimum):
                minimizer = minimizer or Minimizer(data)
                with single_threaded_blas():
                    at_optimum[group] &= _are_near_optimum(minimizer, result, group, lowest, grid, notices)
    if solver.seeks_optimum and CONVEX in model.structure and not (grid.patience or data.options.halving or notices):
        notices += _why_short(result.steps[~at_optimum & ~diverged], result.execution.dtype, data, grid)
    return replace(result, status=stopping.status(diverged, at_optimum)).noting(*notices)


def _are_near_optimum(
    minimizer: Minimizer, result: Result, group: np.ndarray, lowest: int, grid: Grid, notices: list[Notice]
) -> np.ndarray:
    data, hyper = minimizer.data, {name: values[lowest] for name, values in result.settings.items()}
    share = max(NEAR_ENOUGH[result.execution.dtype], grid.tolerance or 0)
    *points, end = minimizer.minimize(result.params[lowest], hyper, CHECK_STEPS, share / 10)
    assert isinstance(end, End) and isinstance(points[0], Point) and isinstance(points[-1], Point)
    for notice in end.notices:
        if isinstance(notice, Separable | DigitsLost):
            notices.append(notice)
            return np.zeros(len(group), bool)
        if isinstance(notice, RankDeficient) and grid.solver.seeks_optimum:
            notices.append(replace(notice, is_minimum_norm=False))
    # An optimum of nearly zero is measured against the cost of a fit that has learned nothing.
    optimum, costs, spread = points[-1].cost, result.cost[group], data.summary.deviation[data.features :]
    idle = (spread**2).sum() / 2 if data.model.is_least_squares else result.history[group, 0].max()
    allowed = share * max(abs(optimum), share * abs(idle - optimum)) + 1e-28 * idle
    if abs(points[0].cost - result.cost[lowest]) > allowed / 30:  # the loop's own costs have too few digits to judge by
        costs = np.array([minimizer.objective.at(result.params[run]).cost for run in group]) / data.weight
    return costs - optimum <= allowed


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
