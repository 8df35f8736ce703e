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

from jaxml.estimators import LinearRegressor, LogisticClassifier, NetworkClassifier, NetworkRegressor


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
