"""Let `jaxml.train` plan and compile for a card that is not there. XLA needs only a description of it."""

import time
from collections.abc import Callable
from functools import cache, partial
from math import ceil
from typing import Any, NamedTuple

import jax
import numpy as np
import spills
from jax._src import xla_bridge  # the public way to a topology wants a backend, which wants a card
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxml.precision import full_precision
from jaxml.training.backend.devices import describe
from jaxml.training.backend.gpu.estimates import needed_bytes
from jaxml.training.backend.gpu.operations import row_shapes
from jaxml.training.backend.planner import Choice, Planner
from jaxml.training.rows import Blocks


class Hardware(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory: float
    multiprocessors: int
    lanes: int  # this and the next two are of one multiprocessor
    threads: int
    shared_kib: int
    bandwidth: float
    cache_mib: float


CARDS = {
    "h100": Hardware("NVIDIA H100 80GB HBM3", (9, 0), 84.9e9, 132, 128, 2048, 228, 3352e9, 50),
    "t4": Hardware("Tesla T4", (7, 5), 15.6e9, 40, 64, 1024, 64, 320e9, 4),
    "rtx3060": Hardware("NVIDIA GeForce RTX 3060", (8, 6), 12.5e9, 28, 128, 1536, 100, 360e9, 2.25),
}


@cache
def devices_of(card: Hardware, count: int) -> list[jax.Device]:
    """Devices that can be compiled for and not run on."""
    major, minor = card.capability
    extension = "ACCELERATED_FEATURES" if major == 9 else "NONE"
    fields = {
        "cuda_compute_capability": f"{{major: {major} minor: {minor} feature_extension: {extension}}}",
        "device_memory_size": int(card.memory),
        "memory_bandwidth": int(card.bandwidth),
        "l2_cache_size": int(card.cache_mib * 2**20),
        "clock_rate_ghz": 1.7,
        "core_count": card.multiprocessors,
        "fpus_per_core": card.lanes,
        "threads_per_core_limit": card.threads,
        "threads_per_warp": 32,
        "shared_memory_per_core": card.shared_kib * 1024,
        "shared_memory_per_block": 48 * 1024,
        "shared_memory_per_block_optin": (card.shared_kib - (major >= 8)) * 1024,  # from Ampere on, CUDA keeps 1 KiB
        "threads_per_block_limit": 1024,
        **{f"registers_per_{unit}_limit": 2**16 for unit in ("core", "block")},
        **{f"thread_dim_limit_{axis}": most for axis, most in zip("xyz", (1024, 1024, 64), strict=True)},
        **{f"block_dim_limit_{axis}": 2**bits - 1 for axis, bits in zip("xyz", (31, 16, 16), strict=True)},
        **{f"{part}_version": '"13.0.0"' for part in ("driver", "runtime", "compile_time_toolkit")},
        "dnn_version": '"9.12.0"',
    }
    info = " ".join(f"{name}: {value}" for name, value in fields.items())
    target = f'gpu_device_info {{{info}}} platform_name: "CUDA" device_description_str: "{card.name}"'
    jax.devices()  # loads the CUDA plugin
    topology = xla_bridge._topology_factories["cuda"]("", target_config=target, topology=f"1x1x{count}")
    return topology._make_compile_only_devices()


class Compiled(NamedTuple):
    text: str
    outputs: Any
    bytes: int  # of arguments, results and scratch, on one device
    seconds: float  # of this process's own processor time, for tracing, lowering and compiling
    spilled: dict[str, int]  # bytes, by kernel


def compile_for(devices: list[jax.Device], function: Callable, *args: Any, options: dict | None = None) -> Compiled:
    """Arguments that do not yet lie on these devices are whole on each."""
    whole = NamedSharding(Mesh(devices, ("devices",)), PartitionSpec())

    def abstract(leaf: Any) -> jax.ShapeDtypeStruct:
        is_placed = isinstance(leaf, jax.ShapeDtypeStruct) and leaf.sharding is not None
        return leaf if is_placed else jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=whole)

    began = time.process_time()
    with full_precision():
        lowered = jax.jit(function).lower(*jax.tree.map(abstract, args))
        program, spilled = spills.counting(partial(lowered.compile, options))
    seconds, sizes = time.process_time() - began, program.memory_analysis()
    size = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    return Compiled(program.as_text(), program.out_info, size, seconds, spilled)


class LoopCompiled(Exception):
    """Ends a call of `train` at the point where its loop would first run."""


class _Unasked:
    """A compile-only device, with the allocator statistics that it cannot give left empty."""

    def __init__(self, device: jax.Device) -> None:
        self.device = device

    def __getattr__(self, name: str) -> Any:
        return getattr(self.device, name)

    def memory_stats(self) -> None:
        return None


class ForAbsentCard(Planner):
    """It keeps the plan and the programs. With `table_share`, it pretends that the rows fill so much memory."""

    def __init__(self, card: Hardware, count: int = 1, table_share: float = 0.0) -> None:
        self.targets, self.table_share = devices_of(card, count), table_share
        self.programs, self.block_count = [], 0

    def devices(self, *args: Any) -> Choice:
        return Choice(jax.devices("cpu"))

    def machine(self, chosen: list[jax.Device]) -> Any:
        return describe(list(map(_Unasked, self.targets)))

    def plan(self, shapes: Any, machine: Any) -> Any:
        self.scale = max(int(self.table_share * machine.memory / shapes.table_numbers / shapes.itemsize), 1)
        shapes = shapes._replace(rows=shapes.rows * self.scale, table_numbers=shapes.table_numbers * self.scale)
        plan = super().plan(shapes, machine)
        self.planned_bytes, self.memory = needed_bytes(shapes, plan), machine.memory
        return plan

    def backend(self, plan: Any) -> type:
        planner = self

        class Compiling(super().backend(plan)):
            """The real backend, with shapes in place of arrays. It is its own compiler."""

            def place(self, data: Any, runs: Any) -> None:
                self.compiler, self.is_advancing = self, False
                self.devices = self.devices if plan.mesh == (1, 1) else planner.targets
                super().place(data, runs)

            def advance(self, *args: Any) -> Any:
                planner.followed, self.is_advancing = self.plan, True
                return super().advance(*args)

            def launch(self, function: Callable, static: tuple, *args: Any) -> Any:
                function = partial(function, *static)
                planner.programs.append(compile_for(planner.targets, function, *args, options=self.options))
                if self.is_advancing:
                    raise LoopCompiled
                return planner.programs[-1].outputs

            call = launch

            def blocks(self, rows: Any, block: int, *args: Any) -> Blocks:
                ways = plan.mesh[1]
                count = ways * ceil(len(rows) * planner.scale / ways / block)
                planner.block_count = max(planner.block_count, count // ways)
                laid = Blocks(*(jax.ShapeDtypeStruct((count, block, *shape), self.dtype) for shape in row_shapes(rows)))
                return laid if plan.mesh == (1, 1) else self._share(laid, "rows")

            def _share(self, tree: Any, *axes: str) -> Any:
                sharding = NamedSharding(self.mesh, PartitionSpec(*axes))
                return jax.tree.map(lambda a: jax.ShapeDtypeStruct(np.shape(a), a.dtype, sharding=sharding), tree)

        return Compiling
