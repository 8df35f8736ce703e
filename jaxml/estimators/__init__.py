"""scikit-learn's interface to jaxml's models, for Pipeline, GridSearchCV and the rest."""

from jaxml.estimators.linear import LinearRegressor, LogisticClassifier
from jaxml.estimators.network import NetworkClassifier, NetworkRegressor

__all__ = ["LinearRegressor", "LogisticClassifier", "NetworkClassifier", "NetworkRegressor"]
