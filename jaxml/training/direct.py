"""Run a direct solver over a grid, and gather what it finds into a result."""

import time

import numpy as np

from jaxml.models.structure import DIRECT
from jaxml.training import stopping
from jaxml.training.combine import each_of, one_for_each_run
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.monitor import Interrupted, Progress, Snapshot
from jaxml.training.result import Execution, Result
from jaxml.training.solver import DirectSolver, End, Point

SECONDS_BETWEEN_NEWS = 0.5  # the monitor hears of each run's end, and of a slow run's steps


def solve(solver: DirectSolver, data: TrainingData, grid: Grid) -> Result:
    began, monitor, keeps_all = time.perf_counter(), data.options.monitor, data.options.keep_params
    snapshot = monitor.begin()
    ways: list[list[Point]] = [[] for _ in range(len(grid))]
    ends = _restore(snapshot, ways, data, grid) if snapshot else {}

    def finished() -> Snapshot:
        """Only a whole grid is saved, since each run may start from what the last one found."""
        if len(ends) < len(ways) or keeps_all or DIRECT in solver.needs or any(e.notices for e in ends.values()):
            return []
        record = [(run, *np.array(point[1:], float)) for run, way in enumerate(ways) for point in way]
        at_optimum = np.array([ends[run].at_optimum for run in range(len(ways))])
        return [grid.values()["l2"], np.array(record), at_optimum, np.array([way[-1].params for way in ways])]

    solving, due = solver.solve(data, grid), began + SECONDS_BETWEEN_NEWS
    try:
        for run, news in () if ends else solving:
            way = ways[run]
            if isinstance(news, End):
                ends[run] = news
            else:
                if way and not keeps_all:
                    way[-1] = way[-1]._replace(params=None)
                way.append(news)
            if isinstance(news, Point) and time.perf_counter() < due:
                continue
            due = time.perf_counter() + SECONDS_BETWEEN_NEWS
            monitor.update(Progress(len(way) - 1, grid.steps, len(ways) - len(ends), len(ways), finished))
    except KeyboardInterrupt:
        if not any(ways):
            raise
        raise Interrupted(_result(solver, data, grid, ways, ends, began)) from None
    finally:
        solving.close()
    return _result(solver, data, grid, ways, ends, began)


def _restore(snapshot: Snapshot, ways: list[list[Point]], data: TrainingData, grid: Grid) -> dict[int, End]:
    """Nothing, unless the snapshot is of this grid on these rows."""
    if len(snapshot) != 4 or not np.array_equal(snapshot[0], grid.values()["l2"]):
        return {}
    _, record, at_optimum, params = snapshot
    hyper, (X, y, w) = {name: values[-1] for name, values in grid.values().items()}, data.rows.on_host()
    if params[-1].shape != np.shape(data.first_start) or not np.isclose(
        data.given_model.with_hyper(hyper).cost(params[-1], X, y, hyper["l2"], w), record[-1, 1], rtol=1e-9
    ):
        return {}
    for run, cost, validation_loss in record.tolist():
        ways[int(run)].append(Point(params[int(run)], cost, None if data.validation is None else validation_loss))
    return {run: End(bool(flag)) for run, flag in enumerate(at_optimum)}


def _result(
    solver: DirectSolver, data: TrainingData, grid: Grid, ways: list[list[Point]], ends: dict[int, End], began: float
) -> Result:
    """After Ctrl-C, it holds only the runs that had begun."""
    runs, settings = [run for run, way in enumerate(ways) if way], grid.settings()
    if len(runs) < len(ways):
        ways, settings = [ways[run] for run in runs], {name: values[runs] for name, values in settings.items()}
    at_optimum, steps = [run in ends and ends[run].at_optimum for run in runs], [len(way) - 1 for way in ways]

    def last(field: str) -> np.ndarray:
        return np.array([getattr(way[-1], field) for way in ways])

    def history(field: str) -> np.ndarray:
        found, length = [[getattr(point, field) for point in way] for way in ways], max(steps) + 1
        for row, stays in zip(found, at_optimum, strict=True):
            row += [row[-1] if stays else row[-1] * np.nan] * (length - len(row))
        return np.array(found, float)

    cost, validated = last("cost"), data.validation is not None
    return Result(
        data.given_model,
        data.classes,
        settings,
        grid.declared,
        grid.listed,
        status=stopping.status(~np.isfinite(cost), np.array(at_optimum)),
        steps=np.array(steps),
        cost=cost,
        params=one_for_each_run([way[-1].params for way in ways]),
        details=each_of([ends[run].details if run in ends else None for run in runs])
        if DIRECT in solver.needs
        else None,
        history=history("cost"),
        history_steps=np.arange(max(steps) + 1),
        execution=Execution(solver.name, "float64", "cpu", solver.path, 0.0, time.perf_counter() - began),
        validation_loss=last("validation_loss") if validated else None,
        validation_history=history("validation_loss") if validated else None,
        params_history=history("params") if data.options.keep_params and any(steps) else None,
        notices=tuple(dict.fromkeys(notice for end in ends.values() for notice in end.notices)),
    )
