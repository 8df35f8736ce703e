"""Programs are compiled once on a machine, and nothing that goes wrong with their store is an error."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import Primitive
from jax.interpreters import mlir

import jaxml
from jaxml.compiling import compiler, cpus, store
from jaxml.models import linear, logistic, network, softmax
from jaxml.precision import full_precision
from jaxml.training import own_model
from tests.training.reference import Forced, problem

X, y = problem("logistic")
POISSON = jaxml.Model(lambda z, y: jnp.exp(z) - y * z)


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Sweep as a new process would, and say how many programs that compiled."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compiled, compile_ = [], compiler._with_options
    monkeypatch.setattr(compiler, "_with_options", lambda *args: compiled.append(1) or compile_(*args))

    def run(model=None):
        compiler.forget()
        own_model._checked.clear()
        compiled.clear()
        cost = jaxml.train(model or logistic(), X, y, learning_rate=0.1, steps=1).cost[0]
        assert cost == pytest.approx(logistic().cost(-0.1 * logistic().gradient_by_hand(np.zeros(4), X, y), X, y))
        return len(compiled)

    return run


def test_a_stored_program_is_used_and_a_damaged_one_replaced(sweep):
    assert (sweep() > 0, sweep()) == (True, 0)
    for path in store.folder().iterdir():
        path.write_bytes(path.read_bytes()[:200])
    assert (sweep() > 0, sweep()) == (True, 0)


def test_the_store_can_be_off_unwritable_or_not_private(sweep, tmp_path, monkeypatch):
    sweep()
    store.folder().chmod(0o777)
    assert sweep() > 0
    (tmp_path / "jaxml" / "compiled").chmod(0o700)
    monkeypatch.setenv("JAXML_CACHE", "off")
    assert sweep() > 0
    monkeypatch.delenv("JAXML_CACHE")
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert sweep() > 0


def test_a_users_model_is_compiled_once_on_a_machine(sweep):
    def model():
        return jaxml.Model(lambda z, y: jnp.logaddexp(0, z) - y * z, task="binary")

    assert (sweep(model()) > 0, sweep(model())) == (True, 0)


def test_a_users_stored_program_is_never_stale(sweep):
    def run(function):
        return compiler.Compiler()._compile(function, (a, b))(a, b)

    def lowered_to(meaning):
        operation = Primitive("own")
        operation.def_abstract_eval(lambda x: x)
        mlir.register_lowering(operation, mlir.lower_fun(meaning, multiple_results=False))
        return lambda a, b: operation.bind(a)

    a, b, weights = np.float32([1, 4]), np.float32([3, 5]), np.float32([2, 2])
    versions = [
        (lambda a, b: 2 * a, [2, 8]),
        (lambda a, b: 3 * a, [3, 12]),
        (lambda a, b: 3 * b, [9, 15]),
        (lambda a, b: weights.copy() * a, [2, 8]),
        (lambda a, b: (weights + np.float32([0, 1])) * a, [2, 12]),
        (lowered_to(jnp.sqrt), [1, 2]),
        (lowered_to(jnp.square), [1, 16]),
    ]
    for function, expected in versions * 2:
        assert run(function).tolist() == expected
    assert run(lambda a, b: {"twice": 2 * a})["twice"].tolist() == [2, 8]
    assert len(list(store.folder().iterdir())) == len(versions)


def test_a_program_that_holds_a_users_table_is_not_stored(sweep):
    columns, row = list(np.arange(5000, dtype=np.float32).reshape(10, 500)), np.ones(500, np.float32)
    program = compiler.Compiler()._compile(lambda row: sum(column @ row for column in columns), (row,))
    assert program(row) == pytest.approx(np.sum(columns))
    assert not list(store.folder().iterdir())


def test_the_store_is_bounded(sweep, monkeypatch):
    sweep()
    stored = set(store.folder().iterdir())
    monkeypatch.setattr(store, "MAX_BYTES", max(path.stat().st_size for path in stored))
    jaxml.train(linear(), X, y, learning_rate=0.1, steps=1)
    assert sum(path.stat().st_size for path in store.folder().iterdir()) <= store.MAX_BYTES


def test_two_processes_can_fill_the_store_at_once(tmp_path):
    code = (
        "import jaxml; print(jaxml.train(jaxml.models.linear(), [[0], [2]], [0, 1], learning_rate=0.1, steps=1).cost)"
    )

    def run(_):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)

    assert {(done.stdout, done.stderr) for done in ThreadPoolExecutor(2).map(run, range(3))} == {("[0.14125]\n", "")}


def test_a_new_shape_compiles_nothing(compilations):
    def use(rows, features):
        for model, name in ((linear(), "linear"), (logistic(), "logistic"), (softmax(), "softmax")):
            X, y = problem(name, rows, features)
            run = jaxml.train(model, X, y, l2=1).best
            assert model.cost(run.params, X, y, 1) == pytest.approx(run.cost)
            assert len(run.predict(X)) == rows
        X, y = problem("logistic", rows // 4, 8 + features % 7)
        folds = [jaxml.Fold(X[5:], y[5:], (X[:5], y[:5])), jaxml.Fold(X[:-9], y[:-9], (X[-9:], y[-9:]))]
        jaxml.cross_validate(logistic(), folds, learning_rate=[0.1, 0.3], steps=rows)
        for how in (*({"learning_rate": 0.1, "batch_size": size} for size in (4, 128)), {"l2": [1, 2]}):
            X, y = problem("network", 2 * rows, 2 + features % 7)
            run = jaxml.train(network([3]), X, y, steps=3, **how)[-1]
            assert run.params[0].shape == (3, X.shape[1] + 1)
            assert network([3]).cost(run.params, X, y, run.l2) == pytest.approx(run.cost)
            assert len(run.predict(X)) == len(y)

    use(200, 3)
    before = len(compilations)
    use(431, 18)
    assert len(compilations) == before


def test_an_option_that_xla_has_dropped_is_left_out(sweep, monkeypatch):
    monkeypatch.setenv("JAXML_CACHE", "off")
    monkeypatch.setitem(compiler._CPU, "xla_cpu_no_such_option", True)
    assert sweep() > 0


def dispatched(job, folder):
    """How many operations XLA's profiler sees. Those inside a single native function are hidden from it."""
    job()
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(folder, profiler_options=options):
        job()
    [file] = folder.rglob("*.xplane.pb")
    planes = jax.profiler.ProfileData.from_file(str(file)).planes
    return sum("fusion" in event.name for plane in planes for line in plane.lines for event in line.events)


@pytest.mark.parametrize(
    ("model", "shape", "how"),
    [
        (linear(), (40, 3), {}),
        (linear(), (100, 290), {}),
        (logistic(), (100, 2), {"optimizer": "adam"}),
        (logistic(), (9000, 30), {"learning_rate": [0.1, 0.2]}),
        (logistic(), (2000, 60), {"batch_size": 32, "optimizer": "adam"}),
        (softmax(), (2000, 5), {"batch_size": 1}),
        (POISSON, (2000, 3), {}),
    ],
)
def test_small_steps_are_a_single_native_function(model, shape, how, tmp_path):
    X, y = problem("softmax" if model is softmax() else "logistic", *shape)
    job = partial(jaxml.train, model, X, y, steps=2000, **{"learning_rate": 1e-3} | how)
    assert job().execution.plan.fused and dispatched(job, tmp_path) < 1000


def test_large_products_are_left_to_the_library(tmp_path):
    X, y = problem("softmax", 100, 100)
    job = partial(jaxml.train, softmax(), X, y, learning_rate=[0.1] * 8, steps=200, planner=Forced({"cores": 2}))
    assert not job().execution.plan.fused and dispatched(job, tmp_path) > 1000
    assert any("ynn_fusion" in program.as_text() for program in compiler._programs.values())


def test_only_a_gpu_is_asked_for_the_highest_precision():
    """On a CPU it is no more exact, and XLA then does not vectorize a small product."""
    X = np.random.default_rng(0).normal(size=(64, 300)).astype(np.float32)
    with jax.default_matmul_precision("BF16_BF16_F32"):  # the caller's own setting must not reach it
        program = compiler.Compiler()._compile(jnp.matmul, (X, X[0]))
    assert "operand_precision" not in program.as_text()
    np.testing.assert_allclose(program(X, X[0]), X.astype(float) @ X[0], atol=1e-4)
    with full_precision("gpu"):
        assert "HIGHEST" in jax.jit(jnp.matmul).lower(X, X[0]).as_text()


def test_a_model_that_calls_back_into_python_still_trains():
    seen = []

    def loss(z, y):
        jax.debug.callback(lambda: seen.append(1))
        return (z - y) ** 2 / 2

    X, y = problem("linear", 40)
    own, built_in = (jaxml.train(each, X, y, learning_rate=0.1, steps=50) for each in (jaxml.Model(loss), linear()))
    assert len(seen) > 50 and own.params == pytest.approx(built_in.params)


@pytest.mark.parametrize("before", [None, "7"])
def test_making_a_device_leaves_the_environment_as_it_was(before, monkeypatch):
    monkeypatch.setenv(cpus.THREADS, before) if before else monkeypatch.delenv(cpus.THREADS, raising=False)
    cpus._cpu.__wrapped__(1)
    assert os.environ.get(cpus.THREADS) == before
