"""The loop on one GPU."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.training.backend.backend import Backend, Chunk, Job, entry, joined
from jaxml.training.backend.blocks import on_device
from jaxml.training.backend.gpu.plan import ONE_PASS
from jaxml.training.backend.gpu.shortcuts import code_for, confirmed, xla_options
from jaxml.training.state import Batches, Clock, Data, Program, Runs, Trace


class InBursts(Backend):
    """Batches of runs take turns. All of a chunk's bursts are launched before the host waits for any."""

    def place(self, data: Data, runs: Runs) -> None:
        self.plan = confirmed(self.plan, self.program, runs, data)
        self.compiler.options = xla_options(self.plan)
        laid, shared = self.laid_out(data), on_device(data._replace(rows=None, validation=None), self.devices[0])
        self.data = shared._replace(rows=laid.rows, validation=laid.validation)
        if self.plan.kernel is not None:
            self._try_kernel(runs)

    def _try_kernel(self, runs: Runs) -> None:
        """Keep the plan's kernel only if Mosaic can lower this model's loss."""
        from jaxml.training.backend.gpu import mosaic

        data, whole = self.data, np.int32(0)
        if self.plan.kernel == ONE_PASS:
            tile = partial(self.compiler.launch, mosaic.one_pass.tiled, ())
            data = data._replace(rows=tile(data.rows), validation=data.validation and tile(data.validation))
        clock = Clock(whole, whole, whole, whole, data.m, whole, whole)
        if mosaic.lowers(entry, code_for(self.plan, self.program), runs, data, clock, None):
            self.data = data
        else:
            self.plan = self.plan._replace(kernel=None)

    def advance(self, chunk: Chunk, jobs: list[Job], clock: Clock) -> list[tuple[Runs, Trace]]:
        return [self._advance(*job, clock) for job in jobs]

    def _advance(self, runs: Runs, batches: Batches | None, clock: Clock) -> tuple[Runs, Trace]:
        """Copying one number from the host takes as long as a short step, so the clock is copied once a chunk."""
        static, traces = code_for(self.plan, self.program), []
        rounds, size = int(clock.end - clock.first), static[1].capacity
        now = on_device(np.array(clock, np.float64), self.devices[0])
        for k in range(0, rounds, size):
            part = batches and batches._replace(order=batches.order[k:][:size])
            runs, trace, now = self.compiler.launch(_next_burst, static, runs, self.data, now, part)
            traces.append(trace)
        runs, traces = jax.device_get((runs, traces))
        return runs, joined(traces)


def _next_burst(chunk: Chunk, program: Program, runs: Runs, data: Data, now: Array, batches: Batches | None) -> tuple:
    """`now` is the chunk's clock as one array, whose first round is this burst's. It is returned for the next."""
    clock = Clock(*now.astype(np.int32))._replace(tolerance=Clock(*now).tolerance.astype(data.m.dtype))
    clock = clock._replace(end=jnp.minimum(clock.first + program.capacity, clock.end))
    return *entry(chunk, program, runs, data, clock, batches), now.at[0].set(clock.end.astype(now.dtype))
