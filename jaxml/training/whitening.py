"""Coordinates in which a linear model's features are centred, of unit size and, given a root, uncorrelated.

The size of a gradient in them does not depend on the data's units, which makes `converged` mean the same on every
table, and L-BFGS needs far fewer steps in them. The cost and the parameters that are returned never change.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.arrays import filled
from jaxml.models.parts import Params
from jaxml.training.summary import Summary

FLAT = 1e-7  # a direction in which the standardized rows spread less than this is not magnified


class Whitening(NamedTuple):
    """θ[1:] = basis·u[1:] / √(1 + λ·stiffness), and θ₀ = u₀ − mean·θ[1:]. A 1-D basis is a diagonal."""

    mean: Any
    basis: Any
    stiffness: Any  # the penalty's curvature along each direction of the basis, against the loss's

    def filled_to(self, columns: int) -> Whitening:
        """For the same features, followed by some that are always zero."""
        if columns <= len(self.mean):
            return self
        basis = np.ones(columns, self.basis.dtype) if self.basis.ndim == 1 else np.eye(columns, dtype=self.basis.dtype)
        basis[(slice(len(self.mean)),) * basis.ndim] = self.basis
        return Whitening(filled(self.mean, (columns,)), basis, filled(self.stiffness, (columns,)))


def whitening_for(summary: Summary, root: np.ndarray | None, curvature: float, dtype: np.dtype) -> Whitening:
    """`curvature` is the loss's at the start. Without the rows' root, the features are only standardized."""
    n = summary.features
    varies = summary.varies[:n]
    basis = 1 / np.where(varies, summary.deviation[:n], np.maximum(np.abs(summary.mean[:n]), 1))
    lengths = basis
    if root is not None and n:
        _, spreads, directions = np.linalg.svd(root[:, :n] * basis * varies / np.sqrt(summary.weight))
        spreads = np.pad(spreads, (0, n - len(spreads)))
        whitener = basis[:, None] * directions.T / np.where(spreads > FLAT, spreads, 1)
        _, lengths, turn = np.linalg.svd(whitener)  # turning a whitener leaves it one, and makes the penalty diagonal
        basis = whitener @ turn.T
    stiffness = np.minimum(lengths**2 / (curvature * summary.weight), 1e30)
    return Whitening(*(part.astype(dtype) for part in (summary.mean[:n], basis, stiffness)))


def whitened_gradient(whitening: Whitening | None, gradient: Params, l2: Array) -> Params:
    """∂J/∂u from ∂J/∂θ, for one run."""
    if whitening is None:
        return gradient

    def vector(g: Array) -> Array:
        slopes = g[1:] - g[0] * whitening.mean
        slopes = slopes * whitening.basis if whitening.basis.ndim == 1 else slopes @ whitening.basis
        return jnp.concatenate([g[:1], slopes * jax.lax.rsqrt(1 + l2 * whitening.stiffness)])

    return vector(gradient) if gradient.ndim == 1 else jax.vmap(vector)(gradient)


def gradient_to_step(whitening: Whitening, l2: Array) -> Array:
    """For a diagonal basis: how far each weight moves, for each unit of its slope, in a step of unit length."""
    return whitening.basis**2 / (1 + l2 * whitening.stiffness)


def unwhitened_step(whitening: Whitening | None, step: Params, l2: Array) -> Params:
    """Δθ from Δu: the transpose of the map above."""
    return jax.linear_transpose(lambda gradient: whitened_gradient(whitening, gradient, l2), step)(step)[0]
