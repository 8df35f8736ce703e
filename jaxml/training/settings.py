"""From the settings that were asked for to the runs that will be made.

Settings that change shapes or code, such as the optimizer, give one grid for each of their combinations. Within a
grid the runs differ only in numbers, which are traced, so a grid compiles once and its runs share one `vmap`.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np

from jaxml.arrays import as_numbers
from jaxml.errors import InputError
from jaxml.models import Model
from jaxml.models.direct_model import NO_L2
from jaxml.settings import ChosenBy, Setting
from jaxml.training import solvers
from jaxml.training.grid import AUTO, OPTIMIZER, PATIENCE, SEED, STEPS, TOLERANCE, UNTRACED, Grid, require_few_enough
from jaxml.training.inputs import TrainingData
from jaxml.training.options import OPTION_NAMES
from jaxml.training.schedules import Schedule
from jaxml.training.solver import DETERMINISTIC, LEARNING_RATE, TO_THE_END, OwnSolver

MAX_STEPS = 1_000_000_000
SEARCHABLE = ("learning_rate", "l2")

OF_EVERY_SOLVER = (OPTIMIZER, STEPS, TOLERANCE, PATIENCE, SEED)
_COLUMNS = ("run", "status", "cost", "validation_loss", "fold_spread")  # of a table of runs, beside the settings


def stated(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The settings among the keywords of `train` that were given a value."""
    hyper = keywords.get("hyper") or {}
    if not isinstance(hyper, Mapping):
        raise InputError(f"hyper must be a dict of names and values, such as {{'q': [0.1, 0.9]}}, not {hyper!r}.")
    everything = {**keywords, **keywords.get("declared", {}), **hyper}
    others = {*OPTION_NAMES, "model", "X", "y", "weights", "validation", "hyper", "declared"}
    return {name: value for name, value in everything.items() if value is not None and name not in others}


def grids_for(data: TrainingData, asked: Mapping[str, Any]) -> list[Grid]:
    """The grids that some stated settings make on this data."""
    if data.validation is None and "patience" in asked:
        raise InputError("patience watches the validation loss, so it needs validation data.")
    model, left = data.given_model, [name for name, value in asked.items() if isinstance(value, str) and value == AUTO]
    offered = candidates_for(model, *data.rows.on_host()) if left and model.candidates else {}
    for name in (name for name in left if data.validation is None and name in ("l2", *offered)):
        raise InputError(f"Only held-out rows can choose {name}. Pass validation=(X, y), or use cross_validate.")
    asked = {**asked, **{name: offered[name] for name in left if name in offered}}
    if model.is_built_in and all(type(value) in (int, float, str) for value in asked.values()):
        grids = _remembered(model, data.job, data.options.halving, **asked)
    else:
        grids = grids_of(model, asked, data.job, data.options.halving)
    solver, options = grids[0].solver, {"init": data.options.init is not None, "keep_params": data.options.keep_params}
    solver.require_room(model, len(data.rows), data.features)
    for name, is_given in options.items():
        if is_given and isinstance(solver, OwnSolver) and name not in solver.options:
            raise InputError(f"The {model.name} model takes no {name}. Leave it out.")
    return grids


def candidates_for(model: Model, X: Any, y: np.ndarray, w: np.ndarray) -> dict[str, np.ndarray]:
    """What a model offers for "auto", to three digits, so that the value that is printed is the one that was used."""
    offered = model.part("candidates", {}, X, y, w)
    return {name: np.array([float(f"{value:.3g}") for value in values]) for name, values in offered.items()}


def grids_of(model: Model, asked: Mapping[str, Any], job: frozenset[str], halving: bool) -> list[Grid]:
    """`job` has the words that are true of the rows and the device."""
    listed = tuple(name for name, value in asked.items() if _is_list(value))
    own = {setting.name: setting for setting in model.settings}
    for name in (name for name in own if name in _COLUMNS or name in {each.name for each in OF_EVERY_SOLVER}):
        raise InputError(f"The {model.name} model's hyper cannot have {name!r}, which is one of jaxml's own names.")
    traced = {name: _axis(asked.get(name, setting.default), setting) for name, setting in own.items()}
    job |= model.structure | (set() if model.is_random(traced) else {DETERMINISTIC})
    job |= set() if halving or "patience" in asked else {TO_THE_END}

    of_solvers = {
        name: value for name, value in asked.items() if name not in {*own, *(s.name for s in OF_EVERY_SOLVER)}
    }
    chosen = [solvers.choose(each, model, job, of_solvers) for each in _each(asked, OPTIMIZER)]
    solvers.require_taken(chosen, model, of_solvers, [*own, *(setting.name for setting in OF_EVERY_SOLVER)])

    grids = []
    for solver in solvers.named_apart(chosen):
        declared = {setting.name: setting for setting in (*solver.settings, *own.values(), *OF_EVERY_SOLVER)}
        order = sorted((s for s in declared.values() if s.traced), key=lambda s: s.name not in SEARCHABLE)
        axes = {s.name: _axis(asked.get(s.name, AUTO if s is LEARNING_RATE else s.default), s) for s in order}
        axes["seed"] = axes.pop("seed").astype(np.int64)
        choices = [_each(asked if s.name in declared else {}, s) for s in UNTRACED[1:]]
        for schedule, batch_size, steps, tolerance, patience in product(*choices):
            steps = solver.default_steps(model) if steps is None else _whole(steps, "steps", 0)
            limits = _whole(batch_size, "batch_size", 1), steps, _tolerance(tolerance), _whole(patience, "patience", 1)
            grids.append(Grid(solver, Schedule.of(schedule), *limits, axes, declared, listed))
    require_few_enough(sum(map(len, grids)))
    return grids


@lru_cache(maxsize=64, typed=True)
def _remembered(model: Model, job: frozenset[str], halving: bool, /, **asked: Any) -> list[Grid]:
    """A loop of small fits asks for the same settings each time, and checking them takes as long as a fit."""
    return grids_of(model, asked, job, halving)


def needs_held_out_rows(grids: Sequence[Grid]) -> bool:
    """Whether the runs differ in something that the training cost cannot choose."""
    held_out = {name for grid in grids for name, s in grid.declared.items() if s.chosen_by is ChosenBy.HELD_OUT_LOSS}
    for name in held_out:
        axes = [grid.axes.get(name, [0.0]) for grid in grids]
        if any(isinstance(axis, str) for axis in axes) or len(np.unique(np.concatenate(axes))) > 1:
            return True
    return False


def _is_list(value: Any) -> bool:
    """A finished optax optimizer is a tuple too, but it is one value."""
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str) and not hasattr(value, "update")


def _each(asked: Mapping[str, Any], setting: Setting) -> list[Any]:
    value = asked.get(setting.name, setting.default)
    values = (value.tolist() if isinstance(value, np.ndarray) else value) if _is_list(value) else [value]
    values = values if _is_list(values) else [values]
    if not len(values):
        raise InputError(f"{setting.name} must be one value or a list of at least one, but the list is empty.")
    require_few_enough(len(values))
    return list(values)


def _axis(values: Any, setting: Setting) -> Any:
    name = setting.name
    if isinstance(values, str):
        if setting == NO_L2:
            raise InputError(f"l2 must be {setting.wanted}, not {values!r}.")
        if name in SEARCHABLE and values == AUTO:
            return AUTO
        others = " or 'auto'" if name in SEARCHABLE else ""
        raise InputError(f"{name} must be a number, a list of them{others}, not {values!r}.")
    if isinstance(values, Sequence):
        require_few_enough(len(values))
    axis = np.atleast_1d(as_numbers(values, name)).astype(np.float64)
    if axis.ndim > 1 or axis.size == 0:
        raise InputError(f"{name} must be a number or a flat list of at least one, but has shape {axis.shape}.")
    return setting.checked(axis).astype(np.int64 if setting.counts else np.float64)


def _whole(value: Any, name: str, least: int) -> Any:
    if value is None:
        return None
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not is_whole or not least <= value <= MAX_STEPS:
        raise InputError(f"{name} must be a whole number from {least} to {MAX_STEPS:,}, not {value!r}.")
    return int(value)


def _tolerance(value: Any) -> Any:
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise InputError(f"tolerance must be a small number, such as 1e-9, not {value!r}.")
    return value
