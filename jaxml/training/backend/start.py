"""What the loop is given before its first round: the shapes to plan for, the shared data, the program and the runs."""

from functools import partial
from math import ceil
from typing import Any

import jax
import numpy as np

from jaxml.compiling.identity import describe
from jaxml.errors import InputError
from jaxml.models.params import with_features
from jaxml.models.parts import Params
from jaxml.models.structure import QUADRATIC, RIDGE
from jaxml.precision import full_precision
from jaxml.training.backend.backend import fresh_state
from jaxml.training.backend.blocks import model_for
from jaxml.training.backend.evaluate import Evaluator
from jaxml.training.backend.plan import Shapes
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.solver import Evaluation, SteppingSolver
from jaxml.training.state import Data, Kept, Program, Runs, Standing
from jaxml.training.stopping import RUNNING
from jaxml.training.whitening import whitening_for

MAX_STATE = 500_000_000  # numbers held for all runs: their parameters and their solver's state
_state_shapes: dict[tuple, Any] = {}


def shapes_of(data: TrainingData, grid: Grid, tolerance: float | None) -> Shapes:
    model, solver, values = data.given_model, grid.solver, grid.values()
    assert isinstance(solver, SteppingSolver)
    leaves, runs, m = jax.tree.leaves(data.first_start), len(grid), len(data.rows)
    params = sum(leaf.size for leaf in leaves)
    if runs * params * solver.copies > MAX_STATE:
        raise InputError(
            f"{runs:,} runs of {params:,} parameters need {runs * params * solver.copies:,} numbers of state, and the "
            f"limit is {MAX_STATE:,}. Use fewer runs or a smaller model."
        )
    # A random model's steps are apart from its recorded costs, as those on mini-batches are.
    batch_size = grid.batch_size if grid.batch_size and grid.batch_size < m else m if model.is_random(values) else None
    linear = model.has_linear_scores and not data.is_sparse
    is_table = data.rows.X.ndim == 2 and not data.is_sparse
    one_vector = [leaf.ndim for leaf in leaves] == [1] and not model.hyper
    held = data.validation
    tables = data.rows if batch_size else data.fewest_rows, None if held is None else held.fewest_rows
    return Shapes(
        m if batch_size else len(data.fewest_rows),
        data.rows.width,
        params,
        runs // len(np.unique(values["seed"])) if batch_size else runs,
        data.dtype.itemsize,
        batch_size,
        recorded=2 + (params if data.options.keep_params else 0),
        own_optimizer=solver.evaluates_cost,
        stops_early=tolerance is not None or grid.patience is not None,
        steps=grid.steps if tolerance is None else 0,
        linear=linear,
        descent=one_vector and solver.entry_by_entry and batch_size is None,
        default_penalty_no_validation=data.validation is None and RIDGE in model.structure,
        takes_zero_columns=model.ignores_zero_columns and is_table and not solver.evaluates_cost,
        # A convolution uses its weights again at each pixel, and is slow under vmap, so its runs go one at a time.
        scores=params if any(leaf.ndim > 2 for leaf in leaves) else ceil(params / (data.features + 1)),
        has_tolerance=tolerance is not None,
        table_numbers=sum(len(rows) * (rows.width + 1) + rows.y.size for rows in tables if rows is not None),
    )


def shared_data(data: TrainingData, solver: SteppingSolver, in_batches: bool, columns: int) -> Data:
    """With its rows as they are held, for a backend to lay out."""
    model, summary, held, number = data.given_model, data.summary, data.validation, data.dtype.type
    whitening = None
    if model.has_linear_scores:
        root = data.root if solver.decorrelates and data.has_cheap_root else None
        whitening = whitening_for(summary, root, model.rules.curvature, data.dtype).filled_to(columns)
    # A target far from zero makes the first gradient huge, and says nothing about how well its spread is fitted.
    spread_of_y = QUADRATIC in model.structure and summary.varies[data.features :].any()
    return Data(
        data.rows if in_batches else data.fewest_rows,
        None if held is None else held.fewest_rows,
        number(data.weight),
        number(1 if held is None else held.weight),
        whitening,
        number(summary.deviation[data.features :].max() if spread_of_y else np.inf),
    )


def starts(data: TrainingData, seeds: np.ndarray, init: Params, columns: int) -> Params:
    """Each run's first parameters."""
    distinct, which = np.unique(seeds, return_inverse=True)
    each = [data.start(int(seed), init) for seed in distinct]
    if columns:
        each = [with_features(params, columns) for params in each]
    return jax.tree.map(lambda *leaves: np.stack(leaves).astype(data.dtype)[which], *each)


def program_and_runs(
    data: TrainingData, grid: Grid, values: dict[str, np.ndarray], columns: int
) -> tuple[Program, Runs]:
    """The solver's state is zeros of the right shapes. Compiled code makes the real one, in round 0."""

    def each(value: float, dtype: Any = data.dtype) -> np.ndarray:
        return np.full(len(grid), value, dtype)

    assert isinstance(grid.solver, SteppingSolver)
    params = starts(data, values["seed"], data.options.init, columns)
    with np.errstate(over="ignore"):
        hyper = {name: axis.astype(data.dtype) for name, axis in values.items() if name != "seed"}
    kept = Kept(params, each(0), None if data.validation is None else each(0), each(0), each(0, np.int32))
    runs = Runs(hyper, params, None, Standing(kept, each(RUNNING, np.int32), each(0, np.int32), each(-np.inf), each(0)))

    one = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), (kept, hyper))
    solver = grid.solver.pinned(Evaluation(one[0].params, one[0].cost, one[0].params, one[0].validation_loss), one[1])
    program = Program(model_for(data), solver, grid.schedule, Evaluator(), 1, data.options.keep_params)
    return program, runs._replace(solver_state=zero_state(program, runs))


def zero_state(program: Program, runs: Runs) -> Any:
    leaves, structure = jax.tree.flatten(runs := runs._replace(solver_state=None))
    key = describe(program.solver), structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    if key not in _state_shapes:
        if len(_state_shapes) > 64:
            _state_shapes.clear()
        with full_precision():
            _state_shapes[key] = jax.eval_shape(partial(fresh_state, program), runs)
    return jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), _state_shapes[key])
