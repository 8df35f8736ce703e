"""Compile ahead of the call, once for each function and set of shapes, with the XLA options that suit the loop."""

import os
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import cache, partial
from threading import Lock
from typing import Any

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Jaxpr, jaxprs_in_params
from jaxlib.xla_client import make_cpu_client

from jaxml.compiling import store
from jaxml.compiling.convolutions import has_convolution, with_library_convolutions
from jaxml.compiling.identity import TRACED, describe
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
_CPU_FUSED = _CPU | {"xla_cpu_experimental_ynn_fusion_type": ""}
# XLA writes a small product out itself unless it may use threads. Its library is up to four times as fast at one, but
# a loop that calls the library cannot become a single native function.
LIBRARY_PRODUCTS = {"xla_cpu_multi_thread_eigen": True}

# Operations known to compile into a single native function. Sorts, scatters, library calls and callbacks do not.
_INLINE = frozenset(
    """abs add add_any and broadcast_in_dim clamp concatenate cond convert_element_type copy cos custom_jvp_call div
    dot_general dynamic_slice dynamic_update_slice eq exp expm1 ge gt integer_pow iota is_finite jit le log log1p
    logistic lt max min mul ne neg not or pad pow reduce_and reduce_max reduce_min reduce_or reduce_sum rem reshape
    rsqrt select_n sign sin slice split sqrt square squeeze stop_gradient sub tanh transpose while""".split()  # noqa: SIM905
)

KEPT = 64  # programs in memory
_programs: OrderedDict[Hashable, Any] = OrderedDict()
_lock, _device_lock = Lock(), Lock()


class Compiler:
    """Compiles for one device or mesh, and counts the time that this took. The default is the caller's own thread."""

    def __init__(self, device: jax.Device | None = None) -> None:
        if _first_process() != os.getpid():
            raise InputError(
                "JAX cannot run in a process that was forked after it had started, and would hang. Start workers with "
                "spawn: multiprocessing.get_context('spawn'), or mp_context= for a ProcessPoolExecutor."
            )
        with _device_lock:  # two threads must not each make a device
            self.device = device or _calling_thread()
        self.seconds = 0.0
        self.options: dict[str, Any] = {}  # for XLA, beside those that a CPU always gets

    def call(self, function: Callable, static: tuple, *args: Any, fused: bool = False) -> Any:
        """function(*static, *args) as NumPy arrays. It may be called from any thread.

        `fused` asks for the whole of it as one native function, which suits a loop of very small steps.
        """
        return jax.tree.map(np.asarray, self.launch(function, static, *args, fused=fused))

    def launch(self, function: Callable, static: tuple, *args: Any, fused: bool = False) -> Any:
        """The same as arrays on the device, without waiting for them."""
        program = self.program(function, static, *args, fused=fused)
        with jax.enable_x64(True), jax.disable_jit(False):  # the checker calls a user's functions with jit off
            return program(*args)[0] if fused else program(*args)

    def program(self, function: Callable, static: tuple, *args: Any, fused: bool = False) -> Any:
        """The compiled function, for arguments of these shapes. Call it with float64 enabled."""
        leaves, structure = jax.tree.flatten(args)
        code, shapes = describe((function, static, fused)), tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        key = code, structure, shapes, self.device, tuple(self.options.items())
        with _lock:
            if key not in _programs:
                began = time.perf_counter()
                keep = TRACED not in code and not any(map(_is_spread, leaves))
                program = store.load(repr(key), self.device) if keep else None
                if program is None:
                    program = self._compile(partial(function, *static), args, fused)
                    if keep:
                        store.save(repr(key), self.device, program)
                _programs[key] = program
                self.seconds += time.perf_counter() - began
                if len(_programs) > KEPT:
                    _programs.popitem(last=False)
            _programs.move_to_end(key)
            return _programs[key]

    def _compile(self, function: Callable, args: tuple, fused: bool) -> Any:
        with full_precision(), jax.default_device(self.device), jax.core.eval_context(), jax.disable_jit(False):
            jitted = jax.jit(partial(_reading_every_argument, function) if fused else function)
            traced = jitted.trace(*args)
            if self.device.platform != "cpu":
                return _with_options(traced.lower(), self.options)
            if has_convolution(traced.jaxpr.jaxpr) and not any(map(_is_spread, jax.tree.leaves(args))):
                traced = jax.jit(with_library_convolutions(traced)).trace(*args)
            if not (fused and can_fuse(traced.jaxpr.jaxpr)):
                return _with_options(traced.lower(), _CPU | self.options)

            def marked(*args: Any) -> Any:
                """XLA's own mark for a small loop, which it emits whole instead of dispatching each operation."""
                return set_xla_metadata(jitted(*args), xla_cpu_small_call="true", inlineable="false")

            try:
                return _with_options(jax.jit(marked).trace(*args).lower(), _CPU_FUSED)
            except jax.errors.JaxRuntimeError:  # the mark is not a stable part of XLA
                return _with_options(traced.lower(), _CPU)


def forget() -> None:
    """Let go of the programs in memory."""
    with _lock:
        _programs.clear()


def _reading_every_argument(function: Callable, *args: Any) -> tuple[Any, Any]:
    """XLA aborts the process if it finds, while fusing, that an argument is not needed. So each is given a use."""
    firsts = [leaf.ravel()[:1].astype(np.float32) for leaf in jax.tree.leaves(args)]
    return function(*args), jax.numpy.concatenate(firsts)


def can_fuse(jaxpr: Jaxpr) -> bool:
    return all(
        equation.primitive.name in _INLINE and all(map(can_fuse, jaxprs_in_params(equation.params)))
        for equation in jaxpr.eqns
    )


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


@cache
def _calling_thread() -> jax.Device:
    """A CPU of jaxml's own, which runs a program on the thread that calls it.

    JAX's CPU wakes another thread for each call, and that takes longer than a pass over a few thousand rows. Its
    switch for this holds for the whole process, which is not jaxml's to change.
    """
    client: Any = make_cpu_client(asynchronous=False)
    return client.local_devices()[0]


def on_cpu() -> AbstractContextManager:
    """For JAX code that is not compiled here. By default it would run on a GPU, and take 75% of its memory."""
    return jax.default_device(_cpu_platform())


@cache
def _cpu_platform() -> str | None:
    """None, which is JAX's default, if JAX_PLATFORMS leaves the CPU out."""
    return "cpu" if "cpu" in (jax.config.values["jax_platforms"] or "cpu") else None
