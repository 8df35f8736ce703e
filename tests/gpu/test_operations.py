"""The plan follows what a model really computes."""

import numpy as np
import pytest
from jax import lax

import jaxml
from jaxml.training.backend.gpu.plan import THREE_TERMS
from tests.gpu.compare import MODELS, both, error
from tests.training.reference import problem


def own(scores, size):
    return jaxml.Model(lambda z, y: (z - y) ** 2, scores=scores, init=lambda rng, n, _: {"w": rng.normal(size=size)})


def convolved(params, X):
    return lax.conv(X[:, None, :], params["w"], (1,), "SAME").mean(axis=(1, 2))


def test_three_terms_serve_a_network_on_rows_that_are_off_centre_and_correlated(gpu):
    (X, y), rates = problem("network", 2000, 6), np.geomspace(0.1, 0.01, 4)
    if not gpu.machine([gpu.device]).card.three_terms:
        pytest.skip("needs a data-centre card from Ampere on")
    got, expected = both(gpu, "network", (X + X[:, :1] + 1).astype("float32"), y, learning_rate=rates, steps=30)
    assert got.execution.plan.products == THREE_TERMS
    assert error(got.history, expected.history) < 1e-5


def test_every_product_of_the_model_is_in_three_terms(simulated):
    X, y = problem("network", 50)
    text = simulated.lowered(MODELS["network"], X.astype("float32"), y, learning_rate=1, steps=1).as_text()
    assert text.count("num_primitive_operations = 3") == text.count("stablehlo.dot_general") > 0


@pytest.mark.parametrize(
    ("model", "products"),
    [
        (own(lambda params, X: X @ params["w"], 3), THREE_TERMS),
        (own(lambda params, X: (X * np.float64(2)) @ params["w"], 3), None),
        (own(convolved, (2, 1, 3)), None),
    ],
    ids=["float32", "float64", "convolution"],
)
def test_a_product_that_the_switch_would_spoil_keeps_float32(simulated, model, products):
    X, y = problem("linear")
    assert simulated.driver(model, X.astype("float32"), y, learning_rate=1).backend.plan.products == products


@pytest.mark.parametrize("batch_size", [None, 4096])
def test_blocks_and_batches_of_runs_leave_room_for_layers_that_have_few_parameters(simulated, batch_size):
    simulated.known = {"memory": 4e9}
    model, rows = own(convolved, (32, 1, 3)), problem("linear", 8192, 100)
    plan = simulated.driver(model, *rows, learning_rate=[1] * 64, batch_size=batch_size).backend.plan
    assert 4e9 / 128 < plan.width * max(plan.block, batch_size or 0) * 32 * 100 * 8 < 1.01 * 4e9 / 32
