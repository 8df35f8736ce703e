"""Rows in blocks on a device, and the model that reads them there."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array

from jaxml.models import Model
from jaxml.precision import full_precision
from jaxml.training.rows import Rows

if TYPE_CHECKING:
    from jaxml.training.inputs import TrainingData


def on_device[T](arrays: T, device: jax.Device) -> T:
    with full_precision():
        return jax.device_put(arrays, device)


def padded(rows: Rows, length: int, start: int = 0) -> Rows:
    """`length` rows from `start` on, filled up with the first at weight 0, inside compiled code."""
    X, y, w = (part[start : start + length] for part in rows)

    def filled(part: Array, filler: Array) -> Array:
        return jnp.concatenate([part, jnp.broadcast_to(filler, (length - len(part), *part.shape[1:]))])

    return Rows(filled(X, rows.X[0]), filled(y, rows.y[0]), filled(w, jnp.zeros((), w.dtype)))


def sparse_scores(theta: Array, pairs: Array) -> Array:
    """Linear scores of examples that are given as their (column, value) pairs."""
    columns, values = pairs[..., 0].astype(jnp.int32), pairs[..., 1]
    products = theta[..., 1:][..., columns] * jnp.expand_dims(values, range(theta.ndim - 1))
    return (theta[..., :1] + products.sum(axis=-1)).T


def model_for(data: TrainingData) -> Model:
    """The model as compiled code calls it on this data's blocks."""
    if not data.is_sparse:
        return data.model
    model = replace(data.model, scores=sparse_scores)
    object.__setattr__(model, "traced_as", f"sparse {data.model.description}")
    return model
