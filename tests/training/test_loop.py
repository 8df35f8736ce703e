import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxml
from jaxml.errors import NoBestRunError
from jaxml.models import linear, logistic, network
from jaxml.training import Interrupted
from jaxml.training.backend import history
from tests.training.reference import MODELS, Forced, Recorder, assert_same, descend, optax_loop, problem


@pytest.mark.parametrize("name", MODELS)
def test_a_sweep_equals_plain_descent_on_the_hand_gradient(name):
    X, y = problem(name)
    result = jaxml.train(MODELS[name], X, y, learning_rate=[0.3, 0.01], l2=[0, 2], seed=[4, 1], steps=6)
    assert [(run.learning_rate, run.l2, run.seed) for run in result][:3] == [(0.3, 0, 4), (0.3, 0, 1), (0.3, 2, 4)]
    for run in result:
        assert_same((run.params, run.history), descend(MODELS[name], X, y, run.learning_rate, 6, run.l2, run.seed))


def test_new_settings_and_equal_models_do_not_recompile(compilations):
    X, y = problem("network", rows=23)
    jaxml.train(network([7]), X, y, learning_rate=[0.1, 0.2], steps=5)
    assert len(compilations) == 1
    jaxml.train(network((7,)), X + 1, y, learning_rate=[0.3, 0.4], l2=1, seed=9, steps=50, tolerance=1e-3)
    assert len(compilations) == 1


def test_a_diverged_run_neither_harms_nor_outranks_another():
    X, y = problem("linear")
    result = jaxml.train(linear(), X, y, learning_rate=[1e300, 0.3, 5], steps=200)
    assert result.status.tolist() == ["diverged", "converged", "diverged"]
    assert result.best.index == 1
    assert_same(result.params[1], descend(linear(), X, y, 0.3, 200)[0])
    assert np.isnan(result.history[2, result.steps[2] + 1 :]).all()
    assert result.cost[2] == pytest.approx(linear().cost(result.params[2], X, y))


def test_training_cost_never_chooses_l2():
    with pytest.raises(NoBestRunError, match="cannot choose"):
        _ = jaxml.train(linear(), *problem("linear"), l2=[0, 1]).best


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_converged_does_not_depend_on_the_scale_of_the_target(scale):
    X, y = problem("linear")
    result = jaxml.train(linear(), X, scale * y, learning_rate=[0.01, 0.5], steps=200)
    assert result.status.tolist() == ["unconverged", "converged"]


def test_a_badly_scaled_feature_cannot_hide_that_the_others_are_not_fitted():
    X, y = problem("linear")
    X[:, 0] *= 1e8
    assert jaxml.train(linear(), X, y, learning_rate=1e-16, steps=200).status[0] == "unconverged"


def test_a_start_at_the_optimum_is_converged_and_noise_around_it_is_no_divergence():
    X, _ = problem("linear")
    theta, y = [1, 2, 3, 4], 1 + X @ [2, 3, 4]
    assert jaxml.train(linear(), X, y, init=theta, learning_rate=0.1, steps=3).status[0] == "converged"
    assert jaxml.train(linear(), X, y, init=theta, learning_rate=0.1, optimizer="adam").status[0] != "diverged"
    xor = jaxml.train(logistic(), [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).best
    assert (xor.status, xor.steps) == ("converged", 0)


def test_tolerance_stops_each_run_at_its_own_step():
    X, y = problem("logistic")
    result = jaxml.train(logistic(), X, y, learning_rate=[1, 3], steps=10_000, tolerance=1e-8)
    assert result.status.tolist() == ["converged"] * 2
    assert result.steps[1] < result.steps[0] == result.history_steps[-1] < 1000
    assert_same(result.params[1], descend(logistic(), X, y, 3, result.steps[1])[0])
    assert_array_equal(result.history[:, -1], result.cost)


def test_early_stopping_returns_the_best_steps_parameters():
    X, y = problem("linear")
    held = X, y / 2  # fitted best halfway
    whole = jaxml.train(linear(), X, y, learning_rate=0.05, steps=500, validation=held, keep_params=True).best
    early = jaxml.train(linear(), X, y, learning_rate=0.05, steps=500, validation=held, patience=10).best
    step = whole.validation_history.argmin()
    assert 0 < step == early.steps == early.history_steps[-1] - 10
    assert_same(early.params, whole.params_history[step])
    assert early.validation_loss == pytest.approx(linear().cost(early.params, *held))
    assert early.cost == pytest.approx(whole.history[step])


def test_halving_keeps_the_best_and_cuts_the_rest_short():
    X, y = problem("logistic")
    result = jaxml.train(logistic(), X, y, learning_rate=np.geomspace(1e-3, 0.1, 8), steps=80, halving=True)
    assert result.steps.tolist() == [10, 10, 10, 10, 20, 20, 40, 80]
    assert_same(result.best.params, descend(logistic(), X, y, 0.1, 80)[0])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"optimizer": "momentum", "learning_rate": 0.1}, optax.sgd(0.1, 0.9)),
        ({"optimizer": "adam", "learning_rate": 0.1}, optax.adam(0.1)),
        ({"optimizer": optax.adamw, "learning_rate": 0.1}, optax.adamw(0.1)),
        ({"optimizer": optax.rmsprop(0.02)}, optax.rmsprop(0.02)),
        ({"learning_rate": 0.5, "schedule": "cosine"}, optax.sgd(lambda k: 0.25 * (1 + np.cos(np.pi * int(k) / 8)))),
        ({"learning_rate": 0.5, "schedule": "linear"}, optax.sgd(lambda k: 0.5 * (1 - int(k) / 8))),
        ({"learning_rate": 0.5, "schedule": lambda k: 0.5**k}, optax.sgd(lambda k: 0.5 ** (int(k) + 1))),
    ],
)
def test_optimizers_and_schedules_follow_optax(settings, expected):
    X, y = problem("logistic")
    assert_same(
        jaxml.train(logistic(), X, y, steps=8, **settings).best.params, optax_loop(logistic(), X, y, expected, 8)
    )


def test_an_optax_optimizer_with_its_own_line_search():
    X, y = problem("logistic")
    result = jaxml.train(logistic(), X, y, optimizer=optax.lbfgs(), steps=30, tolerance=1e-8)
    assert_same(result.params, jaxml.train(logistic(), X, y).params, rtol=1e-6)


def test_mini_batches_follow_the_seeds_order_and_record_once_an_epoch():
    X, y = problem("logistic", rows=25)
    result = jaxml.train(logistic(), X, y, learning_rate=[0.1, 0.5], seed=[0, 7, 2**32], l2=2, batch_size=10, steps=8)
    assert result.history_steps.tolist() == [0, 3, 6, 8]
    for run in result:
        orders = [np.random.default_rng([run.seed, epoch]).permutation(25) for epoch in (1, 2, 3)]
        theta = np.zeros(4)
        for rows in [order[start : start + 10] for order in orders for start in (0, 10, 20)][:8]:
            theta -= run.learning_rate * logistic().gradient_by_hand(theta, X[rows], y[rows], 2 * len(rows) / 25)
        assert_same((run.params, run.cost), (theta, logistic().cost(theta, X, y, 2)))


@pytest.mark.parametrize("seed", [3, [3, 4]])
def test_an_order_that_is_drawn_ahead_is_that_of_its_own_chunk(seed):
    X, y = problem("logistic", 45)
    how = {"learning_rate": 0.3, "batch_size": 10, "steps": 103, "seed": seed}
    whole, in_chunks = (jaxml.train(logistic(), X, y, planner=Forced(chunk=rounds), **how) for rounds in (64, 4))
    assert_allclose(in_chunks.history, whole.history, rtol=1e-12)


def test_mini_batches_are_judged_on_the_gradient_where_they_end():
    X, y = problem("linear")
    exact = X @ [1, 2, 3] + 4
    how = {"learning_rate": [1e-6, 0.1, 0.2], "batch_size": 20, "planner": Forced(chunk=16)}
    result = jaxml.train(linear(), X, exact, steps=4000, halving=True, **how)
    assert result.status.tolist() == ["unconverged", "converged", "converged"]
    assert sorted(result.steps)[1] < 4000
    with pytest.raises(Interrupted) as stopped:  # it began at the optimum, and noisy steps have left it
        start = jaxml.train(linear(), X, y).params[0]
        jaxml.train(linear(), X, y, steps=4000, init=start, monitor=Recorder(stop_at=10), **how)
    assert stopped.value.result.status[-1] == "unconverged"


def test_a_long_history_is_thinned_but_keeps_both_ends(monkeypatch):
    X, y = problem("linear")
    whole = jaxml.train(linear(), X, y, learning_rate=[0.01, 0.02], steps=100)
    monkeypatch.setattr(history, "BUDGET", 32)
    thin = jaxml.train(linear(), X, y, learning_rate=[0.01, 0.02], steps=100)
    assert thin.history_steps.tolist() == [*range(0, 100, 7), 100]
    assert_array_equal(thin.history, whole.history[:, thin.history_steps])


@pytest.mark.parametrize("settings", [{"learning_rate": [0.1, 1], "optimizer": "adam", "batch_size": 16}, {"l2": 1}])
def test_an_interrupted_sweep_keeps_its_results_and_resumes_to_the_same_end(settings):
    settings = settings | {"planner": Forced(chunk=4)}
    model, (X, y) = MODELS["network"], problem("network")
    first = Recorder(stop_at=10)
    with pytest.raises(Interrupted) as stopped:
        jaxml.train(model, X, y, steps=60, monitor=first, **settings)
    partial = stopped.value.result[0]
    assert 10 <= partial.steps == partial.history_steps[-1] < 60
    assert partial.cost == pytest.approx(model.cost(partial.params, X, y, partial.l2))

    resumed = jaxml.train(model, X, y, steps=60, monitor=Recorder(first.snapshot), **settings)
    unbroken = jaxml.train(model, X, y, steps=60, **settings)
    jax.tree.map(assert_array_equal, (resumed.params, resumed.history), (unbroken.params, unbroken.history))


@pytest.mark.parametrize("columns", [0, 12])
@pytest.mark.parametrize("settings", [{"learning_rate": [0.1, 1], "optimizer": "adam", "batch_size": 16}, {"l2": 1}])
def test_a_networks_columns_of_zeros_change_nothing_and_a_checkpoint_may_have_any_number(settings, columns):
    def train(**more):
        return jaxml.train(MODELS["network"], *problem("network"), steps=20, keep_params=True, **settings, **more)

    plain, first = train(planner=Forced(columns=0)), Recorder(stop_at=10)
    with pytest.raises(Interrupted):
        train(planner=Forced(chunk=2, columns=columns), monitor=first)
    with pytest.raises(Interrupted) as stopped:  # after the first chunk, which shows where it began
        train(planner=Forced(chunk=2), monitor=Recorder(first.snapshot, stop_at=0))
    assert stopped.value.result[0].steps > 10

    for filled in (train(), train(monitor=Recorder(first.snapshot))):
        assert filled.execution.plan.columns == 8
        assert_same(*((each.params, each.history, each.params_history) for each in (filled, plain)))


def test_a_model_of_ones_own_with_any_operations_and_parameters():
    X, y = problem("linear")
    model = jaxml.Model(
        lambda z, y: (z - y) ** 2 / 2,
        scores=lambda params, X: jnp.sort(X, axis=1) @ params["weights"] + params["bias"],
        init=lambda rng, n, classes: {"weights": np.zeros(n), "bias": 0.0},
        penalty=lambda params: params["weights"] @ params["weights"] / 2,
    )
    run = jaxml.train(model, X, y, learning_rate=0.1, l2=1, steps=9).best
    theta = np.append(run.params["bias"], run.params["weights"])
    assert_allclose(theta, descend(linear(), np.sort(X, axis=1), y, 0.1, 9, l2=1)[0], rtol=1e-10)
