"""A Flax or Equinox module as a jaxml model. Neither library is imported until its function is called."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.compiling.cpus import on_cpu
from jaxml.compiling.in_one_piece import in_one_piece
from jaxml.errors import InputError
from jaxml.models.logistic_regression import cross_entropy
from jaxml.models.model import Model
from jaxml.models.parts import Params, squared_error
from jaxml.models.penalty import half_sum_of_squared_weights
from jaxml.models.softmax_regression import negative_log_likelihood
from jaxml.models.structure import FLEXIBLE, declares
from jaxml.models.tasks import TaskName

Apply = Callable[[Params, Array, Array | None], Array]  # with a key in training, and None otherwise
Start = Callable[[np.random.Generator, Array], Params]  # from a generator and one example, as a batch

_RUNNING_STATISTICS = (
    "{name} keeps running statistics, as BatchNorm does, so a row's loss would depend on the rest of its batch and the "
    "recorded cost would not be the one trained. Use LayerNorm or GroupNorm in its place."
)


def from_flax(module: Any, task: TaskName = "regression", **parts: Any) -> Model:
    """A model from a linen module, an nnx module, or a function that makes an nnx module from `nnx.Rngs`.

    The module maps a batch of examples to their scores: values, or logits. `train=`, `training=` or `deterministic=`
    is passed if `__call__` takes it. A finished nnx module starts from its own parameters with seed 0, and with any
    other seed from those of each array shuffled. The other keywords are `Model`'s, such as `loss` and `hyper`.
    """
    from flax import linen

    return _from_linen(module, task, parts) if isinstance(module, linen.Module) else _from_nnx(module, task, parts)


def from_equinox(make: Callable[[Array], Any], task: TaskName = "regression", **parts: Any) -> Model:
    """A model from a function that makes an Equinox module from a key. The module maps one example to its scores.

    The parameters are the module's arrays, so `eqx.combine(run.params, make(key))` is the trained module.
    """
    import equinox as eqx

    if isinstance(make, eqx.Module):
        raise InputError("Pass a function that makes the module from a key, so that each seed can give its own start.")
    with on_cpu():
        like = in_one_piece(make, jax.random.key(0))
    name, static = type(like).__name__, eqx.filter(like, eqx.is_inexact_array, inverse=True)

    def parts_of(tree: Any, *kinds: type) -> list[Any]:
        return [
            leaf for leaf in jax.tree.leaves(tree, is_leaf=lambda x: isinstance(x, kinds)) if isinstance(leaf, kinds)
        ]

    if parts_of(like, eqx.nn.StateIndex):
        raise InputError(_RUNNING_STATISTICS.format(name=name))
    takes_key = "key" in inspect.signature(like.__call__).parameters
    is_library_layer = type(like).__module__.startswith("equinox.")  # all of those take a key, needed or not

    def apply(params: Params, X: Array, key: Array | None) -> Array:
        module = eqx.nn.inference_mode(eqx.combine(params, static), key is None)
        if key is None or not takes_key:
            return jax.vmap(lambda x: module(x, key=None) if takes_key else module(x))(X)
        return jax.vmap(lambda x, key: module(x, key=key))(X, jax.random.split(key, len(X)))

    def penalty(params: Params) -> Array:
        norms = eqx.nn.LayerNorm, eqx.nn.GroupNorm, eqx.nn.RMSNorm  # whose scales are called weights
        bare = jax.tree.map(
            lambda x: None if isinstance(x, norms) else x, params, is_leaf=lambda x: isinstance(x, norms)
        )
        return half_sum_of_squared_weights(bare)

    def start(rng: np.random.Generator, example: Array) -> Params:
        return eqx.filter(in_one_piece(make, _key(rng)), eqx.is_inexact_array)

    is_random = bool(parts_of(like, eqx.nn.Dropout)) or (takes_key and not is_library_layer)
    return _model(name, apply, start, is_random, task, {"penalty": penalty} | parts)


def _from_linen(module: Any, task: TaskName, parts: dict[str, Any]) -> Model:
    name = type(module).__name__

    def apply(params: Params, X: Array, key: Array | None) -> Array:
        # Flax takes any stream of random numbers that it is not given from "params".
        rngs = None if key is None else {"dropout": key, "params": jax.random.fold_in(key, 1)}
        return module.apply({"params": params}, X, rngs=rngs, **_mode(module, key is not None))

    def start(rng: np.random.Generator, example: Array) -> Params:
        variables = in_one_piece(partial(module.init, **_mode(module, False)), _key(rng), example)
        if set(variables) - {"params"}:
            raise InputError(_RUNNING_STATISTICS.format(name=name))
        return variables["params"]

    return _model(name, apply, start, bool(_mode(module, True)), task, parts)


def _from_nnx(given: Any, task: TaskName, parts: dict[str, Any]) -> Model:
    from flax import nnx

    def made(key: Array) -> tuple[str, Any]:
        module = given if is_finished or not callable(given) else given(nnx.Rngs(key))
        if not isinstance(module, nnx.Module):
            raise InputError(
                f"from_flax takes a linen module, an nnx module or a function that makes one, not {given!r}."
            )
        if jax.tree.leaves(nnx.state(module, nnx.BatchStat)):
            raise InputError(_RUNNING_STATISTICS.format(name=type(module).__name__))
        return type(module).__name__, nnx.split(module, nnx.Param, nnx.RngState, ...)

    is_finished = isinstance(given, nnx.Module)
    with on_cpu():
        name, (graph, own, randomness, rest) = in_one_piece(made, jax.random.key(0))

    def apply(params: Params, X: Array, key: Array | None) -> Array:
        def reseeded(leaf: Array) -> Array:
            is_key = jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
            return jax.random.fold_in(key, jax.random.bits(leaf)) if is_key and key is not None else leaf

        state, others = jax.tree.map(lambda leaf: leaf, (own, rest))  # copies, which this trace may change
        nnx.replace_by_pure_dict(state, params)
        copy = nnx.merge(graph, state, jax.tree.map(reseeded, randomness), others)
        copy.eval() if key is None else copy.train()
        return copy(X, **_mode(copy, key is not None))

    def start(rng: np.random.Generator, example: Array) -> Params:
        if not is_finished:
            _, (_, drawn, _, _) = in_one_piece(made, _key(rng))
            return nnx.to_pure_dict(drawn)
        params = jax.tree.map(np.asarray, nnx.to_pure_dict(own))
        if rng.bit_generator.seed_seq.entropy == 0:  # type: ignore[attr-defined]
            return params
        return jax.tree.map(lambda leaf: rng.permutation(leaf.ravel()).reshape(leaf.shape), params)

    return _model(name, apply, start, bool(jax.tree.leaves(randomness)), task, parts)


def _mode(module: Any, is_training: bool) -> Mapping[str, bool]:
    flags = {"train": is_training, "training": is_training, "deterministic": not is_training}
    return {name: flag for name, flag in flags.items() if name in inspect.signature(module.__call__).parameters}


def _key(rng: np.random.Generator) -> Array:
    return jax.random.key(int(rng.integers(2**32)))


def _squared_error(z: Array, y: Array) -> Array:
    if z.shape != y.shape:
        raise InputError(f"The module gives each example scores of shape {z.shape[1:]}, but y has {y.shape[1:]}.")
    return squared_error(z, y)


_LOSSES = {"regression": _squared_error, "binary": cross_entropy, "multiclass": negative_log_likelihood}


def _model(name: str, apply: Apply, start: Start, is_random: bool, task: TaskName, parts: dict[str, Any]) -> Model:
    def scores(params: Params, X: Array, key: Array | None = None) -> Array:
        z = apply(params, X, key)
        return z[:, 0] if z.shape[1:] == (1,) else z

    def init(rng: np.random.Generator, n: Any, outputs: int | None) -> Params:
        return start(rng, jnp.zeros((1, *np.atleast_1d(n).tolist())))

    defaults = {"loss": _LOSSES.get(task), "penalty": half_sum_of_squared_weights, "name": name}
    plain = scores if is_random else lambda params, X: scores(params, X)
    return Model(scores=declares(FLEXIBLE)(plain), init=init, task=task, **defaults | parts)  # type: ignore[arg-type]
