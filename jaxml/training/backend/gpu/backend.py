"""The loop on one GPU."""

import jax
import numpy as np

from jaxml.training.backend.backend import Backend, Chunk, Job, entry, joined
from jaxml.training.backend.blocks import on_device
from jaxml.training.backend.gpu.shortcuts import code_for, confirmed
from jaxml.training.state import Batches, Clock, Data, Runs, Trace


class InBursts(Backend):
    """Batches of runs take turns. All of a chunk's bursts are launched before the host waits for any."""

    def place(self, data: Data, runs: Runs) -> None:
        super().place(data, runs)
        self.plan, data = confirmed(self.plan, self.program, runs, self.data, self.compiler)
        self.data = on_device(data, self.devices[0])

    def advance(self, chunk: Chunk, jobs: list[Job], clock: Clock) -> list[tuple[Runs, Trace]]:
        return [self._advance(*job, clock) for job in jobs]

    def _advance(self, runs: Runs, batches: Batches | None, clock: Clock) -> tuple[Runs, Trace]:
        static = code_for(self.plan, self.program)
        traces, first, end, size = [], int(clock.first), int(clock.end), static[1].capacity
        for k in range(first, end, size):
            now = clock._replace(first=np.int32(k), end=np.int32(min(k + size, end)))
            part = batches and batches._replace(order=batches.order[k - first :][:size])
            runs, trace = self.compiler.launch(entry, static, runs, self.data, now, part)
            traces.append(trace)
        runs, traces = jax.device_get((runs, traces))
        return runs, joined(traces)
