"""The loop on a mesh of devices, in one process or several, with runs along one axis and rows along the other."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxml.precision import full_precision
from jaxml.training.backend.backend import Backend, Chunk, Job, entry
from jaxml.training.backend.blocks import on_device
from jaxml.training.backend.evaluate import Evaluator
from jaxml.training.backend.gpu.shortcuts import code_for, confirmed, xla_options
from jaxml.training.rows import Blocks, HeldRows
from jaxml.training.state import Clock, Data, Program, Runs, Trace


class _Devices(NamedTuple):
    mesh: Mesh

    @property
    def description(self) -> str:
        return str(self.mesh.device_ids.tolist())


class OverDevices(Backend):
    def place(self, data: Data, runs: Runs) -> None:
        if self.plan.burst:
            self.plan = confirmed(self.plan, self.program, runs, data)
            self.compiler.options = xla_options(self.plan)
        self.mesh = Mesh(np.reshape(self.devices, self.plan.mesh), ("runs", "rows"))
        axis = "rows" if self.plan.mesh[1] > 1 else None
        self.program = replace(self.program, row_axis=axis, evaluate=Evaluator(row_axis=axis))
        laid = self.laid_out(data)
        self.data = self._share(data._replace(rows=None, validation=None))
        self.data = self.data._replace(rows=laid.rows, validation=laid.validation)

    def advance(self, chunk: Chunk, jobs: list[Job], clock: Clock) -> list[tuple[Runs, Trace]]:
        function, program = code_for(self.plan, self.program) if self.plan.burst else (chunk, self.program)
        static = function, program, _Devices(self.mesh)
        return [
            self.compiler.call(_on_mesh, static, self._share(runs, "runs"), self.data, *self._share((clock, batches)))
            for runs, batches in jobs
        ]

    def _share(self, tree: Any, *axes: str) -> Any:
        """Host arrays, which every process holds whole, as arrays on the mesh."""
        sharding = NamedSharding(self.mesh, PartitionSpec(*axes))
        with full_precision():
            arrays = jax.tree.map(np.asarray, tree)
            return jax.tree.map(lambda a: jax.make_array_from_callback(a.shape, sharding, a.__getitem__), arrays)

    def blocks(self, rows: HeldRows, block: int, share: int, shares: int, counted: bool) -> Blocks:
        """Split among the devices along the rows' axis."""
        ways, pieces = self.mesh.shape["rows"], []
        for part, column in enumerate(self.mesh.devices.T):
            if own := [device for device in column if device.process_index == jax.process_index()]:
                laid = rows.in_blocks(block, self.dtype, part, ways)
                pieces += [on_device(laid, device) for device in own]
        sharding = NamedSharding(self.mesh, PartitionSpec("rows"))

        def join(*parts: jax.Array) -> jax.Array:
            shape = (ways * len(parts[0]), *parts[0].shape[1:])
            return jax.make_array_from_single_device_arrays(shape, sharding, list(parts))

        with full_precision():
            return jax.tree.map(join, *pieces)


def _on_mesh(chunk: Chunk, program: Program, devices: _Devices, *args: Any) -> tuple[Runs, Trace]:
    runs, rows, whole = PartitionSpec("runs"), PartitionSpec("rows"), PartitionSpec()
    data = Data._make([rows, rows, whole, whole, whole, whole])
    # Without check_vma, autodiff adds no sum over devices of its own to the loop's one psum.
    spread = jax.shard_map(
        partial(entry, chunk, program),
        mesh=devices.mesh,
        in_specs=(runs, data, whole, whole),
        out_specs=(runs, PartitionSpec(None, "runs")),
        check_vma=False,
    )
    return jax.lax.with_sharding_constraint(spread(*args), NamedSharding(devices.mesh, whole))
