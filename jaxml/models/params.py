"""Bring parameters, as a caller writes them, into the layout that a model needs."""

from typing import Any

import jax
import numpy as np

from jaxml.arrays import as_numbers, filled
from jaxml.errors import InputError
from jaxml.models.parts import Params


def as_params(params: Params, template: Params, name: str = "params") -> Params:
    """Parameters as arrays in the template's containers. A vector may come as a list, a row or a column."""

    def convert(like: Any, value: Any) -> Any:
        array = as_numbers(value, name)
        return array.reshape(-1) if np.ndim(like) == 1 and array.ndim == 2 and 1 in array.shape else array

    if type(template) in (list, tuple) and isinstance(params, list | tuple):
        params = type(template)(params)
    structure: Any = jax.tree.structure(template)
    try:
        # Where the template has None, a whole Equinox module has its functions and settings.
        values = jax.tree.map(lambda like, value: None if like is None else value, template, params, is_leaf=_is_none)
        values = structure.flatten_up_to(values)
    except TypeError, ValueError:
        raise InputError(f"{name} must be laid out as this model's parameters are: {structure}.") from None
    return structure.unflatten(map(convert, jax.tree.leaves(template), values, strict=True))


def _is_none(value: Any) -> bool:
    return value is None


def with_features(params: Params, count: int) -> Params:
    """θ, or some layers, for `count` features: with weights of zero for further ones, or without those of the last."""
    (first, *rest), structure = jax.tree.flatten(params)
    resized = filled(first[..., : count + 1], (*first.shape[:-1], count + 1))
    return jax.tree.unflatten(structure, [resized, *rest])


def shapes(params: Params) -> str:
    """The shapes of some parameters, for a message."""
    return ", ".join(str(np.shape(leaf)) for leaf in jax.tree.leaves(params))
