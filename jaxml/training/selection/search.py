"""Run some grids, searching along any axis that is "auto", and join what they give."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from jaxml.training.combine import concatenate, side_by_side
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.monitor import Interrupted
from jaxml.training.result import Result
from jaxml.training.selection import penalty, rate
from jaxml.training.selection.stable_rate import starting_stable_rate

Fit = Callable[[Grid], Result]
MAX_PASSES = 6


def over_grids(
    fit: Fit, grids: Sequence[Grid], data: TrainingData, finish: Callable[[Result, TrainingData, Grid], Result]
) -> Result:
    results: list[Result] = []
    try:
        for grid in grids:
            results.append(finish(_searched(fit, grid, data), data, grid))
    except Interrupted as stop:
        raise Interrupted(side_by_side(_with_unfinished(results, stop.result))) from None
    return side_by_side(results)


def _searched(fit: Fit, grid: Grid, data: TrainingData) -> Result:
    if grid.searches("l2"):
        attempt = partial(_searched, fit, data=data)
        return _passes(attempt, grid, "l2", penalty.first_values(data, grid), partial(penalty.next_values, data=data))
    if grid.searches("learning_rate"):
        stable = starting_stable_rate(data, grid) if grid.solver.step_grows_with_gradient else None
        first, further = rate.first_rates(stable, data), partial(rate.next_rates, data=data)
        return replace(_passes(fit, grid, "learning_rate", first, further), stable_rate=stable)
    return fit(grid)


def _passes(fit: Fit, grid: Grid, name: str, first: np.ndarray, further: Callable[[Result], np.ndarray]) -> Result:
    """Every run that was tried, in rising order of the setting."""
    grid = replace(grid, listed=(*grid.listed, name))
    result = fit(grid.over(**{name: first}))
    for _ in range(MAX_PASSES - 1):
        if not (values := further(result)).size:
            break
        try:
            result = concatenate([result, fit(grid.over(**{name: values}))])
        except Interrupted as stop:
            raise Interrupted(concatenate(_with_unfinished([result], stop.result))) from None
    return result.take(np.argsort(result.settings[name], kind="stable"))


def _with_unfinished(finished: list[Result], unfinished: Result) -> list[Result]:
    """One fold of a cross-validation cannot stand beside finished means over the folds."""
    if finished and (finished[0].params is None) != (unfinished.params is None):
        return finished
    return [*finished, unfinished]
