"""The loop as a GPU wants it: a fixed number of rounds, which are watched afterwards.

XLA asks the host about every branch, and every turn of a loop whose length it does not know, so a burst has neither.
A run's path does not depend on `stopping.watch`, which can therefore look at all of a burst's rounds at once.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxml.models.parts import Hyper
from jaxml.training import loop
from jaxml.training.solver import Evaluation, Update, select
from jaxml.training.state import Batches, Clock, Data, Program, Runs, Standing, Trace
from jaxml.training.stopping import RUNNING, watch


def burst(program: Program, runs: Runs, data: Data, clock: Clock, batches: Batches | None) -> tuple[Runs, Trace]:
    """As `loop.chunk`, but it always takes `capacity` rounds, and ignores those from `clock.end` on."""

    def one_round(now: tuple, k: Array) -> tuple[tuple, tuple]:
        update = loop.one_round(program, runs._replace(params=now[0], solver_state=now[1]), data, clock, batches, k)
        return select(k < clock.end, (update.params, update.state), now), (update.accepted, update.stuck)

    now = runs.params, runs.solver_state
    (params, state), found = lax.scan(one_round, now, rounds_of(program, clock), unroll=program.unroll)
    return watched(program, runs._replace(params=params, solver_state=state), data, clock, *found)


def rounds_of(program: Program, clock: Clock) -> Array:
    return clock.first + jnp.arange(program.capacity, dtype=jnp.int32)


def watched(
    program: Program, runs: Runs, data: Data, clock: Clock, found: Evaluation, stuck: Array
) -> tuple[Runs, Trace]:
    """The runs once every round has been watched. `found` and `stuck` are (rounds, runs, ...)."""

    def one_run(standing: Standing, hyper: Hyper, rounds: tuple) -> Standing:
        def note(standing: Standing, one: tuple) -> Standing:
            k, here, stuck = one
            noted = watch(program.solver, data, clock, k, standing, Update(here, None, None, stuck), hyper)
            return select(k < clock.end, noted, standing)

        def nth(index: Any) -> tuple:
            return jax.tree.map(lambda leaf: leaf[index], rounds)

        if found.validation_loss is not None:  # patience compares each round with the best before it
            return lax.scan(lambda standing, one: (note(standing, one), None), standing, rounds)[0]
        # The first round sets what the others are measured against. After it, only the last one leaves a mark.
        standing = note(standing, nth(0))
        ends = (jax.vmap(partial(note, standing))(rounds).status != RUNNING) | (rounds[0] >= clock.end - 1)
        return note(standing, nth(ends.argmax()))

    # With a k for each run, the one branch in `watch` becomes a select.
    k = jnp.broadcast_to(rounds_of(program, clock)[:, None], stuck.shape)
    standing = jax.vmap(one_run, (0, 0, 1))(runs.standing, runs.hyper, (k, found, stuck))
    return runs._replace(standing=standing), program.trace(found)
