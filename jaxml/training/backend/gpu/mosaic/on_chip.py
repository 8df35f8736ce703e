"""The whole descent in one kernel: each run gets a block of 128 threads, which keep all the rows in registers.

The kernel writes down each round's point and sums. The plain loop's own code then forms the costs and watches them.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.pallas import mosaic_gpu as mg

from jaxml.models import Model
from jaxml.models.parts import form_cost
from jaxml.training.backend.blocks import padded
from jaxml.training.backend.evaluate import Sums
from jaxml.training.backend.gpu.burst import rounds_of, watched
from jaxml.training.backend.gpu.mosaic.slopes import weighted
from jaxml.training.backend.gpu.plan import ON_CHIP_COLUMNS, ON_CHIP_ROWS
from jaxml.training.backend.plan import round_up
from jaxml.training.solver import Context, Evaluation, SteppingSolver
from jaxml.training.state import Clock, Data, Program, Runs, Trace

TILE = mg.Layout.WGMMA
FEW_PARAMS = 4  # each costs a sum across the threads of its own, which up to here beats a tile


class ByColumn:
    """A thread has a row, and each parameter is a scalar."""

    def __init__(self, columns: Any, y: Any, w: Any) -> None:
        self.columns, self.y, self.w = [columns[j] for j in range(columns.shape[0])], y[...], w[...]

    def read(self, ref: Any, *index: Any) -> list[Array]:
        return [ref[*index, j] for j in range(len(self.columns))]

    def write(self, vector: list[Array], ref: Any, *index: Any) -> None:
        for j, entry in enumerate(vector):
            ref[*index, j] = entry

    def scores(self, theta: list[Array]) -> Any:
        first, *rest = (entry * column for entry, column in zip(theta, self.columns, strict=True))
        return sum(rest, first)

    def gradient(self, slope: Array) -> list[Array]:
        return [jnp.sum(slope * column) for column in self.columns]


class ByTile:
    """X is one tile across the threads, and θ one vector."""

    def __init__(self, X: Any, y: Any, w: Any) -> None:
        self.X = mg.load(X, layout=TILE, optimized=False)
        self.y, self.w = (mg.load(ref, layout=TILE.reduce(1), optimized=False) for ref in (y, w))

    def read(self, ref: Any, *index: Any) -> Array:
        return mg.load(ref.at[index] if index else ref, layout=TILE.reduce(0), optimized=False)

    def write(self, vector: Array, ref: Any, *index: Any) -> None:
        mg.store(ref.at[index], vector, optimized=False)  # a plain store must fill whole cache lines

    def scores(self, theta: Array) -> Array:
        return jnp.sum(self.X * lax.broadcast_in_dim(theta, self.X.shape, (1,)), axis=1)

    def gradient(self, slope: Array) -> Array:
        return jnp.sum(self.X * lax.broadcast_in_dim(slope, self.X.shape, (0,)), axis=0)


def chunk(program: Program, state: Runs, data: Data, clock: Clock, batches: Any) -> tuple[Runs, Trace]:
    """As `loop.chunk`, for one score a row, the course's penalty, and gradient descent with or without momentum."""

    def evaluation(points: Array, totals: Sums) -> Evaluation:
        return Evaluation(points, *program.evaluate(program.model, points, state.hyper, totals, data.m), None)

    (params, solver_state), points, totals = _descend(program, state, data, clock)
    found = jax.vmap(evaluation, 1)(points, totals)
    stuck = jnp.zeros(found.cost.shape, bool)
    return watched(program, state._replace(params=params, solver_state=solver_state), data, clock, found, stuck)


def _descend(program: Program, state: Runs, data: Data, clock: Clock) -> tuple[tuple, Array, Sums]:
    """Where the runs end, and their points and sums as (runs, rounds, ...). Rounds from `clock.end` on are garbage."""
    (runs, params), dtype = state.params.shape, state.params.dtype
    # A tile repeats each row's loss in four threads, so with many rows it takes more registers than columns do.
    by_column = params <= (FEW_PARAMS if data.rows.rows.y.size <= ON_CHIP_ROWS else ON_CHIP_COLUMNS)
    columns = params if by_column else round_up(params, ON_CHIP_COLUMNS)

    def widened(array: Array) -> Array:
        return jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, columns - params)])

    def empty(*shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((runs, *shape), dtype)

    X, y, w = padded(data.rows.rows, round_up(data.rows.rows.y.size, ON_CHIP_ROWS))
    X = widened(X)
    vectors, structure = jax.tree.flatten((state.params, state.solver_state))
    # The penalty is a weighted sum of squares, so its gradient at θ is θ times its gradient at 1.
    penalized = jax.grad(program.model.penalty)(jnp.ones(params, dtype))
    schedule = jax.vmap(lambda k: jnp.asarray(program.schedule(k, clock.steps), dtype))(rounds_of(program, clock))
    path = empty(program.capacity, columns)
    kernel = mg.kernel(
        partial(_body, program.model, program.solver, list(state.hyper), ByColumn if by_column else ByTile, structure),
        out_type=(empty(len(vectors), columns), path, empty(program.capacity), path),
        grid=(runs,),
        grid_names=("run",),
    )
    ends, points, losses, gradients = kernel(
        *(X.T if by_column else X, y, w),
        widened(penalized),
        widened(jnp.stack(vectors, axis=1)),
        jnp.stack([*state.hyper.values(), jnp.broadcast_to(data.m, runs)], axis=1),
        schedule,
        (clock.end - clock.first)[None],
    )
    end = jax.tree.unflatten(structure, jnp.unstack(ends[..., :params], axis=1))
    return end, points[..., :params], Sums(losses, gradients[..., :params])


def _body(model: Model, solver: SteppingSolver, names: list[str], layout: Any, structure: Any, *refs: Any) -> None:
    X, y, w, penalized, starts, settings, schedule, count, ends, points, losses, gradients = refs
    run, rows = lax.axis_index("run"), layout(X, y, w)
    hyper, weight = {name: settings[run, i] for i, name in enumerate(names)}, settings[run, len(names)]
    penalized = rows.read(penalized)

    def one_round(i: Array, vectors: list) -> list:
        theta, memory = structure.unflatten(vectors)
        scheduled = hyper | {"learning_rate": hyper["learning_rate"] * schedule[i]}
        loss, slope = weighted(model, rows.scores(theta), rows.y, rows.w)
        losses[run, i], total = jnp.sum(loss), rows.gradient(slope)
        rows.write(theta, points, run, i)
        rows.write(total, gradients, run, i)
        gradient = jax.tree.map(lambda g, p, t: form_cost(g, p * t, hyper["l2"], weight), total, penalized, theta)
        unread: Any = None  # a solver that moves entry by entry needs neither the cost nor a way to evaluate it
        here, context = Evaluation(theta, unread, gradient, None), Context(i, None, unread, weight)
        update = solver.update(here, memory, scheduled, context)
        return structure.flatten_up_to((update.params, update.state))

    vectors = [rows.read(starts, run, i) for i in range(structure.num_leaves)]
    for i, vector in enumerate(lax.fori_loop(jnp.int32(0), count[0], one_round, vectors)):
        rows.write(vector, ends, run, i)
