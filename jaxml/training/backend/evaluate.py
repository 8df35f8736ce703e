"""Faster versions of `loop.evaluate`, for rows that a backend has laid out. They give the same numbers.

The gradient is taken inside each block of rows. The scores then never leave the cache, and memory does not grow
with rows × runs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml.models import Model
from jaxml.models.parts import Hyper, Params, form_cost, with_ones
from jaxml.training import loop
from jaxml.training.backend import products
from jaxml.training.rows import Blocks, Counted, Rows, Transposed

DESIGN_ROWS = 8192  # a design is a copy that each call makes, which only many small steps repay
BLOCKS_PER_SUBTOTAL = 64  # a long float32 sum drifts, so blocks are added in two levels


class Sums(NamedTuple):
    """Σ w·loss and its gradient, with a leading axis of runs."""

    loss: Array
    gradient: Params


class Design(NamedTuple):
    """One block of rows with the course's column of ones, in both orientations."""

    rows: Rows
    columns: Array


def arranged(model: Model, blocks: Any) -> Any:
    """What to sum over at every step. A small step costs by its number of operations, and a design has fewer."""
    if not (isinstance(blocks, Blocks) and len(blocks.X) == 1):
        return blocks
    rows = blocks.joined()
    if not model.has_linear_scores or len(rows.y) > DESIGN_ROWS:
        return rows
    X = with_ones(rows.X)
    return Design(rows._replace(X=X), X.T)


def sums(
    model: Model, params: Params, hyper: Hyper, blocks: Any, key: Any = None, times: Callable = products.plainly
) -> Sums:
    """With linear scores, autodiff gives each row's ∂loss/∂z, and the chain rule is one more product."""
    if isinstance(blocks, Design):
        (X, y, w), columns = blocks
        loss, slope = loss_and_slopes(model, hyper, times(params, columns), y, w)
        is_inline = products.is_inline(params.size // len(columns), columns.shape, X.dtype.itemsize)
        return Sums(loss, times(slope, columns, transposed=True) if is_inline else slope @ X)
    if not model.has_linear_scores:
        bare, hyper = (
            replace(model, penalty=_no_penalty),
            {**hyper, "l2": jnp.zeros(len(jax.tree.leaves(params)[0]), np.float32)},
        )
        return Sums(*over_blocks(lambda *rows: loop.evaluate(bare, params, hyper, rows, 1, key), blocks))
    bias, weights = params[..., :1], params[..., 1:]

    def block(X: Array, y: Array, w: Array) -> tuple[Array, Array, Array]:
        by_rows = not isinstance(blocks, Transposed)
        loss, slope = loss_and_slopes(model, hyper, bias + times(weights, X, transposed=by_rows), y, w)
        return loss, slope.sum(axis=-1), times(slope, X, transposed=not by_rows)

    loss, of_bias, of_weights = over_blocks(block, blocks)
    return Sums(loss, jnp.concatenate([of_bias[..., None], of_weights], axis=-1))


def _no_penalty(params: Params, **hyper: Any) -> Any:
    return 0.0


@dataclass(frozen=True)
class Evaluator:
    """Called as `loop.evaluate` is. The rows may be one block, many, a design, or sums that threads have found."""

    add_up: Callable[..., Sums] = sums
    row_axis: str | None = None  # the mesh axis over which the rows are split

    def __call__(
        self, model: Model, params: Params, hyper: Hyper, rows: Any, m: Array, key: Any = None
    ) -> tuple[Array, Params]:
        def form(params: Params, hyper: Hyper, total: Sums) -> Sums:
            penalty = Sums(*jax.value_and_grad(partial(model.part, "penalty", hyper))(params))
            return jax.tree.map(lambda a, b: form_cost(a, b, hyper["l2"], m).astype(a.dtype), total, penalty)

        if isinstance(rows, Rows):
            if self.row_axis is None and not model.has_linear_scores:
                cost, gradient = loop.evaluate(model, params, hyper, rows, m, key)
                return cost.astype(m.dtype), gradient
            rows = Blocks.of(rows, len(rows.y))
        total = rows if isinstance(rows, Sums) else self.add_up(model, params, hyper, rows, key)
        return jax.vmap(form)(params, hyper, total if self.row_axis is None else lax.psum(total, self.row_axis))


def loss_and_slopes(model: Model, hyper: Hyper, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
    """Σ w·loss and w·∂loss/∂z, for scores shaped (runs, rows) or (runs, classes, rows)."""
    losses = partial(jax.vmap(lambda hyper, z: model.losses(z.T, y, hyper).astype(w.dtype)), hyper)
    if z.ndim == 2:  # one score a row: forward mode finds every slope in the same pass as the loss
        loss, slope = jax.jvp(losses, (z,), (jnp.ones_like(z),))
        return (loss * w[None, :]).sum(axis=1), slope * w[None, :]
    loss, pull_back = jax.vjp(losses, z)
    return (loss * w[None, :]).sum(axis=1), pull_back(jnp.broadcast_to(w, loss.shape))[0]


def over_blocks(function: Callable, rows: Blocks | Counted) -> Any:
    """The sum of function(X, y, w) over the blocks."""
    blocks, count = rows if isinstance(rows, Counted) else (rows, len(rows.X))

    def block(i: Any) -> Any:
        return jax.tree.map(lambda total: total.astype(blocks.X.dtype), function(*(part[i] for part in blocks)))

    if len(blocks.X) == 1:
        return block(0)
    block = jax.jit(block)  # traced once, for its shapes and for the loop
    zero = jax.tree.map(lambda like: jnp.zeros(like.shape, like.dtype), jax.eval_shape(block, jnp.int32(0)))

    def add_up(term: Callable, start: Any, stop: Any) -> Any:
        return lax.fori_loop(jnp.int32(start), jnp.int32(stop), lambda i, so_far: add(so_far, term(i)), zero)

    def subtotal(i: Array) -> Any:
        return add_up(block, i * BLOCKS_PER_SUBTOTAL, jnp.minimum((i + 1) * BLOCKS_PER_SUBTOTAL, count))

    if len(blocks.X) <= BLOCKS_PER_SUBTOTAL:
        return add_up(block, 0, count)
    return add_up(subtotal, 0, -(-count // BLOCKS_PER_SUBTOTAL))


def add(first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: a + b, first, second)
