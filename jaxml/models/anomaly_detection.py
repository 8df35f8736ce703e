"""Anomaly detection: fit a Gaussian density p to normal rows by minimizing J = −(1/m)·Σ log p(x), and flag p(x) < ε.

The parameters are {"mean", "variance", "log_epsilon"}. The variance is a vector σ² if the features are taken to be
independent, and otherwise the matrix Σ. All of it is in logarithms, since a product of many densities underflows.
"""

from numbers import Real
from operator import itemgetter

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.errors import InputError
from jaxml.models.direct_model import DirectModel, library_of
from jaxml.models.parts import Numbers, Params
from jaxml.models.structure import takes
from jaxml.settings import ChosenBy, Setting, fraction, one_of

COVARIANCE = one_of("covariance", "independent", "full")
EPSILON = Setting("epsilon", "f1", traced=False, chosen_by=ChosenBy.HELD_OUT_LOSS, section="model", accepts=str | float)
CONTAMINATION = fraction("contamination", 0.01, chosen_by=ChosenBy.NOTHING, section="model", shown=True)


def log_density(params: Params, X: Numbers) -> Numbers:
    """log p(x) = −½·(n·log 2π + log |Σ| + (x − μ)ᵀΣ⁻¹(x − μ)). For independent features, Σ is diag(σ²)."""
    xp, D, variance = library_of(X), X - params["mean"][None, :], params["variance"]
    if variance.ndim == 1:
        log_determinant, distances = xp.log(variance).sum(), D**2 @ (1 / variance)
    else:
        root = xp.linalg.cholesky((variance + variance.T) / 2)
        log_determinant = 2 * xp.log(xp.diagonal(root)).sum()
        distances = ((D @ xp.linalg.inv(root).T) ** 2).sum(axis=1)
    return -(X.shape[1] * np.log(2 * np.pi) + log_determinant + distances) / 2


def above_epsilon(params: Params, X: Numbers) -> Numbers:
    """log p(x) − log ε, which is negative for an anomaly."""
    return log_density(params, X) - params["log_epsilon"]


def surprises(params: Params, X: Numbers) -> Numbers:
    return -log_density(params, X)


def cost(params: Params, X: Array, w: Array) -> Array:
    return w @ surprises(params, X) / w.sum()


def gradient_by_hand(params: Params, X: Array) -> Params:
    """∂μ = −Σ⁻¹·mean(x − μ) and ∂Σ = ½·(Σ⁻¹ − Σ⁻¹SΣ⁻¹), where S is the mean of (x − μ)(x − μ)ᵀ.

    Both are zero at the course's estimates: μ is the mean of the rows, and Σ = S.
    """
    D, variance = X - params["mean"][None, :], params["variance"]
    if variance.ndim == 1:
        return {"mean": -D.mean(axis=0) / variance, "variance": (1 - (D**2).mean(axis=0) / variance) / (2 * variance)}
    inverse = jnp.linalg.inv((variance + variance.T) / 2)
    return {"mean": -inverse @ D.mean(axis=0), "variance": (inverse - inverse @ (D.T @ D / len(X)) @ inverse) / 2}


def example(rng: np.random.Generator, X: np.ndarray, covariance: str) -> Params:
    n, deviation = X.shape[1], np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    mixing = deviation[:, None] * rng.normal(size=(n, 2 * n + 8)) / np.sqrt(n + 4)
    variance = mixing @ mixing.T if covariance == "full" else (mixing**2).sum(axis=1)
    return {"mean": rng.normal(X.mean(axis=0), deviation), "variance": variance, "log_epsilon": np.zeros(())}


@takes(COVARIANCE, EPSILON, CONTAMINATION)
def anomaly(covariance: str = "independent", epsilon: str | float = "f1", contamination: float = 0.01) -> DirectModel:
    """It predicts 1 for an anomaly. y is optional: it marks known anomalies with 1, and those rows are not fitted.

    covariance:     "independent" for a Gaussian for each feature, or "full" for a multivariate one.
    epsilon:        "f1" for the cut with the best F1, "grid" for the best of the course's 1,001 values, or a density.
                    F1 is taken on the validation rows or, if they have no known anomaly, on the training rows.
    contamination:  the share of the training rows that is flagged if there is no known anomaly at all.
    """
    if epsilon not in ("f1", "grid") and not (isinstance(epsilon, Real) and 0 < float(epsilon) < np.inf):
        raise InputError(f"epsilon must be 'f1', 'grid' or a positive density, not {epsilon!r}.")
    return DirectModel(
        formula=cost,
        by_hand=gradient_by_hand,
        scores=above_epsilon,
        row_errors=surprises,
        example=example,
        by_feature=itemgetter("mean"),
        learned=("mean", "variance"),
        task="anomaly",
        options={"covariance": COVARIANCE.checked(covariance), "epsilon": epsilon},
        hyper={"contamination": contamination},
        declared=(CONTAMINATION,),
        solver="moments",
        name="anomaly",
    )
