"""A GPU path against the CPU's plain loop in float64."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import jaxml
from tests.training.reference import MODELS as BUILT_IN
from tests.training.reference import assert_same

MODELS = BUILT_IN | {
    # z is used twice in a product, and relu has a custom derivative: Mosaic can lower neither as JAX writes it.
    "own": jaxml.Model(lambda z, y: (z - y) * (z - y) / 2 + jax.nn.relu(z) / 10),
    "beyond Mosaic": jaxml.Model(lambda z, y: jnp.arcsinh(z - y) ** 2),
}


def both(gpu, name, X, y, **settings):
    """Results from the GPU, and from the CPU in float64."""
    expected = jaxml.train(MODELS[name], np.asarray(X, np.float64), np.asarray(y), device="cpu", **settings)
    return jaxml.train(MODELS[name], X, y, device="gpu", planner=gpu, **settings), expected


def assert_agree(got, expected, rtol=None):
    assert_array_equal(got.status, expected.status)
    assert_array_equal(got.steps, expected.steps)
    assert_array_equal(got.history_steps, expected.history_steps)
    rtol = rtol or (1e-9 if got.execution.dtype == "float64" else 2e-5)
    for run, like in zip(got, expected, strict=True):
        names = "params", "history", "validation_history", "params_history"
        assert_same(*([getattr(each, name) for name in names] for each in (run, like)), rtol)
    assert_allclose(got.cost, expected.cost, rtol)


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)
