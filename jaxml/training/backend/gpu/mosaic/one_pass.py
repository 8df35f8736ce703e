"""Scores, loss and gradient in one pass over float32 rows, on the tensor cores. The scores never reach memory."""

from functools import partial
from math import ceil
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as mg

from jaxml.models import Model
from jaxml.training.backend.blocks import padded
from jaxml.training.backend.evaluate import Sums
from jaxml.training.backend.gpu.mosaic.slopes import weighted
from jaxml.training.backend.plan import round_up
from jaxml.training.rows import Blocks

TILE = mg.Layout.WGMMA
SIDE = 64  # a tile has this many runs and rows, and a multiple of it in features
SHARES = 256  # of the rows, summed side by side: about two for each multiprocessor
MAX_TILES = 256  # in a share, because a long float32 sum drifts


class Tiles(NamedTuple):
    """Rows in equal shares of whole tiles, with X as two bfloat16 terms."""

    high: Array
    low: Array
    y: Array
    w: Array


def terms(array: Array) -> tuple[Array, Array]:
    """Two bfloat16 arrays that add up to a float32 one, the larger first. XLA would optimize a plain cast away."""
    high = lax.reduce_precision(array, 8, 7)
    return high.astype(jnp.bfloat16), (array - high).astype(jnp.bfloat16)


def tiled(blocks: Blocks) -> Tiles:
    rows = blocks.joined()
    X, y, w = padded(rows, round_up(len(rows.y), SIDE * _tiles_a_share(len(rows.y))))
    high, low = terms(jnp.pad(X, [(0, 0), (0, -X.shape[1] % SIDE)]))
    return Tiles(high, low, y, w)


def sums(model: Model, params: Array, hyper: Any, rows: Tiles, key: None = None) -> Sums:
    """As `evaluate.sums`, for parameters shaped (runs, features + 1)."""
    (runs, size), (length, columns) = params.shape, rows.high.shape
    tiles = _tiles_a_share(length)
    theta = jnp.pad(params, [(0, -runs % SIDE), (0, columns + 1 - size)])
    grid = length // (SIDE * tiles), len(theta) // SIDE
    kernel = mg.kernel(
        partial(_body, model, tiles),
        out_type=tuple(jax.ShapeDtypeStruct((*grid, SIDE, *rest), jnp.float32) for rest in ((), (), (columns,))),
        scratch_types=[*[mg.SMEM((SIDE, columns), jnp.bfloat16)] * 2, mg.Barrier(num_arrivals=2)],
        grid=grid,
        grid_names=("share", "group"),
    )
    theta = theta.reshape(-1, SIDE, columns + 1)
    found = kernel(*rows, theta[..., 0], *terms(theta[..., 1:]))
    loss, of_bias, of_weights = (part.sum(axis=0).reshape(-1, *part.shape[3:])[:runs] for part in found)
    return Sums(loss, jnp.column_stack([of_bias, of_weights[:, : size - 1]]))


def _tiles_a_share(rows: int) -> int:
    """Rounding the rows up to whole shares does not change it."""
    return min(ceil(rows / (SIDE * SHARES)), MAX_TILES)


def _body(model: Model, tiles: int, *refs: Any) -> None:
    rows, biases, weights, outputs, theta, barrier = refs[:4], refs[4], refs[5:7], refs[7:10], refs[10:12], refs[12]
    share, group, columns = lax.axis_index("share"), lax.axis_index("group"), rows[0].shape[1]
    for source, target in zip(weights, theta, strict=True):
        mg.copy_gmem_to_smem(source.at[group], target, barrier)
    bias = mg.load(biases.at[group], layout=TILE.reduce(1), optimized=False)
    mg.barrier_wait(barrier)

    def each_run(ref: Any) -> Array:
        return lax.broadcast_in_dim(mg.load(ref, layout=TILE.reduce(0)), (SIDE, SIDE), (1,))

    def tile(_: Any, high: Any, low: Any, y: Any, w: Any, so_far: tuple) -> tuple:
        high_T, low_T = high.transpose((1, 0)), low.transpose((1, 0))
        z = _product(SIDE, (theta[1], high_T), (theta[0], low_T), (theta[0], high_T))
        z += lax.broadcast_in_dim(bias, z.shape, (0,))
        loss, slope = weighted(model, z, each_run(y), each_run(w))
        slope_high = slope.astype(jnp.bfloat16)  # Mosaic has no reduce_precision, and keeps a cast
        slope_low = (slope - slope_high.astype(jnp.float32)).astype(jnp.bfloat16)
        gradient = _product(columns, (slope_low, high), (slope_high, low), (slope_high, high))
        return so_far[0] + loss.sum(axis=1), so_far[1] + slope.sum(axis=1), so_far[2] + gradient

    of_X = mg.BlockSpec((SIDE, columns), lambda i: (share * tiles + i, 0))
    of_rows = mg.BlockSpec((SIDE,), lambda i: (share * tiles + i,))
    zero = mg.layout_cast(jnp.zeros(SIDE, jnp.float32), TILE.reduce(1))
    zeros = zero, zero, mg.layout_cast(jnp.zeros((SIDE, columns), jnp.float32), TILE)
    pipeline = mg.emit_pipeline(
        tile, grid=(tiles,), in_specs=[of_X, of_X, of_rows, of_rows], max_concurrent_steps=2, init_carry=zeros
    )
    for output, total in zip(outputs, pipeline(*rows), strict=True):
        output[share, group] = total


def _product(columns: int, *pairs: tuple) -> Array:
    """Σ a·b in a fresh accumulator, smallest term first: a long sum on the tensor cores loses digits."""

    def accumulate(total: Any) -> Array:
        for a, b in pairs:
            mg.wgmma(total, a, b)
        return total[...]

    return pl.run_scoped(accumulate, mg.ACC((SIDE, columns), jnp.float32))
