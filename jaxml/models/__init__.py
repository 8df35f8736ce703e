"""The maths: one file a model, with its cost and its hand-derived gradient side by side.

Shapes follow the course. X is (m, n) with no column of ones, theta is (n+1,) with the intercept first, and a layer
or a set of K classifiers is (outputs, inputs+1) with the bias in column 0. Biases are never penalised.
"""

from collections.abc import Callable

from jaxml.models.anomaly_detection import anomaly
from jaxml.models.collaborative_filtering import recommender
from jaxml.models.k_means import kmeans
from jaxml.models.linear_regression import linear
from jaxml.models.logistic_regression import logistic
from jaxml.models.model import Model
from jaxml.models.modules import from_equinox, from_flax
from jaxml.models.neural_network import network
from jaxml.models.one_vs_all_classifiers import one_vs_all
from jaxml.models.principal_components import pca
from jaxml.models.softmax_regression import softmax
from jaxml.models.structure import declares
from jaxml.models.support_vector_machine import svm

# The one list of the kinds of model. A config, the command line, the checker and a saved model all read it.
KINDS: dict[str, Callable[..., Model]] = {
    kind.__name__: kind
    for kind in (linear, logistic, one_vs_all, softmax, network, svm, kmeans, pca, anomaly, recommender)
}

__all__ = [
    "KINDS",
    "Model",
    "anomaly",
    "declares",
    "from_equinox",
    "from_flax",
    "kmeans",
    "linear",
    "logistic",
    "network",
    "one_vs_all",
    "pca",
    "recommender",
    "softmax",
    "svm",
]
