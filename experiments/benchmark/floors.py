"""The least time that XLA takes for the arithmetic of each sweep, beside jaxml and the peers.

    python experiments/benchmark/floors.py [--seed 0] [NAME ...]

Each floor is a loop written for one workload alone. It has jaxml's compiler options and a thread for each core, its
rows are laid out beforehand, and it checks nothing, watches for no divergence and returns no result. The fastest of
several layouts counts. "products" has only the matrix products, and "bare loop" all the arithmetic of the job.
A second table has the fits that are near their targets or miss them, each beside its `Contest.floor`.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from math import ceil
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jobs
import numpy as np
import optax
import sweeps
import workloads
from jax import lax
from timing import duration, markdown, medians

from jaxml import models
from jaxml.compiling.compiler import LIBRARY_PRODUCTS, Compiler
from jaxml.cores import core_count, in_parallel
from jaxml.precision import full_precision
from jaxml.training.backend.plan import round_up

NETWORKS = {  # the sizes of the layers, the runs, the epochs and the rows in a batch
    "Adam, 20-32-5, 24 rates": ([20, 32, 5], 24, 20, 32),
    "Adam, 100-128-64-10, 12 rates": ([100, 128, 64, 10], 12, 10, 128),
    "Flax MLP, 16 rates in turn": ([20, 32, 5], 16, 30, 32),
}
FITS = ["logistic, 30 λ × 5 folds", "learning curve", "lasso", "PCA, small"]


class Loop(NamedTuple):
    sizes: list[int]  # of the layers, from the features to the scores
    rows: int
    runs: int
    rounds: int  # steps on all the rows or, with batches, epochs of Adam
    dtype: str
    loss: Callable
    activation: Callable = jax.nn.sigmoid
    batch: int = 0


def descend(loop: Loop, only_products: bool, layers: list, blocks: jax.Array, y: jax.Array) -> Any:
    """The layers have a leading axis of runs. A block is (features, rows) or (rows, features)."""
    optimizer = optax.adam(1e-3) if loop.batch and not only_products else optax.sgd(1e-6)

    def scores(layers: list, X: jax.Array) -> jax.Array:
        a = X if X.shape[1] == y.shape[1] else X.T
        for number, (weights, bias) in enumerate(layers):
            z = weights @ a if only_products else weights @ a + bias[..., None]
            a = z if only_products or number == len(layers) - 1 else loop.activation(z)
        return a

    def with_gradient(layers: list, X: jax.Array, y: jax.Array) -> tuple:
        z, pull_back = jax.vjp(lambda layers: scores(layers, X), layers)
        if only_products:
            return jnp.zeros(len(z), z.dtype), pull_back(z)[0]
        if z.ndim == 2:
            losses, slopes = jax.jvp(jax.vmap(lambda z: loop.loss(z, y)), (z,), (jnp.ones_like(z),))
        else:
            losses, of_losses = jax.vjp(jax.vmap(lambda z: loop.loss(z.T, y)), z)
            [slopes] = of_losses(jnp.ones_like(losses))
        return losses.sum(axis=1), pull_back(slopes)[0]

    def cost(layers: list, X: jax.Array, y: jax.Array) -> jax.Array:
        return scores(layers, X) if only_products else with_gradient(layers, X, y)[0]

    def summed(of_block: Callable, layers: list) -> Any:
        zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(of_block, layers, blocks[0], y[0]))
        return lax.scan(
            lambda total, rows: (jax.tree.map(jnp.add, total, of_block(layers, *rows)), 0), zero, (blocks, y)
        )[0]

    def moved(now: tuple, gradient: list) -> tuple:
        updates, state = optimizer.update(gradient, now[1])
        return optax.apply_updates(now[0], updates), state

    def one_round(now: tuple, _: None) -> tuple:
        if loop.batch:
            now = lax.scan(lambda now, rows: (moved(now, with_gradient(now[0], *rows)[1]), 0), now, (blocks, y))[0]
            return now, summed(cost, now[0])
        total, gradient = summed(with_gradient, now[0])
        return moved(now, jax.tree.map(lambda each: each / loop.rows, gradient)), total

    return lax.scan(one_round, (layers, optimizer.init(layers)), length=loop.rounds)


def layouts(loop: Loop, only_products: bool) -> Iterator[Callable]:
    """The cores share the runs or, as if they never had to add their sums, the rows."""
    cores, rng, compiler = core_count(), np.random.default_rng(0), Compiler()
    share = ceil(loop.runs / cores)
    if loop.batch:
        splits, lengths = [(width, 1) for width in {1, 2, 3, share} if loop.runs % width == 0], [loop.batch]
    elif loop.rows < 250:
        splits, lengths = dict.fromkeys((min(share, most), 1) for most in (8, 64, 512)), [round_up(loop.rows, 16)]
    else:
        splits = [(share, 1), (loop.runs, cores)]
        lengths = [size for size in (250, 256, 500, 512) if loop.rows % size == 0]
    choices = [LIBRARY_PRODUCTS, {}] if loop.rows < 250 else [LIBRARY_PRODUCTS]
    for (width, shares), length, is_transposed, options in product(splits, lengths, (False, True), choices):
        compiler.options = options

        def drawn(*shape: int) -> np.ndarray:
            return rng.standard_normal(shape, np.float32).astype(loop.dtype)

        count, units = ceil(loop.rows / shares / length), [(size,) if size > 1 else () for size in loop.sizes[1:]]
        layers = [
            (drawn(width, *out, n) / n**0.5, drawn(width, *out)) for n, out in zip(loop.sizes, units, strict=False)
        ]
        X = drawn(count, loop.sizes[0], length) if is_transposed else drawn(count, length, loop.sizes[0])
        with full_precision():
            args = jax.device_put((layers, X, (drawn(count, length) > 0).astype(loop.dtype)), compiler.device)
        program = compiler._compile(partial(descend, loop, only_products), args)

        def one(_: int, program: Any = program, args: tuple = args) -> None:
            with full_precision():
                jax.block_until_ready(program(*args))

        yield partial(in_parallel, one, range(loop.runs // width * shares))


def contests(seed: int) -> Iterator[tuple[str, float, Loop, Callable[[], dict[str, Callable]]]]:
    def of_sweep(workload: workloads.Workload) -> dict[str, Callable]:
        entrants = sweeps.contenders(workload, "cpu")
        return {name: partial(entrants[name], workload.steps) for name in ("jaxml", "NumPy", "PyTorch", "JAX")}

    for each in (replace(each, seed=seed) for each in workloads.CPU if each.model != "linear"):
        outputs = [workloads.HIDDEN, workloads.CLASSES] if each.model == "network" else [1]
        loop = Loop(
            [each.features, *outputs], each.rows, each.runs, each.steps + 1, each.dtype, sweeps.MODELS[each.model].loss
        )
        yield f"{each.name}, {each.dtype}", each.target, loop, partial(of_sweep, each)
    for name, (sizes, runs, epochs, batch) in NETWORKS.items():
        adam = jobs.contest_of(name, seed)
        loop = Loop(sizes, adam.shape[0], runs, epochs, "float32", models.softmax().loss, jax.nn.relu, batch)
        entrants = {"jaxml": adam.ours} | {peer: ways[0] for peer, ways in adam.peers.items()}
        yield name, jobs.JOBS[name].target, loop, entrants.copy


def fastest(ways: dict[Any, Callable]) -> Callable:
    times = medians(ways, 1)
    return ways[min(times, key=times.__getitem__)]


def compared(name: str, target: float, timed: dict[str, Callable], peers: dict[str, Callable]) -> dict[str, str]:
    times = medians(timed | {"peer": fastest(peers)}, 5)
    ratios = {each: f"{times['peer'] / times[each]:.2f}×" for each in timed}
    return {"workload": name, "fastest peer": duration(times["peer"]), "target": f"{target:g}×", **ratios}


def measure(name: str, target: float, loop: Loop, entrants: Callable[[], dict[str, Callable]]) -> dict[str, str]:
    peers = entrants()
    timed = {"jaxml": peers.pop("jaxml")}
    timed |= {
        floor: fastest(dict(enumerate(layouts(loop, floor == "products")))) for floor in ("bare loop", "products")
    }
    return compared(name, target, timed, peers)


def measure_fit(name: str, seed: int) -> dict[str, str]:
    contest = jobs.contest_of(name, seed)
    peers = {peer: contest.peers[peer][way] for peer, way in contest.qualified().items()}
    return compared(name, jobs.JOBS[name].target, {"jaxml": contest.ours, "floor": contest.floor}, peers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="words in the names of the workloads to run (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    words = args.names or [""]
    markdown(measure(*each) for each in contests(args.seed) if any(word in each[0] for word in words))
    print()
    warnings.simplefilter("ignore")
    markdown(measure_fit(name, args.seed) for name in FITS if any(word in name for word in words))
