"""When a run stops, and what its status is.

Every status comes from `status`. Its evidence is `judge`'s for a run of the loop, which `diagnosis.confirmed` may then
find wanting, and a direct solver's own bound for any other.
"""

from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml.models.parts import Hyper
from jaxml.training.solver import SteppingSolver, Update, select
from jaxml.training.state import Clock, Data, Kept, Standing
from jaxml.training.whitening import whitened_gradient

RUNNING, STOPPED, BLOWN_UP = 0, 1, 2  # inside the loop
STATUSES = ("converged", "unconverged", "diverged")  # in a result, from best to worst
BLOW_UP = 1e6  # where a step grows with the gradient, a cost that has risen this many times is not coming back


def watch(
    solver: SteppingSolver, data: Data, clock: Clock, k: Array, before: Standing, update: Update, hyper: Hyper
) -> Standing:
    """One run's standing after round k. Once it has stopped nothing is noted, so it may go on moving harmlessly."""
    here, kept, running = update.accepted, before.kept, before.status == RUNNING

    def largest_entry() -> Array:
        """The gradient's size, as it would be on standardized features. It is found only where it may be read."""
        gradient = jax.tree.leaves(whitened_gradient(data.whitening, here.gradient, hyper["l2"]))
        return reduce(jnp.maximum, (jnp.abs(leaf).max(initial=0) for leaf in gradient))

    gradient_norm = lax.cond(clock.reads_gradient(k), largest_entry, lambda: jnp.full_like(kept.gradient_norm, jnp.inf))

    # Progress is measured against the start: the model's own, which is already noted if the run was given an `init`.
    # A start at the optimum has a gradient of rounding errors, and a target far from zero a huge one, so it is bounded.
    floor = jnp.sqrt(jnp.abs(here.cost)) * jnp.finfo(here.cost.dtype).eps ** 0.35
    first_norm = jnp.maximum(jnp.minimum(gradient_norm, data.gradient_cap), floor)
    start_norm = jnp.where((k == 0) & (before.start_gradient_norm == 0), first_norm, before.start_gradient_norm)
    start_cost = jnp.where(k == 0, jnp.maximum(before.start_cost, here.cost), before.start_cost)

    blown_up = ~jnp.isfinite(here.cost) | (solver.step_grows_with_gradient & _has_risen(here.cost, start_cost, BLOW_UP))
    keep = running
    if here.validation_loss is not None:  # with patience, a run keeps its best round and not its last
        keep &= (clock.patience == 0) | (k == 0) | blown_up | (here.validation_loss < kept.validation_loss)
    kept = select(keep, Kept(here.params, here.cost, here.validation_loss, gradient_norm, k), kept)

    done = (k >= clock.last_round) | update.stuck
    done |= (clock.tolerance >= 0) & (gradient_norm <= clock.tolerance * start_norm)
    done |= (clock.patience > 0) & (k - kept.round >= clock.patience)
    now = jnp.where(blown_up, BLOWN_UP, jnp.where(done, STOPPED, RUNNING)).astype(before.status.dtype)
    now, last_round = select(running, (now, k), (before.status, before.last_round))
    return Standing(kept, now, last_round, start_cost, start_norm)


def judge(standing: Standing, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """At the end: which runs have diverged, and which have a gradient under `threshold` times its start."""
    with np.errstate(all="ignore"):
        # A run that ends at over twice its starting cost has failed too, even if it never overflowed.
        diverged = (standing.status == BLOWN_UP) | _has_risen(standing.kept.cost, standing.start_cost, 1)
        return diverged, standing.kept.gradient_norm <= threshold * standing.start_gradient_norm


def status(diverged: np.ndarray, at_optimum: np.ndarray) -> np.ndarray:
    return np.array(STATUSES)[np.where(diverged, 2, ~at_optimum)]


def status_over_folds(statuses: np.ndarray) -> np.ndarray:
    """From (folds, runs): a run diverged if it did on any fold, and converged if it did on all."""
    return status((statuses == "diverged").any(axis=0), (statuses == "converged").all(axis=0))


def _has_risen(cost: Any, start: Any, times: float) -> Any:
    """Whether a cost is above its start by more than `times` the start's size, or by `times` if that is zero."""
    return cost - start > times * (abs(start) + (start == 0))
