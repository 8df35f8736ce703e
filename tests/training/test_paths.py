"""A fast path changes where the arithmetic happens, never what it is."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxml
from jaxml.training.backend import devices
from jaxml.training.backend.plan import Machine, Shapes
from jaxml.training.backend.planner import Planner
from tests.training.reference import MODELS, Forced, assert_same, descend, problem

few = settings(max_examples=3, phases=["generate"])
PATHS = {
    "as planned": {},
    "in waves and short chunks": {"width": 2, "chunk": 2},
    "blocks in two levels": {"block": 2, "counted": False},
    "counted blocks in two levels": {"block": 2, "counted": True},
    "rows over threads": {"block": 16, "row_threads": 3, "width": 3},
}


@pytest.mark.parametrize(
    ("path", "name"),
    [("as planned", "logistic"), *((path, name) for path in list(PATHS)[1:] for name in ("softmax", "network"))],
)
@few
@given(rows=st.integers(131, 300), features=st.integers(1, 9), runs=st.integers(1, 7))
def test_each_path_equals_plain_descent(path, name, rows, features, runs):
    model, (X, y), held = MODELS[name], problem(name, rows, features), problem(name, 11, features, seed=1)
    result = jaxml.train(
        model,
        X,
        y,
        learning_rate=np.geomspace(0.5, 0.01, runs),
        l2=1,
        steps=4,
        validation=held,
        planner=Forced(**PATHS[path]),
    )
    for run in (result[0], result[-1]):
        params, history = descend(model, X, y, run.learning_rate, 4, l2=1)
        assert_same((run.params, run.history, run.validation_loss), (params, history, model.cost(params, *held)))


@pytest.mark.parametrize(("rows", "features", "runs"), [(513, 1, 1), (700, 70, 3), (9000, 5, 11), (20_000, 9, 1)])
def test_narrow_tables_are_fused_in_blocks_and_equal_plain_descent(rows, features, runs, monkeypatch):
    monkeypatch.setattr(devices, "core_count", lambda: 1)
    model, (X, y), held = MODELS["logistic"], problem("logistic", rows, features), problem("logistic", 140, features, 1)
    result = jaxml.train(model, X, y, learning_rate=np.geomspace(0.5, 0.01, runs), l2=1, steps=4, validation=held)
    assert result.execution.plan.fused and result.execution.plan.counted
    for run in (result[0], result[-1]):
        params, history = descend(model, X, y, run.learning_rate, 4, l2=1)
        assert_same((run.params, run.history, run.validation_loss), (params, history, model.cost(params, *held)))


@pytest.mark.parametrize(("classes", "rows", "threads"), [(2, 3001, 1), (2, 40_001, 3), (4, 3001, 1)])
def test_short_rows_of_float32_are_transposed_and_give_what_float64_does(classes, rows, threads, monkeypatch):
    monkeypatch.setattr(devices, "core_count", lambda: 2)  # many cores would take so few runs each that they fuse
    rng, model = np.random.default_rng(0), jaxml.models.logistic() if classes == 2 else jaxml.models.softmax()
    X, y = rng.normal(size=(rows, 43)).astype(np.float32), rng.integers(classes, size=rows)
    settings = {"learning_rate": np.geomspace(0.1, 1, 24), "steps": 10, "weights": rng.random(rows)}
    given, wide = X.copy(), X.astype(np.float64)
    found, expected = (
        jaxml.train(model, X, y, validation=(X[:700], y[:700]), planner=Forced(row_threads=threads), **settings)
        for X in (given, wide)
    )
    assert found.execution.plan.transposed and not expected.execution.plan.transposed and (given == X).all()
    for name in ("params", "history", "validation_history"):
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-6)


def test_only_a_long_job_is_compiled_for_its_exact_sizes():
    def plan(steps):
        shapes = Shapes(301, 21, 22, 34, 8, steps=steps, linear=True, takes_zero_columns=True)
        return Planner().plan(shapes, Machine("cpu", 1, 2, 1e10))

    assert [(each.width, each.block, each.columns) for each in map(plan, (2000, 10**6))] == [
        (18, 320, 23),
        (17, 304, 0),
    ]


@settings(max_examples=8)
@given(rows=st.integers(129, 40_000), features=st.integers(1, 6), offset=st.sampled_from([0, 1e4]), twin=st.booleans())
def test_compressed_rows_give_the_same_descent(rows, features, offset, twin):
    X, y = problem("linear", rows, features)
    X = np.column_stack([X, 2 * X[:, 0] + (0 if twin else y), np.full(rows, 14.62)]) + offset
    rate = 0.1 / (features + 2) / (20 + offset) ** 2
    result = jaxml.train(MODELS["linear"], X, y, learning_rate=rate, l2=3, steps=5)
    assert result.execution.plan.compressed
    assert_same((result.params[0], result.history[0]), descend(MODELS["linear"], X, y, rate, 5, l2=3))


@pytest.mark.parametrize("name", ["linear", "logistic", "network"])
@few
@given(seed=st.integers(0, 1000))
def test_weights_are_repeated_rows_and_row_order_changes_nothing(name, seed):
    (X, y), rng = problem(name, rows=150), np.random.default_rng(seed)
    weights = rng.permutation(np.arange(150) % 3)
    repeated = rng.permutation(np.repeat(np.arange(150), weights))
    common = {"learning_rate": [0.1, 0.3], "l2": 2, "steps": 10}
    weighted = jaxml.train(MODELS[name], X, y, weights=weights, **common)
    plain = jaxml.train(MODELS[name], X[repeated], y[repeated], **common)
    assert_same((weighted.params, weighted.history), (plain.params, plain.history))


def test_narrowing_the_batch_as_runs_end_changes_nothing():
    X, y = problem("linear")
    common = {"learning_rate": [9, 0.01, 8, 7, 6, 5, 0.02, 4], "steps": 40}
    wide = jaxml.train(MODELS["linear"], X, y, **common)
    narrow = jaxml.train(MODELS["linear"], X, y, planner=Forced(chunk=4, round_seconds=1), **common)
    assert_same((narrow.params, narrow.history, narrow.steps), (wide.params, wide.history, wide.steps))


def test_a_long_float32_sum_does_not_drift():
    X, y = problem("logistic", rows=320_000, features=1)
    result = jaxml.train(
        MODELS["logistic"], X.astype("float32"), y, learning_rate=1, steps=1, planner=Forced(block=8, row_threads=1)
    )
    assert result.history.dtype == np.float32
    assert_same(result.history[0], descend(MODELS["logistic"], X, y, 1, 1)[1], rtol=3e-6)


def test_every_product_keeps_float32_accuracy_on_a_gpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    model, (X, y) = MODELS["network"], problem("network")
    text = str(jax.make_jaxpr(jax.grad(model.cost))(model.initial_params(3, 3), X, y))
    assert text.count("Precision.HIGHEST, Precision.HIGHEST") == text.count("dot_general") > 0


@settings(max_examples=300)
@given(
    rows=st.integers(1, 10**8),
    features=st.integers(0, 5000),
    units=st.integers(1, 300),
    runs=st.integers(1, 10**6),
    cores=st.sampled_from([1, 2, 16]),
    devices=st.integers(1, 6),
    platform=st.sampled_from(["cpu", "gpu"]),
)
def test_any_shapes_get_a_plan_whose_working_memory_is_bounded(rows, features, units, runs, cores, devices, platform):
    chosen = Planner().plan(
        Shapes(rows, features, units * (features + 1), runs, 8, scores=units), Machine(platform, devices, cores, 8e10)
    )
    assert min(chosen.width, chosen.block, chosen.chunk, chosen.row_threads) >= 1
    assert chosen.mesh[0] * chosen.mesh[1] == devices
    assert chosen.width * chosen.block * units * 8 < (4e6 if platform == "cpu" else 4e9)


def test_sixteen_cores_are_all_used():
    machine, small, large = Machine("cpu", 1, 16, 1e11), Shapes(118, 27, 28, 64, 8), Shapes(2**20, 128, 129, 64, 4)
    for shapes in small, large:
        plan = Planner().plan(shapes, machine)
        assert plan.row_threads * shapes.runs / plan.width >= 16


@pytest.mark.parametrize(("runs", "fused"), [(1, True), (5, True), (20, False)])
def test_one_wide_block_equals_plain_descent(runs, fused):
    model, (X, y) = MODELS["logistic"], problem("logistic", 110, 50)
    result = jaxml.train(model, X, y, learning_rate=[0.3] * runs, steps=4, planner=Forced({"cores": 2}))
    assert result.execution.plan.fused == fused
    assert_same((result.params[-1], result.history[-1]), descend(model, X, y, 0.3, 4))


def test_fused_blocks_over_threads_equal_plain_descent():
    model, (X, y) = MODELS["logistic"], problem("logistic", 20_000, 6)
    result = jaxml.train(model, X, y, learning_rate=0.3, steps=4, planner=Forced(row_threads=2))
    assert result.execution.plan.fused
    assert_same((result.params[0], result.history[0]), descend(model, X, y, 0.3, 4))
