"""With device="cpu", nothing goes to JAX's default device, where one array would take 75% of a card."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen

import jaxml
from jaxml import models
from jaxml.training.backend.gpu import resident
from jaxml.training.surface import Surface
from tests.training.reference import problem

X, y = problem("logistic", 30, 1)


@pytest.fixture
def default_device_is_absent():
    """Any use of the default device then raises an error."""
    before = jax.config.jax_default_device
    jax.config.update("jax_default_device", "tpu")  # for every thread
    yield
    jax.config.update("jax_default_device", before)


def test_a_use_of_the_default_device_is_caught(default_device_is_absent):
    with pytest.raises(RuntimeError, match="tpu"):
        jnp.sin(np.ones(3))


def from_nnx():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)  # it can lag behind the newest JAX
    return models.from_flax(lambda rngs: nnx.Linear(1, 1, rngs=rngs), "binary")


MAKERS = {
    "logistic": models.logistic,
    "dropout": lambda: models.network([2], dropout=0.1),
    "own": lambda: jaxml.Model(lambda z, y: (z - y) ** 2 * jnp.ones(()), init=lambda rng, n, _: jnp.zeros(n + 1)),
    "linen": lambda: models.from_flax(linen.Dense(1), "binary"),
    "nnx": from_nnx,
    "equinox": lambda: models.from_equinox(lambda key: eqx.nn.Linear(1, 1, key=key), "binary"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_making_training_and_using_a_model(default_device_is_absent, name):
    model = MAKERS[name]()
    run = jaxml.train(model, X, y, learning_rate=0.1, steps=3, device="cpu")[0]
    assert model.cost(run.params, X, y) == pytest.approx(run.cost)
    assert run.predict(X).shape == y.shape


def test_the_default_fit_the_stable_rate_an_optimizer_and_the_cost_surface(default_device_is_absent):
    model = models.logistic()
    best = jaxml.train(model, X, y, device="cpu").best
    assert Surface.of(best, X, y, None).costs(best.params[None, None]) == pytest.approx(best.cost)
    rate = jaxml.stable_rate(models.network([2]), X, y, device="cpu") / 100
    adam = jaxml.train(model, X, y, optimizer="adam", learning_rate=rate, schedule=jnp.cos, steps=1, device="cpu")
    assert best.cost < adam.cost[0] < np.log(2)


def test_the_checker(default_device_is_absent):
    def gradient(theta, X, y):
        design = np.column_stack([np.ones(len(y)), X])
        return design.T @ (design @ theta - y) / len(y)

    assert jaxml.check_gradient(models.linear().cost, gradient, np.ones(2), X, y)
    assert jaxml.check_derivatives(jnp.sin, np.ones(2))


def test_rows_that_were_given_on_a_gpu_are_copied_off_it(monkeypatch):
    monkeypatch.setattr(resident, "FEWEST_NUMBERS", 1)
    monkeypatch.setattr(resident, "on_accelerator", lambda array: True)
    results = [
        jaxml.train(models.logistic(), jnp.asarray(X), y, learning_rate=0.1, steps=1, device=device)
        for device in ("cpu", "auto")
    ]
    assert [result.execution.plan.resident for result in results] == [False, True]
