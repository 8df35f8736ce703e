"""Drive a grid of runs through the loop from the host: in chunks, in batches, and without the runs that have ended."""

import time
from functools import lru_cache, partial
from math import ceil
from typing import Any

import jax
import numpy as np

from jaxml.errors import InputError
from jaxml.models.parts import half_sum_of_squares, squared_error
from jaxml.precision import full_precision
from jaxml.training import devices, loop
from jaxml.training.compiler import Compiler
from jaxml.training.history import History
from jaxml.training.lbfgs import LBFGS
from jaxml.training.lbfgs import MEMORY as LBFGS_MEMORY
from jaxml.training.loop import DIVERGED, RUNNING, STOPPED, Batches, Clock, Data, Program, Record, State, Trace
from jaxml.training.monitor import Interrupted, Monitor, Progress, Snapshot
from jaxml.training.optimizers import Descent, Optimizer
from jaxml.training.plan import Plan, Shapes, plan
from jaxml.training.problem import Problem
from jaxml.training.result import Execution, Result
from jaxml.training.scaling import scaling_for
from jaxml.training.settings import Grid, Settings
from jaxml.training.spread import spread_for

MAX_STATE = 500_000_000  # numbers held for all runs: their parameters and their optimizer's memory
CONVERGED = {"float64": 1e-6, "float32": 1e-4}  # the scaled gradient, against its start
LBFGS_TOLERANCE = {"float64": 1e-9, "float32": 1e-5}
RECOMPILE_SECONDS = 0.5


class Sweep:
    """Between chunks all state is NumPy on the host, so a grid of any size passes through a device in waves."""

    def __init__(self, problem: Problem, grid: Grid, settings: Settings) -> None:
        self.began = time.perf_counter()
        self.problem, self.grid, self.settings = problem, grid, settings
        lbfgs = settings.optimizer == "lbfgs"
        self.optimizer: Optimizer = LBFGS() if lbfgs else Descent(settings.optimizer, settings.schedule)
        self.tolerance = settings.tolerance
        if lbfgs and self.tolerance is None:
            self.tolerance = (LBFGS_TOLERANCE if problem.model.convex else CONVERGED)[problem.dtype.name]

        in_batches = settings.batch_size is not None and settings.batch_size < len(problem.rows.y)
        self.batch_size = settings.batch_size if in_batches else None
        self.updates = ceil(len(problem.rows.y) / (self.batch_size or np.inf)) or 1  # in a round
        self.last_round = ceil(settings.steps / self.updates)

        data = self._data()
        self.shapes = self._shapes(data)
        self.position = 0, self._fresh_state(settings.init)  # the next round and the state before it, set as one
        every_run = self.shapes._replace(runs=len(grid.l2))
        chosen = devices.choose(settings.device, every_run, self.last_round, data.rows.device)
        self.machine = devices.describe(chosen)
        self.plan = plan(self.shapes, self.machine)
        self.compiler = Compiler(next(device for device in chosen if device.process_index == jax.process_index()))
        self.spread = spread_for(data, self.plan, chosen, self.compiler)
        self.plan = self.spread.confirm(self.plan, self._program(), self.position[1])
        self.history = History(self._trace(self.position[1].record), self.last_round)

    def run(self, monitor: Monitor) -> Result:
        if (snapshot := monitor.begin()) is not None:
            self._restore(snapshot)
        elif self.settings.init is not None:
            self._measure_from_own_start()
        try:
            while self._running().size:
                self._advance()
                monitor.update(self._progress())
        except KeyboardInterrupt:
            if self.position[0] == 0:
                raise
            raise Interrupted(self._result()) from None
        return self._result()

    def _data(self) -> Data:
        problem, held, number = self.problem, self.problem.held, self.problem.dtype.type
        # A target far from zero makes the first gradient huge, and says nothing about how well its spread is fitted.
        spread_of_y = problem.model.loss is squared_error and problem.moments.varies[-1]
        return Data(
            problem.rows if self.batch_size else problem.fewest_rows,
            None if held is None else held.fewest_rows,
            number(problem.moments.weight),
            number(1 if held is None else held.moments.weight),
            scaling_for(problem, decorrelate=isinstance(self.optimizer, LBFGS)),
            number(problem.moments.deviation[-1] if spread_of_y else np.inf),
        )

    def _shapes(self, data: Data) -> Shapes:
        runs, start = len(self.grid.l2), jax.tree.leaves(self.problem.start(0))
        params, one_vector = sum(leaf.size for leaf in start), [leaf.ndim for leaf in start] == [1]
        copies = 2 * LBFGS_MEMORY + 8 if isinstance(self.optimizer, LBFGS) else 4
        if runs * params * copies > MAX_STATE:
            raise InputError(
                f"{runs:,} runs of {params:,} parameters need {runs * params * copies:,} numbers of state, and the "
                f"limit is {MAX_STATE:,}. Use fewer runs or a smaller model."
            )
        return Shapes(
            len(data.rows.y),
            self.problem.features,
            params,
            runs // len(np.unique(self.grid.seed)) if self.batch_size else runs,
            self.problem.dtype.itemsize,
            self.batch_size,
            recorded=2 + params * self.settings.keep_params,
            own_optimizer=not isinstance(self.settings.optimizer, str),
            stops_early=self.tolerance is not None or self.settings.patience is not None,
            linear=self.problem.model.has_linear_scores,
            descent=one_vector and self.settings.optimizer in ("gd", "momentum") and self.batch_size is None,
            bare=data.held is None and self.problem.model.penalty is half_sum_of_squares,
        )

    def _program(self) -> Program:
        return Program(self.problem.model, self.optimizer, self.plan.chunk, self.settings.keep_params)

    def _fresh_state(self, init: Any) -> State:
        def each(value: float, dtype: Any = self.problem.dtype) -> np.ndarray:
            return np.full(len(self.grid.l2), value, dtype)

        dtype, (seeds, which) = self.problem.dtype, np.unique(self.grid.seed, return_inverse=True)
        starts = [self.problem.start(int(seed), init) for seed in seeds]
        point = jax.tree.map(lambda *leaves: np.stack(leaves).astype(dtype)[which], *starts)
        record = Record(point, each(0), None if self.problem.held is None else each(0), each(0), each(0, np.int32))
        with np.errstate(over="ignore"):
            rate, l2 = np.nan_to_num(self.grid.learning_rate).astype(dtype), self.grid.l2.astype(dtype)
        state = State(rate, l2, point, None, record, each(RUNNING, np.int32), each(0, np.int32), each(-np.inf), each(0))
        leaves, structure = jax.tree.flatten(state)
        memory = _memory_shapes(self.optimizer, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves))
        return state._replace(memory=jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), memory))

    def _measure_from_own_start(self) -> None:
        """Take the yardsticks from the model's own start: an `init` near the optimum would set them too fine."""
        own = self._chunk(self._fresh_state(None), 0, 1, self.plan)
        usable = own.status != DIVERGED
        start_cost, start_steepness = (
            np.where(usable, own.start_cost, -np.inf),
            np.where(usable, own.start_steepness, 0),
        )
        self.position = 0, self.position[1]._replace(start_cost=start_cost, start_steepness=start_steepness)

    def _running(self) -> np.ndarray:
        return np.flatnonzero(self.position[1].status == RUNNING)

    def _advance(self) -> None:
        first, state = self.position
        current = self._plan_now(first)
        cuts = [self.last_round // part + 1 for part in (8, 4, 2)] if self.settings.halving else []
        end = min(first + current.chunk, self.last_round + 1, *(cut for cut in cuts if cut > first), 2**31 - 1)
        state = self._chunk(state, first, end, current)
        self.position = end, _drop_worse_half(state) if end in cuts and end > 1 else state

    def _plan_now(self, k: int) -> Plan:
        """Narrower batches once half the runs have ended, if the sweep has been long enough to repay compiling them."""
        runs, left = self.shapes.runs, self.shapes.runs * len(self._running()) / len(self.grid.l2)
        while k * self.plan.round_seconds > RECOMPILE_SECONDS and runs > 1 and left <= ceil(runs / 2):
            runs = ceil(runs / 2)
        if runs == self.shapes.runs:
            return self.plan
        waves = ceil(self.shapes.runs / self.plan.width / self.plan.mesh[0])
        lanes = min(waves, self.machine.cores) if self.plan.platform == "cpu" and self.plan.row_threads == 1 else 1
        return self.plan._replace(width=min(self.plan.width, ceil(runs / lanes / self.plan.mesh[0])))

    def _chunk(self, state: State, first: int, end: int, current: Plan) -> State:
        """Rounds first, ..., end − 1 of every running run. A short batch is filled up with copies of its runs."""
        size, running = current.width * current.mesh[0], np.flatnonzero(state.status == RUNNING)
        groups, jobs = [], []
        for seed in np.unique(self.grid.seed[running]) if self.batch_size else [None]:
            together = running if seed is None else running[self.grid.seed[running] == seed]
            batches = None if seed is None else self._batches(seed, first, end, current.chunk)
            for start in range(0, len(together), size):
                groups.append(together[start : start + size])
                jobs.append(
                    (jax.tree.map(partial(np.take, indices=np.resize(groups[-1], size), axis=0), state), batches)
                )

        tolerance = self.problem.dtype.type(-1 if self.tolerance is None else self.tolerance)
        clock = Clock._make(
            [*np.array([first, end, self.settings.steps], np.int32), tolerance, np.int32(self.settings.patience or 0)]
        )
        program, state = self._program(), jax.tree.map(np.copy, state)
        for runs, (advanced, trace) in zip(groups, self.spread.advance(program, current, jobs, clock), strict=True):
            self.history.write(runs, first, end, trace)
            for whole, part in zip(jax.tree.leaves(state), jax.tree.leaves(advanced), strict=True):
                whole[runs] = part[: len(runs)]
        return state

    def _batches(self, seed: int, first: int, end: int, capacity: int) -> Batches:
        """The order of the rows depends on the seed and the epoch alone."""
        assert self.batch_size is not None
        rows, order = self.shapes.rows, np.full((capacity, self.updates * self.batch_size), -1, np.int32)
        for epoch in range(first, end):
            order[epoch - first, :rows] = np.random.default_rng([seed, epoch + 1]).permutation(rows)
        return Batches(order.reshape(capacity, self.updates, -1), np.int32(rows))

    def _trace(self, record: Record) -> Trace:
        return Trace(record.cost, record.held_loss, record.params if self.settings.keep_params else None)

    def _steps(self, rounds: Any) -> Any:
        return np.minimum(np.asarray(rounds, np.int64) * self.updates, self.settings.steps)

    def _progress(self) -> Progress:
        k, state = self.position

        def snapshot() -> Snapshot:
            return [np.array(k), *jax.tree.leaves((state, self.history.until(k)))]

        return Progress(int(self._steps(k - 1)), self.settings.steps, len(self._running()), len(state.l2), snapshot)

    def _restore(self, snapshot: Snapshot) -> None:
        k = int(snapshot[0])
        like, structure = jax.tree.flatten((self.position[1], self.history.until(k)))
        if [(a.shape, a.dtype) for a in like] != [(a.shape, a.dtype) for a in snapshot[1:]]:
            raise InputError("The checkpoint does not fit this sweep, so it cannot be resumed. Start afresh.")
        state, history = jax.tree.unflatten(structure, snapshot[1:])
        jax.tree.map(np.copyto, self.history.until(k), history)
        self.position = k, state

    def _result(self) -> Result:
        state, settings = self.position[1], self.settings
        record, threshold = state.record, settings.tolerance or CONVERGED[self.problem.dtype.name]
        with np.errstate(all="ignore"):
            # A run that ends at over twice its starting cost has failed too, even if it never overflowed.
            diverged = (state.status == DIVERGED) | loop.has_risen(record.cost, state.start_cost, 1)
            converged = ~diverged & (record.steepness <= threshold * state.start_steepness)

        def if_converged(leaf: np.ndarray) -> np.ndarray:
            return np.where(converged.reshape(-1, *[1] * (leaf.ndim - 1)), leaf, np.nan)

        cut_short = self.shapes.stops_early or self._running().size > 0
        end = state.last_round.max() if cut_short else self.last_round
        rounds, history = self.history.finish(state.last_round, end, jax.tree.map(if_converged, self._trace(record)))
        compressed = self.shapes.rows < len(self.problem.rows.y)
        seconds = time.perf_counter() - self.began - self.compiler.seconds
        path = "rows kept on the device, " * bool(self.problem.rows.device) + "compressed rows, " * compressed
        path += self.plan.describe()
        return Result(
            self.problem.model,
            self.problem.classes,
            *self.grid,
            status=np.where(diverged, "diverged", np.where(converged, "converged", "unconverged")),
            steps=self._steps(record.round),
            cost=record.cost,
            params=record.params,
            history=history.cost,
            history_steps=self._steps(rounds),
            validation_loss=record.held_loss,
            validation_history=history.held_loss,
            params_history=history.params,
            execution=Execution(
                settings.optimizer_name,
                self.problem.dtype.name,
                self.plan.platform,
                path,
                self.compiler.seconds,
                seconds,
            ),
        )


@lru_cache(maxsize=64)
def _memory_shapes(optimizer: Optimizer, structure: Any, leaves: tuple) -> Any:
    state = structure.unflatten(jax.ShapeDtypeStruct(*leaf) for leaf in leaves)
    with full_precision():
        return jax.eval_shape(partial(loop.fresh_memory, optimizer), state)


def _drop_worse_half(state: State) -> State:
    running = np.flatnonzero(state.status == RUNNING)
    scores = state.record.cost if state.record.held_loss is None else state.record.held_loss
    status = np.array(state.status)
    status[running[np.argsort(scores[running], kind="stable")[ceil(len(running) / 2) :]]] = STOPPED
    return state._replace(status=status)
