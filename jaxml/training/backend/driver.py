"""Drive a grid of runs through the loop from the host: in chunks, in batches, and without the runs that have ended."""

import time
from functools import partial
from math import ceil
from types import TracebackType
from typing import Any, Self

import jax
import numpy as np

from jaxml.models.params import with_features
from jaxml.settings import groups_by, undecidable
from jaxml.training import loop, stopping
from jaxml.training.backend import start
from jaxml.training.backend.backend import Chunk
from jaxml.training.backend.history import History
from jaxml.training.backend.order import Orders
from jaxml.training.backend.plan import rung
from jaxml.training.backend.planner import Planner
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.monitor import Interrupted, Progress, Snapshot
from jaxml.training.notices import WidenedToFloat64
from jaxml.training.result import Execution, Result
from jaxml.training.solver import SteppingSolver
from jaxml.training.state import Batches, Clock, Runs
from jaxml.training.stopping import BLOWN_UP, RUNNING, STOPPED

RECOMPILE_SECONDS = 0.5


class Driver:
    """Between chunks the runs are NumPy arrays on the host, so a grid of any size passes through a device in turns.

    In a `with` block, it goes on from the monitor's snapshot, and turns Ctrl-C into the result so far.
    """

    def __init__(self, data: TrainingData, grid: Grid) -> None:
        assert isinstance(grid.solver, SteppingSolver)
        self.began, self.data, self.grid, self.values = time.perf_counter(), data, grid, grid.values()
        self.solver, self.is_random = grid.solver, data.given_model.is_random(self.values)
        self.tolerance = grid.tolerance
        if self.tolerance is None:
            self.tolerance = self.solver.default_tolerance(data.given_model, data.dtype)

        self.shapes = start.shapes_of(data, grid, self.tolerance)
        self.last_round = ceil(grid.steps / self.shapes.updates)
        self.cuts = [self.last_round // part + 1 for part in (8, 4, 2)] if data.options.halving else []
        planner: Planner = data.options.planner or Planner()
        home = data.rows.device if self.shapes.rows == len(data.rows) else None
        devices, self.advice = planner.devices(data.options.device, self.shapes, len(grid), self.last_round, home)
        self.machine = planner.machine(devices)
        plan = planner.plan(self.shapes, self.machine)
        plan = plan._replace(compressed=self.shapes.rows < len(data.rows), resident=data.rows.device is not None)

        shared = start.shared_data(data, self.solver, self.shapes.batch_size is not None, plan.columns)
        program, runs = start.program_and_runs(data, grid, self.values, plan.columns)
        self.position = 0, runs  # the next round and the runs before it, which Ctrl-C must find set together
        self.backend = planner.backend(plan)(shared, plan, devices, program, runs)
        self.orders = Orders(self.shapes, self.backend.plan)
        self.history = History(program.trace(runs.standing.kept), self.last_round)

    def __enter__(self) -> Self:
        snapshot = self.data.options.monitor.begin()
        if not (snapshot and self._restore(snapshot)) and self.data.options.init is not None:
            self._measure_from_own_start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt) and self.position[0]:
            raise Interrupted(self.result()) from None

    def is_running(self) -> bool:
        return self._running().size > 0

    def advance(self, chunk: Chunk) -> None:
        """Take every running run through one more chunk of rounds, and tell the monitor."""
        first, runs = self.position
        end = self._end_of_chunk(first)
        runs = self._chunk(chunk, runs, first, end, self._width(first))
        self.position = end, self._drop_worse_half(runs) if end in self.cuts and end > 1 else runs
        self.data.options.monitor.update(self._progress())

    def result(self) -> Result:
        data, grid, plan, standing = self.data, self.grid, self.backend.plan, self.position[1].standing
        kept, threshold = standing.kept, grid.tolerance or self.solver.converged_below(data.dtype)
        status = stopping.status(*stopping.judge(standing, threshold))

        def if_converged(leaf: np.ndarray) -> np.ndarray:
            return np.where((status == "converged").reshape(-1, *[1] * (leaf.ndim - 1)), leaf, np.nan)

        def own(params: Any) -> Any:
            """Without the weights of the columns that only fill."""
            return with_features(params, data.features) if plan.columns and params is not None else params

        end = standing.last_round.max() if self.shapes.stops_early or self.is_running() else self.last_round
        after = jax.tree.map(if_converged, self.backend.program.trace(kept))
        rounds, history = self.history.finish(standing.last_round, end, after)
        compiling = self.backend.compiler.seconds
        times = compiling, time.perf_counter() - self.began - compiling
        widened = tuple([*data.names, "y"][min(j, data.features)] for j in data.lost_in_float32)
        return Result(
            data.given_model,
            data.classes,
            grid.settings(),
            grid.declared,
            grid.listed,
            status=status,
            steps=self._steps(kept.round),
            cost=kept.cost,
            params=own(kept.params),
            history=history.cost,
            history_steps=self._steps(rounds),
            validation_loss=kept.validation_loss,
            validation_history=history.validation_loss,
            params_history=own(history.params),
            execution=Execution(self.solver.name, data.dtype.name, plan.platform, plan.describe(), *times, plan),
            notices=(WidenedToFloat64(widened),) if widened else self.advice,
        )

    def _end_of_chunk(self, first: int) -> int:
        return min(first + self.backend.plan.chunk, self.last_round + 1, *(cut for cut in self.cuts if cut > first))

    def _running(self) -> np.ndarray:
        return np.flatnonzero(self.position[1].standing.status == RUNNING)

    def _one_round_from(self, runs: Runs) -> Any:
        return self._chunk(loop.chunk, runs, 0, 1, self.backend.plan.width).standing

    def _measure_from_own_start(self) -> None:
        """Runs are measured against the model's own start: an `init` near the optimum would set the bar too fine."""
        own = self._one_round_from(
            self.position[1]._replace(
                params=start.starts(self.data, self.values["seed"], None, self.backend.plan.columns)
            )
        )
        usable, runs = own.status != BLOWN_UP, self.position[1]
        standing = runs.standing._replace(
            start_cost=np.where(usable, own.start_cost, -np.inf),
            start_gradient_norm=np.where(usable, own.start_gradient_norm, 0),
        )
        self.position = 0, runs._replace(standing=standing)

    def _width(self, k: int) -> int:
        """Narrower batches once half the runs have ended, if the sweep has been long enough to repay compiling them."""
        plan, runs = self.backend.plan, self.shapes.runs
        left = runs * len(self._running()) / len(self.grid)
        while k * plan.round_seconds > RECOMPILE_SECONDS and runs > 1 and left <= ceil(runs / 2):
            runs = ceil(runs / 2)
        if runs == self.shapes.runs:
            return plan.width
        turns = ceil(self.shapes.runs / plan.width / plan.mesh[0])
        threads = min(turns, self.machine.cores) if plan.platform == "cpu" and plan.row_threads == 1 else 1
        return min(plan.width, rung(ceil(runs / threads / plan.mesh[0]), 1))

    def _chunk(self, chunk: Chunk, runs: Runs, first: int, end: int, width: int) -> Runs:
        """Rounds first, ..., end − 1 of every running run. A short batch is filled up with copies of its runs."""
        size, running = width * self.backend.plan.mesh[0], np.flatnonzero(runs.standing.status == RUNNING)
        seeds, groups, jobs = self.values["seed"][running], [], []
        for seed in np.unique(seeds) if self.shapes.batch_size else [None]:
            together = running if seed is None else running[seeds == seed]
            batches = None if seed is None else self._batches(seed, first, end)
            for begin in range(0, len(together), size):
                groups.append(together[begin : begin + size])
                jobs.append(
                    (jax.tree.map(partial(np.take, indices=np.resize(groups[-1], size), axis=0), runs), batches)
                )
        if self.shapes.batch_size and running.size:
            self.orders.begin(int(seeds.min()), self._epochs(end, self._end_of_chunk(end)), busy_cores=len(jobs))

        tolerance = self.data.dtype.type(-1 if self.tolerance is None else self.tolerance)
        rounds = np.array([first, end, self.grid.steps, self.last_round], np.int32)
        is_judged = np.int32(not self.shapes.batch_size or end > self.last_round or end in self.cuts)
        clock = Clock._make([*rounds, tolerance, np.int32(self.grid.patience or 0), is_judged])
        runs = jax.tree.map(np.copy, runs)
        for group, (advanced, trace) in zip(groups, self.backend.advance(chunk, jobs, clock), strict=True):
            self.history.write(group, first, end, trace)
            for whole, part in zip(jax.tree.leaves(runs), jax.tree.leaves(advanced), strict=True):
                whole[group] = part[: len(group)]
        return runs

    def _batches(self, seed: int, first: int, end: int) -> Batches:
        order = self.orders.of(int(seed), self._epochs(first, end))
        key = np.int64(seed) if self.is_random else None
        return Batches(order, np.int32(self.shapes.updates), np.int32(self.shapes.rows), key)

    def _epochs(self, first: int, end: int) -> range:
        """Those of some rounds that take steps. The last only finds the cost."""
        return range(first, min(end, self.last_round))

    def _drop_worse_half(self, runs: Runs) -> Runs:
        """Among each set of runs that can be ranked against each other."""
        kept, status = runs.standing.kept, np.array(runs.standing.status)
        losses = kept.cost if kept.validation_loss is None else kept.validation_loss
        for group in groups_by(self.values, undecidable(self.grid.declared, kept.validation_loss is not None)):
            running = group[status[group] == RUNNING]
            status[running[np.argsort(losses[running], kind="stable")[ceil(len(running) / 2) :]]] = STOPPED
        return runs._replace(standing=runs.standing._replace(status=status))

    def _steps(self, rounds: Any) -> Any:
        return np.minimum(np.asarray(rounds, np.int64) * self.shapes.updates, self.grid.steps)

    def _progress(self) -> Progress:
        k, runs = self.position

        def snapshot() -> Snapshot:
            return [np.array(k), *jax.tree.leaves(self._stored(runs, k))]

        return Progress(int(self._steps(k - 1)), self.grid.steps, len(self._running()), len(self.grid), snapshot)

    def _stored(self, runs: Runs, k: int) -> tuple:
        """What a checkpoint holds, in the order that its format fixes."""
        rate = runs.hyper.get("learning_rate", np.zeros_like(runs.hyper["l2"]))
        return rate, runs.hyper["l2"], runs.params, runs.solver_state, runs.standing, self.history.until(k)

    def _refilled(self, stored: np.ndarray, like: np.ndarray) -> np.ndarray:
        """A snapshot may have been made with more or fewer of the columns that only fill."""
        own, now = self.data.features, self.backend.plan.columns or self.data.features
        has_columns = self.shapes.takes_zero_columns and like.shape[-1:] == (now + 1,)
        if has_columns and stored.shape != like.shape and stored.ndim and stored.shape[-1] > own:
            return with_features(with_features(stored, own), now)
        return stored

    def _restore(self, snapshot: Snapshot) -> bool:
        """Go on from a snapshot, if it is of these runs on these rows. Another release may have run other loops."""
        if snapshot[0].ndim:
            return False
        k, fresh = int(snapshot[0]), self.position[1]
        like, structure = jax.tree.flatten(self._stored(fresh, k))
        parts = list(map(self._refilled, snapshot[1:], like, strict=False))
        if len(like) != len(snapshot) - 1 or [(a.shape, a.dtype) for a in parts] != [(a.shape, a.dtype) for a in like]:
            return False
        rate, l2, params, solver_state, standing, history = jax.tree.unflatten(structure, parts)
        here, sound = (
            self._one_round_from(fresh._replace(params=standing.kept.params)).kept,
            standing.status != BLOWN_UP,
        )
        measured = sound & (standing.status == RUNNING) & np.isfinite(standing.kept.gradient_norm)
        same_rows = np.allclose(here.cost[sound], standing.kept.cost[sound], rtol=1e-5, atol=0) and np.allclose(
            (here.gradient_norm / standing.start_gradient_norm)[measured],
            (standing.kept.gradient_norm / standing.start_gradient_norm)[measured],
            atol=1e-4,
        )
        if not (same_rows and np.array_equal(rate, like[0]) and np.array_equal(l2, like[1])):
            return False
        jax.tree.map(np.copyto, self.history.until(k), history)
        self.position = k, Runs(fresh.hyper, params, solver_state, standing)
        return True
