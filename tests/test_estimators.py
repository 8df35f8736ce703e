import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from jaxml.estimators import (
    PCA,
    AnomalyDetector,
    KMeans,
    LinearRegressor,
    LogisticClassifier,
    NetworkClassifier,
    NetworkRegressor,
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [LinearRegressor, LogisticClassifier, NetworkClassifier, NetworkRegressor])
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator(), on_fail=None)
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


def test_a_grid_search_picks_what_ridge_does():
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    ours = GridSearchCV(make_pipeline(StandardScaler(), LinearRegressor()), {"linearregressor__l2": [1, 30, 1000]})
    theirs = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 30, 1000]})
    assert_allclose(*(search.fit(X, y).cv_results_["mean_test_score"] for search in (ours, theirs)), rtol=1e-10)


def test_logistic_coefficients_are_shaped_and_scaled_as_scikit_learns():
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    labels = np.where(y > 140, "high", "low")
    ours = LogisticClassifier(l2=0, standardize=True).fit(X, labels)
    theirs = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-13).fit(X, labels)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-5, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-5, strict=True)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_a_network_regressor_learns_in_any_units():
    x = np.linspace(-3, 3, 200)[:, None]
    X, y = 1e4 * x + 1e6, 1e5 * np.sin(x[:, 0]) + 3e5
    assert NetworkRegressor(l2=0.01).fit(X, y).score(X, y) > 0.99


def test_no_optimum_is_a_warning():
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticClassifier(l2=0).fit([[0], [1], [2], [3]], [0, 0, 1, 1])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (LinearRegressor(1.0), "predict"),
        (LinearRegressor(learning_rate=0.1, steps=5), "predict"),
        (LogisticClassifier(), "predict_proba"),
        (PCA(3), "transform"),
        (KMeans(4, 1, tol=0.1), "transform"),
        (AnomalyDetector(), "score_samples"),
    ],
    ids=repr,
)
def test_many_rows_in_float32_are_computed_with_in_float64(estimator, method, order):
    X = np.random.default_rng(0).normal(size=(42_001, 50)).astype(np.float32, order)
    y, wide = (X[:, 0] + np.sin(1e3 * X[:, 1]) > 0).astype(int), X.astype(float)
    found = getattr(estimator.fit(X, y), method)(X)
    assert_allclose(found[::997], getattr(estimator.fit(wide, y), method)(wide[::997]), rtol=1e-9, atol=1e-11)
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        getattr(estimator, method)(X)


def test_numbers_whose_sum_overflows_are_still_finite():
    X = np.full((2**21, 1), 3e38, np.float32)
    assert_allclose(LinearRegressor().fit([[0], [1]], [0, 2]).predict(X)[-1], 6e38)


def test_labels_that_are_python_words_give_the_same_fit_as_their_numbers():
    X, y = datasets.load_iris(return_X_y=True)
    words = np.array(["setosa", "virginica", "Versicolor"], object)[y]
    ours, expected = LogisticClassifier().fit(X, words), LogisticClassifier().fit(X, np.array([1, 2, 0])[y])
    assert ours.classes_.tolist() == ["Versicolor", "setosa", "virginica"]
    assert_allclose(ours.coef_, expected.coef_)
