"""The records that the loop passes around. docs/architecture.md defines run, round, chunk and batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxml.models import Model
from jaxml.models.parts import Hyper, Numbers, Params
from jaxml.training.rows import Rows
from jaxml.training.schedules import Schedule
from jaxml.training.solver import Evaluation, SteppingSolver, select
from jaxml.training.whitening import Whitening


class Kept(NamedTuple):
    """What a run would return if it ended now."""

    params: Params
    cost: Numbers
    validation_loss: Numbers
    gradient_norm: Numbers
    round: Numbers


class Standing(NamedTuple):
    """How a run is doing."""

    kept: Kept
    status: Numbers
    last_round: Numbers
    start_cost: Numbers  # divergence is measured against this
    start_gradient_norm: Numbers  # and convergence against this


class Runs(NamedTuple):
    """Every array in here has a leading axis of runs."""

    hyper: Hyper
    params: Params
    solver_state: Any
    standing: Standing


class Data(NamedTuple):
    """What all runs share. A backend lays the rows out as its `evaluate` wants them."""

    rows: Any
    validation: Any
    m: Numbers  # the sum of the rows' weights
    validation_m: Numbers
    whitening: Whitening | None
    gradient_cap: Numbers  # the most that a starting gradient may count for


class Clock(NamedTuple):
    first: Numbers  # the rounds of this chunk are first, ..., end − 1
    end: Numbers
    steps: Numbers  # of the whole run
    last_round: Numbers  # the round that evaluates the parameters after those steps
    tolerance: Numbers  # negative for none
    patience: Numbers  # 0 for none
    is_judged: Numbers  # 1 if the gradient's size is wanted at this chunk's end, which costs mini-batches a pass

    def reads_gradient(self, k: Array) -> Array:
        """Whether a run may end, or be saved, on the gradient's size in this round."""
        return (k == 0) | ((k == self.end - 1) & (self.is_judged > 0)) | (self.tolerance >= 0) | (self.patience > 0)


class Batches(NamedTuple):
    """Where `count` is not compiled in, the epochs follow each other along the second axis of `order`."""

    order: Numbers  # (epochs, batches, batch size) row numbers; −1 fills an epoch's last batch
    count: Numbers  # of the batches in an epoch
    rows: Numbers  # how many there are in all
    seed: Numbers  # None unless the model draws random numbers

    def numbers(self, epoch: Array, i: Array) -> Array:
        """The rows in batch i of one of this chunk's epochs."""
        return self.order.reshape(-1, self.order.shape[-1])[epoch * self.count + i]

    def key_for(self, step: Array) -> Array | None:
        """It depends on the seed and the step alone, so a run is the same in any sweep and after any resumption."""
        return None if self.seed is None else jax.random.fold_in(jax.random.key(self.seed), step)


class Trace(NamedTuple):
    """What a round adds to the history."""

    cost: Numbers
    validation_loss: Numbers
    params: Params


@dataclass(frozen=True)
class Program:
    """Everything that a compiled chunk depends on, apart from shapes."""

    model: Model
    solver: SteppingSolver
    schedule: Schedule
    evaluate: Callable[..., tuple[Array, Params]]
    capacity: int  # the most rounds in a chunk
    keep_params: bool = False
    row_axis: str | None = None  # the mesh axis over which the rows are split
    unroll: int = 0  # rounds to a turn of loops whose lengths are fixed; 0 lets a loop end when it is done

    def scheduled(self, hyper: Hyper, step: Array, steps: Array) -> Hyper:
        if "learning_rate" not in hyper:
            return hyper
        rate = hyper["learning_rate"]
        return {**hyper, "learning_rate": rate * jnp.asarray(self.schedule(step, steps), rate.dtype)}

    def validation_loss(self, runs: Runs, data: Data) -> Array | None:
        """The cost on the validation rows with no penalty. XLA drops the gradient, which nothing reads."""
        if data.validation is None:
            return None
        hyper = {**runs.hyper, "l2": jnp.zeros_like(runs.hyper["l2"])}
        return self.evaluate(self.model, runs.params, hyper, data.validation, data.validation_m)[0]

    def batch(self, data: Data, numbers: Array, rows: Array) -> Data:
        """The data with only some of its rows, whose weights are scaled up to stand for all of them."""
        X, y, w = data.rows if isinstance(data.rows, Rows) else data.rows.joined()
        share = rows.astype(w.dtype) / (numbers >= 0).sum().astype(w.dtype)
        numbers = numbers if self.row_axis is None else numbers - lax.axis_index(self.row_axis) * len(y)
        here = (numbers >= 0) & (numbers < len(y))
        numbers = jnp.where(here, numbers, 0)
        X, y, w = (part.at[numbers].get(mode="promise_in_bounds", wrap_negative_indices=False) for part in (X, y, w))
        return data._replace(rows=Rows(X, y, jnp.where(here, share * w, 0)), validation=None)

    def look(self, evaluation: Callable[[], Evaluation], with_gradient: Array) -> Evaluation:
        """The evaluation, of which XLA finds only the cost where that is enough. A burst may not branch."""
        return evaluation() if self.unroll else lax.cond(with_gradient, evaluation, lambda: evaluation().bare())

    def repeat(self, body: Callable[[Array, Runs], Runs], runs: Runs, count: Array, most: int) -> Runs:
        """runs = body(i, runs) for each i below `count`, which is at most `most`."""

        def moving(i: Array, now: tuple) -> tuple:
            return tuple(body(i, runs._replace(params=now[0], solver_state=now[1])))[1:3]

        now: tuple = runs.params, runs.solver_state
        if self.unroll:
            each = jnp.arange(most, dtype=jnp.int32)
            now = lax.scan(lambda now, i: (select(i < count, moving(i, now), now), None), now, each)[0]
        else:
            now = lax.fori_loop(jnp.int32(0), count, moving, now)
        return runs._replace(params=now[0], solver_state=now[1])

    def trace(self, at: Evaluation | Kept) -> Trace:
        return Trace(at.cost, at.validation_loss, at.params if self.keep_params else None)
