"""Each row's loss, and its derivatives by the row's scores, from autodiff of the model's loss.

The compiled functions see scores and never X, and take a fixed number of rows. So a new table compiles nothing.
"""

from collections.abc import Callable
from functools import partial
from math import prod
from threading import get_ident
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.compiling.compiler import Compiler
from jaxml.models import Model
from jaxml.models.parts import Hyper
from jaxml.models.structure import LOG_LOSS
from jaxml.training.backend.plan import rung
from jaxml.training.rows import aligned

# Lengths in rows. Arrays that lay a power of two apart would evict each other from the cache.
SHORT, MEDIUM, LONG = 528, 2064, 4112
RUNS = 32  # that a model with one score a row can have evaluated together
IMPOSSIBLE = -1e300  # the score of a class that only fills up the array


class Terms(NamedTuple):
    """The last axis of each has the rows."""

    losses: np.ndarray  # (runs, rows)
    slopes: np.ndarray  # w·∂loss/∂z, shaped as z is
    curvatures: Any  # w·∂²loss/∂z², or None where it was not found


class RowTerms:
    """Its methods take scores as (K, rows), and a row for each target and one of weights. Call them in float64."""

    def __init__(self, model: Model, outputs: tuple[int, ...], targets: tuple[int, ...]) -> None:
        self.K = prod(outputs)
        if outputs and model.is_built_in and LOG_LOSS in model.structure:
            outputs = (rung(self.K, 2, unit=2),)  # so that nearby numbers of classes share their programs
        self.static, self.room = (model, outputs, targets), prod(outputs)
        self.longest = LONG if self.room <= 4 else MEDIUM if self.room <= 16 else SHORT
        self.hyper: Hyper = {name: np.float64(value) for name, value in model.hyper.items()}
        self._ready: dict[tuple, tuple[Any, np.ndarray]] = {}

    def first(self, z: np.ndarray, y_and_w: np.ndarray) -> Terms:
        """With one score a row, the curvatures cost little more, and z may have a row for each of several runs."""
        if self.room > 1:
            found = self._call(_losses_and_slopes, self.room, self.longest, y_and_w, z)
            return Terms(found[:1], found[1 : self.K + 1], None)
        room, length = (RUNS, SHORT) if len(z) > 1 else (1, SHORT if z.shape[1] <= 2 * SHORT else LONG)
        return Terms(*self._call(_of_single_scores, room, length, y_and_w, z).reshape(3, room, -1)[:, : len(z)])

    def second(self, z: np.ndarray, y_and_w: np.ndarray) -> Terms:
        """With each row's whole Hessian, as (K, K, rows)."""
        if self.room == 1:
            losses, slopes, curvatures = self.first(z, y_and_w)
            return Terms(losses, slopes, curvatures[None])
        K, room, found = self.K, self.room, self._call(_with_hessians, self.room, SHORT, y_and_w, z)
        return Terms(found[:1], found[1 : K + 1], found[room + 1 :].reshape(room, room, -1)[:K, :K])

    def bends(self, z: np.ndarray, y_and_w: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Each row's Hessian times its column of `along`."""
        if self.room == 1:
            return self.first(z, y_and_w).curvatures * along
        return self._call(_bends, self.room, self.longest, y_and_w, z, np.broadcast_to(along, z.shape))[: self.K]

    def _call(self, function: Callable, room: int, length: int, y_and_w: np.ndarray, *scores: np.ndarray) -> np.ndarray:
        """Each array that crosses to compiled code costs as much as a thousand rows, so all go as one."""
        if (key := (function, room, length, get_ident())) not in self._ready:
            packed = aligned((len(scores) * room + len(y_and_w), length), y_and_w.dtype)
            packed[:], packed[-len(y_and_w) :] = 0, y_and_w[:, :1]
            packed[self.K if self.room > 1 else room : room] = IMPOSSIBLE
            self._ready[key] = Compiler().program(function, self.static, self.hyper, packed), packed
        (program, packed), found = self._ready[key], []
        for start in range(0, y_and_w.shape[1], length):
            some = y_and_w[:, start : start + length]
            count = some.shape[1]
            packed[-len(some) :, :count] = some
            for place, each in enumerate(scores):
                packed[place * room : place * room + len(each), :count] = each[:, start : start + length]
            found.append(np.asarray(program(self.hyper, packed))[:, :count])
        return found[0] if len(found) == 1 else np.concatenate(found, axis=1)


def _slopes(
    model: Model, outputs: tuple, targets: tuple, hyper: Hyper, y_and_w: Array, z: Array
) -> tuple[Array, Array]:
    """w·∂loss/∂z, and each row's loss."""

    def weighted(z: Array) -> tuple[Array, Array]:
        losses = model.losses(z.T if outputs else z[0], y_and_w[:-1].T.reshape(-1, *targets), hyper)
        return jnp.sum(y_and_w[-1] * losses), losses

    return jax.grad(weighted, has_aux=True)(z)


def _of_single_scores(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    z, y_and_w = jnp.split(packed, [len(packed) - prod(targets) - 1])
    at = jax.vmap(partial(_slopes, model, outputs, targets, hyper, y_and_w))
    slopes, curvatures, losses = jax.jvp(at, (z[:, None],), (jnp.ones_like(z[:, None]),), has_aux=True)
    return jnp.concatenate([losses, slopes[:, 0], curvatures[:, 0]])


def _losses_and_slopes(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    z, y_and_w = jnp.split(packed, [prod(outputs)])
    slopes, losses = _slopes(model, outputs, targets, hyper, y_and_w, z)
    return jnp.concatenate([losses[None], slopes])


def _with_hessians(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    z, y_and_w = jnp.split(packed, [prod(outputs)])
    slopes, bend, losses = jax.linearize(partial(_slopes, model, outputs, targets, hyper, y_and_w), z, has_aux=True)
    hessians = jax.vmap(lambda unit: bend(jnp.broadcast_to(unit[:, None], z.shape)))(jnp.eye(len(z)))
    return jnp.concatenate([losses[None], slopes, hessians.reshape(len(z) ** 2, -1)])


def _bends(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    z, along, y_and_w = jnp.split(packed, [prod(outputs), 2 * prod(outputs)])
    return jax.jvp(partial(_slopes, model, outputs, targets, hyper, y_and_w), (z,), (along,), has_aux=True)[1]
