"""k-means: J = (1/m)·Σ‖x − μ_c‖², where μ_c is the centroid nearest to x. The parameters are the centroids, (K, n)."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.models.direct_model import DirectModel, library_of
from jaxml.models.parts import Numbers, identity, one_hot
from jaxml.models.structure import takes
from jaxml.settings import ChosenBy, Setting

CLUSTERS = Setting(
    "clusters", 8, chosen_by=ChosenBy.NOTHING, counts=range(1, 10_001), section="model", symbol="K", shown=True
)


def squared_distances(centroids: Numbers, X: Numbers) -> Numbers:
    """‖x − μ‖² = ‖x‖² − 2x·μ + ‖μ‖², as (m, K)."""
    xp, X, centroids = library_of(X), X - centroids[:1], centroids - centroids[:1]  # few digits cancel from there
    distances, lengths = X @ (-2 * centroids.T), xp.einsum("ij,ij->i", X, X)[:, None]
    distances += lengths
    distances += (centroids**2).sum(axis=1)[None, :]
    return xp.where(distances <= 1e-14 * lengths, 0, distances)  # any less is the rounding of what did cancel


def cost(centroids: Array, X: Array, w: Array) -> Array:
    """The course's distortion."""
    nearest = squared_distances(centroids, X).argmin(axis=1)
    return w @ jnp.sum((X - centroids[nearest]) ** 2, axis=1) / w.sum()


def gradient_by_hand(centroids: Array, X: Array) -> Array:
    """∂J/∂μₖ = (2/m)·Σ(μₖ − x) over the rows of cluster k. It is zero where μₖ is their mean."""
    members = one_hot(squared_distances(centroids, X).argmin(axis=1).astype(X.dtype), len(centroids))
    return 2 * (members.sum(axis=1)[:, None] * centroids - members @ X) / len(X)


def example(rng: np.random.Generator, X: np.ndarray, clusters: float) -> np.ndarray:
    return rng.normal(X.mean(axis=0), X.std(axis=0), (min(int(clusters), len(X)), X.shape[1]))


@takes(CLUSTERS)
def kmeans(clusters: int = 8) -> DirectModel:
    """It needs no y, and predicts the number of a row's nearest centroid, from 0. `train` can sweep `clusters`.

    >>> float(kmeans().cost([[0.0], [10.0]], X=[[1], [7]]))  # (1² + 3²) / 2
    5.0
    """
    return DirectModel(
        formula=cost,
        by_hand=gradient_by_hand,
        scores=squared_distances,
        example=example,
        by_feature=identity,
        task="clustering",
        hyper={"clusters": clusters},
        declared=(CLUSTERS,),
        solver="lloyd",
        name="kmeans",
    )
