"""The training loop: what one step does, and how steps follow each other.

Everything here is traced and compiled. It works on a batch of runs at once, one for each learning rate, λ and so on.
Those settings are arguments, so new values never recompile.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, vmap

from jaxml.models import Model
from jaxml.models.parts import Hyper, Params
from jaxml.training.solver import Context, Descent, Evaluation, Update
from jaxml.training.state import Batches, Clock, Data, Program, Runs, Trace
from jaxml.training.stopping import RUNNING, watch


def evaluate(model: Model, params: Params, hyper: Hyper, rows: Any, m: Any, key: Any = None) -> tuple[Array, Params]:
    """J and ∇J of every run. The runs differ in their parameters and settings, and share the rows.

    A backend may put a faster version in `Program.evaluate`, which gives the same numbers.
    """
    return vmap(jax.value_and_grad(model.objective), in_axes=(0, 0, None, None, None))(params, hyper, rows, m, key)


@dataclass(frozen=True)
class GradientDescent(Descent):
    """The course's algorithm, for one run. Every other solver that takes steps has an `update` like this one."""

    name = "gd"
    step_grows_with_gradient = True  # so too large a rate blows up
    follows_gradient = True  # so the stable rate applies
    entry_by_entry = True  # so a GPU kernel may hold each parameter in a register

    def update(self, here: Evaluation, state: Any, hyper: Hyper, context: Context) -> Update:
        """θ := θ − α·∇J."""
        alpha = hyper["learning_rate"]
        params = jax.tree.map(lambda theta, gradient: theta - alpha * gradient, here.params, here.gradient)
        return Update(accepted=here, params=params, state=state)  # `here` is recorded, and `params` is evaluated next


def step(program: Program, runs: Runs, data: Data, number: Array, clock: Clock, key: Any = None) -> Update:
    """One step of every run: find the cost and its gradient, and let the solver update the parameters."""
    objective = partial(program.evaluate, program.model, rows=data.rows, m=data.m, key=key)
    cost, gradient = objective(runs.params, runs.hyper)
    here = Evaluation(runs.params, cost, gradient, program.validation_loss(runs, data))
    hyper = program.scheduled(runs.hyper, number, clock.steps)  # a schedule multiplies the learning rate
    update = partial(program.solver.update, context=Context(number, data.whitening, objective, data.m))
    return vmap(update)(here, runs.solver_state, hyper)


def one_round(program: Program, runs: Runs, data: Data, clock: Clock, batches: Batches | None, k: Array) -> Update:
    """Round k is one step on all the rows or, with mini-batches, a look at all the rows and a step for each batch.

    A model with dropout always has batches, if only one of all the rows, since only they bring a random key.
    """
    on_all_rows = partial(step, program, runs, data, k, clock)
    if batches is None:
        return on_all_rows()

    def on_batch(i: Array, runs: Runs) -> Runs:
        number = k * batches.count + i
        batch = program.batch(data, batches.numbers(k - clock.first, i), batches.rows)
        return moved(runs, step(program, runs, batch, number, clock, batches.key_for(number)))

    here = program.look(lambda: on_all_rows().accepted, clock.reads_gradient(k))  # its step is not taken
    steps_left = clock.steps - k * batches.count
    after = program.repeat(on_batch, runs, jnp.minimum(batches.count, steps_left), most=batches.order.shape[1])
    return Update(here, after.params, after.solver_state, stuck=jnp.zeros(len(here.cost), bool))


def moved(runs: Runs, update: Update) -> Runs:
    return runs._replace(params=update.params, solver_state=update.state)


def chunk(program: Program, runs: Runs, data: Data, clock: Clock, batches: Batches | None) -> tuple[Runs, Trace]:
    """Take the rounds from clock.first up to clock.end, or until every run has stopped, and record their costs.

    Round k finds the cost after k steps, so 100 steps take 101 rounds. The host trims a stopped run's history.
    """

    def unfinished(carry: tuple[Array, Runs, Trace]) -> Array:
        k, runs, _ = carry
        return (k < clock.end) & (runs.standing.status == RUNNING).any()

    def advance(carry: tuple[Array, Runs, Trace]) -> tuple[Array, Runs, Trace]:
        k, runs, history = carry
        update = one_round(program, runs, data, clock, batches, k)
        standing = vmap(partial(watch, program.solver, data, clock, k))(runs.standing, update, runs.hyper)
        record = partial(lax.dynamic_update_index_in_dim, index=k - clock.first, axis=0)
        history = jax.tree.map(record, history, program.trace(update.accepted))
        return k + 1, moved(runs, update)._replace(standing=standing), history

    empty = jax.tree.map(lambda a: jnp.zeros((program.capacity, *a.shape), a.dtype), program.trace(runs.standing.kept))
    return lax.while_loop(unfinished, advance, (clock.first, runs, empty))[1:]
