"""jaxml.train against hand-batched NumPy, PyTorch and plain JAX, on every workload.

    python experiments/benchmark/sweeps.py [--device gpu] [--repeats 5] [--seed 0] [NAME ...]

All contenders get the same data, start, rates, steps and dtype, and record the cost at every step. Their results are
compared before anything is timed. Times are medians of alternating warm runs. On a GPU, the name crossover gives
another table: the size at which the GPU starts to pay.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache, partial
from importlib import import_module
from typing import Any

import jax
import numpy as np
import peer_jax
import peer_numpy
import spills
import workloads
from timing import duration, forget_peak, markdown, medians, peak_megabytes
from workloads import Workload

import jaxml

MODELS = {
    "linear": jaxml.models.linear(),
    "logistic": jaxml.models.logistic(),
    "network": jaxml.models.network([workloads.HIDDEN]),
}


def train(model: str, X: Any, y: Any, rates: np.ndarray, start: list, steps: int, device: str) -> Any:
    init = start if model == "network" else None  # the others start at zero
    result = jaxml.train(MODELS[model], X, y, learning_rate=rates, steps=steps, init=init, device=device)
    assert (result.steps == steps).all() and "diverged" not in result.status
    return result


def ours(*args: Any, device: str) -> tuple[list, Any]:
    result = train(*args, device=device)
    return jax.tree.leaves(result.params), result.history


def contenders(workload: Workload, device: str) -> dict[str, Callable[[int], tuple[list, Any]]]:
    """Each takes a number of steps. Names in brackets are shown but are no peers. On a GPU the data starts there."""
    import peer_torch
    import torch

    X, y, rates, start = workload.problem()

    def on(sweep: Callable, X: Any, y: Any, **options: Any) -> Callable:
        return partial(sweep, workload.model, X, y, rates, start, **options)

    if device == "cpu":
        sweeps = {"jaxml": partial(ours, device=device), "NumPy": peer_numpy.sweep, "PyTorch": peer_torch.sweep}
        sweeps["JAX"] = peer_jax.sweep
        if workload.rows <= workloads.NUMBA_ROWS:
            sweeps["Numba"] = import_module("peer_numba").sweep
        return {name: on(sweep, X, y) for name, sweep in sweeps.items()}
    with jax.enable_x64(True):
        for_jax, for_torch = jax.device_put((X, y)), [torch.as_tensor(part).cuda() for part in (X, y)]
    torch.cuda.empty_cache()  # JAX cannot use what PyTorch keeps from the last workload
    three_terms = workload.dtype == "float32" and float(jax.devices("gpu")[0].compute_capability) >= 8  # Ampere on
    return {
        "jaxml": on(ours, *for_jax, device=device),
        "PyTorch": on(peer_torch.sweep, *for_torch),
        "CUDA graph": peer_torch.captured(workload.model, *for_torch, rates, start),
        "JAX": on(peer_jax.sweep, *for_jax, precision="highest"),
        "JAX tuned": on(
            peer_jax.sweep, *for_jax, unroll=16, precision="BF16_BF16_F32_X3" if three_terms else "highest"
        ),
        "(JAX TF32)": on(peer_jax.sweep, *for_jax),
    }


def check(workload: Workload, entrants: dict[str, Callable], steps: int, device: str = "cpu") -> dict[str, float]:
    """The error in each one's parameters, against plain JAX in float64.

    All but those in brackets must be within 1e-10, or in float32 within 1e-6 or three times plain float32's own error.
    On a GPU, the bound for float32 is 1e-5.
    """
    X, y, rates, start = workload.problem()
    wide = jax.tree.map(lambda array: array.astype(np.float64), (X, y, rates, start))
    params, history = peer_jax.sweep(workload.model, *wide, steps)

    def gap(got: list, expected: list) -> float:
        got, expected = (np.concatenate([part.ravel() for part in parts]) for parts in (got, expected))
        return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))

    found = {name: run(steps) for name, run in entrants.items()}
    allowed = 1e-10 if workload.dtype == "float64" else max(1e-6, 3 * gap(found["JAX"][0], params))
    allowed = 1e-5 if device == "gpu" and workload.dtype == "float32" else allowed
    for name, (its_params, its_history) in found.items():
        errors = gap(its_params, params), gap([its_history], [history])
        if "(" not in name and not (errors[0] <= allowed and errors[1] <= 10 * allowed):
            raise AssertionError(f"{name} is off by {errors[0]:.1e} (cost {errors[1]:.1e}) on {workload}")
    return {name: gap(its_params, params) for name, (its_params, _) in found.items()}


@cache
def peak_flops(dtype: str, device: str) -> float:
    """Of a large matrix product: the machine's floor is a workload's own products at this speed."""
    size = 2048 if device == "cpu" else 8192
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        host = np.ones((size, size), dtype)
        a = jax.device_put(host, jax.devices(device)[0])
        on_host = {"numpy": lambda: host @ host} if device == "cpu" else {}
        times = medians({"jax": lambda: (a @ a).block_until_ready()} | on_host, 5)
    return 2 * size**3 / min(times.values())


def first_call(workload: Workload, device: str) -> dict[str, Any]:
    """jaxml's first call from NumPy arrays, starting the device and compiling included, and the memory that it adds."""
    X, y, rates, start = workload.problem()
    _ = jaxml.train  # imports it
    forget_peak()
    before, began = peak_megabytes(), time.perf_counter()
    result = train(workload.model, X, y, rates, start, workload.steps, device)
    seconds, megabytes = time.perf_counter() - began, peak_megabytes() - before
    if result.device == "gpu":
        megabytes = jax.devices("gpu")[0].memory_stats()["peak_bytes_in_use"] / 1e6
    how = {"device": result.device, "path": result.execution.path, "compiling": result.execution.compile_seconds}
    return {"seconds": seconds, "megabytes": megabytes, **how}


def in_new_process(workload: Workload, device: str, cache: str | None = None) -> dict[str, Any]:
    command = [sys.executable, __file__, "--first-call", json.dumps([asdict(workload), device])]
    environment = os.environ | ({"JAX_PLATFORMS": "cpu"} if device == "cpu" else spills.ENVIRONMENT)
    environment |= {"XDG_CACHE_HOME": cache} if cache else {"JAXML_CACHE": "off"}
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, env=environment).stdout)


def crossover(workload: Workload) -> dict[str, str]:
    cpu, gpu, auto = (in_new_process(workload, device) for device in ("cpu", "gpu", "auto"))
    return {
        "rows": f"{workload.rows:,}",
        "first call, CPU": f"{cpu['seconds']:.1f} s",
        "first call, GPU": f"{gpu['seconds']:.1f} s",
        "faster": "gpu" if gpu["seconds"] < cpu["seconds"] else "cpu",
        "auto chose": auto["device"],
    }


def measure(workload: Workload, device: str, repeats: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as cache:  # the first call finds what a table of another length has left here
        cold = in_new_process(replace(workload, rows=workload.rows - 1), device, cache)
        first = in_new_process(workload, device, cache) if device == "cpu" else None
    entrants, fewer = contenders(workload, device), workload.peer_steps or workload.steps
    errors = check(workload, entrants, fewer, device)
    jobs = {name: partial(run, workload.steps if name == "jaxml" else fewer) for name, run in entrants.items()}
    if fewer < workload.steps:  # scale up the steps alone, not the set-up
        jobs |= {f"{name} set-up": partial(run, 0) for name, run in entrants.items() if name != "jaxml"}
    times = medians(jobs, repeats)
    for name in entrants.keys() - {"jaxml"} if fewer < workload.steps else ():
        set_up = times.pop(f"{name} set-up")
        times[name] = set_up + (times[name] - set_up) * workload.steps / fewer
    numba = times.pop("Numba", np.nan) / times["jaxml"]
    ratio = min(seconds for name, seconds in times.items() if name != "jaxml" and "(" not in name) / times["jaxml"]
    floor = workload.flops / peak_flops(workload.dtype, device)
    row = {
        "workload": f"{workload.name}, {workload.dtype}",
        **{name: duration(seconds) for name, seconds in times.items()},
        "speed-up": f"{ratio:,.1f}×",
        "target": f"{workload.target:,g}×" + ("" if ratio >= workload.target else ", missed"),
        "over the floor": "-" if workload.model == "linear" else f"{times['jaxml'] / floor:.1f}×",
        "first ever": duration(cold["seconds"]),
        "memory": f"{cold['megabytes']:.0f} MB",
    }
    if first:
        over_numba = "-" if np.isnan(numba) else f"{numba:.1f}×" + ", missed" * (numba < workloads.NUMBA_TARGET)
        return row | {"first call": duration(first["seconds"]), "over Numba": over_numba}
    row |= {name: f"{row[name]} (error {errors[name]:.0e})" for name in entrants if name == "jaxml" or "JAX " in name}
    return row | {
        "peers' steps": "all" if fewer == workload.steps else f"{fewer:,}, scaled up",
        "compiling": f"{cold['compiling']:.1f} s",
        "spilled": f"{cold['spilled']} B",
        "path": cold["path"],
    }


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the contenders share one GPU
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--device", choices=["cpu", "gpu"], help="default: a GPU if there is one")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first-call", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.first_call is not None:  # before anything has started a device
        found, spilled = spills.counting(partial(first_call, Workload(**args.first_call[0]), args.first_call[1]))
        print(json.dumps(found | {"spilled": sum(spilled.values())}))
        return
    device = args.device or jax.default_backend()
    jax.config.update("jax_default_device", jax.devices(device)[0])  # or the JAX peer would take a GPU for a CPU table
    print(f"JAX {jax.__version__} on {jax.devices(device)[0].device_kind}\n")

    def wanted(among: list[Workload]) -> list[Workload]:
        return [replace(each, seed=args.seed) for each in among if each.name in (args.names or [each.name])]

    table = workloads.CPU if device == "cpu" else workloads.GPU
    markdown(measure(workload, device, args.repeats) for workload in wanted(table))
    if device == "gpu" and "crossover" in args.names:
        markdown(map(crossover, workloads.CROSSOVER))


if __name__ == "__main__":
    main()
