import jax.numpy as jnp
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import jaxml
from jaxml.models import linear, logistic, network, one_vs_all, softmax
from tests.training.reference import problem, theta_of


@pytest.mark.parametrize("optimizer", ["exact", "lbfgs"])
@pytest.mark.parametrize("l2", [0, 5])
def test_linear_agrees_with_scikit_learn(optimizer, l2):
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    w = np.random.default_rng(0).uniform(0, 3, len(y))
    run = jaxml.train(linear(), X, y, l2=l2, weights=w, optimizer=optimizer).best
    expected = theta_of(Ridge(l2, solver="svd").fit(X, y, w))
    assert_allclose(run.params, expected, rtol=1e-9 if optimizer == "exact" else 1e-6)
    assert run.cost == pytest.approx(linear().cost(expected, X, y, l2, w), rel=1e-12)


@pytest.mark.parametrize(
    ("model", "load"), [(logistic(), datasets.load_breast_cancer), (softmax(), datasets.load_wine)]
)
def test_classifiers_agree_with_scikit_learn_on_raw_features(model, load):
    X, y = load(return_X_y=True)
    run = jaxml.train(model, X, y, l2=1).best
    expected = LogisticRegression(solver="newton-cholesky", tol=1e-14, max_iter=200).fit(X, y)
    assert run.status == "converged"
    assert_allclose(run.params, theta_of(expected), rtol=1e-5, atol=1e-6)


def test_a_users_poisson_model_agrees_with_statsmodels():
    X, _ = problem("linear", rows=300)
    y = np.random.default_rng(0).poisson(np.exp(3 + X[:, 0]))
    run = jaxml.train(jaxml.Model(lambda z, y: jnp.exp(z) - y * z, response=jnp.exp, convex=True), X, y).best
    expected = sm.GLM(y, sm.add_constant(X), family=sm.families.Poisson()).fit(tol=1e-13)
    assert_allclose(run.params, expected.params, atol=1e-7)
    assert_allclose(run.predict(X), expected.fittedvalues, rtol=1e-6)


def test_an_ill_conditioned_polynomial_keeps_its_digits():
    X = np.arange(21)[:, None] ** np.arange(1, 6)
    assert_allclose(jaxml.train(linear(), X, 1 + X.sum(axis=1)).best.params, np.ones(6), rtol=1e-8)


def test_float32_houses_and_timestamps_are_solved_in_float64():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(800, 4000, 2000), rng.integers(1, 6, 2000)])
    y = 90_000 + X @ [140, -9000]
    assert_allclose(jaxml.train(linear(), X.astype("f4"), y.astype("f4")).best.params, [90_000, 140, -9000], rtol=1e-10)
    stamps = 1.7e12 + np.arange(500.0)[:, None]
    assert jaxml.train(linear(), stamps, 3 * np.arange(500.0)).best.params[1] == pytest.approx(3, rel=1e-10)


def test_duplicate_and_constant_columns_get_the_minimum_norm_answer_and_are_named():
    X, y = problem("linear", rows=1000)
    X = np.column_stack([X, 2 * X[:, 0], np.full(1000, 14.62)])
    result = jaxml.train(linear(), X, y, names=["a", "b", "c", "twice a", "flat"])
    assert_allclose(result.best.params, theta_of(LinearRegression().fit(X, y)), atol=1e-10)
    assert "rank 4 for 6 parameters): a, twice a, flat are" in result.warnings[0]


def test_four_houses_with_five_parameters():
    X = np.array([[2104, 5, 1, 45], [1416, 3, 2, 40], [1534, 3, 2, 30], [852, 2, 1, 36]])
    y = np.array([460, 232, 315, 178])
    result = jaxml.train(linear(), X, y)
    assert_allclose(result.best.params[1:], np.linalg.pinv(X - X.mean(0), rcond=1e-12) @ (y - y.mean()), rtol=1e-8)
    assert "rank 4 for 5" in result.warnings[0]


def test_a_large_penalty_leaves_the_base_rate():
    X, _ = problem("logistic", rows=100)
    theta = jaxml.train(logistic(), X, np.arange(100) < 10, l2=1e12).best.params
    assert_allclose(theta, [np.log(10 / 90), 0, 0, 0], atol=1e-8)


@pytest.mark.parametrize(
    ("model", "load"),
    [(logistic(), datasets.load_breast_cancer), (softmax(), datasets.load_iris), (one_vs_all(), datasets.load_iris)],
)
def test_separable_classes_have_no_optimum(model, load):
    result = jaxml.train(model, *load(return_X_y=True), l2=[0, 1])
    assert result.status.tolist() == ["unconverged", "converged"]
    assert "no finite optimum" in result.warnings[0]


def test_one_separating_column_among_overlapping_classes_is_named():
    X, y = problem("logistic", rows=200)
    rare = np.isin(np.arange(200), np.flatnonzero(y)[:3])
    result = jaxml.train(logistic(), np.column_stack([X, rare]), y, names=["a", "b", "c", "rare"])
    assert "separable by rare," in result.warnings[0]


def test_an_outlier_is_no_separation():
    X, y = problem("logistic", rows=200)
    X[y.argmax()] = 100
    assert not jaxml.train(logistic(), X, y).warnings


def test_lbfgs_never_raises_a_networks_cost_and_learns_xor():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array(["same", "differ", "differ", "same"])
    result = jaxml.train(network([4], "tanh", "softmax"), X, y, l2=1e-3, seed=[0, 1], steps=200)
    assert np.nanmax(np.diff(result.history)) < 1e-12
    assert result.best.predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_products_keep_their_digits_where_a_sample_of_the_rows_is_far_from_the_rest(weighted):
    X, y = problem("linear", rows=6400)
    X[::100, 0] += 1e6 if weighted else 1e3
    w = np.where(np.arange(6400) % 100, 1, 1e-14 if weighted else 1)
    expected = theta_of(Ridge(0, solver="svd").fit(X, y, w))
    assert_allclose(jaxml.train(linear(), X, y, weights=w).best.params, expected, rtol=1e-11)
