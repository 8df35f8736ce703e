"""Before a user's own model is trained: fix what it computes at this moment, and check what training assumes of it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.compiling.compiler import UNOPTIMIZED, Compiler
from jaxml.errors import InputError
from jaxml.models import Model
from jaxml.models.parts import Hyper, Params, linear_scores, squared_error
from jaxml.models.structure import LINEAR, QUADRATIC
from jaxml.training.rows import HeldRows, Rows

PROBE_ROWS = 7
_checked: set[str] = set()  # descriptions


def pinned(model: Model, start: Callable[[], Params], rows: HeldRows, classes: int | None) -> Model:
    if model.is_built_in:
        return model
    X, y, w = rows.on_host(slice(0, None, max(len(rows) // PROBE_ROWS, 1)))
    X = X.toarray() if hasattr(X, "toarray") else X
    sample = Rows(*(np.resize(np.asarray(part, float), (PROBE_ROWS, *part.shape[1:])) for part in (X, y, w)))
    args = start(), {name: np.float64(value) for name, value in model.hyper.items()} | {"l2": np.float64(1)}, sample
    try:
        model = model.pinned(partial(_all_that_training_uses, classes=classes), *args)
    except jax.errors.ConcretizationTypeError as error:
        raise InputError(
            f"The {model.name} model uses the value of a traced array in Python, as in `if z > 0`. Its parameters, "
            f"rows and hyper are all traced, so use jnp.where. {str(error).splitlines()[0]}"
        ) from error
    if model.description not in _checked:
        _check(model, *args)
        _checked.add(model.description)
    return model


def _all_that_training_uses(model: Model, params: Params, hyper: Hyper, rows: Rows, classes: int | None) -> Any:
    def respond(params: Params, X: Array) -> Array:
        return model.part("response", hyper, model.part("scores", hyper, params, X))

    wanted = () if model.rules.one_score else (classes,)
    if classes and (shape := jax.eval_shape(respond, params, rows.X).shape[1:]) != wanted:
        raise InputError(
            f"The {model.name} model gives each example {np.prod(shape, dtype=int)} outputs, but the task "
            f"{model.task!r} on {classes} classes needs {classes if wanted else 1}. Change its last layer, or the task."
        )
    keys = [None, jax.random.key(0)] if model.is_random({"dropout": 1}) else [None]
    return [jax.value_and_grad(model.objective)(params, hyper, rows, rows.w.sum(), key) for key in keys]


def _check(model: Model, params: Params, hyper: Hyper, rows: Rows) -> None:
    rng = np.random.default_rng(0)
    size = np.abs(rows.X).max(initial=0) or 1
    params = jax.tree.map(lambda leaf: leaf + rng.normal(size=leaf.shape) / (10 * size), params)
    together, apart, declared = Compiler(options=UNOPTIMIZED).call(_three_ways, (model,), params, hyper, rows)
    if not np.allclose(together, apart, rtol=1e-5, atol=0, equal_nan=True):
        raise InputError(
            f"In the {model.name} model, a row's loss depends on the other rows, as it does with X.mean(0) or batch "
            "normalization. jaxml adds up the rows in blocks and batches, so that cost would not be the one trained. "
            "Standardize X beforehand, or normalize each row by itself, as LayerNorm and GroupNorm do."
        )
    if not np.allclose(together, declared, equal_nan=True):
        raise InputError(
            f"The {model.name} model declares {', '.join(sorted(model.structure & {LINEAR, QUADRATIC}))}, but does not "
            "compute that. A quadratic loss is (z - y) ** 2 / 2, and linear scores are θ[0] + X @ θ[1:]."
        )


def _three_ways(model: Model, params: Params, hyper: Hyper, rows: Rows) -> tuple[Array, Array, Array]:
    """The losses of some rows: together, with each row among copies of itself, and as the model declares them."""

    def losses(X: Array, y: Array) -> Array:
        return model.losses(model.part("scores", hyper, params, X), y, hyper)

    def alone(x: Array, y: Array) -> Array:
        return losses(*(jnp.repeat(part[None], PROBE_ROWS, axis=0) for part in (x, y)))[0]

    X, y, _ = rows
    z = linear_scores(params, X) if model.has_linear_scores else model.part("scores", hyper, params, X)
    declared = model.losses(z, y, hyper)
    if QUADRATIC in model.structure:
        declared = squared_error(z, y).reshape(len(y), -1).sum(axis=1)
    return losses(X, y), jax.vmap(alone)(X, y), declared
