"""Join results: more runs of one grid, the same runs on each fold, or runs of different grids side by side."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import jax
import numpy as np

from jaxml.training.result import HISTORIES, PER_RUN, Execution, Origin, Result
from jaxml.training.stopping import status_over_folds


def concatenate(results: Sequence[Result]) -> Result:
    """Runs that differ only in traced settings."""
    return _joined(results, PER_RUN, np.concatenate)


def average_folds(results: Sequence[Result]) -> Result:
    names = "cost", "steps", "history", "validation_loss", "validation_history"
    with np.errstate(all="ignore"):
        mean = _joined(results, names, lambda parts: np.mean(parts, axis=0))
    return replace(
        mean,
        status=status_over_folds(np.array([result.status for result in results])),
        steps=mean.steps.round().astype(int),
        fold_losses=np.array([result.validation_loss for result in results]).T,
        fold_params=[result.params for result in results],
        params=None,
        details=None,
        params_history=None,
        notices=(),
    )


def side_by_side(results: Sequence[Result]) -> Result:
    """Runs that may differ in anything. Their histories are NaN at the steps that they did not record."""
    if len(results) == 1:
        return results[0]
    steps, first = reduce(np.union1d, (result.history_steps for result in results)), results[0]
    widened = [_widened(result, steps) for result in results]
    joined = {
        name: _stacked([getattr(result, name) for result in widened], list(map(len, results)))
        for name in PER_RUN
        if name not in ("settings", "fold_params")
    }
    if first.fold_params is not None:
        folds = zip(*(result.fold_params for result in results), strict=True)
        joined["fold_params"] = [_stacked(parts, list(map(len, results))) for parts in folds]
    names = dict.fromkeys(name for result in results for name in result.settings)
    origins = [
        np.full(len(each), Origin(each.model, each.to_features, each.history_steps))
        if each.origins is None
        else each.origins
        for each in results
    ]
    rates = {result.stable_rate for result in results} - {None}
    return replace(
        first,
        settings={name: _setting(results, name) for name in names},
        declared={name: setting for result in reversed(results) for name, setting in result.declared.items()},
        listed=tuple(dict.fromkeys(name for result in results for name in result.listed)),
        history_steps=steps,
        execution=_execution(results),
        stable_rate=rates.pop() if len(rates) == 1 else None,
        origins=np.concatenate(origins),
        **joined,
    ).noting(*(notice for result in results for notice in result.notices))


def each_of(values: Sequence[Any]) -> np.ndarray:
    """An array with one entry for each value, even if the values are lists or arrays."""
    return np.fromiter(values, object, len(values))


def one_for_each_run(params: Sequence[Any]) -> Any:
    """Some runs' parameters with a leading axis of runs, or as an array of each one's own if their shapes differ."""
    if len(params) > 1 and len({tuple(map(np.shape, jax.tree.leaves(each))) for each in params}) > 1:
        return each_of(params)
    return jax.tree.map(lambda *leaves: np.array(leaves), *params)


def _setting(results: Sequence[Result], name: str) -> np.ndarray:
    known = next(result.settings[name] for result in results if name in result.settings)
    blank = np.nan if known.dtype.kind == "f" else None
    return np.concatenate([result.settings.get(name, np.full(len(result), blank)) for result in results])


def _stacked(parts: Sequence[Any], counts: Sequence[int]) -> Any:
    """Trees with a leading axis of runs as one, or as an array of each run's own tree if their shapes differ."""
    if any(part is None for part in parts):
        return None
    layouts = {(jax.tree.structure(part), *(leaf.shape[1:] for leaf in jax.tree.leaves(part))) for part in parts}
    if len(layouts) == 1:
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)
    runs = [(part, run) for part, count in zip(parts, counts, strict=True) for run in range(count)]
    return each_of([jax.tree.map(lambda leaf, run=run: leaf[run], part) for part, run in runs])


def _widened(result: Result, steps: np.ndarray) -> Result:
    places = np.searchsorted(steps, result.history_steps)

    def widen(history: np.ndarray) -> np.ndarray:
        wide = np.full((len(history), len(steps), *history.shape[2:]), np.nan, history.dtype)
        wide[:, places] = history
        return wide

    return replace(result, **{name: jax.tree.map(widen, getattr(result, name)) for name in HISTORIES})


def _execution(results: Sequence[Result]) -> Execution:
    executions = [result.execution for result in results]

    def every(field: str, between: str) -> str:
        return between.join(dict.fromkeys(getattr(execution, field) for execution in executions))

    return executions[0]._replace(
        optimizer=every("optimizer", ", "),
        dtype=every("dtype", " and "),
        device=every("device", " and "),
        compile_seconds=sum(execution.compile_seconds for execution in executions),
        run_seconds=sum(execution.run_seconds for execution in executions),
    )


def _joined(results: Sequence[Result], names: Sequence[str], join: Callable[[Any], np.ndarray]) -> Result:
    steps = max((result.history_steps for result in results), key=lambda steps: steps[-1])
    aligned = [_on_steps(result, steps) for result in results]
    joined = {name: jax.tree.map(lambda *parts: join(parts), *(getattr(r, name) for r in aligned)) for name in names}
    notices = (notice for result in results for notice in result.notices)
    return replace(aligned[0], execution=_execution(results), **joined).noting(*notices)


def _on_steps(result: Result, steps: np.ndarray) -> Result:
    """Histories read at other steps. Past their end a converged run stays put, and any other is NaN."""
    points = np.searchsorted(result.history_steps, steps, side="right") - 1
    unknown = (steps > result.history_steps[-1])[None, :] & (result.status != "converged")[:, None]

    def read(history: np.ndarray) -> np.ndarray:
        history = history[:, points]
        history[unknown] = np.nan
        return history

    return replace(
        result, history_steps=steps, **{name: jax.tree.map(read, getattr(result, name)) for name in HISTORIES}
    )
