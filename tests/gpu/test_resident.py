"""Rows given on a device stay there, and train as NumPy's do."""

import numpy as np
import pytest

import jaxml
from jaxml.training import diagnosis
from jaxml.training.backend.gpu import resident
from tests.gpu.compare import MODELS, assert_agree
from tests.training.reference import assert_same, problem


@pytest.fixture(autouse=True)
def small_tables_stay_too(monkeypatch, gpu):
    monkeypatch.setattr(resident, "FEWEST_NUMBERS", 100)
    monkeypatch.setattr(resident, "BLOCK_NUMBERS", 1000)
    gpu.force(unroll=1)


def on_both(gpu, name, X, y, **settings):
    given = gpu.put(X), y if y.dtype.kind == "U" else gpu.put(y)
    expected = jaxml.train(MODELS[name], X, y, device="cpu", **settings)
    return jaxml.train(MODELS[name], *given, device="gpu", planner=gpu, **settings), expected


@pytest.mark.parametrize(
    ("name", "labels", "weights"),
    [
        ("logistic", np.array([7, -2]), None),
        ("logistic", np.array(["no", "yes"]), np.arange(3001) % 3),
        ("softmax", np.array([0.1, 0.1 + 1e-12, 5]), None),
    ],
)
def test_float64_rows_train_without_being_copied_to_the_host(gpu, monkeypatch, name, labels, weights):
    copied, on_host = [], resident.ResidentRows.on_host
    monkeypatch.setattr(resident.ResidentRows, "on_host", lambda *args: copied.append(on_host(*args)) or copied[-1])
    X, y = problem(name, 3001)
    got, expected = on_both(gpu, name, X, labels[y.astype(int)], weights=weights, learning_rate=[0.1, 1], steps=5)
    assert got.execution.plan.resident
    assert sum(len(rows.y) for rows in copied) < 400
    assert got.classes.tolist() == expected.classes.tolist()
    assert_agree(got, expected, rtol=1e-12)


@pytest.mark.parametrize(("name", "l2"), [("logistic", 0), ("softmax", 2), ("one_vs_all", 2)])
def test_convergence_is_confirmed_on_the_device(gpu, monkeypatch, name, l2):
    monkeypatch.setattr(resident.ResidentRows, "is_quicker_in_place", lambda rows, flops: True)
    X, y = problem(name, 1001)
    settings = {"learning_rate": [0.01, 1.5], "l2": l2, "steps": 1500, "weights": np.arange(1001) % 3 + 1}
    expected = jaxml.train(MODELS[name], X, y, device="cpu", **settings)
    monkeypatch.setattr(diagnosis, "Minimizer", None)
    got = jaxml.train(MODELS[name], gpu.put(X), y, device="gpu", planner=gpu, **settings)
    assert got.status.tolist() == expected.status.tolist() == ["unconverged", "converged"]


def test_a_small_gradient_in_a_flat_valley_is_found_out_on_the_device(gpu, monkeypatch):
    """Two columns differ by little, and that difference decides the class."""
    monkeypatch.setattr(resident.ResidentRows, "is_quicker_in_place", lambda rows, flops: True)
    x, hidden, noise = np.random.default_rng(0).normal(size=(3, 1001))
    X, y = np.column_stack([x, x + 1e-4 * hidden]), x + hidden + noise > 0
    settings = {"learning_rate": 1, "steps": 2000, "tolerance": 1e-3, "device": "gpu", "planner": gpu}
    monkeypatch.setattr(diagnosis, "Minimizer", None)
    got = jaxml.train(MODELS["logistic"], gpu.put(X), y, **settings)
    assert got.steps[0] < 2000 and got.status[0] == "unconverged"


def test_rows_whose_copy_would_not_fit_beside_them_are_blocked_on_the_host(gpu, monkeypatch):
    X, y = problem("logistic", 200)
    rows = resident.ResidentRows(gpu.put(X), y, np.ones(200))
    on_device = rows.in_blocks(64, X.dtype)
    monkeypatch.setattr(resident, "memory_of", lambda device: X.nbytes)
    on_host = rows.in_blocks(64, X.dtype)
    assert isinstance(on_host.X, np.ndarray) and not isinstance(on_device.X, np.ndarray)
    assert_same(on_host, [np.asarray(part) for part in on_device], rtol=0)


@pytest.mark.parametrize("twin", [False, True], ids=["gram", "qr"])
def test_least_squares_is_compressed_and_solved_from_the_device(gpu, twin):
    X, y = problem("linear", 701)
    X = np.column_stack([X, X[:, 0] + 1e-4 * y**2 if twin else y**2]) + 100
    got, expected = on_both(gpu, "linear", X, y, learning_rate=[1e-6, 1e-5], l2=3, steps=5)
    assert got.execution.plan.resident and got.execution.plan.compressed
    assert_agree(got, expected)
    assert_same(*(result.params for result in on_both(gpu, "linear", X, y)), rtol=1e-8)


def test_the_rate_search_separation_and_learning_curves_read_them_too(gpu):
    X = problem("logistic", 200)[0]
    y = (X[:, 0] > 0) | (X[:, 1] > 1)
    X[:, 1] = X[:, 1] > 1
    assert all(result.separable for result in on_both(gpu, "logistic", X, y, steps=100))
    for function, settings in [
        (jaxml.stable_rate, {}),
        (jaxml.learning_curve, {"validation": (X, y), "sizes": [50], "learning_rate": 1, "steps": 2, "device": "cpu"}),
    ]:
        assert_same(*(function(MODELS["logistic"], *rows, **settings) for rows in (gpu.put((X, y)), (X, y))))


@pytest.mark.parametrize(
    ("where", "weights", "message"),
    [(0, None, r"X\[5, 0\] is NaN"), (0, np.arange(60) != 5, r"X\[5, 0\] is NaN"), (1, None, r"y\[5\] is NaN")],
)
def test_a_nan_is_named(gpu, where, weights, message):
    rows = problem("logistic", 60)
    rows[where][5] = np.nan
    with pytest.raises(jaxml.InputError, match=message):
        jaxml.train(MODELS["logistic"], *gpu.put(rows), weights=weights, device="gpu", planner=gpu)
