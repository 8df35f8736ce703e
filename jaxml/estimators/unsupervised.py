"""k-means, PCA and the anomaly detector as estimators. None of them scales its features."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, OutlierMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state

from jaxml import arrays, models
from jaxml.estimators.base import arguments_of
from jaxml.estimators.direct import DirectEstimator
from jaxml.models.principal_components import recover


class KMeans(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, DirectEstimator):
    """`init` is "k-means++" or the starting centroids. The best of the `n_init` restarts runs until no row moves,
    or until the centroids' squared moves add up to less than `tol` times a feature's variance.

    >>> KMeans(2).fit([[0], [2], [10], [12]]).inertia_
    4.0
    """

    n_clusters: int
    n_init: int
    init: Any
    max_iter: int
    tol: float
    random_state: Any

    def __init__(
        self,
        n_clusters: int = 8,
        n_init: int = 10,
        *,
        init: Any = "k-means++",
        max_iter: int = 1000,
        tol: float = 0.0,
        random_state: Any = 0,
    ) -> None:
        self.__dict__.update(arguments_of(locals()))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if isinstance(self.init, str) and self.init != "k-means++":
            raise ValueError(f"init must be 'k-means++' or an array of centroids, not {self.init!r}.")
        X, state = self._training_rows(X), self.random_state
        run = self._train(
            models.kmeans(self.n_clusters),
            X,
            weights=sample_weight,
            init=None if isinstance(self.init, str) else self.init,
            restarts=self.n_init,
            steps=self.max_iter,
            tolerance=self.tol,
            seed=state if isinstance(state, Integral) else check_random_state(state).randint(2**31),
        )
        assert run.details is not None
        self.cluster_centers_, self.n_iter_, self._n_features_out = run.params, max(run.steps, 1), len(run.params)
        self.labels_ = run.details["closest"] if len(run.details["closest"]) == len(X) else run.predict(X)
        self.inertia_ = float(run.cost * run.details["sizes"].sum())
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._predicted(X)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance from each centroid."""
        return np.sqrt(squares := self._answers(X), out=squares)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of the squared distances from the nearest centroids."""
        X = self._new_rows(X)
        distances = self.run_.model.held_out_errors(self.run_.params, X, np.zeros(len(X)))
        return float(-arrays.as_weights(sample_weight, len(distances)) @ distances)


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DirectEstimator):
    """`n_components` is a number, a share of the variance below 1, or None for all.

    As in scikit-learn, and not as in the course, `explained_variance_` divides by m − 1.

    >>> PCA(1).fit([[0, 0], [3, 4], [6, 8]]).components_.round(9)
    array([[0.6, 0.8]])
    """

    def __init__(self, n_components: float | None = 2) -> None:
        self.n_components = n_components

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._training_rows(X)
        run = self._train(models.pca(min(X.shape) if self.n_components is None else self.n_components), X)
        assert run.details is not None
        self.mean_, self.components_, self.n_samples_ = run.params["mean"], run.params["components"], len(X)
        self.n_components_ = self._n_features_out = k = len(self.components_)
        variances, correction = run.details["variances"][:k], len(X) / max(len(X) - 1, 1)
        self.explained_variance_, self.singular_values_ = correction * variances, np.sqrt(len(X) * variances)
        self.explained_variance_ratio_ = variances / (run.details["total_variance"] or 1)
        self.noise_variance_ = correction * run.cost / max(min(X.shape) - k, 1)
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self._answers(X)

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return recover(self.run_.params, check_array(X, dtype=np.float64))


class AnomalyDetector(OutlierMixin, DirectEstimator):
    """The keywords are those of `jaxml.models.anomaly`. As in scikit-learn, `predict` gives −1 for an anomaly.

    >>> AnomalyDetector().fit([[1], [2], [3], [2]]).predict([[2], [9]])
    array([ 1, -1])
    """

    def __init__(self, covariance: str = "independent", *, epsilon: Any = "f1", contamination: float = 0.01) -> None:
        self.__dict__.update(arguments_of(locals()))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """y is ignored. To choose ε by F1, give X_val with a y_val of 0 for normal and 1, or of 1 for normal and −1."""
        if (X_val is None) != (y_val is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        X, marks = self._training_rows(X), np.asarray(y_val)
        held = None if X_val is None else (X_val, marks == -1 if (marks == -1).any() else marks)
        if held and hasattr(self, "feature_names_in_"):
            held = arrays.in_order(X_val, list(self.feature_names_in_), "X_val"), held[1]
        params = self._train(models.anomaly(**self.get_params()), X, weights=sample_weight, validation=held).params
        self.location_, self.offset_, variance = params["mean"], float(params["log_epsilon"]), params["variance"]
        self.variance_ = variance if variance.ndim == 1 else variance.diagonal()
        return self

    @property
    def covariance_(self) -> np.ndarray:
        variance = self.run_.params["variance"]
        return np.diag(variance) if variance.ndim == 1 else variance

    @property
    def epsilon_(self) -> float:
        """e to the `offset_`."""
        return float(np.exp(self.offset_))

    def score_samples(self, X: Any) -> np.ndarray:
        """log p."""
        return self._answers(X) + self.offset_

    def decision_function(self, X: Any) -> np.ndarray:
        """log p − log ε."""
        return self._answers(X)

    def predict(self, X: Any) -> np.ndarray:
        return np.where(self._answers(X) < 0, -1, 1)
