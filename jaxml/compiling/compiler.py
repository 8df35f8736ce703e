"""Compile ahead of the call, once for each function and set of shapes, with the XLA options that suit the loop."""

import os
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cache, partial
from threading import Lock
from typing import Any

import jax
import numpy as np

from jaxml.compiling import store
from jaxml.compiling.cpus import calling_thread, one_thread
from jaxml.compiling.identity import TRACED, describe
from jaxml.compiling.rewriting import for_a_cpu
from jaxml.errors import InputError
from jaxml.precision import full_precision

# jaxml gives each core its own runs or rows, so XLA should not split single operations among threads as well, and
# the loop sums in blocks itself, so XLA need not rewrite sums as trees.
_CPU = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
# XLA writes a product out itself, up to 128 rows and columns, unless it may use threads. Its library is quicker at the
# larger of those, but a loop that calls the library cannot become a single native function.
LIBRARY_PRODUCTS = {"xla_cpu_multi_thread_eigen": True}
UNOPTIMIZED = {"xla_backend_optimization_level": 0}  # for a small program that runs once

KEPT = 64  # programs in memory
_programs: OrderedDict[Hashable, Any] = OrderedDict()
_lock = Lock()


class Compiler:
    """Compiles for one device or mesh, and counts the time that this took. The default is the caller's own thread."""

    def __init__(self, device: jax.Device | None = None) -> None:
        if _first_process() != os.getpid():
            raise InputError(
                "JAX cannot run in a process that was forked after it had started, and would hang. Start workers with "
                "spawn: multiprocessing.get_context('spawn'), or mp_context= for a ProcessPoolExecutor."
            )
        self.device = device or calling_thread()
        self.seconds = 0.0
        self.options: dict[str, Any] = {}  # for XLA, beside those that a CPU always gets

    def call(self, function: Callable, static: tuple, *args: Any) -> Any:
        """function(*static, *args) as NumPy arrays. It may be called from any thread."""
        return jax.tree.map(np.asarray, self.launch(function, static, *args))

    def launch(self, function: Callable, static: tuple, *args: Any) -> Any:
        """The same as arrays on the device, without waiting for them."""
        program = self.program(function, static, *args)
        with jax.enable_x64(True), jax.disable_jit(False):  # the checker calls a user's functions with jit off
            return program(*args)

    def program(self, function: Callable, static: tuple, *args: Any) -> Any:
        """The compiled function, for arguments of these shapes. Call it with float64 enabled."""
        leaves, structure = jax.tree.flatten(args)
        code, shapes = describe((function, static)), tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        key = code, structure, shapes, self.device, tuple(self.options.items())
        with _lock:
            if key not in _programs:
                began = time.perf_counter()
                name = repr(key) if TRACED not in code and not any(map(_is_spread, leaves)) else None
                stored = name and store.load(name, self.device)
                _programs[key] = stored or self._compile(partial(function, *static), args, name)
                self.seconds += time.perf_counter() - began
                if len(_programs) > KEPT:
                    _programs.popitem(last=False)
            _programs.move_to_end(key)
            return _programs[key]

    def _compile(self, function: Callable, args: tuple, stored_as: str | None = None) -> Any:
        """XLA makes a loop one native function only if it sees no work in it that other threads could share.

        So the calling thread's programs are compiled for a CPU that has no other threads, and then moved.
        """
        if must_move := self.device == calling_thread() and store.can_write():
            args = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), args)
        program = self._compile_for(one_thread() if must_move else self.device, function, args)
        if stored_as:
            store.save(stored_as, self.device, program)
        if not must_move:
            return program
        return store.moved(program, self.device) or self._compile_for(self.device, function, args)

    def _compile_for(self, device: jax.Device, function: Callable, args: tuple) -> Any:
        with (
            full_precision(device.platform),
            jax.default_device(device),
            jax.core.eval_context(),
            jax.disable_jit(False),
        ):
            traced = jax.jit(function).trace(*args)
            if device.platform != "cpu":
                return _with_options(traced.lower(), self.options)
            if not any(map(_is_spread, jax.tree.leaves(args))):
                traced = jax.jit(for_a_cpu(traced)).trace(*args)
            return _with_options(traced.lower(), _CPU | self.options)


def forget() -> None:
    """Let go of the programs in memory."""
    with _lock:
        _programs.clear()


def _with_options(lowered: Any, options: dict[str, Any]) -> Any:
    """The options only add speed, so any that this release of XLA has dropped are left out."""
    try:
        return lowered.compile(options)
    except jax.errors.JaxRuntimeError, ValueError:
        return lowered.compile({name: value for name, value in options.items() if _is_known(name, value)})


@cache
def _is_known(option: str, value: Any) -> bool:
    try:
        jax.jit(lambda: 0).lower().compile({option: value})
    except jax.errors.JaxRuntimeError, ValueError:
        return False
    return True


def _is_spread(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and len(leaf.sharding.device_set) > 1


@cache
def _first_process() -> int:
    """A forked child inherits the answer that its parent gave."""
    return os.getpid()
