"""Whole jobs on a table, against scikit-learn and glum. Each takes a random generator, which varies its shape."""

from collections.abc import Callable
from functools import partial
from typing import Any

import glum
import numpy as np
from contest import Contest, near, within
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.model_selection import KFold, learning_curve
from sklearn.svm import LinearSVC

import jaxml
from jaxml.estimators import LinearRegressor, LogisticClassifier, SupportVectorClassifier

TOLERANCES = [factor * 10.0**-power for power in range(3, 10) for factor in (1, 0.3)]


def table(rng: np.random.Generator, rows: int, features: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardized, mildly correlated features and noisy labels; for one class, a noisy number."""
    X = rng.normal(size=(rows, features))
    X += X @ rng.normal(size=(features, features)) / features**0.5 / 2
    X /= X.std(axis=0)
    scores = X @ rng.normal(size=(features, classes)) / features**0.5 + rng.gumbel(size=(rows, classes))
    return X, scores[:, 0] if classes == 1 else scores.argmax(axis=1)


def objective(X: Any, y: np.ndarray, fitted: Any, l2: float = 1, l1: float = 0) -> float:
    """m·J at an estimator's coefficients."""
    weights = np.atleast_2d(fitted.coef_)
    z, penalty = X @ weights.T + fitted.intercept_, l2 * (weights**2).sum() / 2 + l1 * abs(weights).sum()
    if y.dtype.kind == "f":
        return ((z - y.reshape(z.shape)) ** 2).sum() / 2 + penalty
    z = np.column_stack([np.zeros(len(y)), z]) if z.shape[1] == 1 else z
    return penalty - log_softmax(z, axis=1)[np.arange(len(y)), y].sum()


def fitting(make: Callable[..., Any], X: Any, y: np.ndarray, **keywords: Any) -> Callable[[], Any]:
    return lambda: make(**keywords).fit(X, y)


def at_each_tolerance(make: Callable[..., Any], X: Any, y: np.ndarray, keyword: str = "tol") -> list[Callable]:
    return [fitting(make, X, y, **{keyword: tolerance}) for tolerance in TOLERANCES]


def logistic(rows: int, features: int, classes: int, rng: np.random.Generator) -> Contest:
    X, y = table(rng, near(rng, rows), near(rng, features), classes)
    solvers = ["lbfgs", "newton-cg"] + ["newton-cholesky", "newton-cd-gram"] * (X.shape[1] * classes < 2000)
    peers = {name: at_each_tolerance(partial(LogisticRegression, solver=name, max_iter=5000), X, y) for name in solvers}
    if classes == 2 and X.shape[1] < 2000:
        by_glum = partial(glum.GeneralizedLinearRegressor, family="binomial", alpha=1 / len(y), l1_ratio=0)
        peers["glum"] = at_each_tolerance(by_glum, X, y, "gradient_tol")
    return Contest(X.shape, fitting(LogisticClassifier, X, y), peers, within(partial(objective, X, y), 1e-6))


def documents(rng: np.random.Generator, rows: int, features: int) -> tuple[Any, np.ndarray]:
    """Fifty words a row, whose frequencies follow Zipf's law, and noisy labels."""
    frequencies = 1 / np.arange(10, features + 10)
    words = rng.choice(features, (rows, 50), p=frequencies / frequencies.sum()).astype(np.int32)
    starts = np.arange(0, words.size + 1, 50, dtype=np.int32)
    X = sparse.csr_array((np.full(words.size, 50**-0.5), words.ravel(), starts), (rows, features))
    X.sum_duplicates()
    return X, (3 * X @ rng.normal(size=features) + rng.logistic(size=rows) > 0).astype(int)


def sparse_logistic(rng: np.random.Generator) -> Contest:
    X, y = documents(rng, near(rng, 40_000), near(rng, 20_000))
    peers = {
        name: at_each_tolerance(partial(LogisticRegression, solver=name, max_iter=5000), X, y)
        for name in ("lbfgs", "newton-cg", "liblinear")
    }
    return Contest(X.shape, fitting(LogisticClassifier, X, y), peers, within(partial(objective, X, y), 1e-6))


def sparse_l1_logistic(rng: np.random.Generator) -> Contest:
    """liblinear penalizes the intercept, which a large scaling undoes."""
    X, y = documents(rng, near(rng, 20_000), near(rng, 20_000))
    make = partial(LogisticRegression, l1_ratio=1, solver="liblinear", max_iter=5000)
    peers = {
        f"liblinear, scaling {s}": at_each_tolerance(partial(make, intercept_scaling=s), X, y) for s in (1, 10, 100)
    }
    judge = within(partial(objective, X, y, l2=0, l1=1), 1e-6)
    return Contest(X.shape, fitting(LogisticClassifier, X, y, l2=0, l1=1), peers, judge)


def sparse_svm(rng: np.random.Generator) -> Contest:
    """LinearSVC penalizes the intercept, so it need only come within 1e-4 of the optimum's cost."""
    X, y = documents(rng, near(rng, 15_000), near(rng, 20_000))

    def cost(fitted: Any) -> float:
        margins = (2 * y - 1) * (X @ fitted.coef_[0] + fitted.intercept_)
        return (1 - margins).clip(0).sum() + (fitted.coef_**2).sum() / 2

    peers = {"LinearSVC": at_each_tolerance(partial(LinearSVC, loss="hinge", max_iter=100_000), X, y)}
    return Contest(X.shape, fitting(SupportVectorClassifier, X, y, kernel="linear"), peers, within(cost, 1e-4))


def ridge(rows: int, features: int, rng: np.random.Generator) -> Contest:
    X, y = table(rng, near(rng, rows), near(rng, features), 1)
    peers = {"Ridge": [fitting(Ridge, X, y)]}
    return Contest(X.shape, fitting(LinearRegressor, X, y, l2=1), peers, within(partial(objective, X, y), 1e-6))


def many_targets(rng: np.random.Generator) -> Contest:
    X = table(rng, near(rng, 20_000), near(rng, 100), 1)[0]
    Y = X @ rng.normal(size=(X.shape[1], 50)) + rng.normal(size=(len(X), 50))
    peers = {"LinearRegression": [fitting(LinearRegression, X, Y)], "Ridge": [fitting(Ridge, X, Y, alpha=0)]}
    return Contest(X.shape, fitting(LinearRegressor, X, Y), peers, within(partial(objective, X, Y, l2=0), 1e-9))


def lasso(rows: int, features: int, rng: np.random.Generator) -> Contest:
    X, y = table(rng, near(rng, rows), near(rng, features), 1)
    l1 = len(y) / 30 if rows > features else len(y) / 15
    peers = {
        f"Lasso{words}": at_each_tolerance(partial(Lasso, l1 / len(y), precompute=bool(words)), X, y)
        for words in ("", " on the Gram matrix")
    }
    judge = within(partial(objective, X, y, l2=0, l1=l1), 1e-6)
    return Contest(
        X.shape, fitting(LinearRegressor, X, y, l1=l1), peers, judge, (lambda: X.T @ X) if rows > features else None
    )


def penalty_path(rows: int, features: int, classes: int, count: int, rng: np.random.Generator) -> Contest:
    """Five folds for each λ, and a refit. Each side gives the λ that it chose, and is judged by the loss there."""
    X, y = table(rng, near(rng, rows), near(rng, features), classes)
    l2, splits = np.geomspace(1e-2, 1e4, count), list(KFold(5).split(X))
    model = jaxml.models.linear() if classes == 1 else jaxml.models.logistic()

    def search(**settings: Any) -> Any:
        folds = [jaxml.Fold(X[fit], y[fit], (X[held], y[held])) for fit, held in splits]
        return jaxml.cross_validate(model, folds, l2=l2, **settings)

    def ours() -> float:
        """This tolerance ends each fit within 1e-6 of its optimum's cost, which is nearer than the peer's default."""
        return jaxml.train(model, X, y, l2=search(tolerance=1e-3).best.l2, tolerance=1e-3).best.l2

    def by_logistic(**options: Any) -> float:
        options |= {"scoring": "neg_log_loss"}
        return LogisticRegressionCV(alphas=l2[::-1], cv=splits, **options).fit(X, y).alpha_

    def held_out_loss(chosen: float) -> float:
        return search().validation_loss[abs(np.log(l2 / chosen)).argmin()]

    def products() -> None:
        """Six passes over each fold's rows, for all the values of λ together."""
        for _ in range(5 * 6):
            np.ones((count, X.shape[1])) @ X[: len(X) * 4 // 5].T @ X[: len(X) * 4 // 5]

    if classes == 1:  # leaving one row out at a time is RidgeCV's fastest way
        peers = {"RidgeCV": [lambda: RidgeCV(l2).fit(X, y).alpha_]}
    else:
        ways = [(solver, jobs) for solver in ("lbfgs", "newton-cholesky") for jobs in (1, -1)]
        peers = {
            f"{solver}, n_jobs={jobs}": [partial(by_logistic, solver=solver, n_jobs=jobs)] for solver, jobs in ways
        }
    return Contest(X.shape, ours, peers, within(held_out_loss, 1e-3), products)


class Idle(ClassifierMixin, BaseEstimator):
    """It takes no time to fit or to predict."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Idle:
        self.classes_ = np.arange(2)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.full((len(X), 2), 0.5)


def curve(rng: np.random.Generator) -> Contest:
    """scikit-learn's own learning_curve: three folds at each of eight sizes."""
    X, y = table(rng, near(rng, 3000), near(rng, 20), 2)

    def last_score(estimator: Any) -> float:
        return -learning_curve(estimator, X, y, train_sizes=np.linspace(0.1, 1, 8), cv=3, scoring="neg_log_loss")[
            2
        ].mean()

    peers = {name: [partial(last_score, LogisticRegression(solver=name))] for name in ("lbfgs", "newton-cholesky")}
    ours, idle = (partial(last_score, estimator) for estimator in (LogisticClassifier(), Idle()))
    return Contest(X.shape, ours, peers, within(float, 1e-3), idle)


def predicting(rows: int, rng: np.random.Generator) -> Contest:
    X, y = table(rng, max(rows, 1000), near(rng, 20), 2)
    ours, theirs = LogisticClassifier().fit(X, y), LogisticRegression(tol=1e-9).fit(X, y)
    peers = {"LogisticRegression": [partial(theirs.predict_proba, X[:rows])]}
    return Contest(X[:rows].shape, partial(ours.predict_proba, X[:rows]), peers, within(lambda p: p[0, 0], 1e-6))


def unseen_tables(rng: np.random.Generator) -> Contest:
    """Fit and predict 36 tables of 200 to 100,000 rows and 3 to 80 columns: ridge, logistic and softmax in turn."""
    sizes = np.exp(rng.uniform(np.log([200, 3]), np.log([100_000, 80]), (36, 2))).astype(int)
    tables = [table(rng, *size, (1, 2, int(rng.integers(3, 9)))[i % 3]) for i, size in enumerate(sizes)]

    def fit_all(regressor: Callable, classifier: Callable) -> list[Any]:
        fitted = [(regressor if y.dtype.kind == "f" else classifier)().fit(X, y) for X, y in tables]
        for estimator, (X, _) in zip(fitted, tables, strict=True):
            estimator.predict(X)
        return fitted

    def total(fitted: list[Any]) -> float:
        return sum(np.log(objective(X, y, each)) for each, (X, y) in zip(fitted, tables, strict=True)) / 36 + 100

    ours = partial(fit_all, partial(LinearRegressor, 1), LogisticClassifier)
    return Contest((), ours, {"its defaults": [partial(fit_all, Ridge, LogisticRegression)]}, within(total, 1e-6))
