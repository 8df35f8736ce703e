import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression
from sklearn.preprocessing import scale

import jaxml
from jaxml.models import declares, linear, logistic, softmax
from jaxml.training.solvers.newton import kinked, quadratic
from tests.training.reference import problem, theta_of

EXACT = {"tol": 1e-14, "max_iter": 1_000_000}


def assert_agree(run, fitted):
    assert run.status == "converged"
    assert_allclose(run.params, theta_of(fitted), rtol=1e-6, atol=1e-6)
    assert_array_equal(run.params == 0, theta_of(fitted) == 0)


@pytest.mark.parametrize("optimizer", ["newton", "proximal"])
@pytest.mark.parametrize("table", ["raw diabetes", "wide", "sparse"])
def test_the_lasso_and_the_elastic_net_agree_with_scikit_learn(table, optimizer):
    X, y = (
        datasets.load_diabetes(return_X_y=True, scaled=False) if table == "raw diabetes" else problem("linear", 50, 90)
    )
    X = np.where(X > 1, X, 0) if table == "sparse" else X
    m, strongest = len(y), np.abs(scale(X, with_std=False).T @ y).max()
    given = sparse.csr_array(X) if table == "sparse" else X
    result = jaxml.train(linear(), given, y, l1=strongest * np.array([0.02, 0.3, 1.01]), l2=[0, 5], optimizer=optimizer)
    for run in result:
        l1, l2 = run.settings["l1"], run.l2
        peer = ElasticNet((l1 + l2) / m, l1_ratio=l1 / (l1 + l2), **EXACT) if l2 else Lasso(l1 / m, **EXACT)
        assert_agree(run, peer.fit(X, y))
        assert run.cost == pytest.approx(linear().cost(run.params, X, y, l2) + l1 * np.abs(run.params[1:]).sum() / m)
    assert not result.params[-1, 1:].any()


@pytest.mark.parametrize(
    ("model", "load"), [(logistic(), datasets.load_breast_cancer), (softmax(), datasets.load_wine)]
)
def test_l1_classifiers_agree_with_scikit_learn(model, load):
    X, y = load(return_X_y=True)
    X = scale(X)
    run = jaxml.train(model, X, y, l1=8).best
    assert_agree(run, LogisticRegression(alpha=8, l1_ratio=1, solver="saga", tol=1e-12, max_iter=100_000).fit(X, y))


def test_descent_with_a_rate_reaches_the_same_zeros_and_validation_leaves_the_penalty_out():
    X, y = problem("linear", 60, 12)
    run = jaxml.train(linear(), X, y, l1=15, learning_rate=0.3, validation=(X, y)).best
    assert_agree(run, Lasso(15 / 60, **EXACT).fit(X, y))
    assert 0 < np.count_nonzero(run.params) < 13
    assert run.validation_loss == pytest.approx(linear().cost(run.params, X, y))


def assert_is_optimal(run, X, slopes, weights=1):
    """`slopes` is ∂loss/∂z by hand. A weight's pull must equal the penalty, or be weaker if the weight is zero."""
    theta, l1 = run.params, run.settings["l1"]
    residuals = weights * slopes(X @ theta[1:] + theta[0])
    pulls = -residuals @ (X - X.mean(axis=0)) - run.l2 * theta[1:]
    assert run.status == "converged" and abs(residuals.sum()) <= 1e-7 * abs(residuals).sum()
    assert_allclose(pulls, np.where(theta[1:] == 0, pulls.clip(-l1, l1), l1 * np.sign(theta[1:])), rtol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("most_in_a_matrix", [4096, 100])
def test_a_working_set_grows_until_no_weight_outside_it_is_pulled(form, most_in_a_matrix, monkeypatch):
    monkeypatch.setattr(kinked, "CHEAP_PRODUCTS", 0)
    for module in kinked, quadratic:
        monkeypatch.setattr(module, "MOST_IN_A_MATRIX", most_in_a_matrix)
    X, y = problem("logistic", 300, 900)
    X, weights = np.where(X > 0.8, X, 0), np.arange(300) % 3 + 0.5
    result = jaxml.train(logistic(), form(X), y, l1=[1, 8], l2=[0, 2], weights=weights, validation=(form(X), y))
    for run in result:
        assert_is_optimal(run, X, lambda z: 1 / (1 + np.exp(-z)) - y, weights)
        assert run.validation_loss == pytest.approx(logistic().cost(run.params, X, y))
    assert result.execution.optimizer == "newton" and np.count_nonzero(result.params[0]) > 2 * kinked.FEWEST_WEIGHTS
    assert (np.diff(result.history) <= 1e-12).all()


@pytest.mark.parametrize("table", ["powers", "alike and wide", "repeated and constant"])
def test_l1_on_columns_that_depend_on_one_another_takes_few_steps(table):
    X, y = problem("linear", 60, 200)
    X = {
        "powers": np.linspace(0, 3, 60)[:, None] ** np.arange(1, 9),
        "alike and wide": X[:, :1] + X / 30,
        "repeated and constant": np.column_stack([X[:, :5], X[:, :3] + 100, np.zeros(60), np.full(60, 7.0)]),
    }[table]
    run = jaxml.train(linear(), X, y + 1000, l1=0.003, steps=12).best
    assert_is_optimal(run, X, lambda z: z - y - 1000)


def test_a_target_far_from_zero_gets_the_weights_of_one_near_it():
    X, y = problem("linear", 40, 2)
    near, far = (jaxml.train(linear(), X, y / 10 + offset, l1=[1e-4, 2e-5, 1e-6]) for offset in (0, 1e6))
    assert_allclose(far.params[:, 1:], near.params[:, 1:], atol=1e-8)


def test_l1_logistic_regression_comes_back_from_a_start_with_no_curvature():
    X, y = problem("logistic", 50, 4)
    run = jaxml.train(logistic(), X, y, l1=1, init=np.full(5, 300.0)).best
    assert_is_optimal(run, X, lambda z: 1 / (1 + np.exp(-z)) - y)


def test_l1_on_a_smooth_loss_of_ones_own_and_from_a_given_start():
    poisson = jaxml.Model(declares("smooth")(lambda z, y: jnp.exp(z) - y * z), convex=True)
    X = problem("linear", 200, 8)[0]
    y = np.random.default_rng(0).poisson(np.exp(3 + X[:, 0] / 2))
    for init in None, np.full(9, 0.3):
        result = jaxml.train(poisson, X, y, l1=150, init=init)
        assert_is_optimal(result.best, X, lambda z: np.exp(z) - y)
        assert result.execution.optimizer == "newton" and not result.best.params.all()


def test_an_l1_sweep_says_which_runs_have_no_optimum_or_too_few_steps():
    X, y = problem("logistic", 30, 60)
    result = jaxml.train(logistic(), X, y, l1=[0, 1])
    assert (result.status.tolist(), result.notices[0].code) == (["unconverged", "converged"], "separable")
    result = jaxml.train(logistic(), X, y, l1=1, steps=1)
    assert (result.status.tolist(), result.notices[0].code) == (["unconverged"], "out_of_steps")


def test_newton_refuses_l1_for_several_classes_and_names_the_optimizer_that_takes_it():
    with pytest.raises(jaxml.InputError, match=r"only for two classes or one target.*can use proximal\."):
        jaxml.train(softmax(), *problem("softmax", 30, 3), l1=1, optimizer="newton")
