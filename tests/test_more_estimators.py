import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from sklearn import cluster, datasets, decomposition
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from jaxml import cores
from jaxml.estimators import PCA, AnomalyDetector, KMeans, SupportVectorClassifier

X, y = datasets.load_wine(return_X_y=True)
X = (X - X.mean(axis=0)) / X.std(axis=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:The rows hold only")
@pytest.mark.parametrize(
    "estimator",
    [SupportVectorClassifier(), SupportVectorClassifier(kernel="linear"), KMeans(), PCA(), AnomalyDetector()],
    ids=repr,
)
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_an_svms_attributes_are_libsvms(kernel):
    ours = SupportVectorClassifier(0.5, kernel, sigma=2).fit(X, y == 1)
    theirs = SVC(C=0.5, kernel=kernel.replace("gaussian", "rbf"), gamma=1 / 8, tol=1e-9).fit(X, y == 1)
    order = np.argsort(theirs.support_)
    assert (ours.support_.tolist(), ours.n_support_.tolist()) == (
        theirs.support_[order].tolist(),
        theirs.n_support_.tolist(),
    )
    assert_allclose(ours.dual_coef_, theirs.dual_coef_[:, order], atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_") and not hasattr(ours, "predict_proba")


def test_k_means_attributes_are_scikit_learns():
    ours, theirs = KMeans(3, init=X[:3]).fit(X), cluster.KMeans(3, init=X[:3], tol=0).fit(X)
    for name in ("cluster_centers_", "labels_", "inertia_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    assert_allclose([ours.score(X), *ours.transform(X)[0]], [theirs.score(X), *theirs.transform(X)[0]])


def test_pcas_attributes_are_scikit_learns():
    ours, theirs = PCA(0.9).fit(X), decomposition.PCA(0.9).fit(X)
    for name in (name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    assert_allclose(
        ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)), atol=1e-10
    )


def test_validation_rows_choose_epsilon_in_either_convention():
    marks = y == 2
    by_ones, by_signs = (AnomalyDetector().fit(X[y == 0], X_val=X, y_val=each) for each in (marks, 1 - 2 * marks))
    assert by_ones.epsilon_ == by_signs.epsilon_ and (by_ones.predict(X)[marks] == -1).mean() > 0.9


def test_k_means_never_holds_every_rows_distance_to_every_centroid(monkeypatch):
    monkeypatch.setattr(cores, "WORTH_THREADS", np.inf)  # each core holds a block
    rows = np.random.default_rng(0).normal(size=(60_000, 2))
    fitted = KMeans(300, init=rows[:300], max_iter=1).fit(rows[:600])
    distances, nearest = KDTree(fitted.cluster_centers_).query(rows)
    tracemalloc.start()
    predicted, score = fitted.predict(rows), fitted.score(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (predicted == nearest).all() and score == pytest.approx(-(distances**2).sum())
    assert peak < 60_000 * 300 * 8 / 5
