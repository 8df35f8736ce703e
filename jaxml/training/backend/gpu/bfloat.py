"""float32 products from bfloat16 terms, and the check that they keep float32's accuracy on some rows.

Two terms hold 16 of float32's 24 bits. What is lost from the rows and their slopes can average out over many rows.
What is lost from θ is the same on every row and never does, so θ is never cut to two terms.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml.compiling.compiler import Compiler
from jaxml.models import Model
from jaxml.models.parts import with_ones
from jaxml.training.backend.evaluate import loss_and_slopes, over_blocks
from jaxml.training.rows import Blocks

MAX_CONDITION = 10  # of [1 X]ᵀ[1 X]: centred features of like size that are hardly correlated
MAX_SHIFT = 2e-7  # a fifth of the 1e-6 by which a float32 result may differ from float64's


def terms(array: Array, count: int) -> list[Array]:
    """bfloat16 arrays that add up to a float32 one, the largest first. XLA would optimize a plain cast away."""
    high = lax.reduce_precision(array, 8, 7)
    return [high.astype(jnp.bfloat16), *(terms(array - high, count - 1) if count > 1 else [])]


def three_terms_suffice(model: Model, blocks: Blocks, compiler: Compiler) -> bool:
    """Whether the rows are well conditioned, and rounding would hardly move a Newton step from θ = 0.

    That fails, as it should, for few rows, for features that take few values, and for a target that is mostly noise.
    """
    gram, gradient = compiler.call(_normal_equations, (model,), blocks)
    if not (np.isfinite(gram).all() and np.isfinite(gradient).all()):
        return False
    least, *_, most = np.linalg.eigvalsh(gram)
    if least * MAX_CONDITION <= most:
        return False
    step = np.linalg.solve(gram, gradient)
    shift = np.linalg.solve(gram, compiler.call(_gradient_error, (model,), step, blocks))
    return bool(np.linalg.norm(shift) < MAX_SHIFT * np.linalg.norm(step))


def _normal_equations(model: Model, blocks: Blocks) -> tuple[Array, Array]:
    def block(X: Array, y: Array, w: Array) -> tuple[Array, Array]:
        X = with_ones(X)
        return (X * w[:, None]).T @ X, _starting_slopes(model, y, w) @ X

    return over_blocks(block, blocks)


def _gradient_error(model: Model, step: Array, blocks: Blocks) -> Array:
    """To first order, what rounding X and the slopes does to the gradient at the end of that step."""

    def block(X: Array, y: Array, w: Array) -> Array:
        X = with_ones(X)
        slopes = _starting_slopes(model, y, w) - w * (X @ step)
        return slopes @ _lost(X) + (_lost(slopes) - w * (_lost(X) @ step)) @ X

    return over_blocks(block, blocks)


def _starting_slopes(model: Model, y: Array, w: Array) -> Array:
    return loss_and_slopes(model, {}, jnp.zeros_like(y)[None], y, w)[1][0]


def _lost(array: Array) -> Array:
    return terms(array, 3)[2].astype(array.dtype)
