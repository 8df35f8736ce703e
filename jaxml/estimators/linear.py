"""Linear, logistic and softmax regression as estimators."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from jaxml import models
from jaxml.estimators.base import Classifier, Estimator, Regressor, arguments_of
from jaxml.models import Model


class _Linear(Estimator):
    """`coef_` and `intercept_` are in the units of X, shaped as scikit-learn's are."""

    _accepts_sparse = "csr"

    @property
    def coef_(self) -> np.ndarray:
        return self._theta()[..., 1:]

    @property
    def intercept_(self) -> Any:
        return self._theta()[..., 0][()]

    def _theta(self) -> np.ndarray:
        theta = self.params_ if self.scaling_ is None else self.scaling_.original_units(self.params_)
        return np.atleast_2d(theta) if isinstance(self, ClassifierMixin) or self.y_is_column_ else theta


class LinearRegressor(Regressor, _Linear):
    """Least squares, for one target or several. `l2` is Ridge's alpha, or "auto".

    >>> LinearRegressor().fit([[0], [1], [2]], [1, 3, 5]).coef_.round(9)
    array([2.])
    """

    def __init__(
        self,
        l2: Any = 0.0,
        *,
        l1: float = 0.0,
        learning_rate: Any = None,
        optimizer: Any = None,
        steps: int | None = None,
        batch_size: int | None = None,
        tolerance: float | None = None,
        standardize: bool = False,
        random_state: Any = 0,
        device: str = "auto",
    ) -> None:
        self.__dict__.update(arguments_of(locals()))

    def _model(self) -> Model:
        return models.linear()


class LogisticClassifier(Classifier, _Linear):
    """Logistic regression, or softmax regression for more than two classes.

    `l2` is 1 / C. Its default is 1, because without a penalty separable classes have no optimum.
    """

    def __init__(
        self,
        l2: Any = 1.0,
        *,
        l1: float = 0.0,
        class_weight: Any = None,
        learning_rate: Any = None,
        optimizer: Any = None,
        steps: int | None = None,
        batch_size: int | None = None,
        tolerance: float | None = None,
        standardize: bool = False,
        random_state: Any = 0,
        device: str = "auto",
    ) -> None:
        self.__dict__.update(arguments_of(locals()))

    def _model(self) -> Model:
        return models.logistic() if len(self.classes_) <= 2 else models.softmax()
