"""The cost's greatest curvature, which sets the largest rate at which gradient descent is stable."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxml.compiling.compiler import Compiler
from jaxml.models import Model
from jaxml.models.parts import Hyper, Params
from jaxml.models.structure import RIDGE
from jaxml.training.backend.blocks import model_for, on_device
from jaxml.training.backend.evaluate import Evaluator
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData, training_data
from jaxml.training.options import Options
from jaxml.training.rows import Blocks
from jaxml.training.selection.penalty import typical
from jaxml.training.settings import grids_for, stated
from jaxml.training.solvers.newton.linear_cost import LinearCost

MAX_PRODUCTS = 40
Product = Callable[[np.ndarray], np.ndarray]


def stable_rate(model: Model, X: Any, y: Any, *, weights: Any = None, **settings: Any) -> float:
    """2 / the top eigenvalue of the Hessian at the start that `init`, `seed` and `l2` give.

    Gradient descent on least squares converges at any smaller rate and diverges at any larger one. Other costs
    change their curvature as they fall, so for them this is where to look, not a bound.
    """
    data = training_data(model, X, y, weights, None, Options.of(settings))
    assert data.summary  # which checks X
    return starting_stable_rate(data, grids_for(data, stated(settings))[0])


def starting_stable_rate(data: TrainingData, grid: Grid) -> float:
    """At the first seed's start and the smallest λ. It is infinite if the cost has no curvature there."""
    params = jax.tree.map(
        lambda leaf: np.asarray(leaf, float), data.start(int(grid.axes["seed"][0]), data.options.init)
    )
    hyper = {name: np.float64(grid.axes[name][0]) for name in data.model.hyper}
    hyper["l2"] = np.float64(typical(data)[0] if grid.searches("l2") else grid.axes["l2"].min())
    on_host = data.model.has_linear_scores and RIDGE in data.model.structure and data.fewest_rows.device is None
    times = (_on_host if on_host else _compiled)(data, params, hyper)
    top = _top_eigenvalue(times, sum(leaf.size for leaf in jax.tree.leaves(params)))
    return top if np.isnan(top) else float(2 / top) if top > 0 else float("inf")


def _top_eigenvalue(times: Product, size: int) -> float:
    """By Lanczos iteration, which usually needs under ten products. ARPACK takes at least twenty."""
    vector = np.random.default_rng(0).normal(size=size)
    vector, previous, top = vector / np.linalg.norm(vector), 0 * vector, 0.0
    diagonal, beside = [], [0.0]
    for _ in range(min(size, MAX_PRODUCTS)):
        image = times(vector)
        if not np.isfinite(image).all():
            return float("nan")
        diagonal.append(vector @ image)
        values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[1:], -1))
        residual = image - diagonal[-1] * vector - beside[-1] * previous
        top, norm = values[-1], float(np.hypot.reduce(residual, initial=0))  # its squares may overflow
        if norm * abs(vectors[-1, -1]) <= 1e-3 * abs(top) and (len(diagonal) > 4 or norm <= 1e-9 * abs(top)):
            break  # the left side bounds the distance to an eigenvalue
        previous, vector = vector, residual / norm
        beside.append(norm)
    return float(top)


def _on_host(data: TrainingData, theta: np.ndarray, hyper: Hyper) -> Product:
    cost = LinearCost.of(data.model, data.fewest_rows.on_host(), theta.shape[:-1])
    cost.terms.hyper, theta = {name: hyper[name] for name in data.model.hyper}, np.atleast_2d(theta)

    def times(vector: np.ndarray) -> np.ndarray:
        direction = vector.reshape(theta.shape)
        image = cost.hessian_times(theta, direction)
        image[:, 1:] += hyper["l2"] * direction[:, 1:]
        return image.ravel() / data.weight

    return times


def _compiled(data: TrainingData, params: Params, hyper: Hyper) -> Product:
    rows = data.fewest_rows
    compiler, block = Compiler(rows.device), 2**15 if rows.device else 256
    blocks = on_device(rows.in_blocks(min(block, len(rows)), np.dtype(float)), compiler.device)
    args = params, hyper, blocks, np.float64(data.weight)
    return lambda vector: compiler.call(_hessian_times, (model_for(data),), vector, *args)


def _hessian_times(model: Model, vector: Array, params: Params, hyper: Hyper, blocks: Blocks, m: Array) -> Array:
    flat, unravel = ravel_pytree(params)

    def gradient(flat: Array) -> Array:
        one_run, its_hyper = jax.tree.map(lambda leaf: leaf[None], (unravel(flat), hyper))
        return ravel_pytree(Evaluator()(model, one_run, its_hyper, blocks, m)[1])[0]

    return jax.jvp(gradient, (flat,), (vector,))[1]
