"""What happens when a user calls a model's method: arrays are checked, and compiled code is run on them in float64.

Rows go through the compiled code in blocks of a few fixed lengths, and linear scores are left to NumPy, so that a new
table compiles nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml import arrays
from jaxml.compiling.compiler import Compiler
from jaxml.errors import InputError
from jaxml.models.params import as_params, shapes, with_features
from jaxml.models.parts import Hyper, Params, form_cost, host_scores, identity
from jaxml.models.penalty import ridge
from jaxml.precision import full_products

if TYPE_CHECKING:
    from jaxml.models.model import Model

BLOCK_LENGTHS = (64, 1024, 16_384)
NUMBERS_PER_BLOCK = 2**20
COLUMNS = 16  # a network's features are filled up to a multiple of this


def objective(model: Model, params: Params, hyper: Hyper, X: Array, y: Array, w: Array) -> Array:
    return model.objective(params, hyper, (X, y, w), w.sum())


def gradient(model: Model, params: Params, hyper: Hyper, X: Array, y: Array, w: Array) -> Params:
    return jax.grad(objective, argnums=1)(model, params, hyper, X, y, w)


def gradient_by_hand(model: Model, params: Params, hyper: Hyper, X: Array, y: Array, w: Array) -> Params:
    return model.part("by_hand", hyper, params, X, y, hyper["l2"])


def cost(model: Model, params: Params, X: Any, y: Any, l2: Any, weights: Any) -> Any:
    params, hyper, X, y, w = args = _checked(model, params, X, y, l2, weights)
    if arrays.is_traced(args) or not model.ignores_zero_columns:
        return _call(objective, model, *args)
    penalty = sum(ridge(theta.astype(np.float64)) for theta in jax.tree.leaves(params))
    return form_cost(w @ losses(model, params, X, y), penalty, hyper["l2"], w.sum(dtype=float))


def losses(model: Model, params: Params, X: Any, y: np.ndarray) -> np.ndarray:
    """Each row's loss, for arrays that are known to fit."""
    if model.has_linear_scores:
        return _by_blocks(_losses_of_scores, model, (_hyper(model),), host_scores(params, X), y)
    return _by_blocks_of_examples(_losses_of_rows, model, params, X, y)


def on_all_rows(function: Callable, model: Model, params: Params, X: Any, y: Any, l2: Any, weights: Any) -> Any:
    return _call(function, model, *_checked(model, params, X, y, l2, weights))


def answers(model: Model, params: Params, X: Any) -> Any:
    (params, X, _), hyper = _conform(model, params, X), _hyper(model)
    if arrays.is_traced(params, X):
        return _call(_answers_to_rows, model, params, hyper, X)
    if model.has_linear_scores:
        z, is_answer = host_scores(params, X), model.response is identity and not model.rules.one_score
        return z if is_answer else _by_blocks(_answers_to_scores, model, (hyper,), z)
    return _by_blocks_of_examples(_answers_to_rows, model, params, X)


def _losses_of_scores(model: Model, hyper: Hyper, z: Array, y: Array) -> Array:
    return model.losses(z, y, hyper)


def _losses_of_rows(model: Model, params: Params, hyper: Hyper, X: Array, y: Array) -> Array:
    return model.losses(model.part("scores", hyper, params, X), y, hyper)


def _answers_to_scores(model: Model, hyper: Hyper, z: Array) -> Array:
    h = model.part("response", hyper, z)
    return jnp.stack([1 - h, h], axis=1) if model.rules.one_score else h


def _answers_to_rows(model: Model, params: Params, hyper: Hyper, X: Array) -> Array:
    return _answers_to_scores(model, hyper, model.part("scores", hyper, params, X))


def _hyper(model: Model) -> dict[str, Any]:
    return {name: np.float64(value) for name, value in model.hyper.items()}


def _call(function: Callable, model: Model, *args: Any) -> Any:
    """Run in float64 and return NumPy, or, inside a transformation, stay in the precision of what is traced."""
    if traced := [leaf for leaf in jax.tree.leaves(args) if arrays.is_traced(leaf)]:
        dtype = jnp.result_type(*traced)
        with full_products(jax.default_backend()):
            return function(model, *jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), args))
    if any(map(arrays.is_sparse, args)):
        raise InputError("This needs dense rows. Pass some of them as X[:1000].toarray().")
    args = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), args)
    with jax.core.eval_context():
        answer = Compiler().call(function, (model.pinned(function, *args),), *args)
    return jax.tree.map(lambda leaf: np.array(leaf)[()], answer)


def _by_blocks_of_examples(function: Callable, model: Model, params: Params, X: np.ndarray, *y: np.ndarray) -> Any:
    """A network's features are filled up with zeros, so that tables of about one width share a program."""
    if not model.ignores_zero_columns:
        return _by_blocks(function, model, (params, _hyper(model)), X, *y)
    X = X.reshape(len(X), -1)
    spare = -X.shape[1] % COLUMNS
    return _by_blocks(function, model, (with_features(params, X.shape[1] + spare), _hyper(model)), X, *y, spare=spare)


def _by_blocks(function: Callable, model: Model, shared: tuple, *rows: np.ndarray, spare: int = 0) -> np.ndarray:
    """function(model, *shared, *block) for each block of rows, joined. A short block is filled with its first row.

    The first of the `rows` gets `spare` columns of zeros. A user's code is given no filling, in case it looks across
    the rows.
    """
    count, most = len(rows[0]), NUMBERS_PER_BLOCK // max(rows[0][0].size, 1)
    fitting = [length for length in BLOCK_LENGTHS if length <= max(most, BLOCK_LENGTHS[0])]
    size = next((length for length in fitting if count <= 2 * length), fitting[-1])
    if not model.is_built_in:
        size = max(most, 1)
        blocks = ([part[start : start + size] for part in rows] for start in range(0, count, size))
        return np.concatenate([_call(function, model, *shared, *block) for block in blocks])

    def filled(part: np.ndarray, spare: int = 0) -> np.ndarray:
        block = np.zeros((size, part.shape[1] + spare)) if spare else np.empty((size, *part.shape[1:]))
        own = block[:, :-spare] if spare else block
        own[: len(part)], own[len(part) :] = part, part[0]
        return block

    shared, program, found = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), shared), None, []
    with jax.enable_x64(True), jax.disable_jit(False), jax.core.eval_context():
        for start in range(0, count, size):
            first, *others = (part[start : start + size] for part in rows)
            block = [filled(first, spare), *map(filled, others)]
            program = program or Compiler().program(function, (model,), *shared, *block)
            found.append(np.asarray(program(*shared, *block)))
    return np.concatenate(found)[:count]


def _checked(model: Model, params: Params, X: Any, y: Any, l2: Any, weights: Any) -> tuple:
    """The arguments of `objective`."""
    y = arrays.as_numbers(y, "y")
    params, X, scores_shape = _conform(model, params, X)
    y = arrays.one_per_row(y, X.shape[0], "y", several=not model.rules.has_classes)
    if model.has_linear_scores and not model.rules.has_classes and y.shape != scores_shape and model.is_built_in:
        raise InputError(f"These parameters give scores of shape {scores_shape}, but y has shape {y.shape}.")
    l2 = arrays.as_numbers(l2, "l2")
    if l2.ndim:
        raise InputError(f"l2 must be one number here, but has shape {l2.shape}. jaxml.train takes a list.")
    if model.rules.has_classes and not arrays.is_traced(y):
        classes = 2 if model.rules.one_score else scores_shape[-1]
        if (stray := y[(y < 0) | (y >= classes) | (y != y.round())]).size:
            raise InputError(
                f"y holds the label {stray[0]:g}, but these parameters need labels from 0 to {classes - 1}. "
                "Encode them with np.unique(y, return_inverse=True), or let jaxml.train do it."
            )
    return params, _hyper(model) | {"l2": l2}, X, y, arrays.as_weights(weights, len(y))


def _conform(model: Model, params: Params, X: Any) -> tuple[Params, Any, tuple[int, ...]]:
    """Parameters and X as arrays that fit each other, and the shape of their scores."""
    X = arrays.as_examples(X, linear=model.has_linear_scores)
    if model.has_linear_scores:
        theta, rules = arrays.as_numbers(params, "params"), model.rules
        if theta.ndim == 2 and 1 in theta.shape and theta.size == X.shape[1] + 1:
            theta = theta.reshape(-1)
        axes = (1,) if rules.one_score else (2,) if rules.has_classes else (1, 2)
        if theta.ndim not in axes or theta.shape[-1] != X.shape[1] + 1:
            raise _misfit(model, theta, X)
        return theta, X, (X.shape[0], *theta.shape[:-1])
    params = as_params(params, _template(model, arrays.example_size(X.shape)))
    leaves, structure = jax.tree.flatten(params)
    try:
        return params, X, (len(X), *_score_shape(model, structure, tuple(leaf.shape for leaf in leaves), X.shape[1:]))
    except (TypeError, ValueError, IndexError) as error:
        raise _misfit(model, params, X) from error


def _misfit(model: Model, params: Params, X: Any) -> InputError:
    return InputError(
        f"Parameters of shape {shapes(params)} do not fit the {model.name} model on X of shape {X.shape}. "
        f"{arrays.ONES_ADVICE}"
    )


@lru_cache(maxsize=8)
def _template(model: Model, features: Any) -> Params:
    start = model.initial_params(features, classes=2)
    return jax.tree.map(lambda leaf: np.empty((0,) * leaf.ndim), start)


@lru_cache(maxsize=64)
def _score_shape(model: Model, structure: Any, leaves: tuple, example: tuple[int, ...]) -> tuple[int, ...]:
    def abstract(shape: tuple[int, ...]) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, np.float32)

    template = _template(model, arrays.example_size((1, *example)))
    if [len(shape) for shape in leaves] != [leaf.ndim for leaf in jax.tree.leaves(template)]:
        raise ValueError("an array of parameters has the wrong number of axes")
    params, X = structure.unflatten(map(abstract, leaves)), abstract((3, *example))
    return jax.eval_shape(lambda *args: model.part("scores", model.hyper, *args), params, X).shape[1:]
