"""The Mosaic kernels give the plain loop's results, and lower for CUDA."""

import numpy as np
import pytest

import jaxml
from jaxml.training.backend.gpu.card import Card
from jaxml.training.backend.gpu.plan import MULTIPLY, ON_CHIP, ONE_PASS, plan
from jaxml.training.backend.plan import Machine, Shapes
from tests.gpu.compare import MODELS, assert_agree, both, error
from tests.training.reference import problem


def rows_for(name, rows, features, dtype):
    X, y = problem("logistic" if name == "logistic" else "linear", rows, features)
    return X.astype(dtype), y


@pytest.mark.parametrize(
    ("name", "rows", "features", "dtype", "settings"),
    [
        ("logistic", 100, 2, "float64", {"keep_params": True, "tolerance": 0.3}),
        ("logistic", 118, 27, "float32", {"optimizer": "momentum", "schedule": "cosine"}),
        ("own", 257, 7, "float64", {"learning_rate": [0.1, 90, 1e200]}),
        ("linear", 37, 1, "float32", {"learning_rate": [0.1, 90], "optimizer": "momentum"}),
    ],
)
def test_the_on_chip_loop(gpu, name, rows, features, dtype, settings):
    gpu.force(chunk=4)
    settings = {"learning_rate": [0.1, 2], "l2": 3, "steps": 6, "weights": np.arange(rows) % 3 + 0.5} | settings
    with gpu.with_kernels():
        got, expected = both(gpu, name, *rows_for(name, rows, features, dtype), **settings)
    assert got.execution.plan.kernel == ON_CHIP
    assert_agree(got, expected)


@pytest.mark.parametrize(("name", "rows", "features", "runs"), [("logistic", 333, 70, 66), ("own", 64, 3, 2)])
def test_the_one_pass_sum_on_ragged_tiles(gpu, monkeypatch, name, rows, features, runs):
    """On so few rows that the interpreter can take them, and that rounding does not average out."""
    from jaxml.training.backend.gpu.mosaic import one_pass

    monkeypatch.setattr(one_pass, "SHARES", 2)
    rates = np.append(np.geomspace(0.5, 0.01, runs - 1), 1e4 if name == "own" else 1)
    settings = {"learning_rate": rates, "l2": 3, "steps": 2, "weights": np.arange(rows) % 3 + 0.5}
    X, y = rows_for(name, rows, features, "float32")
    settings["validation"] = (X[:9], y[:9]) if name == "own" else None
    expected = jaxml.train(MODELS[name], X, y, dtype="float64", device="cpu", **settings)
    gpu.force(kernel=ONE_PASS, burst=1, unroll=1)
    with gpu.with_kernels():
        got = jaxml.train(MODELS[name], X, y, device="gpu", planner=gpu, **settings)
    assert got.execution.plan.kernel == ONE_PASS
    assert_agree(got, expected)


@pytest.mark.parametrize("gpu", ["real"], indirect=True)
@pytest.mark.parametrize("seed", range(4))
def test_random_shapes_at_full_size(gpu, seed):
    rng = np.random.default_rng(seed)
    for kernel, least, most in (ON_CHIP, [9, 1, 1], [256, 31, 300]), (ONE_PASS, [300_000, 1, 1], [500_000, 128, 150]):
        rows, features, runs = rng.integers(least, most)
        settings = {"learning_rate": np.geomspace(1, 0.01, runs), "l2": 1, "steps": 30}
        with gpu.with_kernels():
            got, expected = both(gpu, "logistic", *rows_for("logistic", rows, features, "float32"), **settings)
        assert got.execution.plan.kernel == kernel
        bound = 1e-5 if kernel == ONE_PASS else 1e-6
        assert error(got.params, expected.params) < bound
        assert error(got.history, expected.history) < bound


@pytest.mark.parametrize(
    ("name", "rows", "features", "dtype", "runs", "kernel"),
    [
        ("logistic", 512, 3, "float32", 4096, ON_CHIP),
        ("linear", 128, 63, "float32", 3, ON_CHIP),
        ("own", 512, 15, "float32", 3, ON_CHIP),
        ("own", 384, 4, "float32", 3, ON_CHIP),
        ("own", 9, 20, "float64", 3, ON_CHIP),
        ("beyond Mosaic", 100, 2, "float32", 3, None),
        ("logistic", 70_001, 70, "float32", 130, ONE_PASS),
        ("own", 70_000, 5, "float32", 1, ONE_PASS),
        ("beyond Mosaic", 70_000, 5, "float32", 3, None),
    ],
)
def test_lowering_for_cuda(simulated, monkeypatch, name, rows, features, dtype, runs, kernel):
    """A plan keeps its kernel only once the whole chunk has been lowered for CUDA."""
    monkeypatch.setenv("JAXML_GPU_KERNELS", "1")
    driver = simulated.driver(MODELS[name], *rows_for(name, rows, features, dtype), learning_rate=[0.1] * runs)
    assert driver.backend.plan.kernel == kernel


def test_a_loss_that_mosaic_cannot_lower_runs_in_xla(gpu):
    gpu.with_kernels()  # without the interpreter, which would accept it
    got, expected = both(gpu, "beyond Mosaic", *problem("linear"), learning_rate=[0.1, 0.3], steps=5)
    assert got.execution.plan.products == MULTIPLY
    assert_agree(got, expected)


def test_kernels_are_chosen_only_within_their_range():
    hopper, usual = (
        Machine("gpu", 1, 16, 6e10, Card(three_terms=True, kernels=True)),
        {"linear": True, "descent": True, "default_penalty_no_validation": True},
    )
    small, large = Shapes(118, 27, 28, 64, 8, **usual), Shapes(2**20, 128, 129, 64, 4, **usual)
    assert (plan(small, hopper).kernel, plan(large, hopper).kernel) == (ON_CHIP, ONE_PASS)
    outside = [
        small._replace(rows=129),
        small._replace(rows=256, features=15, params=16),
        large._replace(table_numbers=2**32),
        small._replace(default_penalty_no_validation=False),
        small._replace(features=32, params=33),
    ]
    outside += [large._replace(itemsize=8), large._replace(features=129, params=130), large._replace(descent=False)]
    assert not any(plan(shapes, hopper).kernel for shapes in outside)
    for machine in hopper._replace(card=Card(three_terms=True)), hopper._replace(devices=2):
        assert plan(small, machine).kernel is plan(large, machine).kernel is None
