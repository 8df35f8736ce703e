"""Plain JAX: jit(vmap(scan(value_and_grad))) with optax's losses."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax


def cost(model, layers, X, y):
    z = X @ layers[0].T
    if model == "linear":
        return optax.l2_loss(z, y).mean()
    if model == "logistic":
        return optax.sigmoid_binary_cross_entropy(z, y).mean()
    z = jax.nn.sigmoid(z) @ layers[1][:, 1:].T + layers[1][None, :, 0]
    return optax.sigmoid_binary_cross_entropy(z, jax.nn.one_hot(y.astype(int), z.shape[1], dtype=z.dtype)).sum(1).mean()


@partial(jax.jit, static_argnums=(0, 5, 6))
def compiled(model, X, y, rates, start, steps, unroll):
    X = jnp.column_stack([jnp.ones(len(X), X.dtype), X])

    def run(rate):
        def step(layers, _):
            value, grad = jax.value_and_grad(cost, 1)(model, layers, X, y)
            return jax.tree.map(lambda p, g: p - rate * g, layers, grad), value

        layers, history = jax.lax.scan(step, start, None, steps, unroll=unroll)
        return layers, jnp.append(history, cost(model, layers, X, y))

    return jax.vmap(run)(rates)


def sweep(model, X, y, rates, start, steps, unroll=1, precision="default"):
    """A GPU needs another precision. On a CPU the default is true float32, and "highest" only slows small products."""
    with jax.enable_x64(X.dtype == np.float64), jax.default_matmul_precision(precision):
        return jax.device_get(compiled(model, X, y, rates.astype(X.dtype), start, steps, unroll))
