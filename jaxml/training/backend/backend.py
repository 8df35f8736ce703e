"""What every backend does: it lays the rows out, and then advances batches of runs by a chunk of rounds."""

from collections.abc import Callable
from dataclasses import replace

import jax
import numpy as np

from jaxml.compiling.compiler import Compiler
from jaxml.training.backend.blocks import on_device
from jaxml.training.backend.evaluate import arranged
from jaxml.training.backend.plan import Plan, round_up
from jaxml.training.rows import Blocks, HeldRows
from jaxml.training.solver import Evaluation, select
from jaxml.training.state import Batches, Clock, Data, Program, Runs, Trace

Job = tuple[Runs, Batches | None]
Chunk = Callable[[Program, Runs, Data, Clock, Batches | None], tuple[Runs, Trace]]


class Backend:
    """`plan` is the one that it follows. Between chunks the runs are NumPy arrays on the host."""

    def __init__(self, data: Data, plan: Plan, devices: list[jax.Device], program: Program, runs: Runs) -> None:
        own = next(device for device in devices if device.process_index == jax.process_index())
        self.plan, self.devices, self.compiler, self.dtype = plan, devices, Compiler(own), data.m.dtype
        self.program = replace(program, capacity=plan.chunk)
        self.place(data, runs)

    def place(self, data: Data, runs: Runs) -> None:
        self.data = self.laid_out(
            data, lambda rows, block: on_device(rows.in_blocks(block, self.dtype), self.devices[0])
        )

    def advance(self, chunk: Chunk, jobs: list[Job], clock: Clock) -> list[tuple[Runs, Trace]]:
        raise NotImplementedError

    def laid_out(self, data: Data, lay: Callable[[HeldRows, int], Blocks]) -> Data:
        """The data with both sets of rows in blocks. A small validation set gets a small block."""
        block, held = self.plan.block, data.validation
        validation = None if held is None else lay(held, min(block, round_up(len(held), 16)))
        return data._replace(rows=lay(data.rows, block), validation=validation)


def entry(chunk: Chunk, program: Program, runs: Runs, data: Data, clock: Clock, batches: Batches | None) -> tuple:
    """What is compiled: the loop, with the solver's state made in round 0 and the rows arranged once."""
    if batches is None:
        data = data._replace(rows=arranged(program.model, data.rows))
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
