"""Mehrotra's interior-point method for an SVM on explicit features A. Unlike SMO, it does not mind their scale.

It minimizes ½‖w‖² + Σ u·ξ, where t·(Aw + b) + ξ − 1 = s and ξ, s ≥ 0. The multipliers of s and ξ are α and ν = u − α.
Each step is Newton's on those equations and on α·s = ν·ξ = μ, with μ falling to zero, and takes time m·n².
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxml import arrays
from jaxml.training.solvers.cholesky import Cholesky

MOST_STEPS = 300


class Iterate(NamedTuple):
    theta: np.ndarray  # b, and then w
    beta: np.ndarray  # α·t, with each α that is bound for 0 or u put there
    primal: float
    dual: float


def iterates(A: Any, t: np.ndarray, upper: np.ndarray) -> Iterator[Iterate]:
    """The point after each step, until rounding allows no more."""
    theta, is_weight = np.zeros(A.shape[1] + 1), np.arange(A.shape[1] + 1) > 0
    positive = np.array([upper / 2, upper / 2, np.ones(len(t)), np.full(len(t), 2.0)])
    margins = np.zeros(len(t))

    def margins_of(theta: np.ndarray) -> np.ndarray:
        return t * (A @ theta[1:] + theta[0])

    def summed(alpha: np.ndarray) -> np.ndarray:
        return np.append(t @ alpha, (t * alpha) @ A)

    def direction(factor: Cholesky, d: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The change of θ and of (α, ν, s, ξ) that changes α·s and ν·ξ by `wanted`, to first order."""
        alpha, nu, s, xi = positive
        right = 1 + s - xi - margins + wanted[0] / alpha - wanted[1] / nu
        of_theta = factor.solve(summed(alpha + d * right) - is_weight * theta)
        of_alpha = d * (right - margins_of(of_theta))
        of_s, of_xi = (wanted[0] - s * of_alpha) / alpha, (wanted[1] + xi * of_alpha) / nu
        return of_theta, np.array([of_alpha, -of_alpha, of_s, of_xi])

    def longest(change: np.ndarray) -> float:
        return 1 / max(1, (-change / positive).max())

    for _ in range(MOST_STEPS):
        products, d = positive[:2] * positive[2:], 1 / (positive[2:] / positive[:2]).sum(axis=0)
        if (factor := Cholesky.of(_weighted_products(A, d), is_weight)) is None:
            return
        _, guess = direction(factor, d, -products)
        ahead = positive + longest(guess) * guess
        mu = (ahead[:2] * ahead[2:]).mean() ** 3 / products.mean() ** 2
        of_theta, change = direction(factor, d, mu - products - guess[:2] * guess[2:])
        size = 0.99 * longest(change)
        theta, positive = theta + size * of_theta, positive + size * change
        margins, (alpha, nu, s, xi) = margins_of(theta), positive
        primal, feasible = upper @ np.maximum(1 - margins, 0) + theta[1:] @ theta[1:] / 2, balanced(t * alpha)
        dual = t @ feasible - np.sum((feasible @ A) ** 2) / 2
        snapped = np.where(alpha < s * alpha.max(), 0, np.where(nu < xi * upper, upper, alpha))
        yield Iterate(theta, t * snapped, primal, dual)
        if not products.sum() > 1e-14 * primal:
            return


def balanced(beta: np.ndarray) -> np.ndarray:
    """β with its heavier sign scaled down until Σβ = 0. Any such β within its bounds gives a dual below the optimum."""
    up, down = beta[beta > 0].sum(), -beta[beta < 0].sum()
    return beta * np.where(beta > 0, min(down / (up or 1), 1), min(up / (down or 1), 1))


def _weighted_products(A: Any, d: np.ndarray) -> np.ndarray:
    """[1 A]ᵀ·diag(d)·[1 A]."""
    scaled, products = A * np.sqrt(d)[:, None], np.empty((A.shape[1] + 1,) * 2)
    inner = scaled.T @ scaled
    products[1:, 1:] = inner.toarray() if arrays.is_sparse(inner) else inner
    products[0] = products[:, 0] = np.append(d.sum(), d @ A)
    return products
