"""Independent answers for the training tests: plain NumPy, and one step at a time on the hand gradients."""

import jax
import numpy as np
from numpy.testing import assert_allclose

from jaxml import models
from jaxml.training import Monitor
from jaxml.training.backend.planner import Planner

MODELS = {
    "linear": models.linear(),
    "logistic": models.logistic(),
    "one_vs_all": models.one_vs_all(),
    "softmax": models.softmax(),
    "network": models.network([4]),
}


class Forced(Planner):
    """Overrides some of the plan's choices, and some of what is known of the machine."""

    def __init__(self, machine=None, **choices):
        self.known, self.choices = machine or {}, choices

    def machine(self, chosen):
        return super().machine(chosen)._replace(**self.known)

    def plan(self, shapes, machine):
        plan = super().plan(shapes, machine)._replace(**self.choices)
        return plan._replace(capacity=min(plan.capacity, plan.chunk))


class Recorder(Monitor):
    def __init__(self, start=None, stop_at=None):
        self.start, self.stop_at, self.snapshot = start, stop_at, None

    def begin(self):
        return self.start

    def update(self, progress):
        self.snapshot = [np.copy(part) for part in progress.snapshot()]
        if self.stop_at is not None and progress.step >= self.stop_at:
            raise KeyboardInterrupt


def problem(name, rows=40, features=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    signal = X.sum(axis=1) / np.sqrt(features) + rng.normal(size=rows)
    if name == "linear":
        return X, signal + 2
    ranks = signal.argsort().argsort()
    return X, (ranks * (2 if name == "logistic" else 3) // rows).astype(float)


def descend(model, X, y, rate, steps, l2=0.0, seed=0):
    params = model.initial_params(X.shape[1], len(np.unique(y)), seed)
    history = [model.cost(params, X, y, l2)]
    for _ in range(steps):
        params = jax.tree.map(lambda p, g: p - rate * g, params, model.gradient_by_hand(params, X, y, l2))
        history.append(model.cost(params, X, y, l2))
    return params, np.array(history)


def optax_loop(model, X, y, optimizer, steps):
    with jax.enable_x64(True):
        theta = jax.numpy.zeros(X.shape[1] + 1)
        state = optimizer.init(theta)
        for _ in range(steps):
            updates, state = optimizer.update(model.gradient_by_hand(theta, X, y), state, theta)
            theta = theta + updates
        return np.asarray(theta)


def theta_of(fitted):
    return np.column_stack([np.atleast_1d(fitted.intercept_), np.atleast_2d(fitted.coef_)]).squeeze()


def assert_same(got, expected, rtol=1e-10):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert_allclose(a, b, rtol=rtol, atol=rtol * np.nanmax(np.abs(b)))
