"""Sweeps of every kind and shape that a seed draws, against plain JAX with optax.

    python experiments/benchmark/random_sweeps.py [--seed 0] [--count 100] [--each]

The peer is jit(vmap(scan)), with the same start, rates and dtype, and it records the same costs. Its answer is compared
on jaxml's mini-batches. It is timed with an order of its own, which it draws for all the epochs at once.
"""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from fits import table
from networks import dense_layers
from timing import duration, markdown, medians

import jaxml

OPTIMIZERS = {"gd": optax.sgd, "momentum": partial(optax.sgd, momentum=0.9), "adam": optax.adam}
LOSSES = {"linear": optax.l2_loss, "logistic": optax.sigmoid_binary_cross_entropy}


class Sweep(NamedTuple):
    model: str
    optimizer: str
    dtype: str
    rows: int
    features: int
    runs: int
    batch: int  # 0 for all the rows
    classes: int
    hidden: int
    has_validation: bool

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> Sweep:
        rows, features, runs, hidden = np.exp(rng.uniform(np.log([60, 2, 1, 4]), np.log([40_000, 300, 48, 64])))
        choices = ["linear", "logistic", "softmax", "network"], ["gd", *OPTIMIZERS], ["float32", "float64"]
        model, optimizer, dtype = (str(rng.choice(among)) for among in choices)
        batch = int(rng.choice([0, 0, 0, 0, *(size for size in (1, 16, 32, 128) if 2 * size <= rows)]))
        classes = {"linear": 1, "logistic": 2}.get(model, int(rng.integers(3, 11)))
        sizes = int(rows - rows % (batch or 1)), int(features), int(runs), batch, classes
        return cls(model, optimizer, dtype, *sizes, int(hidden) * (model == "network"), bool(rng.random() < 0.3))

    @property
    def rounds(self) -> int:
        """About a tenth of a second's worth."""
        per_row = (self.features + 10) * (self.hidden or self.classes) + 10 * self.hidden
        seconds = per_row * self.rows * self.runs * 1e-10 * (3 if self.batch else 1) + 2e-6 * self.updates
        return int(np.clip(0.1 / seconds, 3, 5000))

    @property
    def updates(self) -> int:
        return self.rows // (self.batch or self.rows)


@partial(jax.jit, static_argnums=0)
def peer(sweep: Sweep, start: list, rows: tuple, held: tuple | None, order: Any, rates: jax.Array) -> tuple:
    def cost(layers: list, X: jax.Array, y: jax.Array) -> jax.Array:
        loss = LOSSES.get(sweep.model, optax.softmax_cross_entropy_with_integer_labels)
        return loss(dense_layers(layers, X), y).mean()

    def run(rate: jax.Array) -> tuple:
        optimizer = OPTIMIZERS[sweep.optimizer](rate)

        def step(now: tuple, some: Any) -> tuple:
            value, gradient = jax.value_and_grad(cost)(now[0], *(part[some] for part in rows))
            updates, state = optimizer.update(gradient, now[1])
            return (optax.apply_updates(now[0], updates), state), value

        def one_round(now: tuple, batches: Any) -> tuple:
            after, value = jax.lax.scan(step, now, batches) if sweep.batch else step(now, ...)
            return after, (cost(now[0], *rows) if sweep.batch else value, held and cost(now[0], *held))

        (layers, _), history = jax.lax.scan(one_round, (start, optimizer.init(start)), order, sweep.rounds)
        return layers, history, cost(layers, *rows)

    return jax.vmap(run)(rates)


def contenders(sweep: Sweep, rng: np.random.Generator) -> dict[str, Callable]:
    m, rates = sweep.rows, np.geomspace(1e-4, 2e-3, sweep.runs).astype(sweep.dtype)
    X, y = table(rng, m + m // 4, sweep.features, sweep.classes)
    X, y = X.astype(sweep.dtype), y.astype(sweep.dtype if sweep.model in LOSSES else np.int32)
    rows, held = (X[:m], y[:m]), (X[m:], y[m:]) if sweep.has_validation else None
    model = getattr(jaxml.models, sweep.model)(*([sweep.hidden], "relu", "softmax") if sweep.hidden else ())
    layers = jax.tree.leaves(model.initial_params(sweep.features, None if sweep.model in LOSSES else sweep.classes))
    start = [(Theta[..., 1:].T.astype(sweep.dtype), Theta[..., 0].astype(sweep.dtype)) for Theta in layers]
    settings = {"optimizer": sweep.optimizer, "steps": sweep.rounds * sweep.updates, "batch_size": sweep.batch or None}
    ours = partial(jaxml.train, model, *rows, learning_rate=rates, validation=held, **settings)

    def theirs(order: Any = None) -> tuple:
        if sweep.batch:
            order = rng.permuted(np.tile(np.arange(m), (sweep.rounds, 1)), axis=1) if order is None else order
            order = np.reshape(order, (sweep.rounds, -1, sweep.batch))
        with jax.enable_x64(sweep.dtype == "float64"):
            return jax.device_get(peer(sweep, start, rows, held, order, rates))

    same = [np.random.default_rng([0, k + 1]).permutation(m) for k in range(sweep.rounds)] if sweep.batch else None
    result = ours()
    gap, fall = abs(result.cost - theirs(same)[2]), abs(result.history[:, 0] - result.cost)
    if not (gap <= 0.05 * fall + 1e-5).all():  # many steps of a network magnify rounding
        raise AssertionError(f"The costs differ by up to {gap.max():.1e} on {sweep}")
    return {"jaxml": ours, "JAX": theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--each", action="store_true", help="print every sweep too")
    args, ratios = parser.parse_args(), defaultdict(list)
    for number in range(args.count):
        sweep = Sweep.drawn(rng := np.random.default_rng([args.seed, number]))
        times = medians(contenders(sweep, rng), 3)
        ratio, kind = times["JAX"] / times["jaxml"], "networks" if sweep.hidden else "linear scores"
        ratios[kind, "mini-batches" if sweep.batch else "all rows"].append(ratio)
        if args.each:
            print(f"{ratio:.2f}×, {duration(times['jaxml'])}: {sweep}", flush=True)
    markdown(
        {
            "sweeps": ", ".join(kind),
            "drawn": str(len(found)),
            "median speed-up": f"{statistics.median(found):.1f}×",
            "worst": f"{min(found):.2f}×",
            "at 2× or more": str(sum(ratio >= 2 for ratio in found)),
            "slower than JAX": str(sum(ratio < 1 for ratio in found)),
        }
        for kind, found in sorted(ratios.items())
    )


if __name__ == "__main__":
    main()
