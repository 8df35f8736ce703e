import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import jaxml
from jaxml.models import linear, logistic
from tests.training.reference import MODELS, problem


def folds_of(X, y):
    return [jaxml.Fold(X[fit], y[fit], (X[held], y[held])) for fit, held in KFold(3).split(X)]


def test_cross_validated_losses_agree_with_scikit_learn():
    folds, l2 = folds_of(*problem("logistic", rows=70)), [0.01, 3, 1000]
    result = jaxml.cross_validate(logistic(), folds, l2=l2)

    def held_loss(fold, l2):
        fitted = LogisticRegression(alpha=l2, solver="newton-cholesky", tol=1e-12).fit(fold.X, fold.y)
        return log_loss(fold.validation[1], fitted.predict_proba(fold.validation[0]))

    expected = np.array([[held_loss(fold, value) for fold in folds] for value in l2])
    assert_allclose(result.fold_losses, expected, rtol=1e-7)
    assert result.best.index == expected.mean(axis=1).argmin()
    assert result.to_frame()["fold_spread"].tolist() == pytest.approx(expected.std(axis=1, ddof=1), rel=1e-5)


def test_validation_rows_are_never_trained_on():
    data = problem("logistic")
    results = [jaxml.train(logistic(), *data, validation=problem("logistic", seed=seed)) for seed in (1, 2)]
    assert results[0].validation_loss != results[1].validation_loss
    assert (results[0].params == results[1].params).all()


def test_the_stable_rate_is_two_over_the_top_eigenvalue():
    X, y = problem("linear", rows=500, features=60)
    ones_first = np.column_stack([np.ones(500), X])
    top = np.linalg.eigvalsh((ones_first.T @ ones_first + np.diag([0] + [7] * 60)) / 500)[-1]
    assert jaxml.stable_rate(linear(), X, y, l2=7) == pytest.approx(2 / top, rel=1e-3)
    assert jaxml.stable_rate(linear(), X, y, l2=1e300) == pytest.approx(2 * 500 / 1e300, rel=1e-3, abs=0)


@pytest.mark.parametrize("name", ["linear", "logistic", "softmax"])
def test_auto_comes_within_one_percent_of_a_fine_grid(name):
    X, y = problem(name)
    X = X * [1, 5, 30] + 3
    found = jaxml.train(MODELS[name], X, y, learning_rate="auto", steps=100)
    grid = jaxml.train(MODELS[name], X, y, learning_rate=np.geomspace(1e-5, 1, 256), steps=100)
    assert found.best.cost <= 1.01 * grid.best.cost
    assert (np.diff(found.learning_rate) >= 0).all()


def test_auto_across_folds_and_l2():
    folds = folds_of(*problem("linear", rows=60))
    found = jaxml.cross_validate(linear(), folds, learning_rate="auto", l2=[0.1, 1000], steps=50)
    assert found.best.l2 == 0.1
    assert found.best.validation_loss <= 1.01 * jaxml.cross_validate(linear(), folds, l2=0.1).best.validation_loss
