"""Compile ahead of the call, once for each function and set of shapes, with the XLA options that suit the loop."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from threading import Lock
from typing import Any

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Jaxpr, jaxprs_in_params

from jaxml.precision import full_precision

# jaxml gives each core its own runs or rows, so XLA should not split single operations among threads as well, and
# the loop sums in blocks itself, so XLA need not rewrite sums as trees.
_CPU = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
_CPU_ONE_KERNEL = _CPU | {"xla_cpu_experimental_ynn_fusion_type": ""}

# Operations known to compile inside a single kernel. Sorts, scatters, library calls and callbacks do not.
_INLINE = frozenset(
    """abs add add_any and broadcast_in_dim clamp concatenate cond convert_element_type copy cos custom_jvp_call div
    dot_general dynamic_slice dynamic_update_slice eq exp expm1 ge gt integer_pow iota is_finite jit le log log1p
    logistic lt max min mul ne neg not or pad pow reduce_and reduce_max reduce_min reduce_or reduce_sum reshape rsqrt
    select_n sign sin slice split sqrt square squeeze stop_gradient sub tanh transpose while""".split()  # noqa: SIM905
)

_KEPT = 64
_compiled: OrderedDict[Hashable, Any] = OrderedDict()
_lock = Lock()


class Compiler:
    """Compiles for one device or mesh, and counts the time that this took."""

    def __init__(self, device: jax.Device) -> None:
        self.device = device
        self.seconds = 0.0

    def call(self, function: Callable, static: tuple, *args: Any, one_kernel: bool = False) -> Any:
        """function(*static, *args) as NumPy arrays. It may be called from any thread."""
        return jax.tree.map(np.asarray, self.launch(function, static, *args, one_kernel=one_kernel))

    def launch(self, function: Callable, static: tuple, *args: Any, one_kernel: bool = False) -> Any:
        """The same as arrays on the device, without waiting for them."""
        with full_precision(), jax.default_device(self.device):
            return self._executable(function, static, args, one_kernel)(*args)

    def _executable(self, function: Callable, static: tuple, args: tuple, one_kernel: bool) -> Any:
        leaves, structure = jax.tree.flatten(args)
        key = function, static, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves), self.device, one_kernel
        with _lock:
            if key not in _compiled:
                began = time.perf_counter()
                _compiled[key] = self._compile(partial(function, *static), args, one_kernel)
                self.seconds += time.perf_counter() - began
                if len(_compiled) > _KEPT:
                    _compiled.popitem(last=False)
            _compiled.move_to_end(key)
            return _compiled[key]

    def _compile(self, function: Callable, args: tuple, one_kernel: bool) -> Any:
        jitted = jax.jit(function)
        traced = jitted.trace(*args)
        if self.device.platform != "cpu":
            return traced.lower().compile()
        if not (one_kernel and _inlines(traced.jaxpr.jaxpr)):
            return traced.lower().compile(_CPU)

        def marked(*args: Any) -> Any:
            """XLA's own mark for a small loop, which it then emits whole instead of dispatching each operation."""
            return set_xla_metadata(jitted(*args), xla_cpu_small_call="true", inlineable="false")

        return jax.jit(marked).trace(*args).lower().compile(_CPU_ONE_KERNEL)


def _inlines(jaxpr: Jaxpr) -> bool:
    return all(
        equation.primitive.name in _INLINE and all(map(_inlines, jaxprs_in_params(equation.params)))
        for equation in jaxpr.eqns
    )
