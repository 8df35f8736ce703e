"""Principal component analysis: z = U·(x − μ), x̂ = μ + Uᵀz, and J = (1/m)·Σ‖x − x̂‖².

The parameters are {"mean": μ, "components": U}. U is (k, n) with a direction in each row: the course's Ureduceᵀ.
"""

from operator import itemgetter

import numpy as np
from jax import Array

from jaxml.models.direct_model import DirectModel
from jaxml.models.parts import Numbers, Params
from jaxml.models.structure import takes
from jaxml.settings import ChosenBy, Setting

COMPONENTS = Setting(
    "components",
    0.99,
    chosen_by=ChosenBy.NOTHING,
    wanted="a positive whole number, or a share between 0 and 1",
    section="model",
    shown=True,
)


def project(params: Params, X: Numbers) -> Numbers:
    """z = U·(x − μ), as (m, k)."""
    return (X - params["mean"][None, :]) @ params["components"].T


def recover(params: Params, Z: Numbers) -> Numbers:
    """x̂ = μ + Uᵀz, as (m, n)."""
    return params["mean"][None, :] + Z @ params["components"]


def projection_errors(params: Params, X: Numbers) -> Numbers:
    """‖x − x̂‖² for each row."""
    return ((X - recover(params, project(params, X))) ** 2).sum(axis=1)


def cost(params: Params, X: Array, w: Array) -> Array:
    """At the optimum, it is the sum of the variances along the directions that are left out."""
    return w @ projection_errors(params, X) / w.sum()


def gradient_by_hand(params: Params, X: Array) -> Params:
    """With d = x − μ and e = x − x̂: ∂U = −(2/m)·Σ(z·eᵀ + U·e·dᵀ), and ∂μ = −(2/m)·Σ(e − UᵀU·e)."""
    U, Z, D = params["components"], project(params, X), X - params["mean"][None, :]
    E = D - Z @ U
    return {"components": -2 * (Z.T @ E + U @ E.T @ D) / len(X), "mean": -2 * (E - E @ U.T @ U).mean(axis=0)}


def example(rng: np.random.Generator, X: np.ndarray) -> Params:
    n = X.shape[1]
    return {"mean": rng.normal(X.mean(axis=0), X.std(axis=0)), "components": rng.normal(size=(min(n, 2), n)) / n**0.5}


@takes(COMPONENTS)
def pca(components: float = 0.99) -> DirectModel:
    """It needs no y, and predicts z. `components` is their number or, if below 1, the share of the variance to keep.

    >>> pca().predict({"mean": [1, 1], "components": [[0.6, 0.8]]}, X=[[4, 5]])
    array([[5.]])
    """
    return DirectModel(
        formula=cost,
        by_hand=gradient_by_hand,
        scores=project,
        row_errors=projection_errors,
        example=example,
        by_feature=itemgetter("mean"),
        task="projection",
        hyper={"components": components},
        declared=(COMPONENTS,),
        solver="eigenvectors",
        name="pca",
    )
