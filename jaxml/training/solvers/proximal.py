"""The L1 penalty, J + l1·Σ|θ|/m without the biases, and the solvers that give it its exact zeros.

|θ| has no slope at zero, so autodiff never sees it. A step goes down the gradient of the smooth part of J, and then
moves each weight towards zero by the penalty's share of the step, stopping there. With l2 as well, this is the
elastic net.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.models import Model
from jaxml.models.parts import Hyper, without_bias
from jaxml.models.structure import LINEAR
from jaxml.settings import strength
from jaxml.training.solver import DETERMINISTIC, Context, Descent, Evaluation, SteppingSolver, Update, select
from jaxml.training.whitening import Whitening, gradient_to_step

L1 = strength("l1", section="model", symbol="λ₁", noun="L1 penalty")


def shrink(theta: Array, amount: Array) -> Array:
    """Soft thresholding: each weight moves `amount` towards zero, and no further."""
    return theta - without_bias(jnp.clip(theta, -amount, amount))


def with_penalty(here: Evaluation, l1: Array, whitening: Any) -> Evaluation:
    """The whole cost, and its least slope: a weight at zero has none unless the loss pulls harder than the penalty."""
    theta, of_intercept = here.params, _along_means(here.gradient[..., :1], whitening)
    centred = here.gradient - of_intercept  # the slopes once the intercept has made up for each feature's mean
    least = jnp.where(theta == 0, shrink(centred, l1), centred + l1 * without_bias(jnp.sign(theta)))
    return here._replace(cost=here.cost + l1 * jnp.abs(without_bias(theta)).sum(), gradient=least + of_intercept)


def _along_means(of_intercept: Array, whitening: Whitening) -> Array:
    return of_intercept * _like(of_intercept, jnp.append(0, whitening.mean))


def _like(theta: Array, vector: Array) -> Array:
    return jnp.expand_dims(vector, range(theta.ndim - 1))


@dataclass(frozen=True)
class ProximalDescent(Descent):
    """Gradient descent with an L1 penalty: θ := shrink(θ − α·∇J, α·l1/m)."""

    name = "gd"
    settings = (*Descent.settings, L1)
    needs = frozenset({LINEAR})
    step_grows_with_gradient = follows_gradient = True

    def update(self, here: Evaluation, state: Any, hyper: Hyper, context: Context) -> Update:
        alpha, l1 = hyper["learning_rate"], hyper["l1"] / context.m
        params = shrink(here.params - alpha * here.gradient, alpha * l1)
        return Update(with_penalty(here, l1, context.whitening), params, state)


class Momentum(NamedTuple):
    last: Evaluation  # the last point that was accepted, with the gradient of the smooth part
    landing: Array  # where the step from there led, before momentum was added
    curvature: Array  # one over the length of a step
    age: Array  # the steps since the momentum was last dropped


@dataclass(frozen=True)
class Accelerated(SteppingSolver):
    """The same step with Nesterov's momentum (FISTA), in standardized coordinates and with no rate to choose.

    A step that meets more curvature than its length allows is taken back and shortened, and the momentum is dropped
    whenever it points uphill.
    """

    name = "proximal"
    settings = (L1,)
    needs = frozenset({LINEAR, DETERMINISTIC})
    copies = 8

    def default_steps(self, model: Model) -> int:
        return 100_000

    def default_tolerance(self, model: Model, dtype: np.dtype) -> float:
        return self.converged_below(dtype)

    def converged_below(self, dtype: np.dtype) -> float:
        return 1e-11 if dtype == np.float64 else 1e-5

    def init(self, like: Evaluation, hyper: Hyper) -> Momentum:
        return Momentum(like, like.params, jnp.ones_like(like.cost), jnp.zeros_like(like.cost))

    def update(self, here: Evaluation, state: Momentum, hyper: Hyper, context: Context) -> Update:
        whitening, l1 = context.whitening, hyper["l1"] / context.m
        assert whitening is not None
        scale = _like(here.params, jnp.append(1, gradient_to_step(whitening, hyper["l2"])))
        mean = _like(here.params, jnp.append(0, whitening.mean))

        def inner(a: Array, b: Array) -> Array:
            """Of two changes of θ, in standardized coordinates."""
            a, b = (change.at[..., 0].add((change * mean).sum(-1)) for change in (a, b))
            return (a * b / scale).sum()

        moved = here.params - state.last.params
        met = (moved * (here.gradient - state.last.gradient)).sum() / inner(moved, moved)
        too_far = (context.step > 0) & (~jnp.isfinite(here.cost) | (met > state.curvature))
        curvature = jnp.where(too_far, 2 * state.curvature, 0.97 * state.curvature)
        at = select(too_far, state.last, here)

        centred = at.gradient - _along_means(at.gradient[..., :1], whitening)
        landing = shrink(at.params - scale * centred / curvature, scale * l1 / curvature)
        landing = landing.at[..., 0].add(-((landing - at.params) * mean).sum(-1))
        age = jnp.where(too_far | (inner(at.params - landing, landing - state.landing) > 0), 0, state.age + 1)
        params = jnp.where(without_bias(landing == 0), 0, landing + age / (age + 3) * (landing - state.landing))
        stuck = ~too_far & (params == at.params).all()
        return Update(with_penalty(at, l1, whitening), params, Momentum(at, landing, curvature, age), stuck)


SOLVERS = [Accelerated(), ProximalDescent()]
