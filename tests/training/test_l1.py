import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression
from sklearn.preprocessing import scale

import jaxml
from jaxml.models import linear, logistic, softmax
from tests.training.reference import problem, theta_of

EXACT = {"tol": 1e-14, "max_iter": 1_000_000}


def assert_agree(run, fitted):
    assert run.status == "converged"
    assert_allclose(run.params, theta_of(fitted), rtol=1e-6, atol=1e-6)
    assert_array_equal(run.params == 0, theta_of(fitted) == 0)


@pytest.mark.parametrize("table", ["raw diabetes", "wide", "sparse"])
def test_the_lasso_and_the_elastic_net_agree_with_scikit_learn(table):
    X, y = (
        datasets.load_diabetes(return_X_y=True, scaled=False) if table == "raw diabetes" else problem("linear", 50, 90)
    )
    X = np.where(X > 1, X, 0) if table == "sparse" else X
    m, strongest = len(y), np.abs(scale(X, with_std=False).T @ y).max()
    given = sparse.csr_array(X) if table == "sparse" else X
    result = jaxml.train(linear(), given, y, l1=strongest * np.array([0.02, 0.3, 1.01]), l2=[0, 5])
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
