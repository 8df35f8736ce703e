"""What the estimators of the models that have their own solver share."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxml.estimators.base import FLOATS, is_plain, new_rows
from jaxml.models import Model
from jaxml.training import Run, train
from jaxml.training.notices import EmptyClusters, GapRemains, OutOfSteps


class DirectEstimator(BaseEstimator):
    """After `fit`, `result_` and `run_` are what `jaxml.train` gave."""

    def _train(self, model: Model, X: Any, y: Any = None, **settings: Any) -> Run:
        self.result_ = train(model, X, y, names=list(getattr(self, "feature_names_in_", ())), **settings)
        if len(self.result_) > 1:
            raise ValueError(
                "An estimator takes one value of each setting. Try several with jaxml.train or GridSearchCV."
            )
        self.run_ = self.result_[0]
        for notice in self.result_.notices:
            if isinstance(notice, EmptyClusters | GapRemains | OutOfSteps):
                warnings.warn(str(notice), ConvergenceWarning, stacklevel=3)
        return self.run_

    def _training_rows(self, X: Any, **checks: Any) -> Any:
        """Training finds a NaN in X by itself, without another pass over it."""
        if is_plain(X) and not checks and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
            return X
        return validate_data(self, X, dtype=FLOATS, ensure_all_finite=False, **checks)

    def _new_rows(self, X: Any) -> Any:
        if not hasattr(self, "run_"):
            check_is_fitted(self, "run_")
        return new_rows(self, X, "csr" if self.run_.model.has_linear_scores else False)

    def _answers(self, X: Any) -> np.ndarray:
        X = self._new_rows(X)
        return self.run_.model.answers(self.run_.params, X)

    def _predicted(self, X: Any) -> np.ndarray:
        X = self._new_rows(X)
        return self.run_.predict(X)
