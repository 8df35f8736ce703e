"""The four ways in which chunks are spread over cores and devices. All run the same loop."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxml.cores import in_parallel
from jaxml.models import Model
from jaxml.models.parts import Params
from jaxml.precision import full_precision
from jaxml.training.compiler import Compiler
from jaxml.training.loop import RUNNING, Batches, Clock, Data, Program, State, Trace, chunk
from jaxml.training.placement import in_blocks, on_device
from jaxml.training.plan import Plan, round_up
from jaxml.training.rows import Rows
from jaxml.training.shortcuts import code_for, confirmed
from jaxml.training.sums import add, loss_sums, sums

Job = tuple[State, Batches | None]


class RunsOverThreads:
    """Each thread advances a batch of runs on all the rows."""

    def __init__(self, data: Data, plan: Plan, devices: list[jax.Device], compiler: Compiler) -> None:
        self.devices, self.compiler, self.dtype = devices, compiler, data.weight.dtype
        self.place(data, plan)

    def place(self, data: Data, plan: Plan) -> None:
        self.data = self.laid_out(data, plan, lambda rows, block: in_blocks(rows, block, self.dtype))

    def advance(self, program: Program, plan: Plan, jobs: list[Job], clock: Clock) -> list[tuple[State, Trace]]:
        def one(job: Job) -> tuple[State, Trace]:
            return self.compiler.call(chunk, (program,), job[0], self.data, clock, job[1], one_kernel=plan.one_kernel)

        return in_parallel(one, jobs)

    def confirm(self, plan: Plan, program: Program, state: State) -> Plan:
        """The plan that will be followed, now that the rows are in place."""
        return plan

    def laid_out(self, data: Data, plan: Plan, lay: Callable[[Rows, int], Rows]) -> Data:
        """The data with both sets of rows in blocks on the device. A small validation set gets a small block."""
        held = data.held and self.put(lay(data.held, min(plan.block, round_up(len(data.held.y), 16))))
        return data._replace(rows=self.put(lay(data.rows, plan.block)), held=held)

    def put(self, rows: Rows) -> Rows:
        return on_device(rows, self.devices[0])


class RowsOverThreads(RunsOverThreads):
    """For long steps: threads sum a share of the rows each, and the loop takes one round on their total."""

    def place(self, data: Data, plan: Plan) -> None:
        self.data, count = data, plan.row_threads
        lay = partial(in_blocks, dtype=self.dtype, shares=count)
        self.shares = [self.laid_out(data, plan, partial(lay, share=share))[:2] for share in range(count)]

    def advance(self, program: Program, plan: Plan, jobs: list[Job], clock: Clock) -> list[tuple[State, Trace]]:
        return [self._advance(replace(program, capacity=1), state, clock) for state, _ in jobs]

    def _advance(self, program: Program, state: State, clock: Clock) -> tuple[State, Trace]:
        traces = []
        for k in np.arange(clock.first, clock.end, dtype=np.int32):
            add_up = partial(self.compiler.call, _both_sums, (program.model,), state.point)
            with np.errstate(all="ignore"):
                rows, held = reduce(add, in_parallel(add_up, self.shares))
            data, now = self.data._replace(rows=rows, held=held), clock._replace(first=k, end=k + np.int32(1))
            state, trace = self.compiler.call(chunk, (program,), state, data, now, None)
            traces.append(trace)
            if not (state.status == RUNNING).any():
                break
        return state, _joined(traces)


class InBursts(RunsOverThreads):
    """On one GPU, batches take turns. All of a chunk's bursts are launched before the host waits for any."""

    def confirm(self, plan: Plan, program: Program, state: State) -> Plan:
        plan, data = confirmed(plan, program, state, self.data, self.compiler)
        self.data = on_device(data, self.devices[0])
        return plan

    def advance(self, program: Program, plan: Plan, jobs: list[Job], clock: Clock) -> list[tuple[State, Trace]]:
        return [self._advance(*code_for(plan, program), *job, clock) for job in jobs]

    def _advance(
        self, function: Callable, program: Program, state: State, batches: Batches | None, clock: Clock
    ) -> tuple[State, Trace]:
        traces, first, end, size = [], int(clock.first), int(clock.end), program.capacity
        for k in range(first, end, size):
            now = clock._replace(first=np.int32(k), end=np.int32(min(k + size, end)))
            part = batches and batches._replace(order=batches.order[k - first :][:size])
            state, trace = self.compiler.launch(function, (program,), state, self.data, now, part)
            traces.append(trace)
        state, traces = jax.device_get((state, traces))
        return state, _joined(traces)


def _joined(traces: list[Trace]) -> Trace:
    return traces[0] if len(traces) == 1 else jax.tree.map(lambda *parts: np.concatenate(parts), *traces)


def _both_sums(model: Model, params: Params, share: tuple[Rows, Rows | None]) -> tuple[Any, Any]:
    rows, held = share
    return sums(model, params, rows), None if held is None else loss_sums(model, params, held)


class OverDevices(RunsOverThreads):
    """A mesh of devices, in one process or several, with runs along one axis and rows along the other."""

    def place(self, data: Data, plan: Plan) -> None:
        self.mesh = Mesh(np.reshape(self.devices, plan.mesh), ("runs", "rows"))
        self.data = self.laid_out(data, plan, self._split_rows)

    def put(self, rows: Rows) -> Rows:
        return rows

    def advance(self, program: Program, plan: Plan, jobs: list[Job], clock: Clock) -> list[tuple[State, Trace]]:
        static = *code_for(plan, replace(program, row_axis="rows" if plan.mesh[1] > 1 else None)), self.mesh
        data = self.data._replace(rows=None, held=None)
        data = self._share(data)._replace(rows=self.data.rows, held=self.data.held)
        return [
            self.compiler.call(_on_mesh, static, self._share(state, "runs"), data, *self._share((clock, batches)))
            for state, batches in jobs
        ]

    def _share(self, tree: Any, *axes: str) -> Any:
        """Host arrays, which every process holds whole, as arrays on the mesh."""
        sharding = NamedSharding(self.mesh, PartitionSpec(*axes))
        with full_precision():
            arrays = jax.tree.map(np.asarray, tree)
            return jax.tree.map(lambda a: jax.make_array_from_callback(a.shape, sharding, a.__getitem__), arrays)

    def _split_rows(self, rows: Rows, block: int) -> Rows:
        ways, pieces = self.mesh.shape["rows"], []
        for share, column in enumerate(self.mesh.devices.T):
            if own := [device for device in column if device.process_index == jax.process_index()]:
                laid = in_blocks(rows, block, self.dtype, share, ways)
                pieces += [on_device(laid, device) for device in own]
        sharding = NamedSharding(self.mesh, PartitionSpec("rows"))

        def join(*parts: jax.Array) -> jax.Array:
            shape = (ways * len(parts[0]), *parts[0].shape[1:])
            return jax.make_array_from_single_device_arrays(shape, sharding, list(parts))

        with full_precision():
            return jax.tree.map(join, *pieces)


def _on_mesh(function: Callable, program: Program, mesh: Mesh, *args: Any) -> tuple[State, Trace]:
    runs, rows, whole = PartitionSpec("runs"), PartitionSpec("rows"), PartitionSpec()
    data = Data._make([rows, rows, whole, whole, whole, whole])
    # Without check_vma, autodiff adds no sum over devices of its own to the loop's one psum.
    spread = jax.shard_map(
        partial(function, program),
        mesh=mesh,
        in_specs=(runs, data, whole, whole),
        out_specs=(runs, PartitionSpec(None, "runs")),
        check_vma=False,
    )
    return jax.lax.with_sharding_constraint(spread(*args), NamedSharding(mesh, whole))


def spread_for(data: Data, plan: Plan, devices: list[jax.Device], compiler: Compiler) -> RunsOverThreads:
    alone = InBursts if plan.burst else RowsOverThreads if plan.row_threads > 1 else RunsOverThreads
    return (alone if plan.mesh == (1, 1) else OverDevices)(data, plan, devices, compiler)
