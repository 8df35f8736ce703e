"""The pieces that the course's models share, and the one place where the cost J is formed."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.cores import CACHED_NUMBERS, by_blocks
from jaxml.models.structure import LINEAR, QUADRATIC, declares

type Params = Any  # a pytree of arrays
type Hyper = Mapping[str, Any]  # the traced settings by name, such as learning_rate and l2
type Numbers = Any  # a JAX array inside compiled code, a NumPy array on the host


def affine(theta: Array, columns: Array) -> Array:
    """z = θ₀ + θ[1:]·x for each column x. With examples along the last axis, a CPU works on many at a time."""
    bias, weights = jnp.split(theta, [1], axis=-1)
    return _apart_on_a_gpu(bias) + weights @ columns


@jax.custom_jvp
def _apart_on_a_gpu(bias: Array) -> Array:
    """The bias itself. A GPU would fuse its gradient's long sum into the joining of θ's parts, and take it serially."""
    return bias


@_apart_on_a_gpu.defjvp
def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return primals[0], jax.lax.platform_dependent(tangents[0], cpu=identity, default=jax.lax.optimization_barrier)


@declares(LINEAR)
def linear_scores(theta: Array, X: Array) -> Array:
    """z = θ₀ + X·θ[1:]: (m,) for theta (n+1,), and (m, K) for K rows of parameters."""
    return affine(theta, X.T).T


def host_scores(theta: np.ndarray, X: Any) -> np.ndarray:
    """The same scores from NumPy, in float64, for X that is dense or sparse. Float32 is widened in the cache."""
    theta = np.asarray(theta, np.float64)
    length = X.shape[0] if X.dtype == np.float64 else max(2 * CACHED_NUMBERS // theta.shape[-1], 64)
    with np.errstate(all="ignore"):
        return by_blocks(
            lambda X: X.astype(np.float64, copy=False) @ theta[..., 1:].T + theta[..., 0], length, X.size, X
        )


def zeros(rng: np.random.Generator | None, n: int, outputs: int | None) -> np.ndarray:
    """θ = 0: one vector, or a row for each class or target."""
    return np.zeros(n + 1 if outputs is None else (outputs, n + 1))


def without_bias(theta: Array) -> Array:
    """θ with its intercept, or a layer with its bias column, set to zero."""
    return jnp.where(jax.lax.broadcasted_iota(np.int32, theta.shape, theta.ndim - 1) > 0, theta, 0)


@declares(QUADRATIC)
def squared_error(z: Array, y: Array) -> Array:
    """½·(z − y)²."""
    return (z - y) ** 2 / 2


def identity(z: Array) -> Array:
    return z


def form_cost(loss_sum: Numbers, penalty: Numbers, l2: Numbers, m: Numbers) -> Numbers:
    """J = (Σ w·loss + λ·penalty) / m, with m = Σw. It is linear, so it forms ∇J from the two gradients too."""
    return (loss_sum + l2 * penalty) / m


def with_ones(X: Array) -> Array:
    """X with the course's x₀ = 1 in front."""
    return jnp.concatenate([jnp.ones((len(X), 1), X.dtype), X], axis=1)


def one_hot(y: Array, classes: int) -> Array:
    """(K, m): the course's vector y for each example, as a column with a 1 at its class."""
    return (jnp.arange(classes, dtype=y.dtype)[:, None] == y[None, :]).astype(y.dtype)
