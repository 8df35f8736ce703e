"""scikit-learn's interface to jaxml's models, for Pipeline, GridSearchCV and the rest."""

from jaxml.estimators.linear import LinearRegressor, LogisticClassifier
from jaxml.estimators.network import NetworkClassifier, NetworkRegressor
from jaxml.estimators.svm import SupportVectorClassifier
from jaxml.estimators.unsupervised import PCA, AnomalyDetector, KMeans

__all__ = [
    "PCA",
    "AnomalyDetector",
    "KMeans",
    "LinearRegressor",
    "LogisticClassifier",
    "NetworkClassifier",
    "NetworkRegressor",
    "SupportVectorClassifier",
]
