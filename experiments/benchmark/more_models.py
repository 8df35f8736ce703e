"""The SVM, k-means, PCA and the recommender against scikit-learn and Surprise. The last needs ex8_movies.mat."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from contest import Contest, near, within
from joblib import parallel_config
from sklearn import cluster, decomposition
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC
from threadpoolctl import ThreadpoolController

import jaxml
from jaxml import models
from jaxml.data import locate, read_table
from jaxml.estimators import PCA, KMeans

COURSE_GRID = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30])
WANTED_RMSE = 0.912


def svm_grid(rows: int, features: int, rng: np.random.Generator) -> Contest:
    """The course's 8 × 8 values of C and σ on five folds, and a refit. The answer is each pair's held-out error."""
    shape = near(rng, rows), features
    X, y = make_classification(
        *shape, n_informative=min(features, 6), n_redundant=0, flip_y=0.05, random_state=rng.integers(2**31)
    )
    X, splits = (X - X.mean(axis=0)) / X.std(axis=0), list(StratifiedKFold(5).split(X, y))

    def ours() -> np.ndarray:
        folds = [jaxml.Fold(X[fit], y[fit], (X[held], y[held])) for fit, held in splits]
        result = jaxml.cross_validate(models.svm(), folds, C=COURSE_GRID, sigma=COURSE_GRID)
        refit = jaxml.train(result.best.model, X, y)
        assert {*result.status, *refit.status} == {"converged"}
        return result.validation_loss

    def theirs(backend: str, tolerance: float) -> np.ndarray:
        search = GridSearchCV(SVC(tol=tolerance), {"C": COURSE_GRID, "gamma": 1 / (2 * COURSE_GRID**2)}, cv=splits)
        with parallel_config(backend, n_jobs=-1):
            return 1 - search.fit(X, y).cv_results_["mean_test_score"]

    peers = {
        f"GridSearchCV, {backend}": [partial(theirs, backend, tolerance) for tolerance in (1e-3, 1e-4, 1e-5)]
        for backend in ("loky", "threading")
    }
    return Contest(shape, ours, peers, lambda a, b: abs(a - b).mean() < 2e-3 and abs(a.min() - b.min()) < 5e-3)


def k_means(rows: int, features: int, clusters: int, rng: np.random.Generator) -> Contest:
    """Ten restarts on blobs that overlap, of which there are more than clusters. Local minima differ by up to 1%."""
    centres, K = rng.normal(size=(3 * clusters, near(rng, features))), near(rng, clusters)
    X = centres[rng.integers(len(centres), size=near(rng, rows))]
    X += rng.normal(size=X.shape)

    def theirs(algorithm: str, blas_threads: int | None) -> Any:
        """In scikit-learn 1.9, BLAS's threads can hold up its own."""
        with libraries.limit(limits=blas_threads, user_api="blas"):
            return cluster.KMeans(K, n_init=10, tol=1e-4, algorithm=algorithm, random_state=0).fit(X)

    libraries, ours = ThreadpoolController(), partial(KMeans(K, n_init=10, tol=1e-4).fit, X)
    peers = {
        f"KMeans, {algorithm}{', one BLAS thread' * bool(threads)}": [partial(theirs, algorithm, threads)]
        for algorithm in ("lloyd", "elkan")
        for threads in (None, 1)
    }
    return Contest((*X.shape, K), ours, peers, within(lambda fit: fit.inertia_, 0.01))


def pca(rows: int, features: int, components: float, rng: np.random.Generator) -> Contest:
    """Variances that fall as a power law, as those of images do. Each kept one must agree to 1e-6."""
    m, n = near(rng, rows), near(rng, features)
    rank = min(m, n)
    X = rng.normal(size=(m, rank)) / np.arange(1, rank + 1) ** 0.6 @ rng.normal(size=(rank, n)) + rng.normal(size=n)

    def fitting(solver: str, **keywords: Any) -> Callable:
        return partial(decomposition.PCA(components, svd_solver=solver, random_state=0, **keywords).fit, X)

    peers = {"covariance_eigh": [fitting("covariance_eigh")]} if n < 2500 else {}
    peers |= {"full": [fitting("full")]} if m * n * rank < 1e10 else {}
    if components >= 1:
        peers["arpack"] = [fitting("arpack", tol=tolerance) for tolerance in (1e-2, 1e-4, 0)]
        peers["randomized"] = [fitting("randomized", iterated_power=power) for power in (4, 7, 12, 20)]
    judge = within(lambda fit: fit.explained_variance_, 1e-6)
    return Contest(X.shape, partial(PCA(components).fit, X), peers, judge, lambda: np.linalg.eigh(X.T @ X))


def movie_lens(tolerance: float | None, rng: np.random.Generator) -> Contest:
    """One fit to 90,000 ratings, which must reach a set RMSE on the other 10,000. The split does not vary."""
    import surprise

    table = read_table(locate("ex8_movies.mat"))
    pairs, y = np.column_stack([table.numbers("user"), table.numbers("item")]) - 1, table.numbers("rating")
    test, fit = np.split(np.random.default_rng(0).permutation(len(y)), [10_000])
    rows = [(*pair, rating, None) for pair, rating in zip(pairs[fit].tolist(), y[fit], strict=True)]
    trainset = surprise.Dataset(surprise.Reader(rating_scale=(1, 5))).construct_trainset(rows)
    seed = int(rng.integers(2**31))

    def ours() -> Callable:
        return jaxml.train(models.recommender(), pairs[fit], y[fit], l2=12, tolerance=tolerance, seed=seed).best.predict

    def theirs(**settings: Any) -> Callable:
        svd = surprise.SVD(random_state=0, **settings).fit(trainset)
        return lambda pairs: np.array([svd.predict(*pair).est for pair in pairs.tolist()])

    def is_good_enough(*predictors: Callable) -> bool:
        return all(np.sqrt(np.mean((predict(pairs[test]) - y[test]) ** 2)) <= WANTED_RMSE for predict in predictors)

    peers = {
        f"Surprise, {factors} factors": [
            partial(theirs, n_factors=factors, n_epochs=epochs, lr_all=rate, reg_all=penalty, init_std_dev=spread)
            for epochs in (20, 25, 30, 40, 50, 70)
            for rate, penalty, spread in ((0.01, 0.1, 0.1), (0.015, 0.08, 0.03), (0.01, 0.06, 0.02))
        ]
        for factors in (10, 20, 50, 100)
    }
    return Contest((len(fit),), ours, peers, is_good_enough)


CONTESTS = {  # each with its target
    "SVM grid, small": (partial(svm_grid, 250, 2), 2),
    "SVM grid, large": (partial(svm_grid, 1_500, 12), 2),
    "k-means, small": (partial(k_means, 600, 4, 5), 2),
    "k-means, colours": (partial(k_means, 20_000, 3, 16), 2),
    "k-means, large": (partial(k_means, 60_000, 40, 20), 2),
    "k-means, wide": (partial(k_means, 6_000, 400, 10), 2),
    "PCA, small": (partial(pca, 500, 12, 2), 1),
    "PCA, tall": (partial(pca, 200_000, 60, 0.95), 1),
    "PCA, as the faces": (partial(pca, 5_000, 1_024, 100), 1),
    "PCA, few components": (partial(pca, 4_000, 3_000, 10), 1),
    "PCA, wide": (partial(pca, 400, 8_000, 30), 1),
    "recommender, stopped early as the peer is": (partial(movie_lens, 1e-4), 2),
    "recommender, at its minimum": (partial(movie_lens, None), 1),
}
