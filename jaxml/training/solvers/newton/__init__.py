"""Newton's method, θ := θ − H⁻¹∇J, for a convex model with linear scores.

`plain` has it as the textbook does, for a small table, and `path` takes many values of λ at once on a large one. The
`minimizer` takes any table, and every run that those two give up on. `kinked` adds the L1 penalty.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from jaxml.cores import WAKES_BLAS, equal_parts, single_threaded_blas
from jaxml.models.structure import CONVEX, LINEAR, RIDGE, SMOOTH
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.solver import DETERMINISTIC, ON_HOST, ONE_SCORE, TO_THE_END, DirectSolver, End, Point
from jaxml.training.solvers.newton import path, plain
from jaxml.training.solvers.newton.kinked import KinkedMinimizer
from jaxml.training.solvers.newton.linear_cost import LinearCost
from jaxml.training.solvers.newton.minimizer import Minimizer
from jaxml.training.solvers.newton.row_terms import RUNS
from jaxml.training.solvers.proximal import L1

News = tuple[int, Point | End]


@dataclass(frozen=True)
class Newton(DirectSolver):
    name = "newton"
    path = "Newton's method"
    needs = frozenset({LINEAR, RIDGE, CONVEX, SMOOTH, ON_HOST, DETERMINISTIC, TO_THE_END})

    def solve(self, data: TrainingData, grid: Grid) -> Generator[News]:
        runs = _Runs(data, grid)
        left = np.argsort(-runs.values["l2"], kind="stable").tolist()
        if runs.minimizer.is_cheap and not data.is_sparse and runs.cost.entries <= plain.MOST_ENTRIES:
            left = yield from runs.plainly(left)
        else:
            left = yield from runs.together(left)
        for run in left:
            yield from runs.carefully(run)


@dataclass(frozen=True)
class ProximalNewton(Newton):
    path = "Newton's method, with coordinate descent on a working set"
    settings = (L1,)
    needs = Newton.needs | {ONE_SCORE}

    def solve(self, data: TrainingData, grid: Grid) -> Generator[News]:
        runs = _Runs(data, grid)
        left = yield from runs.with_l1(np.argsort(-runs.values["l1"], kind="stable").tolist())
        for run in left:
            yield from runs.carefully(run)


class _Runs:
    """Each way of taking runs gives their news, and returns those that are left."""

    def __init__(self, data: TrainingData, grid: Grid) -> None:
        self.data, self.grid, self.values, self.minimizer = data, grid, grid.values(), Minimizer(data)
        self.cost = self.minimizer.cost
        self.held = data.validation and LinearCost(data.validation.fewest_rows.on_host(), self.cost.terms)
        self.begun: dict[int, tuple[np.ndarray, int]] = {}  # where a run was left, and after how many steps

    def plainly(self, runs: list[int]) -> Generator[News, None, list[int]]:
        design, left = plain.OnHost(self.cost), []
        for run in runs:
            self.minimizer.objective.use(hyper := self._hyper(run))
            start, grid = np.atleast_2d(self._start(run)), self.grid
            with single_threaded_blas(self.cost.m * start.size**2 > WAKES_BLAS):
                way = None if start.any() else plain.way(design, start, float(hyper["l2"]), grid.steps, grid.tolerance)
            if way is None:
                left.append(run)
                continue
            yield from ((run, point) for point in self._points(*way))
            yield run, End(True)
        return left

    def together(self, runs: list[int]) -> Generator[News, None, list[int]]:
        cost, l2, grid, left = self.cost, self.values["l2"], self.grid, dict.fromkeys(runs)
        penalized = [run for run in runs if l2[run] > 0]
        differ_only_in_l2 = len(grid) == len(grid.axes["l2"])
        rows = path.rows_for_hessian(cost, len(penalized)) if differ_only_in_l2 else 0
        if not rows or grid.steps <= 2 * path.MOST_PASSES or self._start(runs[0]).any():
            return runs
        self.minimizer.objective.use(self._hyper(runs[0]))
        for some in equal_parts(len(penalized), ceil(len(penalized) / RUNS)):
            with single_threaded_blas(), np.errstate(all="ignore"):
                ways = path.ways(cost, l2[penalized[some]], rows, grid.tolerance)
                thetas = np.concatenate([way.thetas for way in ways])
                points = self._points(thetas, [each for way in ways for each in way.costs])
            for run, way in zip(penalized[some], ways, strict=True):
                if way.has_ended or len(way.costs) > 1:
                    yield from ((run, next(points)) for _ in way.costs)
                    self.begun[run] = way.thetas[-1], len(way.costs) - 1
                else:
                    next(points)
                if way.has_ended:
                    yield run, End(True)
                    del left[run]
        return list(left)

    def with_l1(self, runs: list[int]) -> Generator[News, None, list[int]]:
        """Runs go from the largest penalty down, and the first step of each may be to the last one's end."""
        minimizer, l1, grid = KinkedMinimizer(self.minimizer.objective), self.values["l1"], self.grid
        last: list[np.ndarray] = []
        for run in (run for run in runs if l1[run] > 0):
            minimizer.objective.use(self._hyper(run))
            with single_threaded_blas(len(self.cost.shares) > 1), np.errstate(all="ignore"):
                for news in minimizer.minimize([self._start(run), *last], l1[run], grid.steps, grid.tolerance):
                    last = last if isinstance(news, End) else [news.theta]
                    yield run, news if isinstance(news, End) else next(self._points(news.theta[None], [news.cost]))
        return [run for run in runs if l1[run] == 0]

    def carefully(self, run: int) -> Iterator[News]:
        """Runs go from the largest λ down. Where steps are dear, the first step of each is to the last one's end."""
        start, taken = self.begun.get(run) or (self._start(run), 0)
        follow = not self.minimizer.is_cheap
        way = self.minimizer.minimize(start, self._hyper(run), self.grid.steps - taken, self.grid.tolerance, follow)
        if taken:
            next(way)
        for news in way:
            if isinstance(news, Point):
                news = news._replace(validation_loss=self._held_out_losses(np.atleast_2d(news.params)[None])[0])
            yield run, news

    def _hyper(self, run: int) -> dict[str, np.ndarray]:
        return {name: axis[run] for name, axis in self.values.items()}

    def _start(self, run: int) -> np.ndarray:
        return self.data.start(int(self.values["seed"][run]), self.data.options.init)

    def _points(self, thetas: np.ndarray, costs: list[float]) -> Iterator[Point]:
        params = thetas.reshape(len(thetas), *np.shape(self.data.first_start))
        return map(
            Point, params, np.divide(costs, self.data.weight).tolist(), self._held_out_losses(thetas), strict=True
        )

    def _held_out_losses(self, thetas: np.ndarray) -> list:
        if not (self.held and self.data.validation and len(thetas)):
            return [None] * len(thetas)
        return (self.held.losses(thetas) / self.data.validation.weight).tolist()
