"""Sweeps of Adam in mini-batches, against the two loops that a JAX user would write with optax.

Every contender has the same start and batches, and records the cost on all the rows after each epoch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from contest import Contest, near, within
from fits import table
from flax import linen

import jaxml

IN_TURN, AT_ONCE = "a jitted loop over the rates", "jit(vmap(scan))"


class MLP(linen.Module):
    @linen.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return linen.Dense(5)(linen.relu(linen.Dense(32)(x)))


class CNN(linen.Module):
    @linen.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = linen.avg_pool(linen.relu(linen.Conv(8, (3, 3))(x)), (2, 2), (2, 2))
        return linen.Dense(10)(linen.relu(linen.Conv(16, (3, 3))(x)).reshape(len(x), -1))


def dense_layers(layers: list[tuple[jax.Array, jax.Array]], X: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        X = jax.nn.relu(X @ weights + bias[None])
    return X @ layers[-1][0] + layers[-1][1][None]


def by_hand(apply: Callable, params: Any, X: jax.Array, y: jax.Array, order: jax.Array, rate: jax.Array) -> tuple:
    optimizer = optax.adam(rate)

    def cost(params: Any, X: jax.Array, y: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(apply(params, X), y).mean()

    def step(carry: tuple, rows: jax.Array) -> tuple:
        updates, state = optimizer.update(jax.grad(cost)(carry[0], X[rows], y[rows]), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    def epoch(carry: tuple, batches: jax.Array) -> tuple:
        carry = jax.lax.scan(step, carry, batches)[0]
        return carry, cost(carry[0], X, y)

    (params, _), history = jax.lax.scan(epoch, (params, optimizer.init(params)), order)
    return params, history


def contest(
    model: jaxml.Model, apply: Callable, theirs: Callable, X: Any, y: Any, batch: int, runs: int, epochs: int
) -> Contest:
    """`theirs` lays jaxml's starting parameters out as `apply` takes them."""
    X, rates, rows = X.astype(np.float32), np.geomspace(1e-4, 3e-3, runs).astype(np.float32), len(y)
    size = X.shape[1] if X.ndim == 2 else X.shape[1:]
    start = jax.tree.map(np.float32, theirs(model.initial_params(size, int(y.max()) + 1)))
    one = partial(by_hand, apply)
    alone, together = jax.jit(one), jax.jit(jax.vmap(one, (None, None, None, None, 0)))

    def arguments() -> tuple:
        order = np.array([np.random.default_rng([0, epoch + 1]).permutation(rows) for epoch in range(epochs)])
        return jax.device_put((start, X, y, order.reshape(epochs, -1, batch)))

    def ours() -> np.ndarray:
        steps = epochs * rows // batch
        return jaxml.train(model, X, y, optimizer="adam", learning_rate=rates, batch_size=batch, steps=steps).cost

    def in_turn() -> np.ndarray:
        given = arguments()
        return np.array([history[-1] for _, history in jax.device_get([alone(*given, rate) for rate in rates])])

    peers = {
        IN_TURN: [in_turn],
        AT_ONCE: [lambda: jax.device_get(together(*arguments(), jnp.asarray(rates)))[1][:, -1]],
    }
    return Contest(X.shape, ours, peers, within(np.asarray, 2e-2))  # float32's rounding grows over thousands of steps


def built_in(sizes: list[int], rows: int, batch: int, runs: int, epochs: int, rng: np.random.Generator) -> Contest:
    def apart(layers: list[np.ndarray]) -> list[tuple]:
        return [(Theta[:, 1:].T.copy(), Theta[:, 0]) for Theta in layers]

    X, y = table(rng, near(rng, rows // batch) * batch, sizes[0], sizes[-1])
    return contest(jaxml.models.network(sizes[1:-1], "relu", "softmax"), dense_layers, apart, X, y, batch, runs, epochs)


def flax(
    module: linen.Module, example: tuple, classes: int, runs: int, epochs: int, rng: np.random.Generator
) -> Contest:
    X, y = table(rng, near(rng, 56) * 32, int(np.prod(example)), classes)
    model, X = jaxml.models.from_flax(module, "multiclass"), X.reshape(len(X), *example)
    return contest(model, lambda params, X: module.apply({"params": params}, X), dict, X, y, 32, runs, epochs)


def flax_mlp(peer: str, rng: np.random.Generator) -> Contest:
    """Against one of the two peers, since each sets its own target."""
    both = flax(MLP(), (20,), 5, 16, 30, rng)
    return both._replace(peers={peer: both.peers[peer]})


def combinations(rng: np.random.Generator) -> Contest:
    """4 rates × 4 b1 × 4 weight decays, against jaxml's own 64 rates. They share their first run."""
    X, y = table(rng, near(rng, 2000), near(rng, 30), 2)
    train = partial(jaxml.train, jaxml.models.logistic(), X, y, optimizer="adamw", steps=500)
    settings = {"b1": [0.9, 0.8, 0.7, 0.95], "weight_decay": [1e-4, 1e-3, 1e-2, 0.1]}
    ours = partial(train, learning_rate=np.geomspace(1e-3, 0.1, 4), **settings)
    rates = partial(train, learning_rate=np.geomspace(1e-3, 0.1, 64), b1=0.9, weight_decay=1e-4)
    return Contest(X.shape, ours, {"64 rates": [rates]}, within(lambda result: result.cost[0], 1e-12))
