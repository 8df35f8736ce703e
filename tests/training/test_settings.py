"""Any setting can be swept, and each run of a sweep is that run made alone."""

import inspect
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_array_equal

import jaxml
from jaxml.errors import NoBestRunError
from jaxml.models import linear, logistic, network
from jaxml.training import Interrupted, loop, solvers
from tests.training.reference import Forced, Recorder, assert_same, descend, optax_loop, problem

X, y = problem("logistic")
HELD = problem("logistic", 60, seed=1)
QUANTILE = jaxml.Model(lambda z, y, q: jnp.maximum(q * (y - z), (q - 1) * (y - z)), hyper={"q": 0.5}, convex=True)


@pytest.mark.parametrize(
    ("settings", "optimizer"),
    [
        ({"momentum": [0.5, 0.95]}, lambda s: optax.sgd(s["learning_rate"], s["momentum"])),
        (
            {"optimizer": "adam", "b1": [0.5, 0.9], "b2": 0.99, "weight_decay": [0, 0.3]},
            lambda s: optax.adamw(s["learning_rate"], s["b1"], 0.99, weight_decay=s["weight_decay"]),
        ),
        ({"optimizer": "adamw"}, lambda s: optax.adamw(s["learning_rate"])),
        ({"optimizer": "rmsprop"}, lambda s: optax.rmsprop(s["learning_rate"])),
        (
            {"weight_decay": [0.1, 0.2]},
            lambda s: optax.chain(optax.add_decayed_weights(s["weight_decay"]), optax.sgd(s["learning_rate"])),
        ),
        (
            {"optimizer": optax.rmsprop, "hyper": {"decay": [0.5, 0.99]}},
            lambda s: optax.rmsprop(s["learning_rate"], s["decay"]),
        ),
    ],
    ids=["momentum", "adam", "adamw", "rmsprop", "decayed descent", "own optimizer"],
)
def test_each_run_follows_optax_with_its_own_settings(settings, optimizer):
    result = jaxml.train(logistic(), X, y, learning_rate=[0.03, 0.3], steps=7, **settings)
    assert len({tuple(run.params) for run in result}) == len(result)
    for run in result:
        assert_same(run.params, optax_loop(logistic(), X, y, optimizer(run.settings), 7))


def test_64_combinations_of_traced_settings_compile_once(compilations):
    four = np.geomspace(0.01, 0.9, 4)
    result = jaxml.train(network([6]), *problem("network", 29), learning_rate=four, b1=four, weight_decay=four, steps=3)
    assert (len(result), len(compilations), result.execution.optimizer) == (64, 1, "adam")
    assert_array_equal(result.settings["weight_decay"][:5], [*four, four[0]])
    assert list(result.table()[0])[:5] == ["learning_rate", "l2", "seed", "b1", "weight_decay"]


def test_runs_of_several_compilations_stand_side_by_side():
    common = {"learning_rate": 0.2, "steps": 12, "validation": HELD}
    lists = {"optimizer": ["gd", "adam", "lbfgs"], "batch_size": [16, 40], "schedule": ["constant", "cosine"]}
    result = jaxml.train(logistic(), X, y, b1=[0.5, 0.9], **lists, **common)
    assert result.settings["optimizer"].tolist() == ["gd"] * 4 + ["adam"] * 8 + ["lbfgs"]
    assert np.isnan(result.settings["b1"][:4]).all()
    assert result.best.validation_loss == result.validation_loss.min()
    for run in result.take([1, 2, 5, 12]):
        own = {name: value for name, value in run.row().items() if name in (*lists, "b1", "learning_rate")}
        alone = jaxml.train(logistic(), X, y, **common | own)[0]
        assert_array_equal(run.history_steps, alone.history_steps)
        assert_same(*((each.params, each.history, each.validation_history) for each in (run, alone)))


def test_a_keyword_of_ones_own_loss_is_swept_but_never_ranked():
    X, y = problem("linear", 400, 1)
    result = jaxml.train(QUANTILE, X, y, hyper={"q": [0.1, 0.9]}, learning_rate=[0.001, 0.3], schedule="cosine")
    for q in (0.1, 0.9):
        best = result.take(result.settings["q"] == q).best
        assert np.mean(y < best.predict(X)) == pytest.approx(q, abs=0.01)
        assert best.model.cost(best.params, X, y) == pytest.approx(best.cost)
    for validation in (None, (X, y)):
        with pytest.raises(NoBestRunError, match="Each value of q gives another loss"):
            _ = jaxml.train(QUANTILE, X, y, hyper={"q": [0.1, 0.9]}, learning_rate=0.1, validation=validation).best


def test_halving_and_the_search_compare_only_runs_of_one_cost():
    X, y = problem("linear")
    halved = jaxml.train(linear(), X, y, learning_rate=[0.001, 0.1], l2=[0, 500], steps=80, halving=True)
    assert halved.steps.tolist() == [10, 10, 80, 80]
    searched = jaxml.train(linear(), X, y, learning_rate="auto", l2=[0, 5000], steps=60)
    for l2 in (0, 5000):
        fine = jaxml.train(linear(), X, y, l2=l2, learning_rate=np.geomspace(1e-3, 3, 256), steps=60).best.cost
        assert searched.take(searched.l2 == l2).best.cost < 1.01 * fine


def test_weight_decay_is_chosen_by_held_out_rows_alone():
    settings = {"optimizer": "adam", "learning_rate": 0.1, "weight_decay": [0, 0.1, 10], "steps": 50}
    with pytest.raises(NoBestRunError, match="cannot choose among values of weight_decay"):
        _ = jaxml.train(logistic(), X, y, **settings).best
    folds = [jaxml.Fold(X, y, HELD), jaxml.Fold(*HELD, (X, y))]
    result = jaxml.cross_validate(logistic(), folds, **settings)
    assert_same(result.fold_losses[:, 0], jaxml.train(logistic(), X, y, validation=HELD, **settings).validation_loss)
    assert result.best.settings["weight_decay"] < 10


def test_an_interrupted_sweep_over_optimizers_keeps_the_grids_that_were_done():
    class Second(Recorder):
        def begin(self):
            self.stop_at = None if self.snapshot is None else 1

    with pytest.raises(Interrupted) as stopped:
        jaxml.train(
            logistic(),
            X,
            y,
            optimizer=["gd", "adam"],
            learning_rate=0.1,
            steps=9,
            monitor=Second(),
            planner=Forced(chunk=4),
        )
    assert stopped.value.result.steps.tolist() == [9, 3]


def test_the_plain_evaluate_runs_the_loop_by_itself():
    class Plain(Forced):
        def backend(self, plan):
            class WithPlainEvaluate(super().backend(plan)):
                def place(self, data, runs):
                    super().place(data, runs)
                    self.program = type(self.program)(**vars(self.program) | {"evaluate": loop.evaluate})

            return WithPlainEvaluate

    X, y = problem("network")
    run = jaxml.train(network([4]), X, y, learning_rate=0.3, l2=2, steps=5, planner=Plain(counted=False)).best
    assert_same((run.params, run.history), descend(network([4]), X, y, 0.3, 5, l2=2))


def test_every_declared_setting_is_a_keyword_of_train():
    declared = {*solvers.declared_settings(), *(setting.name for setting in network().settings)}
    assert declared <= set(inspect.signature(jaxml.train).parameters)


def test_dropout_is_repeatable_left_out_of_costs_and_the_same_in_any_sweep():
    model, (X, y) = network([30], "tanh", "softmax"), problem("network")
    train = partial(jaxml.train, model, X, y, learning_rate=0.5, steps=40, seed=3)
    swept, plain = train(dropout=[0, 0.2, 0.7]), train().best
    assert_same(swept[0].params, plain.params)
    assert_same(swept[2].params, train(dropout=0.7).best.params)
    assert swept.cost[0] < swept.cost[2]
    assert swept[2].cost == pytest.approx(model.cost(swept[2].params, X, y))
    stopped = Recorder(stop_at=10)
    with pytest.raises(Interrupted):
        train(dropout=0.7, monitor=stopped, planner=Forced(chunk=4))
    resumed, unbroken = (
        train(dropout=0.7, monitor=Recorder(s), planner=Forced(chunk=4)) for s in (stopped.snapshot, None)
    )
    jax.tree.map(assert_array_equal, resumed.params, unbroken.params)


def test_dropout_keeps_each_units_mean():
    model, X = network([2000], "sigmoid", "linear"), np.ones((300, 1), np.float32)
    layers = [np.zeros((2000, 2), np.float32), np.ones((1, 2001), np.float32)]
    z = model.scores(layers, X, dropout=0.25, key=jax.random.key(0))
    assert (z.mean(), z.std()) == pytest.approx((1001, np.sqrt(2000 / 4 / 3)), rel=0.1)
    assert z.mean() == pytest.approx(1001, rel=5e-3)
