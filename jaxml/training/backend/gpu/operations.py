"""What a model computes from each row, read from its trace. Its parameters' shapes do not tell."""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import primitives

from jaxml.compiling.identity import equations
from jaxml.models import Model
from jaxml.precision import full_precision
from jaxml.training.rows import HeldRows, Rows, SparseRows
from jaxml.training.state import Runs

TRACED_ROWS = 1009  # a prime, so that only an array that grows with the rows has a size that is a multiple of it


_VIEWS = ("reshape", "transpose")  # they compute nothing, and X itself is shared by all the runs


class Operations(NamedTuple):
    numbers_per_row: int  # that one run keeps for its gradient: the outputs of its layers, or its largest array
    # JAX's switch for three-term products would round a float64 product to float32, and a convolution to TF32.
    suits_three_terms: bool


@dataclass(frozen=True)
class _Described:
    """A model that compares by what it computes."""

    description: str
    model: Model = field(compare=False)


def operations_of(model: Model, runs: Runs, rows: HeldRows, dtype: np.dtype) -> Operations:
    def like(*shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, dtype)

    one_run = jax.tree.map(lambda leaf: like(*leaf.shape[1:]), (runs.params, runs.hyper))
    some_rows = Rows(*(like(TRACED_ROWS, *shape) for shape in row_shapes(rows)))
    leaves, structure = jax.tree.flatten((*one_run, *some_rows))
    return _operations(_Described(model.description, model), structure, tuple(leaves))


def row_shapes(rows: HeldRows) -> tuple[tuple[int, ...], ...]:
    """Of one example, its target and its weight, as compiled code reads them."""
    example = (rows.width // 2, 2) if isinstance(rows, SparseRows) else rows.X.shape[1:]
    return example, rows.y.shape[1:], ()


@lru_cache(maxsize=64)
def _operations(described: _Described, structure: Any, leaves: tuple) -> Operations:
    with full_precision():
        traced = jax.make_jaxpr(partial(Model.loss_sum, described.model))(*structure.unflatten(leaves))
    everything: list[Any] = list(equations(traced.jaxpr))
    products = [equation for equation in everything if "precision" in equation.params]
    largest = max(map(_numbers_per_row, (e for e in everything if e.primitive.name not in _VIEWS)), default=1)
    plain = all(e.primitive is primitives.dot_general_p and e.outvars[0].aval.dtype == np.float32 for e in products)
    return Operations(max(sum(map(_numbers_per_row, products)), largest, 1), bool(products) and plain)


def _numbers_per_row(equation: Any) -> int:
    return sum(size // TRACED_ROWS for out in equation.outvars if (size := out.aval.size) % TRACED_ROWS == 0)
