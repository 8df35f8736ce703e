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

    losses: np.ndarray  # (1, rows)
    slopes: np.ndarray  # w·∂loss/∂z, shaped as z is
    curvatures: Any  # w·∂²loss/∂z², or None where it was not found


class Totals(NamedTuple):
    """Over the rows of a block, with an entry for each run."""

    least_share: np.ndarray  # of any row's curvature, in the one that it was compared with
    curvature: np.ndarray
    loss: np.ndarray
    slope: np.ndarray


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
        """With one score a row, the curvatures cost little more."""
        if self.room > 1:
            found = self._call(_losses_and_slopes, self.longest, y_and_w, z)
            return Terms(found[:1], found[1 : self.K + 1], None)
        length = SHORT if z.shape[1] <= 2 * SHORT else LONG
        return Terms(*self._call(_of_single_scores, length, y_and_w, z)[:, None])

    def of_runs(self, z: np.ndarray, y_and_w: np.ndarray, compared: np.ndarray | float) -> tuple[np.ndarray, Totals]:
        """The slopes and totals where a row has one score: up to one run on `LONG` rows, or `RUNS` on `SHORT`."""
        (runs, count), (room, length) = z.shape, (RUNS, SHORT) if len(z) > 1 else (1, LONG)
        program, packed = self._prepared(_of_runs, room + 1, length, y_and_w)
        packed[:runs, :count], packed[room, :count], packed[room + 1 :, :count] = z, compared, y_and_w
        packed[room, count:] = packed[-1, count:] = 0
        slopes, totals = map(np.asarray, program(self.hyper, packed))
        return slopes[:runs, :count], Totals(*totals[:, :runs])

    def second(self, z: np.ndarray, y_and_w: np.ndarray) -> Terms:
        """With each row's whole Hessian, as (K, K, rows)."""
        if self.room == 1:
            losses, slopes, curvatures = self.first(z, y_and_w)
            return Terms(losses, slopes, curvatures[None])
        K, room, found = self.K, self.room, self._call(with_hessians, SHORT, y_and_w, z)
        return Terms(found[:1], found[1 : K + 1], found[room + 1 :].reshape(room, room, -1)[:K, :K])

    def bends(self, z: np.ndarray, y_and_w: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Each row's Hessian times its column of `along`."""
        if self.room == 1:
            return self.first(z, y_and_w).curvatures * along
        return self._call(_bends, self.longest, y_and_w, z, np.broadcast_to(along, z.shape))[: self.K]

    def _prepared(self, function: Callable, scores: int, length: int, y_and_w: np.ndarray) -> tuple[Any, np.ndarray]:
        """A program and its argument. Each array that crosses to it costs as much as a thousand rows, so one does."""
        if (key := (function, scores, length, get_ident())) not in self._ready:
            packed = aligned((scores + len(y_and_w), length), y_and_w.dtype)
            packed[:], packed[scores:], packed[self.K : self.room] = 0, y_and_w[:, :1], IMPOSSIBLE
            self._ready[key] = Compiler().program(function, self.static, self.hyper, packed), packed
        return self._ready[key]

    def _call(self, function: Callable, length: int, y_and_w: np.ndarray, *scores: np.ndarray) -> np.ndarray:
        room, found = self.room, []
        program, packed = self._prepared(function, len(scores) * room, length, y_and_w)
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


def _single_terms(
    model: Model, outputs: tuple, targets: tuple, hyper: Hyper, z: Array, y_and_w: Array
) -> tuple[Array, Array, Array]:
    """The losses, slopes and curvatures for scores that are (runs, rows)."""
    at = jax.vmap(partial(_slopes, model, outputs, targets, hyper, y_and_w))
    slopes, curvatures, losses = jax.jvp(at, (z[:, None],), (jnp.ones_like(z[:, None]),), has_aux=True)
    return losses, slopes[:, 0], curvatures[:, 0]


def _of_single_scores(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    return jnp.concatenate(_single_terms(model, outputs, targets, hyper, packed[:1], packed[1:]))


def _of_runs(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> tuple[Array, Array]:
    """Past a block's last row, the weights are zero and the scores may be anything."""
    runs = len(packed) - prod(targets) - 2
    z, compared, y_and_w = jnp.split(packed, [runs, runs + 1])
    w = y_and_w[-1:]
    losses, slopes, curvatures = _single_terms(model, outputs, targets, hyper, z, y_and_w)
    sums = [jnp.where(w > 0, each, 0).sum(axis=1) for each in (curvatures, w * losses, slopes)]
    shares = jnp.where(compared > 0, curvatures * (1 / compared), jnp.inf)
    # XLA vectorizes only a minimum of integers. The bits of positive numbers are in their order, and above the rest.
    least = shares.view(np.int64).min(axis=1).view(np.float64)
    return slopes, jnp.stack([least, *sums])


def _losses_and_slopes(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    z, y_and_w = jnp.split(packed, [prod(outputs)])
    slopes, losses = _slopes(model, outputs, targets, hyper, y_and_w, z)
    return jnp.concatenate([losses[None], slopes])


def with_hessians(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    z, y_and_w = jnp.split(packed, [prod(outputs)])
    slopes, bend, losses = jax.linearize(partial(_slopes, model, outputs, targets, hyper, y_and_w), z, has_aux=True)
    hessians = jax.vmap(lambda unit: bend(jnp.broadcast_to(unit[:, None], z.shape)))(jnp.eye(len(z)))
    return jnp.concatenate([losses[None], slopes, hessians.reshape(len(z) ** 2, -1)])


def _bends(model: Model, outputs: tuple, targets: tuple, hyper: Hyper, packed: Array) -> Array:
    z, along, y_and_w = jnp.split(packed, [prod(outputs), 2 * prod(outputs)])
    return jax.jvp(partial(_slopes, model, outputs, targets, hyper, y_and_w), (z,), (along,), has_aux=True)[1]
