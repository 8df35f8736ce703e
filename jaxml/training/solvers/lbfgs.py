"""L-BFGS with one evaluation a step: optax gives the direction, and the line search is spread over steps.

optax's own line search is an inner loop, in which every run of a batch would wait for the slowest. Here a run whose
trial point is turned down stays where it is, and tries another length while the others move on.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.models import Model
from jaxml.models.parts import Hyper, Params
from jaxml.models.structure import CONVEX
from jaxml.training.solver import DETERMINISTIC, Context, Evaluation, SteppingSolver, Update, select
from jaxml.training.whitening import unwhitened_step, whitened_gradient

DECREASE, CURVATURE = 1e-4, 0.9  # the usual constants of the weak Wolfe conditions
MAX_TRIALS = 25
MEMORY = 10


class Search(NamedTuple):
    """The line from the last accepted point. The position, direction and pairs are in whitened coordinates."""

    start: Evaluation
    position: Params
    direction: Params
    slope: Array  # of the cost along the line, at its start
    length: Array  # being tried
    short: Array  # the longest length found too short
    long: Array  # the shortest length found too long
    trials: Array
    pairs: Any


@dataclass(frozen=True)
class LBFGS(SteppingSolver):
    name = "lbfgs"
    needs = frozenset({DETERMINISTIC})
    copies = 2 * MEMORY + 8
    decorrelates = True

    def default_steps(self, model: Model) -> int:
        return 5000 if CONVEX in model.structure else 1000

    def default_tolerance(self, model: Model, dtype: np.dtype) -> float:
        if CONVEX not in model.structure:
            return self.converged_below(dtype)
        return 1e-9 if dtype == np.float64 else 1e-5

    def init(self, like: Evaluation, hyper: Hyper) -> Search:
        zero, zeros = jnp.zeros_like(like.cost), jax.tree.map(jnp.zeros_like, like.params)
        return Search(like, zeros, zeros, zero, zero, zero, zero, jnp.int32(0), _directions().init(zeros))

    def update(self, here: Evaluation, state: Search, hyper: Hyper, context: Context) -> Update:
        gradient = whitened_gradient(context.whitening, here.gradient, hyper["l2"])
        slope, rise = _dot(gradient, state.direction), here.cost - state.start.cost
        # Near the optimum the cost stops resolving a decrease, but the slope still shows one.
        within_rounding = rise <= 100 * jnp.finfo(rise.dtype).eps * jnp.abs(here.cost)
        fell = (rise <= DECREASE * state.length * state.slope) | (within_rounding & (slope <= -0.8 * state.slope))
        fell &= jnp.isfinite(slope) & jnp.isfinite(rise)
        accepted = (fell & (slope >= CURVATURE * state.slope)) | (context.step == 0)

        search = select(accepted, _new_line(here, gradient, state), _new_length(state, fell, rise))
        step = unwhitened_step(context.whitening, search.direction, hyper["l2"])
        stuck = (search.trials >= MAX_TRIALS) | ~(search.slope < 0)
        return Update(search.start, _along(search.start.params, step, search.length), search, stuck)


def _new_line(here: Evaluation, gradient: Params, old: Search) -> Search:
    position = _along(old.position, old.direction, old.length)
    ascent, pairs = _directions().update(gradient, old.pairs, position)
    pairs = jax.tree.map(lambda new, like: new.astype(like.dtype), pairs, old.pairs)
    direction = jax.tree.map(lambda leaf: -leaf.astype(here.cost.dtype), ascent)
    one = jnp.ones_like(here.cost)
    return Search(
        here, position, direction, _dot(gradient, direction), one, 0 * one, jnp.inf * one, 0 * old.trials, pairs
    )


def _new_length(old: Search, too_short: Array, rise: Array) -> Search:
    """Lengthen until the minimum is bracketed, shorten towards a parabola's minimum, then bisect."""
    short, long = jnp.where(too_short, old.length, old.short), jnp.where(too_short, old.long, old.length)
    parabola = old.slope * old.length / (2 * (old.slope * old.length - rise))
    shortened = old.length * jnp.clip(jnp.nan_to_num(parabola), 0.05, 0.5)
    length = jnp.where(jnp.isinf(long), 8 * old.length, jnp.where(short == 0, shortened, (short + long) / 2))
    return old._replace(length=length, short=short, long=long, trials=old.trials + 1)


def _directions() -> Any:
    import optax

    return optax.scale_by_lbfgs(MEMORY)


def _dot(first: Params, second: Params) -> Any:
    return sum(jax.tree.leaves(jax.tree.map(jnp.vdot, first, second)))


def _along(start: Params, direction: Params, length: Array) -> Params:
    return jax.tree.map(lambda at, towards: at + length * towards, start, direction)
