"""jaxml info --test: run each GPU path, and compare it with the CPU's float64."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxml.cli.gpu_cases import CASES, Case
from jaxml.compiling.cpus import environment
from jaxml.errors import InputError, listed
from jaxml.precision import full_precision
from jaxml.training import Result, train
from jaxml.training.backend.planner import Planner

ALLOWED_ERROR = {"float64": 1e-9, "float32": 1e-5}
LINE = "{:<22} {:<8} {:<7} {:>6} {:>9} {:>10}  {}"


class Comparison(NamedTuple):
    error: float
    speed_up: float  # over the CPU in the same dtype, with neither's time for compiling
    compile_seconds: float
    path: str


def report(cases: Sequence[Case] = CASES, planner: Planner | None = None) -> int:
    """Print a line for each case as it ends, and return the exit status."""
    planner = planner or Planner()
    gpus, failed = planner.gpus(required=True), []
    with kernels(True):
        machine = planner.machine(gpus)
    can_run_kernels = machine.card.kernels and len(gpus) == 1
    print(f"\nTesting the {machine.card.name}, with {machine.memory / 1e9:.1f} GB for JAX, against the CPU.\n")
    print(LINE.format("sweep", "dtype", "verdict", "error", "speed-up", "compiling", "path"), flush=True)
    for case in (case for case in cases if can_run_kernels or not case.uses_kernels):
        try:
            error, speed_up, seconds, path = compare(case, planner)
            passed = error <= ALLOWED_ERROR[case.dtype]
            figures = f"{error:.0e}", f"{speed_up:.1f}×", f"{seconds:.1f} s", path
        except (RuntimeError, InputError) as failure:  # the other paths may still work
            passed, figures = False, ("-", "-", "-", str(failure).partition("\n")[0])
        failed += [] if passed else [f"{case.name} in {case.dtype}"]
        print(LINE.format(case.name, case.dtype, "ok" if passed else "FAILED", *figures), flush=True)
    bounds = " and ".join(f"{bound:.0e} in {dtype}" for dtype, bound in ALLOWED_ERROR.items())
    print(f"\nThe error is relative to the CPU's result in float64, and may be {bounds}.")
    print(f"These paths do not work here: {listed(failed)}." if failed else "Every path works on this card.")
    return int(bool(failed))


def compare(case: Case, planner: Planner) -> Comparison:
    arguments = case.arguments()
    expected = train(**arguments, device="cpu", dtype="float64")
    on_cpu = train(**arguments, device="cpu")  # like the GPU's second run, it pays for no imports
    if case.starts_on_gpu:
        with full_precision():
            arguments["X"] = jax.device_put(arguments["X"], planner.gpus(required=True)[0])
    with kernels(case.uses_kernels):
        first, second = (train(**arguments, device="gpu", planner=planner) for _ in range(2))
    speed_up = on_cpu.execution.run_seconds / second.execution.run_seconds
    return Comparison(error(second, expected), speed_up, first.execution.compile_seconds, second.execution.path)


def error(got: Result, expected: Result) -> float:
    """The larger of the relative errors, in norm, of all the parameters and of all the recorded costs."""

    def relative(*trees: Any) -> float:
        a, b = (np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(tree)]) for tree in trees)
        if a.shape != b.shape or (np.isnan(a) != np.isnan(b)).any():  # a run has stopped at another step
            return float("inf")
        return float(np.sqrt(np.nansum((a - b) ** 2) / np.nansum(b**2)))

    return max(relative(got.params, expected.params), relative(got.history, expected.history))


def kernels(on: bool) -> AbstractContextManager:
    """Set the user's switch for the Mosaic kernels, and put it back afterwards."""
    return environment({"JAXML_GPU_KERNELS": str(int(on))})
