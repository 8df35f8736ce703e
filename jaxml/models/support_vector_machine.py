"""The support vector machine: J = C·Σ max(0, 1 − t·f(x)) + ½‖w‖², with t = ±1. There is no 1/m.

With the linear kernel, f(x) = θ₀ + θ[1:]·x and w = θ[1:]. With the Gaussian kernel the features are a row's
similarities to some landmarks, f(x) = θ₀ + Σ θⱼ·K(x, lⱼ), and ‖w‖² = θ[1:]ᵀ·K(l, l)·θ[1:].

θ is a vector for two classes. For more it has a row for each class against the rest, and J is the sum of their costs.
"""

from operator import itemgetter
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml import arrays
from jaxml.models.direct_model import DirectModel, library_of
from jaxml.models.parts import Numbers, Params, with_ones, without_bias
from jaxml.models.structure import COSTLY, LINEAR, declares, takes
from jaxml.settings import ChosenBy, Setting, one_of

KERNEL = one_of("kernel", "gaussian", "linear")
_POSITIVE: dict[str, Any] = {"chosen_by": ChosenBy.HELD_OUT_LOSS, "wanted": "a positive number", "section": "model"}
HINGE_WEIGHT = Setting("C", 1.0, symbol="C", noun="weight of the loss", shown=True, **_POSITIVE)
SIGMA = Setting("sigma", 1.0, symbol="σ", noun="kernel width", shown=True, **_POSITIVE)
LEAST_EXPONENT = -100  # a smaller similarity counts for nothing, and arithmetic near underflow is slow


def gaussian_kernel(X: Numbers, landmarks: Numbers, sigma: Any) -> Numbers:
    """K(x, l) = exp(−‖x − l‖² / 2σ²), for each row and each landmark.

    >>> gaussian_kernel(np.array([[1, 2, 1]]), np.array([[0, 4, -1]]), sigma=2).round(6)
    array([[0.324652]])
    """
    xp, origin = library_of(X), landmarks[:1].sum(axis=0, keepdims=True)  # from a nearby origin, few digits cancel
    X, landmarks = (X - origin) / sigma, (landmarks - origin) / sigma
    exponents = X @ landmarks.T
    exponents -= (X**2).sum(axis=1)[:, None] / 2
    exponents -= (landmarks**2).sum(axis=1)[None, :] / 2
    return xp.exp(xp.clip(exponents, LEAST_EXPONENT, 0))


def signs(y: Numbers, theta: Numbers) -> Numbers:
    """t: +1 where a row has the class that a row of θ looks for, and −1 elsewhere. It is shaped as f is."""
    return 2 * y - 1 if theta.ndim == 1 else 2.0 * (y[:, None] == np.arange(len(theta))[None, :]) - 1


def _f(theta: Numbers, features: Numbers) -> Numbers:
    return features @ theta[..., 1:].T + theta[..., :1].T


def _for_each_class(f: Numbers) -> Numbers:
    return f if f.ndim == 2 else library_of(f).stack([-f, f], axis=1)


def _hinge_sum(theta: Array, features: Array, y: Array, w: Array) -> Array:
    margins = signs(y, theta) * _f(theta, features)
    return jnp.sum(w @ jnp.where(margins < 1, 1 - margins, 0))


def _hinge_slope(theta: Array, features: Array, y: Array) -> Array:
    """−aᵀ[1 features], where a is t for the rows with t·f < 1 and 0 for the rest."""
    t = signs(y, theta)
    return -jnp.where(t * _f(theta, features) < 1, t, 0).T @ with_ones(features)


@declares(LINEAR)
def linear_scores(theta: Numbers, X: Numbers) -> Numbers:
    return _for_each_class(_f(theta, X))


def linear_cost(theta: Array, X: Array, y: Array, w: Array, C: Array) -> Array:
    return C * _hinge_sum(theta, X, y, w) + jnp.sum(theta[..., 1:] ** 2) / 2


def linear_gradient_by_hand(theta: Array, X: Array, y: Array, C: Array) -> Array:
    """∂w = w − C·Xᵀa and ∂b = −C·Σa."""
    return C * _hinge_slope(theta, X, y) + without_bias(theta)


def kernel_scores(params: Params, X: Numbers, sigma: Any) -> Numbers:
    return _for_each_class(_f(params["theta"], gaussian_kernel(X, params["landmarks"], sigma)))


@declares(COSTLY)
def kernel_cost(params: Params, X: Array, y: Array, w: Array, C: Array, sigma: Array) -> Array:
    theta, landmarks = params["theta"], params["landmarks"]
    beta, K = theta[..., 1:], gaussian_kernel(landmarks, landmarks, sigma)
    return C * _hinge_sum(theta, gaussian_kernel(X, landmarks, sigma), y, w) + jnp.sum(beta @ K * beta) / 2


def kernel_gradient_by_hand(params: Params, X: Array, y: Array, C: Array, sigma: Array) -> Params:
    """∂β = K(l, l)·β − C·K(l, X)·a and ∂b = −C·Σa, for β = θ[1:]."""
    theta, landmarks = params["theta"], params["landmarks"]
    slope = C * _hinge_slope(theta, gaussian_kernel(X, landmarks, sigma), y)
    return {"theta": slope.at[..., 1:].add(theta[..., 1:] @ gaussian_kernel(landmarks, landmarks, sigma))}


def example(rng: np.random.Generator, X: np.ndarray, y: np.ndarray, kernel: str) -> Params:
    outputs = (int(y.max()) + 1,) if y.max() > 1 else ()
    if kernel == "linear":
        sizes = np.append(1, np.abs(X).max(axis=0).clip(1)) * np.sqrt(X.shape[1] + 1)
        return 3 * rng.normal(size=(*outputs, len(sizes))) / sizes
    return {"theta": rng.normal(size=(*outputs, len(X[:20]) + 1)), "landmarks": X[:20]}


def candidates(X: Any, y: np.ndarray, w: np.ndarray, kernel: str) -> dict[str, np.ndarray]:
    """Plainly C is 1, and 2σ² is the rows' mean squared distance from their centre, as in scikit-learn."""
    if kernel == "linear":
        return {"C": np.array([1, 0.01, 0.1, 10])}
    X = arrays.as_matrix(X)
    spread = np.average((X - np.average(X, 0, w)) ** 2, 0, w).sum() or 2
    return {"C": np.array([1, 0.1, 10, 100]), "sigma": np.sqrt(spread / 2) * np.array([1, 2, 0.5, 0.25])}


@takes(KERNEL, HINGE_WEIGHT, SIGMA)
def svm(kernel: str = "gaussian", C: float = 1.0, sigma: float = 1.0) -> DirectModel:
    """A classifier that gives scores, and no probabilities. `train` can sweep C and sigma.

    Its parameters are θ for the "linear" kernel, and {"theta", "landmarks"} for the "gaussian" one.

    >>> float(svm("linear", C=10).cost([0, 0.5], X=[[-1], [4]], y=[0, 1]))  # 10·(0.5 + 0) + ½·0.5²
    5.125
    """
    is_linear = KERNEL.checked(kernel) == "linear"
    return DirectModel(
        formula=linear_cost if is_linear else kernel_cost,
        by_hand=linear_gradient_by_hand if is_linear else kernel_gradient_by_hand,
        scores=linear_scores if is_linear else kernel_scores,
        learned=None if is_linear else ("theta",),
        example=example,
        by_feature=None if is_linear else itemgetter("landmarks"),
        candidates=candidates,
        task="margin",
        options={"kernel": kernel},
        hyper={"C": C} if is_linear else {"C": C, "sigma": sigma},
        declared=(HINGE_WEIGHT, SIGMA),
        solver="dual",
        name="svm",
    )
