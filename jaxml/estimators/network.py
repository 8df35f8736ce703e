"""The neural network as a classifier and as a regressor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxml import arrays, models
from jaxml.data import standardize
from jaxml.estimators.base import Classifier, Estimator, Regressor, arguments_of
from jaxml.models import Model
from jaxml.models.neural_network import rescale_output
from jaxml.training import Result


class _Network(Estimator):
    """A network standardizes its features by default, because it cannot learn from saturated units.

    Unless they are stated, λ and the step at which to stop are chosen by cross-validation.
    """

    hidden: Sequence[int]
    activation: str
    batch_size: int | None
    dropout: float

    def __init__(
        self,
        hidden: Sequence[int] = (25,),
        *,
        activation: str = "sigmoid",
        l2: Any = None,
        dropout: float = 0.0,
        learning_rate: Any = None,
        optimizer: Any = None,
        steps: int | None = None,
        batch_size: int | None = None,
        tolerance: float | None = 1e-10,
        standardize: bool = True,
        random_state: Any = 0,
        device: str = "auto",
    ) -> None:
        self.__dict__.update(arguments_of(locals()))

    def _rows(self, X: Any, y: np.ndarray, weights: Any) -> tuple[Any, np.ndarray, Any]:
        """Sorted, with equal rows merged. A network's path magnifies rounding, which must not depend on their order."""
        if self.batch_size is not None or self.dropout:
            return X, y, weights
        arrays.require_finite(X, "X")
        w, labels = arrays.as_weights(weights, len(y)), np.unique(y, return_inverse=True)[1].reshape(len(y), -1)
        _, first, which = np.unique(np.hstack([X, labels]), axis=0, return_index=True, return_inverse=True)
        w = np.bincount(which.ravel(), w)
        return X[first[w > 0]], y[first[w > 0]], w[w > 0]


class NetworkClassifier(Classifier, _Network):
    """The course's network, with a sigmoid output for each class."""

    def __init__(
        self,
        hidden: Sequence[int] = (25,),
        *,
        activation: str = "sigmoid",
        l2: Any = None,
        dropout: float = 0.0,
        class_weight: Any = None,
        learning_rate: Any = None,
        optimizer: Any = None,
        steps: int | None = None,
        batch_size: int | None = None,
        tolerance: float | None = 1e-10,
        standardize: bool = True,
        random_state: Any = 0,
        device: str = "auto",
    ) -> None:
        self.__dict__.update(arguments_of(locals()))

    def _model(self) -> Model:
        return models.network(self.hidden, self.activation)


class NetworkRegressor(Regressor, _Network):
    """A network with a linear output for each target. `standardize` scales those too, so `l2` has no units."""

    def _model(self) -> Model:
        return models.network(self.hidden, self.activation, "linear")

    def _train(self, X: Any, y: np.ndarray, weights: Any, settings: dict[str, Any]) -> Result:
        if not self.standardize:
            return super()._train(X, y, weights, settings)
        scaled, scaling = standardize(y.reshape(len(y), -1), weights=weights)
        result = super()._train(X, scaled, weights, settings)
        return replace(result, params=rescale_output(result.params, scaling.mean, scaling.std))
