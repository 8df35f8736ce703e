"""Compile ahead of the call, once for each function and set of shapes, with the XLA options that suit the loop."""

import os
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from threading import RLock
from typing import Any

import jax
import numpy as np

from jaxml.compiling import store
from jaxml.compiling.cpus import calling_thread, one_thread
from jaxml.compiling.identity import TRACED, describe, lasting_name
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
_lock = RLock()  # a user's function may call a model's methods while it is traced


class Compiler:
    """Compiles for one device or mesh, and counts the time that this took. The default is the caller's own thread."""

    def __init__(self, device: jax.Device | None = None, options: dict[str, Any] | None = None) -> None:
        if _first_process() != os.getpid():
            raise InputError(
                "JAX cannot run in a process that was forked after it had started, and would hang. Start workers with "
                "spawn: multiprocessing.get_context('spawn'), or mp_context= for a ProcessPoolExecutor."
            )
        self.device = device or calling_thread()
        self.seconds = 0.0
        self.options = options or {}  # for XLA, beside those that a CPU always gets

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
                name = None if TRACED in code or any(map(_is_spread, leaves)) else repr(key)
                stored = store.load(name, self.device) if name else None
                found = stored and stored.on(self.device)
                _programs[key] = found or self._compile(partial(function, *static), args, name)
                self.seconds += time.perf_counter() - began
                if len(_programs) > KEPT:
                    _programs.popitem(last=False)
            _programs.move_to_end(key)
            return _programs[key]

    def _compile(self, function: Callable, args: tuple, name: str | None = None) -> Any:
        """jaxml's own programs are stored under a `name`. A user's is traced first, and found by what it computes.

        XLA makes a loop one native function only if it sees no work in it that other threads could share. So the
        calling thread's programs are compiled for a CPU that has no other threads, and then moved.
        """
        device, is_spread, is_users = self.device, any(map(_is_spread, jax.tree.leaves(args))), name is None
        options = (_CPU if device.platform == "cpu" else {}) | self.options
        if must_move := device == calling_thread() and store.can_write():
            args = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), args)
        with _tracing_for(one_thread() if must_move else device):
            traced = jax.jit(function).trace(*args)
            if is_users and not is_spread and store.folder() and (lasting := lasting_name(traced)):
                name, trees = repr([lasting, options]), (traced.in_tree, jax.tree.structure(traced.out_info))
                if (stored := store.load(name, device)) and (program := stored._replace(trees=trees).on(device)):
                    return program
            if device.platform == "cpu" and not is_spread:
                traced = jax.jit(for_a_cpu(traced)).trace(*args)
            program = _with_options(traced.lower(), options)
        written = store.Written.of(program) if name or must_move else None
        if name and written:  # a user's trees may hold any of their objects, so they are left out
            store.save(name, device, written._replace(trees=()) if is_users else written)
        if not must_move:
            return program
        with _tracing_for(device):
            return (written and written.on(device)) or _with_options(traced.lower(), options)


@contextmanager
def _tracing_for(device: jax.Device) -> Iterator[None]:
    with full_precision(device.platform), jax.default_device(device), jax.core.eval_context(), jax.disable_jit(False):
        yield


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
