"""The support vector machine as an estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from jaxml import arrays, models
from jaxml.estimators.base import arguments_of, check_labels
from jaxml.estimators.direct import DirectEstimator


class SupportVectorClassifier(ClassifierMixin, DirectEstimator):
    """scikit-learn's gamma is 1 / (2·sigma²). Several classes are told apart one against the rest, not in pairs.

    `tolerance` is the duality gap to stop at, as a share of the cost. There is no `predict_proba`.

    >>> SupportVectorClassifier(kernel="linear", C=100).fit([[0], [1], [3], [4]], [0, 0, 1, 1]).support_
    array([1, 2])
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "gaussian",
        sigma: float = 1.0,
        *,
        class_weight: Any = None,
        tolerance: float = 1e-10,
    ) -> None:
        self.__dict__.update(arguments_of(locals()))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        settings = self.get_params()
        model = models.svm(**{name: settings.pop(name) for name in ("kernel", "C", "sigma")})
        X, y = self._training_rows(X, y=y, accept_sparse="csr" if model.has_linear_scores else False)
        check_labels(y)
        run = self._train(model, X, y, weights=sample_weight, **settings)
        assert run.details is not None and run.classes is not None
        used = arrays.as_weights(sample_weight, len(y)) > 0
        if isinstance(settings["class_weight"], dict):
            used &= ~np.isin(y, [label for label, weight in settings["class_weight"].items() if not weight])
        self.classes_, self.n_iter_, self.support_ = (
            run.classes,
            run.steps,
            np.flatnonzero(used)[run.details["support"]],
        )
        self.support_vectors_, self.dual_coef_ = X[self.support_].astype(float), run.details["dual_coefficients"]
        self.n_support_ = (y[self.support_] == self.classes_[:, None]).sum(axis=1)
        self.duality_gap_ = run.details["duality_gap"]
        self.intercept_ = np.atleast_2d(run.params if model.has_linear_scores else run.params["theta"])[:, 0]
        return self

    @property
    def coef_(self) -> np.ndarray:
        if not self.run_.model.has_linear_scores:
            raise AttributeError("Only the linear kernel has coef_.")
        return np.atleast_2d(self.run_.params)[:, 1:]

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._answers(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        return self._predicted(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.get_params()["kernel"] == "linear"
        return tags
