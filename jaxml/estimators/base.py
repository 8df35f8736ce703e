"""What the estimators that call `jaxml.train` share."""

import warnings
from inspect import signature
from numbers import Integral
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, check_random_state, validate_data

from jaxml import arrays
from jaxml.data import Scaling, standardize
from jaxml.models import Model
from jaxml.training import Fold, Result, train
from jaxml.training.notices import DigitsLost, OutOfSteps, Separable, Stalled, Unverified
from jaxml.training.selection import rule
from jaxml.training.selection.folds import over_folds

_FOR_TRAIN = frozenset(signature(train).parameters)
FLOATS = np.float64, np.float32  # the second is widened a block at a time, and anything else to the first at once
_SHORT_OF_OPTIMUM = DigitsLost | OutOfSteps | Separable | Stalled | Unverified


class Estimator(BaseEstimator):
    """The keywords are those of `jaxml.train`. With no learning rate, the fit goes to the optimum.

    scikit-learn reads each estimator's keywords from its own signature, so every one spells them out.
    """

    standardize: bool
    random_state: Any
    _accepts_sparse: Any = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._checked(X, y)
        settings = {name: value for name, value in vars(self).items() if name in _FOR_TRAIN} | {"seed": self._seed()}
        settings |= {"names": list(getattr(self, "feature_names_in_", ())), "dtype": "float64"}
        if isinstance(self, ClassifierMixin):
            check_labels(y)
            self.classes_ = settings["classes"] = arrays.distinct(y)
        self.y_is_column_ = y.shape[1:] == (1,)
        X, y, sample_weight = self._rows(X, y, sample_weight)
        self.scaling_: Scaling | None = None
        if self.standardize:
            X, self.scaling_ = standardize(X, weights=sample_weight)
        self.result_ = self._train(X, y, sample_weight, settings)
        self.run_ = self.result_.best
        self.params_, self.n_iter_ = self.run_.params, max(self.run_.steps, 1)
        for notice in self.result_.notices:
            if isinstance(notice, _SHORT_OF_OPTIMUM):
                warnings.warn(str(notice), ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = self._features(X)
        return self.run_.predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = bool(self._accepts_sparse)
        tags.target_tags.multi_output = isinstance(self, RegressorMixin)
        return tags

    def _checked(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        """Training finds a NaN in X by itself, without another pass over it."""
        if is_plain(X) and type(y) is np.ndarray and y.shape == X.shape[:1] and y.dtype.kind in "bif":
            arrays.require_finite(y, "y")
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X, y
        of_y = dict.fromkeys(["y_numeric", "multi_output"], isinstance(self, RegressorMixin))
        sparse = self._accepts_sparse
        return validate_data(self, X, y, dtype=FLOATS, ensure_all_finite=False, accept_sparse=sparse, **of_y)

    def _rows(self, X: Any, y: np.ndarray, weights: Any) -> tuple[Any, np.ndarray, Any]:
        return X, y, weights

    def _model(self) -> Model:
        raise NotImplementedError

    def _train(self, X: Any, y: np.ndarray, weights: Any, settings: dict[str, Any]) -> Result:
        model = self._model()
        return train(model, X, y, weights=weights, **settings | self._left_to_us(model, X, y, weights, settings))

    def _left_to_us(
        self, model: Model, X: Any, y: np.ndarray, weights: Any, settings: dict[str, Any]
    ) -> dict[str, Any]:
        """λ, and a network's stopping point and rate, as held-out rows choose them where they were not stated."""
        is_asked_for = isinstance(settings["l2"], str)
        has_rate = not isinstance(settings["learning_rate"], str | None)
        stopping = {} if has_rate else rule.stopping_point(model, settings)
        if settings["l2"] is not None and not is_asked_for and not stopping:
            return {}
        folds = _folds(model, X, y, weights)
        if not folds and is_asked_for:
            raise ValueError(f"l2='auto' needs at least {rule.FEWEST_ROWS} different rows, to hold some out.")
        if not folds or (not is_asked_for and _are_ample(model, X, y, settings.get("classes"))):
            return {"l2": rule.SLIGHT_L2 if not folds else 0.0} if settings["l2"] is None else {}
        chosen, best = {}, None
        if settings["l2"] is None or is_asked_for:
            best = over_folds(model, folds, **rule.trial_of_penalties(model, settings)).best
            chosen["l2"] = best.l2
        if stopping:
            if (
                best is None
                or settings["optimizer"] not in (None, best.settings["optimizer"])
                or settings["learning_rate"]
            ):
                best = over_folds(model, folds, **settings | chosen | stopping).best
            chosen |= {"steps": best.steps} | (
                {} if np.isnan(best.learning_rate) else {"learning_rate": best.learning_rate}
            )
        return chosen

    def _seed(self) -> Any:
        state = self.random_state
        return state if isinstance(state, Integral) else check_random_state(state).randint(2**31)

    def _features(self, X: Any) -> Any:
        if not hasattr(self, "run_"):
            check_is_fitted(self)
        X = new_rows(self, X, self._accepts_sparse)
        if self.scaling_ is None:
            return X
        return self.scaling_.transform(X.toarray() if arrays.is_sparse(X) and self.scaling_.mean.any() else X)


class Regressor(RegressorMixin, Estimator):
    def predict(self, X: Any) -> np.ndarray:
        predicted = super().predict(X)
        return predicted[:, None] if self.y_is_column_ else predicted


class Classifier(ClassifierMixin, Estimator):
    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._features(X)
        return self.run_.predict_proba(X)


def _folds(model: Model, X: Any, y: np.ndarray, weights: Any) -> list[Fold]:
    """Rows are dealt out by their content. So equal rows share a fold, and neither order nor repetition matters."""
    arrays.require_finite(X, "X")
    w = arrays.as_weights(weights, len(y))
    X, y, w = X[w > 0].astype(np.float64, copy=False), y[w > 0], w[w > 0]
    directions = np.random.default_rng(0).normal(size=X.shape[1])
    strata = np.unique(y, return_inverse=True)[1] if model.rules.has_classes else np.zeros(len(y))
    keys = np.column_stack([strata, (X @ directions).astype(np.float32)])
    distinct, ranks = np.unique(keys, axis=0, return_inverse=True)
    if len(distinct) < rule.FEWEST_ROWS:
        return []
    held_out = [ranks.ravel() % rule.FOLDS == fold for fold in range(rule.folds_needed(len(y), model))]
    return [Fold(X[~held], y[~held], (X[held], y[held], w[held]), w[~held]) for held in held_out]


def _are_ample(model: Model, X: Any, y: np.ndarray, classes: np.ndarray | None) -> bool:
    count = None if classes is None else len(classes)
    parameters = sum(leaf.size for leaf in jax.tree.leaves(model.initial_params(X.shape[1], count)))
    return rule.are_ample(y if classes is None else np.searchsorted(classes, y), count, parameters)


def is_plain(X: Any) -> bool:
    """Whether scikit-learn's checks would pass X as it is. On a small table they take as long as the fit."""
    return type(X) is np.ndarray and X.dtype in FLOATS and X.ndim == 2 and X.size > 0


def new_rows(estimator: Any, X: Any, sparse: Any) -> Any:
    """X, once it is known to be finite and to have the columns that the estimator was fitted on."""
    if not (is_plain(X) and X.shape[1] == estimator.n_features_in_ and not hasattr(estimator, "feature_names_in_")):
        X = validate_data(estimator, X, dtype=FLOATS, accept_sparse=sparse, ensure_all_finite=False, reset=False)
    if not arrays.all_finite(X.data if arrays.is_sparse(X) else X):
        assert_all_finite(X, estimator_name=type(estimator).__name__, input_name="X")
    return X


def check_labels(y: np.ndarray) -> None:
    """scikit-learn sorts them all to check them, but only fractions can fail anywhere past the first."""
    if y.dtype.kind not in "biu":
        check_classification_targets(y if y.dtype.kind == "f" else y[:1])


def arguments_of(local_names: dict[str, Any]) -> dict[str, Any]:
    """A constructor's arguments, which scikit-learn wants stored untouched under their own names."""
    return {name: value for name, value in local_names.items() if name != "self"}
