"""What every backend does: it lays the rows out, and then advances batches of runs by a chunk of rounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxml.compiling.compiler import LIBRARY_PRODUCTS, Compiler
from jaxml.training.backend.blocks import on_device
from jaxml.training.backend.evaluate import arranged
from jaxml.training.backend.plan import Plan, round_up, rung
from jaxml.training.rows import Blocks, Counted, HeldRows, Room, Transposed, transposed
from jaxml.training.solver import Evaluation, select
from jaxml.training.state import Batches, Clock, Data, Program, Runs, Trace

Job = tuple[Runs, Batches | None]
Chunk = Callable[[Program, Runs, Data, Clock, Batches | None], tuple[Runs, Trace]]


class Backend:
    """`plan` is the one that it follows. Between chunks the runs are NumPy arrays on the host."""

    def __init__(self, data: Data, plan: Plan, devices: list[jax.Device], program: Program, runs: Runs) -> None:
        own = next(device for device in devices if device.process_index == jax.process_index())
        self.plan, self.devices, self.dtype = plan, devices, data.m.dtype
        self.program = replace(program, capacity=max(plan.capacity, plan.chunk))
        self.compiler = Compiler(own, LIBRARY_PRODUCTS if plan.library else None)
        self.place(data, runs)

    def place(self, data: Data, runs: Runs) -> None:
        self.data = self.laid_out(data)

    def advance(self, chunk: Chunk, jobs: list[Job], clock: Clock) -> list[tuple[Runs, Trace]]:
        raise NotImplementedError

    def laid_out(self, data: Data, share: int = 0, shares: int = 1) -> Data:
        """The data with a share of both sets of rows in blocks. A small validation set gets a small block."""
        plan, held = self.plan, data.validation
        rows = self.blocks(data.rows, plan.block, share, shares, plan.counted)
        if held is None:
            return data._replace(rows=rows)
        block = min(plan.block, round_up(len(held), 16))
        counted = bool(plan.capacity) and (plan.counted or len(held) > plan.block)
        if counted:  # every size is to come from a ladder
            block = plan.block if plan.counted and len(held) > 6 * plan.block else 128
        elif plan.capacity:
            block = min(plan.block, rung(len(held), 1, unit=32))
        return data._replace(rows=rows, validation=self.blocks(held, block, share, shares, counted))

    def blocks(self, rows: HeldRows, block: int, share: int, shares: int, counted: bool) -> Any:
        count = rows.share_of(block, share, shares)[1] // block
        size = count * block * (rows.width + 2) * self.dtype.itemsize
        room = 0 if not counted else rung(count, 4) if size > 2**28 else rung(count, 1) if count > 64 else 64
        laid = rows.in_blocks(block, self.dtype, share, shares, Room(room, self.plan.columns))
        if self.plan.transposed and (counted or count > 1):
            return Transposed(self.placed(transposed(laid, count)), np.int32(count))
        return Counted(self.placed(laid), np.int32(count)) if counted else self.placed(laid)

    def placed(self, blocks: Blocks) -> Blocks:
        return on_device(blocks, self.devices[0])


def entry(chunk: Chunk, program: Program, runs: Runs, data: Data, clock: Clock, batches: Batches | None) -> tuple:
    """What is compiled: the loop, with the solver's state made in round 0 and the rows arranged once."""
    if batches is None:
        rows, validation = (arranged(program.model, each) for each in (data.rows, data.validation))
        data = data._replace(rows=rows, validation=validation)
    return chunk(program, started(program, runs, clock), data, clock, batches)


def started(program: Program, runs: Runs, clock: Clock) -> Runs:
    return runs._replace(solver_state=select(clock.first == 0, fresh_state(program, runs), runs.solver_state))


def fresh_state(program: Program, runs: Runs) -> object:
    kept = runs.standing.kept
    return jax.vmap(program.solver.init)(
        Evaluation(runs.params, kept.cost, runs.params, kept.validation_loss), runs.hyper
    )


def joined(traces: list[Trace]) -> Trace:
    return traces[0] if len(traces) == 1 else jax.tree.map(lambda *parts: np.concatenate(parts), *traces)
