"""The five models that have their own solver, against scikit-learn, SciPy and their own jax.numpy costs."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import cluster, datasets, decomposition
from sklearn.metrics import f1_score
from sklearn.svm import SVC

import jaxml
from jaxml import InputError, models, train
from jaxml.errors import NoBestRunError
from jaxml.training import Interrupted, Monitor
from jaxml.training.solvers.svm import kernel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
y = (X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(size=120) / 2 > 0).astype(int)
PAIRS = RNG.integers((15, 12), size=(120, 2))


@pytest.mark.parametrize("sigma", [None, 0.7, 5.0])
def test_an_svm_sweep_has_libsvms_scores(sigma):
    weights = np.arange(120) % 3 + 0.5
    model, theirs = (
        (models.svm(sigma=sigma), {"gamma": 0.5 / sigma**2}) if sigma else (models.svm("linear"), {"kernel": "linear"})
    )
    for run in train(model, X, y, C=[30, 0.3, 3], weights=weights):
        expected = SVC(C=run.settings["C"], tol=1e-9, **theirs).fit(X, y, weights).decision_function(X)
        assert_allclose(run.model.answers(run.params, X)[:, 1], expected, atol=1e-3)  # libsvm's kernel is float32
        assert run.status == "converged" and run.details["duality_gap"] <= 1e-9
    assert run.model.cost(run.params, X, y, weights=weights) == pytest.approx(run.cost, rel=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_svm_sweep_is_judged_on_what_each_run_predicts(classes):
    labels, weights = (y + (X[:, 3] > 1)) % classes, np.arange(50) % 3 + 0.5
    held_out = X[70:], labels[70:], weights
    result = train(models.svm(), X[:70], labels[:70], C=[0.3, 3, 30], sigma=[0.7, 3], validation=held_out)
    expected = [np.average(run.predict(X[70:]) != labels[70:], weights=weights) for run in result]
    assert_allclose(result.validation_loss, expected)
    assert len(set(expected)) > 2


def test_several_classes_are_each_against_the_rest():
    X, y = datasets.load_iris(return_X_y=True)
    run = train(models.svm(), X, np.array(["a", "b", "c"])[y]).best
    expected = np.transpose([SVC(gamma=0.5, tol=1e-9).fit(X, y == k).decision_function(X) for k in range(3)])
    assert_allclose(run.model.answers(run.params, X), expected, atol=1e-4)
    assert (run.predict(X) == np.array(["a", "b", "c"])[expected.argmax(axis=1)]).all()
    with pytest.raises(InputError, match="not probabilities"):
        run.predict_proba(X)


def test_hard_svms_close_their_gap():
    raw, labels = datasets.load_breast_cancer(return_X_y=True)
    wide = RNG.normal(size=(40, 90)) * np.geomspace(1, 1000, 90)
    for model, rows in [
        (models.svm("linear", 1e4), (raw, labels)),
        (models.svm(C=1e6, sigma=8), (X[:, :2], y)),
        (models.svm("linear", 10), (wide, y[:40])),
    ]:
        run = train(model, *rows).best
        assert run.status == "converged"
        assert model.cost(run.params, *rows) == pytest.approx(run.cost, rel=1e-6)


def test_an_svm_that_is_cut_short_says_so():
    result = train(models.svm("linear"), X, y, steps=2)
    assert (result.status[0], result.notices[0].code) == ("unconverged", "gap_remains")


@pytest.mark.parametrize("columns", [4, 100])
def test_a_sparse_svm_is_the_dense_one(columns):
    rows = sparse.random_array((120, columns), density=0.3, rng=np.random.default_rng(0))
    costs = [train(models.svm("linear"), each, y).best.cost for each in (rows, rows.toarray())]
    assert costs[0] == pytest.approx(costs[1], rel=1e-8)


def words(rows, vocabulary, length, classes=2):
    """Counts of words, some far more common than others, which each class uses at rates of its own."""
    rng = np.random.default_rng(1)
    labels, rates = (
        np.arange(rows) % classes,
        rng.lognormal(0, 0.6, (classes, vocabulary)) / np.arange(5, vocabulary + 5),
    )
    used = np.concatenate([rng.choice(vocabulary, (rows, length), p=each / each.sum())[None] for each in rates])
    places = np.repeat(np.arange(rows), length), used[labels, np.arange(rows)].ravel()
    return sparse.csr_array((np.ones(rows * length), places), (rows, vocabulary)), labels


def with_repeated_entries(rows):
    return sparse.csr_array((np.repeat(rows.data / 2, 2), np.repeat(rows.indices, 2), 2 * rows.indptr), rows.shape)


@pytest.mark.parametrize("form", [with_repeated_entries, sparse.csr_array.toarray, lambda rows: rows.toarray("F")])
def test_an_svm_on_words_has_libsvms_scores_without_a_kernel_matrix(form, monkeypatch):
    monkeypatch.delattr(kernel.Kernel, "matrix")
    (rows, labels), weights = words(900, 500, 12, classes=3), np.arange(900) % 3 + 0.5
    for run in train(models.svm("linear"), form(rows), labels, C=[0.03, 0.01], weights=weights):
        theirs = SVC(C=run.settings["C"], kernel="linear", tol=1e-9)
        expected = [
            theirs.fit(rows.toarray(), labels == k, weights).decision_function(rows.toarray()) for k in range(3)
        ]
        assert_allclose(run.model.answers(run.params, rows), np.transpose(expected), atol=1e-4)
        assert run.model.cost(run.params, rows.toarray(), labels, weights=weights) == pytest.approx(run.cost, rel=1e-10)
        assert run.details["duality_gap"] <= 1e-9


def test_an_svm_on_words_beside_a_column_of_years_goes_on_to_another_method():
    rows, labels = words(600, 200, 8)
    years = np.arange(600) % 7
    near, far = (np.column_stack([rows.toarray(), years + first]) for first in (0, 2000))
    run, expected = train(models.svm("linear"), far, labels).best, SVC(kernel="linear", tol=1e-9).fit(near, labels)
    assert run.status == "converged"
    assert_allclose(run.model.answers(run.params, far)[:, 1], expected.decision_function(near), atol=1e-3)


def test_an_svm_takes_any_number_of_rows_of_words():
    rows, labels = words(21_000, 2_500, 30)
    run = train(models.svm("linear", C=0.003), rows, labels).best
    margins = (2 * labels - 1) * (rows @ run.params[1:] + run.params[0])
    beta, support = run.details["dual_coefficients"][0], run.details["support"]
    primal = 0.003 * (1 - margins).clip(0).sum() + (run.params[1:] ** 2).sum() / 2
    assert abs(beta).sum() - ((beta @ rows[support]) ** 2).sum() / 2 == pytest.approx(primal, rel=1e-8)
    assert abs(beta.sum()) < 1e-8 and abs(beta).max() <= 0.003 * (1 + 1e-6)


def test_an_svm_refuses_many_dense_rows_of_many_features(monkeypatch):
    monkeypatch.setattr(kernel, "MAX_LINEAR_FEATURES", 70)
    with pytest.raises(InputError, match=r"up to 20,000 rows, not 20,001.*75% zeros"):
        train(models.svm("linear"), np.full((20_001, 71), 2.0), np.arange(20_001) % 2)


def test_every_C_and_class_shares_a_kernel_matrix(monkeypatch):
    built, aligned = [], kernel.aligned
    monkeypatch.setattr(kernel, "aligned", lambda *args: built.append(args) or aligned(*args))
    labels = y + (X[:, 3] > 1)
    folds = [jaxml.Fold(X[k::2], labels[k::2], (X[1 - k :: 2], labels[1 - k :: 2])) for k in (0, 1)]
    result = jaxml.cross_validate(models.svm(), folds, C=[0.1, 1, 10], sigma=[1, 2])
    assert (len(result), len(built)) == (6, 4)
    alone = train(models.svm(C=10, sigma=2), *folds[0][:2], validation=folds[0].validation).best
    assert result[5].fold_losses[0] == alone.validation_loss == np.mean(alone.predict(X[1::2]) != labels[1::2])


def test_ctrl_c_keeps_the_runs_that_threads_have_finished():
    class Impatient(Monitor):
        def update(self, progress):
            if progress.running < progress.runs:
                raise KeyboardInterrupt

    rows = np.random.default_rng(1).normal(size=(500, 3))
    with pytest.raises(Interrupted) as stop:
        train(models.svm(), rows, rows[:, 0] > 0, C=[1, 2, 3], sigma=[1, 2, 3], monitor=Impatient())
    assert list(stop.value.result.status).count("converged") == 1


@pytest.mark.parametrize("rows", [200, 9000])
def test_lloyds_steps_are_scikit_learns(rows):
    points = np.random.default_rng(1).normal(size=(rows, 3)) + 1e4
    weights = np.arange(rows) % 4 + 1.0
    run = train(models.kmeans(5), points, weights=weights, init=points[:5]).best
    theirs = cluster.KMeans(5, init=points[:5], tol=0, max_iter=1000).fit(points, sample_weight=weights)
    assert_allclose(run.params, theirs.cluster_centers_, rtol=1e-12)
    assert run.status == "converged" and (np.diff(run.history) <= 1e-12).all()
    assert run.cost * weights.sum() == pytest.approx(theirs.inertia_, rel=1e-9)


@pytest.mark.parametrize("spread", [0.3, 1e-5])  # the second has too few digits in float32
def test_restarts_find_every_blob_in_any_order_of_the_rows(spread):
    points, blobs = datasets.make_blobs(9000, 10, centers=12, cluster_std=spread, random_state=0)
    run = train(models.kmeans(12), points).best
    means = np.array([points[blobs == blob].mean(axis=0) for blob in range(12)])
    assert run.cost == pytest.approx(np.mean(np.sum((points - means[blobs]) ** 2, axis=1)), rel=1e-6)
    assert_allclose(train(models.kmeans(12), points[::-1]).best.params, run.params, atol=1e-9)


def test_an_empty_cluster_takes_the_farthest_row():
    run = train(models.kmeans(3), [[0], [1], [10], [30]], init=[[0], [10], [500]]).best
    assert run.params.ravel().tolist() == [0.5, 10, 30]
    result = train(models.kmeans(3), [[1], [1], [2], [2]])
    assert np.isfinite(result.best.params).all() and result.notices[0].fields == {"empty": 1, "clusters": 3}


def test_a_list_of_clusters_has_no_best():
    result = train(models.kmeans(), X, clusters=[1, 2, 5])
    assert [len(run.params) for run in result] == [1, 2, 5] and result.cost[0] == pytest.approx(X.var(axis=0).sum())
    with pytest.raises(NoBestRunError, match="Each value of clusters"):
        assert result.best


@pytest.mark.parametrize(
    ("shape", "wanted", "decay"),
    [((200, 6), 3, 1), ((30, 80), 0.9, 1), ((600, 300), 5, 1), ((600, 520), 4, 1), ((600, 520), 4, 0), ((50, 6), 6, 8)],
)
def test_every_way_to_the_components_gives_those_of_the_svd(shape, wanted, decay):
    rng = np.random.default_rng(2)
    rows = rng.normal(size=shape) / np.arange(1.0, shape[1] + 1) ** decay @ stats.ortho_group(shape[1], rng).rvs() + 3
    run, theirs = train(models.pca(wanted), rows).best, decomposition.PCA(wanted, svd_solver="full").fit(rows)
    assert_allclose(run.params["components"], theirs.components_, atol=1e-5)
    assert_allclose(run.details["variances"][: theirs.n_components_], theirs.singular_values_**2 / len(rows), rtol=1e-7)
    assert run.cost == pytest.approx(run.model.held_out_errors(run.params, rows, None).mean(), abs=1e-12)


@pytest.mark.parametrize("covariance", ["independent", "full"])
def test_the_density_is_scipys_and_leaves_out_known_anomalies(covariance):
    run = train(models.anomaly(covariance), X, marks := X[:, 0] > 1.5).best
    spread = np.cov(X[~marks].T, ddof=0)
    log_p = stats.multivariate_normal(X[~marks].mean(0), spread if covariance == "full" else spread.diagonal()).logpdf(
        X
    )
    assert_allclose(run.model.answers(run.params, X) + run.params["log_epsilon"], log_p, rtol=1e-11)
    assert f1_score(marks, run.predict(X)) == pytest.approx(
        max(f1_score(marks, log_p <= cut) for cut in np.sort(log_p)[:40])
    )


@pytest.mark.parametrize("epsilon", ["f1", "grid"])
def test_densities_that_underflow_still_give_a_threshold(epsilon):
    rows = np.random.default_rng(3).normal(size=(300, 2000))
    held, marks = rows[:40] * np.where(np.arange(40) < 5, 1.5, 1)[:, None], np.arange(40) < 5
    run = train(models.anomaly(epsilon=epsilon), rows, validation=(held, marks)).best
    assert np.exp(run.params["log_epsilon"]) == 0 and run.predict(held)[:5].all()
    assert epsilon == "grid" or run.validation_loss == 0


def test_with_no_marks_a_share_is_flagged():
    assert [run.predict(X).sum() for run in train(models.anomaly(), X, contamination=[0, 0.05, 0.5])] == [0, 6, 60]


@pytest.mark.parametrize("baseline", ["biases", "item means", "none"])
def test_alternating_least_squares_ends_where_the_gradient_vanishes(baseline):
    weights, ratings = np.arange(120) % 2 + 1.0, 3 + X[:, 0]
    run = train(models.recommender(3, baseline), PAIRS, ratings, l2=1.5, weights=weights, tolerance=1e-15).best
    assert run.status == "converged" and (np.diff(run.history) <= 1e-9).all()
    assert run.model.cost(run.params, PAIRS, ratings, 1.5, weights) == pytest.approx(run.cost, rel=1e-11)
    assert max(abs(each).max() for each in run.model.gradient(run.params, PAIRS, ratings, 1.5, weights).values()) < 1e-5


@pytest.mark.parametrize(("users", "l2"), [(40, 1e-3), (40, 2), (40, 1e3), (3, 1e-3)])
def test_a_full_table_of_ratings_ends_at_its_shrunken_svd_however_weak_the_penalty(users, l2):
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(users, 4)) @ rng.normal(size=(4, 30)) + rng.normal(size=(users, 30)) / 3
    run = train(models.recommender(4, "none"), np.argwhere(Y == Y), Y.ravel(), l2=l2).best
    kept = np.maximum(np.linalg.svd(Y, compute_uv=False)[:4] - l2, 0)
    assert run.status == "converged" and run.steps < 100
    assert run.cost == pytest.approx(((Y**2).sum() - (kept**2).sum()) / 2, rel=1e-6)


def test_unseen_users_and_items_fall_back_on_the_biases():
    run = train(models.recommender(2), PAIRS, 3 + X[:, 0], l2=1).best
    mean, a, b = run.params["mean"], run.params["item_bias"], run.params["user_bias"]
    assert_allclose(run.predict([[99, 2], [4, -1], [-1, 99]]), [mean + a[2], mean + b[4], mean])


def test_a_recommender_never_builds_users_by_items():
    ids = np.arange(100_000)  # that matrix would take 80 GB
    run = train(models.recommender(1), np.column_stack([ids, ids[::-1]]), ids % 5 + 1.0, l2=1, steps=2)[0]
    assert run.params["X"].shape == run.params["Theta"].shape == (100_000, 1) and run.cost < run.history[0]


@pytest.mark.parametrize("kind", ["svm", "kmeans", "pca", "anomaly", "recommender"])
def test_models_compare_by_value(kind):
    assert pickle.loads(pickle.dumps(models.KINDS[kind]())) == models.KINDS[kind]()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: train(models.svm(), np.zeros((20_001, 1)), np.arange(20_001) % 2), "up to 20,000 rows"),
        (lambda: train(models.svm(), X), "needs y"),
        (lambda: train(models.svm(), X, y, l2=1), "no such penalty"),
        (lambda: train(models.svm(), X, y, optimizer="adam"), "its own optimizer"),
        (lambda: train(models.svm(), X, y, C="auto"), "Only held-out rows can choose C"),
        (lambda: train(models.linear(), X, y, optimizer="lloyd"), "Unknown optimizer"),
        (lambda: train(models.kmeans(), X[:5]), "cannot fill 8 clusters"),
        (lambda: train(models.kmeans(2), X, init=X[:3]), "set clusters to their number"),
        (lambda: train(models.kmeans(2), X * np.nan), r"X\[0, 0\] is NaN"),
        (lambda: train(models.kmeans(2), X).best.predict(X[:, :1]), "do not fit"),
        (lambda: train(models.pca(5), X), "at most 4 components"),
        (lambda: train(models.pca(), X, init=X), "takes no init"),
        (lambda: models.pca(1.5), "a share between 0 and 1"),
        (lambda: train(models.anomaly("full"), X[:, [0, 1, 0]]), r"X\[:, 0\], X\[:, 2\] determine"),
        (lambda: train(models.anomaly(), X, 2 * y - 1), "marks an anomaly with 1"),
        (lambda: train(models.recommender(), X[:, :2], y), "whole numbers from 0"),
        (lambda: train(models.recommender(), PAIRS * 10**7, y), "without gaps"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("shape", [(500, 3), (6000, 3), (1500, 130)])
def test_momentum_never_raises_j_and_ends_where_lloyd_would_stay(shape):
    X = np.random.default_rng(0).normal(size=shape)
    run = train(models.kmeans(9), X, keep_params=True).best
    stayed = cluster.KMeans(9, init=run.params, n_init=1, tol=0).fit(X)
    costs = [((X[:, None] - centroids) ** 2).sum(axis=2).min(axis=1).mean() for centroids in run.params_history]
    assert_allclose(stayed.cluster_centers_, run.params, atol=1e-12)
    assert_allclose(run.history, costs, rtol=1e-5)
    assert (np.diff(costs) < 1e-5 * run.cost).all()
    assert run.cost <= 1.01 * cluster.KMeans(9, n_init=10, random_state=0).fit(X).inertia_ / len(X)
