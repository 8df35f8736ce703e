"""The loop on a CPU's cores: each takes a batch of runs or, where steps are long, a share of the rows."""

from dataclasses import replace
from functools import partial, reduce
from math import ceil, prod
from typing import Any

import jax
import numpy as np

from jaxml.compiling.cpus import calling_thread
from jaxml.cores import in_parallel
from jaxml.models import Model
from jaxml.models.parts import Hyper, Params
from jaxml.training.backend import plan as plans
from jaxml.training.backend import products
from jaxml.training.backend.backend import Backend, Chunk, Job, entry, joined
from jaxml.training.backend.evaluate import Evaluator, Sums, add, sums
from jaxml.training.backend.ladder import ONE_BLOCK_ROWS, on_ladder
from jaxml.training.backend.plan import Machine, Plan, Shapes
from jaxml.training.rows import Blocks
from jaxml.training.state import Clock, Data, Program, Runs, Trace
from jaxml.training.stopping import RUNNING

CHUNK_SECONDS = 0.25  # between chances to show progress, checkpoint or stop, at which the threads wait for each other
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
    block = plans.block_for(rows, _longest_block(shapes, width), shapes.itemsize)

    room = plans.CHUNK_NUMBERS / plans.numbers_per_round(shapes, width)
    chunk = plans.power_of_two(min(CHUNK_SECONDS / seconds * min(turns, 4), room))
    exact = Plan(machine.platform, width, block, chunk, row_threads, mesh, False, seconds)
    exact = exact._replace(fused=alone and _is_fused(exact, shapes))
    if not alone:
        return exact
    chosen = on_ladder(exact, shapes)
    chosen = chosen._replace(fused=_is_fused(chosen, shapes), library=_repays_library(chosen, shapes))
    return chosen._replace(transposed=_is_better_transposed(chosen, shapes))


def _matrix(plan: Plan, shapes: Shapes) -> tuple[int, int]:
    """The shape of the rows in a step's products: a mini-batch as it is, or a block turned round."""
    columns, is_design = plan.columns or shapes.features, shapes.rows <= plan.block and not plan.counted
    return (shapes.batch_size, columns) if shapes.batch_size else (columns + is_design, plan.block)


def _is_fused(plan: Plan, shapes: Shapes) -> bool:
    return shapes.linear and products.is_inline(plan.width * shapes.scores, _matrix(plan, shapes), shapes.itemsize)


def _repays_library(plan: Plan, shapes: Shapes) -> bool:
    """Whether the products that are written plainly are large enough to repay dispatching each operation of a step."""
    vectors, matrix = plan.width * shapes.scores, _matrix(plan, shapes)
    if shapes.linear:
        return not products.is_tiny(matrix)
    return vectors > 1 and vectors * prod(matrix) * shapes.itemsize >= products.SMALL_BYTES


def _longest_block(shapes: Shapes, width: int) -> int:
    """Few scores need many rows to repay a block's dispatch. Many scores repay the reading of a block of any size."""
    scores, fitting = width * shapes.scores, BLOCK_BYTES / max(shapes.features * shapes.itemsize, 1)
    if scores <= 8 and shapes.features <= 64:
        return 2048
    is_bound_by_reading = shapes.linear and 1 < scores <= 32 and shapes.rows > ONE_BLOCK_ROWS
    return 256 if is_bound_by_reading and fitting < 512 else 512


def _is_better_transposed(plan: Plan, shapes: Shapes) -> bool:
    """Fused code vectorizes along a block's last axis, and the library is slow to turn short rows of float32 round."""
    is_short = shapes.itemsize == 4 and (plan.columns or shapes.features) < 64
    return shapes.linear and shapes.batch_size is None and (plan.fused or is_short)


def _row_threads(shapes: Shapes, machine: Machine, work: float) -> int:
    """Rows are shared out where sharing the runs would leave each core too narrow a product to pay for reading them."""
    can_split = shapes.batch_size is None and not shapes.own_optimizer and shapes.rows >= 4096
    too_narrow = shapes.runs * shapes.scores < 64 * machine.cores or shapes.runs < machine.cores
    if not (can_split and too_narrow and work > plans.SHARED_STEP_SECONDS):
        return 1
    return min(machine.cores, ceil(2 * work / plans.SHARED_STEP_SECONDS), shapes.rows // 2048)


_sums = partial(sums, times=products.by_shape)


class OverThreads(Backend):
    """Programs run on the threads that call them."""

    def __init__(self, data: Data, plan: Plan, devices: list[jax.Device], program: Program, runs: Runs) -> None:
        super().__init__(data, plan, [calling_thread()], replace(program, evaluate=Evaluator(_sums)), runs)

    def placed(self, blocks: Blocks) -> Blocks:
        """They are aligned, so XLA reads them where they are."""
        return blocks


class RunsOverThreads(OverThreads):
    """Each thread advances a batch of runs on all the rows."""

    def advance(self, chunk: Chunk, jobs: list[Job], clock: Clock) -> list[tuple[Runs, Trace]]:
        def one(job: Job) -> tuple[Runs, Trace]:
            args = job[0], self.data, clock, job[1]
            return self.compiler.call(entry, (chunk, self.program), *args)

        return in_parallel(one, jobs)


class RowsOverThreads(OverThreads):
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
            add_up = partial(self.compiler.call, _both_sums, (model,), runs.params, hyper)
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
    total = _sums(model, params, hyper, rows)
    # Nothing reads the gradient on the validation rows, so it is never computed.
    return total, None if validation is None else total._replace(loss=_sums(model, params, hyper, validation).loss)
