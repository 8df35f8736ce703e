"""Compile every GPU path with XLA's CUDA compiler, Mosaic and ptxas, for cards that need not be there.

    python experiments/benchmark/compile_for_gpu.py [--cards t4 ...] [NAME ...]

It needs JAX's CUDA plugin. It fails if a burst has a branch or a loop of unknown length, if a
program needs more memory than was planned or the plan more than the card has, if a Mosaic kernel spills registers, or
if a program takes over 30 times as long to compile as a small plain JAX loop does beside it. That is a ratio
because seconds differ threefold between machines. A real card adds the time that XLA spends on trying out its kernels.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from typing import Any, NamedTuple

import spills

os.environ |= spills.ENVIRONMENT | {"JAX_PLATFORMS": "cpu"}

import jax
import jax.numpy as jnp
import numpy as np
import optax
from absent_cards import CARDS, Compiled, ForAbsentCard, LoopCompiled, compile_for, devices_of
from timing import markdown

import jaxml
from jaxml import models
from jaxml.cli.gpu_cases import CASES, Case, rates
from jaxml.cores import core_count
from jaxml.training.backend.evaluate import BLOCKS_PER_SUBTOTAL
from jaxml.training.backend.gpu import resident
from jaxml.training.rows import Rows
from jaxml.training.solvers.newton import on_device

MOST_PLAIN_LOOPS = 30  # about twice what the slowest programs take


class Job(NamedTuple):
    case: Case
    table_share: float = 0.0  # of a card's memory, that the rows are to fill
    devices: int = 1
    targets: int = 1  # columns of y


def sweep(name: str, model: Any, shape: tuple[int, int], dtype: str, runs: int, **settings: Any) -> Case:
    return Case(name, model, shape, dtype, {"learning_rate": rates(runs), "steps": 1000, **settings})


def kernel(case: Case) -> Job:
    return Job(case._replace(uses_kernels=True))


LOGISTIC, DIGITS = models.logistic(), models.network([64], "relu", "softmax")
DEEP = models.network([128, 64], "relu", "softmax")
EVERYTHING = {"optimizer": "adam", "batch_size": 128, "dropout": 0.1, "patience": 5}
QUANTILE = jaxml.Model(lambda z, y, q: jnp.maximum(q * (y - z), (q - 1) * (y - z)), hyper={"q": 0.5})
SPARSE = next(case for case in CASES if case.is_sparse)
JOBS = [
    *(Job(case) for case in CASES),
    Job(sweep("digits network", DIGITS, (1437, 64), "float32", 12)._replace(has_validation=True)),
    Job(sweep("small Adam", LOGISTIC, (150, 27), "float64", 8, optimizer="adam")._replace(has_validation=True)),
    *(
        Job(sweep("deep network", DEEP, (20_000, 100), dtype, 12, **EVERYTHING)._replace(has_validation=True))
        for dtype in ("float32", "float64")
    ),
    Job(sweep("RMSProp, decay", LOGISTIC, (4096, 32), "float32", 8, optimizer="rmsprop", weight_decay=[0, 0.1])),
    Job(sweep("gd, L1", models.one_vs_all(), (150, 4), "float64", 8, l1=[0.1, 1])),
    Job(sweep("own hyper", QUANTILE, (500, 8), "float32", 4, hyper={"q": [0.1, 0.9]})),
    Job(sweep("own optimizer", LOGISTIC, (500, 8), "float64", 4, optimizer=optax.lion)),
    Job(sweep("several targets", models.linear(), (1000, 8), "float64", 8), targets=3),
    Job(sweep("full card", LOGISTIC, (4096, 128), "float64", 64), 0.7),
    Job(sweep("full card, deep", models.network([8, 512, 8]), (4096, 400), "float32", 4), 0.7),
    Job(sweep("full card, batches", DIGITS, (4096, 400), "float32", 12, batch_size=512), 0.7),
    Job(SPARSE._replace(name="full card, sparse"), 0.7),
    Job(sweep("runs over 2 cards", DIGITS, (1437, 64), "float32", 12), devices=2),
    Job(sweep("rows over 2 cards", LOGISTIC, (4096, 128), "float32", 64), 1.4, devices=2),
    kernel(sweep("kernel, 2 features", LOGISTIC, (100, 2), "float64", 1, optimizer="momentum")),
    kernel(sweep("kernel, 512 × 7", LOGISTIC, (512, 7), "float64", 64)),
    kernel(sweep("kernel, 512 × 15", LOGISTIC, (512, 15), "float32", 64)),
    kernel(sweep("kernel, 128 × 63", LOGISTIC, (128, 63), "float32", 64)),
    kernel(sweep("kernel, 128 features", LOGISTIC, (2**17, 128), "float32", 64)._replace(has_validation=True)),
]


def passes_over_rows(card: str) -> list[Compiled]:
    """What is compiled for a table that was given on the GPU, before training starts."""
    like, on = jax.ShapeDtypeStruct, partial(compile_for, devices_of(CARDS[card], 1))
    X, column, mean, theta = (like(shape, np.float64) for shape in [(2**18, 64), (2**18,), (65,), (1, 65)])
    rows, centre = Rows(X, column, column), like((64,), np.float64)

    def of_block(function: Any, static: tuple, *args: Any) -> Compiled:
        return on(partial(resident._of_block, function, static, 2**17 + 8), rows, np.int64(0), *args)

    return [
        of_block(resident._moments, (True,)),
        of_block(resident._triangle, (), mean),
        of_block(on_device._sums, (LOGISTIC, ()), {}, centre, theta),
        on(partial(resident._in_blocks, 2**17 + 8, np.float32, 0, 2**18 + 16), rows),
    ]


def plain_loop_seconds() -> float:
    """How fast this machine compiles now: a sweep of a small network with nothing of jaxml's in it, for a T4."""

    def cost(layers: list, X: jax.Array, y: jax.Array) -> jax.Array:
        return jnp.logaddexp(0, -y * (jnp.tanh(X @ layers[0]) @ layers[1])).mean()

    def run(rate: jax.Array, start: list, X: jax.Array, y: jax.Array) -> tuple:
        def step(layers: list, _: None) -> tuple:
            value, gradient = jax.value_and_grad(cost)(layers, X, y)
            return jax.tree.map(lambda layer, slope: layer - rate * slope, layers, gradient), value

        return jax.lax.scan(step, start, length=100)

    rate, *start, X, y = (np.zeros(shape, np.float32) for shape in [8, (32, 16), 16, (1024, 32), 1024])
    return compile_for(devices_of(CARDS["t4"], 1), jax.vmap(run, (0, None, None, None)), rate, start, X, y).seconds


def measure(card: str, number: int) -> dict[str, str]:
    job, plain_loop = JOBS[number], plain_loop_seconds()
    os.environ["JAXML_GPU_KERNELS"] = str(int(job.case.uses_kernels))
    planner, arguments = ForAbsentCard(CARDS[card], job.devices, job.table_share), job.case.arguments()
    if job.targets > 1:
        arguments["y"] = np.outer(arguments["y"], np.arange(job.targets))
    with suppress(LoopCompiled):
        jaxml.train(**arguments, device="gpu", planner=planner)
    plan, loop = planner.followed, planner.programs[-1]
    programs = planner.programs + (passes_over_rows(card) if job.case.starts_on_gpu else [])
    seconds, size = max(each.seconds for each in programs), max(each.bytes for each in planner.programs)
    plain_loop = max(plain_loop, plain_loop_seconds())  # the machine may have slowed down meanwhile
    open_loops = loop.text.count(" while(") - loop.text.count("known_trip_count")  # a long sum may have one
    kernel_spills = [size for name, size in loop.spilled.items() if "mosaic" in name]
    faults = {
        "a branch": " conditional(" in loop.text,
        "a loop of unknown length": open_loops > (planner.block_count > BLOCKS_PER_SUBTOTAL),
        "more memory than planned": size > planner.planned_bytes,
        "a plan that does not fit": planner.planned_bytes > planner.memory,
        "no kernel": job.case.uses_kernels and not kernel_spills,
        "a kernel that spills": any(kernel_spills),
        "slow to compile": seconds > MOST_PLAIN_LOOPS * plain_loop,
    }
    return {
        "card": card,
        "sweep": f"{job.case.name}, {job.case.dtype}",
        "compiling": f"{seconds:.1f} s",
        "over a plain loop": f"{seconds / plain_loop:.1f}×",
        "spilled": f"{sum(sum(each.spilled.values()) for each in programs)} B",
        "memory": f"{size / 1e9:.2f} GB",
        "planned": f"{planner.planned_bytes / 1e9:.2f} GB",
        "path": plan.describe(),
        "faults": ", ".join(fault for fault, found in faults.items() if found),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="sweeps to compile, by a part of their name (default: all)")
    parser.add_argument("--cards", nargs="+", choices=CARDS, default=list(CARDS))
    args = parser.parse_args()
    work = [
        (card, number)
        for card in args.cards
        for number, job in enumerate(JOBS)
        if any(name in job.case.name for name in args.names or [""])
        and (CARDS[card].capability == (9, 0) or not job.case.uses_kernels)
    ]
    if not work:
        parser.error("no sweep has such a name on these cards")
    print(f"JAX {jax.__version__}\n")
    rows: list[dict[str, str]] = []
    with ProcessPoolExecutor(min(core_count(), 8), get_context("spawn")) as pool:
        found = pool.map(measure, *zip(*work, strict=True))
        markdown(rows.append(row) or row for row in found)
    faulty = sum(bool(row["faults"]) for row in rows)
    print(f"\n{len(rows)} sweeps compiled, {faulty} with faults.")
    return int(faulty > 0)


if __name__ == "__main__":
    sys.exit(main())
