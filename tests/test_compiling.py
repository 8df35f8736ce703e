"""Programs are compiled once on a machine, and nothing that goes wrong with their store is an error."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pytest

import jaxml
from jaxml.compiling import compiler, store
from jaxml.models import linear, logistic, network, softmax
from tests.training.reference import problem

X, y = problem("logistic")
POISSON = jaxml.Model(lambda z, y: jnp.exp(z) - y * z)


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Sweep as a new process would, and say how many programs that compiled."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compiled, compile_ = [], compiler.Compiler._compile
    monkeypatch.setattr(compiler.Compiler, "_compile", lambda *args: compiled.append(1) or compile_(*args))

    def run(model=None):
        compiler.forget()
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


def test_the_store_is_bounded_and_holds_none_of_a_users_code(sweep, monkeypatch):
    sweep()
    stored = set(store.folder().iterdir())
    assert sweep(jaxml.Model(lambda z, y: logistic().loss(z, y), task="binary")) > 0
    assert set(store.folder().iterdir()) == stored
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
    monkeypatch.setitem(compiler._CPU_FUSED, "xla_cpu_no_such_option", True)
    assert sweep() > 0


@pytest.mark.parametrize("model", [linear(), logistic(), POISSON], ids=["linear", "logistic", "own"])
@pytest.mark.parametrize("how", [{"learning_rate": 0.1}, {"learning_rate": [0.1, 0.2], "optimizer": "adam"}])
@pytest.mark.parametrize("rows", [40, 2000, 9000])
def test_the_courses_models_compile_to_a_single_function(model, how, rows, monkeypatch):
    X, y = problem("logistic", rows)
    texts, program = [], compiler.Compiler.program
    monkeypatch.setattr(compiler.Compiler, "program", lambda *a, **k: texts.append(program(*a, **k)) or texts[-1])
    assert jaxml.train(model, X, y, steps=1, **how).execution.plan.fused
    assert any('xla_cpu_small_call="true"' in text.as_text() for text in texts)


def test_small_products_reach_the_library_once_they_repay_it(monkeypatch):
    texts, program = [], compiler.Compiler.program
    monkeypatch.setattr(compiler.Compiler, "program", lambda *a, **k: texts.append(program(*a, **k)) or texts[-1])
    for features, uses_library in (3, False), (100, True):
        jaxml.train(softmax(), *problem("softmax", 100, features), learning_rate=[0.1] * 4, batch_size=32, steps=1)
        assert ("ynn_fusion" in texts[-1].as_text()) == uses_library


def test_a_loss_that_cannot_be_fused_keeps_its_long_blocks():
    model = jaxml.Model(lambda z, y: jnp.arctan(z - y) ** 2)
    plan = jaxml.train(model, *problem("linear", 9000), learning_rate=0.1, steps=1).execution.plan
    assert not plan.fused and plan.block > 128


def fit_in_worker():
    with pytest.raises(jaxml.InputError, match="spawn"):
        jaxml.train(logistic(), X, y)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_is_told_to_use_spawn():
    jaxml.train(logistic(), X, y)
    worker = multiprocessing.get_context("fork").Process(target=fit_in_worker)
    worker.start()
    worker.join(30)
    worker.kill()
    assert worker.exitcode == 0


def test_programs_in_memory_are_bounded(monkeypatch):
    monkeypatch.setattr(compiler, "KEPT", 2)
    compiler.forget()
    for features in (1, 2, 3):
        linear().gradient(np.zeros(features + 1), X[:, :features], y)
    assert len(compiler._programs) == 2


def test_threads_that_start_together_share_one_device_and_leave_jaxs_own_alone():
    script = """
import jax
from concurrent.futures import ThreadPoolExecutor
from jaxml.compiling.compiler import Compiler
(device,) = set(ThreadPoolExecutor(8).map(lambda _: Compiler().device, range(8)))
assert device not in jax.devices("cpu") and jax.config.values["jax_cpu_enable_async_dispatch"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
