"""The loop on a CPU's cores: each takes a batch of runs or, where steps are long, a share of the rows."""

from dataclasses import replace
from functools import partial, reduce
from math import ceil
from typing import Any

import numpy as np

from jaxml.cores import in_parallel
from jaxml.models import Model
from jaxml.models.parts import Hyper, Params
from jaxml.training.backend import plan as plans
from jaxml.training.backend.backend import Backend, Chunk, Job, entry, joined
from jaxml.training.backend.evaluate import Sums, add, sums
from jaxml.training.backend.ladder import CACHED_ROWS, ONE_BLOCK_ROWS, on_ladder
from jaxml.training.backend.plan import FUSED_BLOCK, Machine, Plan, Shapes
from jaxml.training.state import Clock, Data, Runs, Trace
from jaxml.training.stopping import RUNNING

CHUNK_SECONDS = 0.25  # between chances to show progress, checkpoint or stop, at which the threads wait for each other
LIBRARY_MULTIPLICATIONS = 7000  # in one product
BLOCK_BYTES = 300_000  # of X: a block is copied and turned round inside one core's cache, which may have only 512 kB


def plan(shapes: Shapes, machine: Machine) -> Plan:
    """A block's scores and rows stay in one core's cache."""
    alone, scores = machine.devices == 1, shapes.scores
    reading = shapes.rows * shapes.features * shapes.itemsize / plans.BYTES_PER_SECOND
    work = plans.core_seconds(shapes) * shapes.runs + (reading if reading > 1e-4 else 0)  # a smaller table is cached
    mesh = plans.mesh_for(shapes, machine, work)
    row_threads = _row_threads(shapes, machine, work) if alone else 1
    rows = ceil(shapes.rows / (row_threads * mesh[1]))
    seconds = work / min(machine.cores, shapes.runs * row_threads) + plans.SECONDS_PER_STEP * shapes.updates

    workers = machine.cores if alone and row_threads == 1 else mesh[0]
    width, turns = plans.widths(shapes.runs, workers, (512 if (shapes.batch_size or rows) <= 128 else 256) // scores)
    longest = _longest_block(shapes, width)
    is_narrow = alone and _is_narrow(shapes, width)
    if rows > longest and scores == 1 and not is_narrow:
        width = max(width, 2)  # a product with two vectors, one of them idle, beats XLA's product with one
    block = plans.block_for(rows, longest, shapes.itemsize)

    room = plans.CHUNK_NUMBERS / plans.numbers_per_round(shapes, width)
    chunk = plans.power_of_two(min(CHUNK_SECONDS / seconds * min(turns, 4), room))
    tiny = rows <= block and (width == 1 or (width <= 32 and block <= FUSED_BLOCK and shapes.features <= 128))
    fused = alone and tiny and scores == 1 and shapes.batch_size is None
    exact = Plan(machine.platform, width, block, chunk, row_threads, mesh, fused, seconds)
    if is_narrow:
        exact = exact._replace(block=FUSED_BLOCK, fused=True, counted=True)
    chosen = on_ladder(exact, shapes) if alone and (shapes.built_in or shapes.linear) else exact
    if alone and not is_narrow and _repays_library(chosen, shapes, is_one_block=rows <= chosen.block):
        chosen = chosen._replace(library=True, fused=False)
    return chosen._replace(transposed=alone and _is_better_transposed(chosen, shapes))


def _repays_library(plan: Plan, shapes: Shapes, is_one_block: bool) -> bool:
    """Whether a step's products are large enough to repay dispatching each of its operations."""
    vectors, columns = plan.width * shapes.scores, (plan.columns or shapes.features) + 1
    if shapes.linear and is_one_block and shapes.batch_size is None:
        return vectors > 1 and not plans.is_small_product(vectors, plan.block, columns, shapes.itemsize)
    return vectors > 1 and vectors * columns * (shapes.batch_size or plan.block) >= LIBRARY_MULTIPLICATIONS


def _longest_block(shapes: Shapes, width: int) -> int:
    """Few scores need many rows to repay a block's dispatch. Many scores repay the reading of a block of any size."""
    scores, fitting = width * shapes.scores, BLOCK_BYTES / max(shapes.features * shapes.itemsize, 1)
    if scores <= 8 and shapes.features <= 64:
        return 2048
    is_bound_by_reading = shapes.linear and 1 < scores <= 32 and shapes.rows > ONE_BLOCK_ROWS
    return 256 if is_bound_by_reading and fitting < 512 else 512


def _is_better_transposed(plan: Plan, shapes: Shapes) -> bool:
    """Fused code has no library to turn a block round, and the library is slow at it for short rows of float32."""
    is_short = shapes.itemsize == 4 and (plan.columns or shapes.features) < 64
    return shapes.linear and shapes.batch_size is None and (plan.fused or is_short)


def _is_narrow(shapes: Shapes, width: int) -> bool:
    """Whether the rows need several fused blocks, and have so few numbers that dispatching would be most of a step."""
    is_plain = shapes.fusable and shapes.linear and shapes.takes_zero_columns and shapes.batch_size is None
    if not (is_plain and shapes.scores == 1 and (shapes.rows <= CACHED_ROWS or width <= 2)):
        return False
    if width > 4:
        return shapes.rows > ONE_BLOCK_ROWS and width <= 16 and width * shapes.features * shapes.itemsize <= 512
    is_one_block = shapes.rows <= (ONE_BLOCK_ROWS if width == 1 else FUSED_BLOCK)
    return not is_one_block and shapes.features <= min(128 // width, 48)


def _row_threads(shapes: Shapes, machine: Machine, work: float) -> int:
    """Rows are shared out where sharing the runs would leave each core too narrow a product to pay for reading them."""
    can_split = shapes.batch_size is None and not shapes.own_optimizer and shapes.rows >= 4096
    too_narrow = shapes.runs * shapes.scores < 64 * machine.cores or shapes.runs < machine.cores
    if not (can_split and too_narrow and work > plans.SHARED_STEP_SECONDS):
        return 1
    return min(machine.cores, ceil(2 * work / plans.SHARED_STEP_SECONDS), shapes.rows // 2048)


class RunsOverThreads(Backend):
    """Each thread advances a batch of runs on all the rows."""

    def advance(self, chunk: Chunk, jobs: list[Job], clock: Clock) -> list[tuple[Runs, Trace]]:
        def one(job: Job) -> tuple[Runs, Trace]:
            args = job[0], self.data, clock, job[1]
            return self.compiler.call(entry, (chunk, self.program), *args, fused=self.plan.fused)

        return in_parallel(one, jobs)


class RowsOverThreads(Backend):
    """Threads sum a share of the rows each, and the loop takes one round on their total."""

    def place(self, data: Data, runs: Runs) -> None:
        self.data, self.program, count = data, replace(self.program, capacity=1), self.plan.row_threads
        self.shares = [self.laid_out(data, share, count)[:2] for share in range(count)]

    def advance(self, chunk: Chunk, jobs: list[Job], clock: Clock) -> list[tuple[Runs, Trace]]:
        return [self._advance(chunk, runs, clock) for runs, _ in jobs]

    def _advance(self, chunk: Chunk, runs: Runs, clock: Clock) -> tuple[Runs, Trace]:
        traces, model = [], self.program.model
        for k in np.arange(clock.first, clock.end, dtype=np.int32):
            hyper = {name: runs.hyper[name] for name in model.hyper}
            add_up = partial(self.compiler.call, _both_sums, (model,), runs.params, hyper, fused=self.plan.fused)
            with np.errstate(all="ignore"):
                rows, validation = reduce(add, in_parallel(add_up, self.shares))
            data, now = self.data._replace(rows=rows, validation=validation), clock._replace(first=k, end=k + 1)
            runs, trace = self.compiler.call(entry, (chunk, self.program), runs, data, now, None)
            traces.append(trace)
            if not (runs.standing.status == RUNNING).any():
                break
        return runs, joined(traces)


def _both_sums(model: Model, params: Params, hyper: Hyper, share: tuple[Any, Any]) -> tuple[Sums, Any]:
    rows, validation = share
    total = sums(model, params, hyper, rows)
    # Nothing reads the gradient on the validation rows, so it is never computed.
    return total, None if validation is None else total._replace(loss=sums(model, params, hyper, validation).loss)
