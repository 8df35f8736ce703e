"""Train a model: turn the settings into grids of runs, take each grid to its end, and say how every run came out."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from jaxml.arrays import in_order
from jaxml.models import Model
from jaxml.training import direct, loop
from jaxml.training.backend.driver import Driver
from jaxml.training.diagnosis import confirmed, explained
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData, training_data
from jaxml.training.monitor import Monitor
from jaxml.training.options import Options
from jaxml.training.result import Result
from jaxml.training.selection.search import over_grids
from jaxml.training.settings import grids_for, stated
from jaxml.training.solver import DirectSolver


def train(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    learning_rate: Any = None,
    steps: Any = None,
    l2: Any = None,
    l1: Any = None,
    optimizer: Any = None,
    momentum: Any = None,
    b1: Any = None,
    b2: Any = None,
    weight_decay: Any = None,
    dropout: Any = None,
    restarts: Any = None,
    hyper: Mapping[str, Any] | None = None,
    schedule: Any = None,
    batch_size: Any = None,
    tolerance: Any = None,
    patience: Any = None,
    seed: Any = 0,
    weights: Any = None,
    class_weight: Any = None,
    validation: tuple | None = None,
    init: Any = None,
    halving: bool = False,
    keep_params: bool = False,
    dtype: Any = None,
    device: str = "auto",
    classes: Sequence | None = None,
    names: Sequence[str] | None = None,
    monitor: Monitor | None = None,
    planner: Any = None,
    **declared: Any,
) -> Result:
    """Train a run for each combination of the settings. Any keyword from learning_rate to seed may be a list.

    X is (m, n) with no column of ones, and is used as it is. y has a label of any kind, or values, for each row.
    k-means, PCA and the anomaly detector need no y.

    learning_rate:  the course's α, or "auto" to search for one. With none, and no optimizer, a run goes to the optimum.
    steps:          how many updates to make, each on all the rows or on `batch_size` of them.
    l2, l1:         J gains (l2·½Σθ² + l1·Σ|θ|) / m. With validation rows, l2 may be "auto".
    optimizer:      a name; a function from a rate to an optax optimizer; or a finished optax optimizer.
    hyper:          values for the keywords of your own model or optimizer.
    schedule:       a name, or a function from the step to a multiplier of the rate.
    restarts:       how many starts k-means tries.
    tolerance:      stop a run when its gradient has fallen to this share of its start.
    patience:       stop a run after this many steps, or epochs, with no better validation loss, and return its best.
    seed:           draws the starting point, the order of mini-batches and any dropout.
    weights:        a row of weight 2 counts as two. `class_weight` multiplies them, by label or as "balanced".
    validation:     (X, y) or (X, y, weights). It chooses the best run, and is never trained on.
    halving:        drop the worse half of the runs after 1/8, 1/4 and 1/2 of the steps.
    classes, names: the labels in the order of the outputs, by default sorted; X's columns, for messages.
    declared:       any other setting that the model or a solver declares.

    >>> from jaxml.models import linear
    >>> result = train(linear(), [[0], [1], [2]], [1, 3, 5], learning_rate=[0.01, 0.5, 2], steps=300)
    >>> result.status.tolist(), result.best.params.round(6)
    (['unconverged', 'converged', 'diverged'], array([1., 2.]))
    """
    settings, options = stated(locals()), Options.of(locals())
    data = training_data(model, X, y, weights, validation, options)
    result = over_grids(partial(fit, data), grids_for(data, settings), data, explained)
    return result if data.columns is None else result.predicting_from(partial(in_order, columns=data.columns))


def fit(data: TrainingData, grid: Grid) -> Result:
    """Take a grid to its end: the runs that differ only in numbers, such as the rate, and so can share a `vmap`."""
    if isinstance(grid.solver, DirectSolver):  # the normal equation or Newton's method, which need no compiled loop
        return direct.solve(grid.solver, data, grid)
    with Driver(data, grid) as driver:  # it holds the runs between chunks, and gives them to a backend
        while driver.is_running():
            driver.advance(loop.chunk)  # compile loop.chunk, and run it on the CPU's cores or a GPU
    return confirmed(driver.result(), data, grid)
