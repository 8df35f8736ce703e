"""The public entry points of training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxml.arrays import in_order
from jaxml.errors import InputError
from jaxml.models import Model
from jaxml.training import exact
from jaxml.training.combine import average_folds
from jaxml.training.diagnosis import diagnosed, starting_stable_rate, with_separation
from jaxml.training.monitor import Interrupted, Monitor
from jaxml.training.problem import Problem, columns_of, prepare
from jaxml.training.result import Result
from jaxml.training.search import search
from jaxml.training.settings import Grid, Settings
from jaxml.training.sweep import Sweep


class Fold(NamedTuple):
    """Training rows, and the rows held out from them as (X, y) or (X, y, weights)."""

    X: Any
    y: Any
    validation: tuple
    weights: Any = None


class LearningCurve(NamedTuple):
    """Mean losses, with no penalty, of a fit to each number of rows."""

    sizes: np.ndarray
    train_loss: np.ndarray
    validation_loss: np.ndarray


def train(
    model: Model,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    validation: tuple | None = None,
    monitor: Monitor | None = None,
    **settings: Any,
) -> Result:
    """Train a run for each combination of learning_rate, l2 and seed, all at once. `Settings` lists the keywords.

    X is (m, n) with no column of ones, and is used as it is: nothing is scaled. y is (m,) or (m, 1), with labels of
    any kind. A row of weight 2 counts as two. `validation` is (X, y) or (X, y, weights); it is never trained on.

    >>> from jaxml.models import linear
    >>> result = train(linear(), [[0], [1], [2]], [1, 3, 5], learning_rate=[0.01, 0.5, 2], steps=300)
    >>> result.status.tolist()
    ['unconverged', 'converged', 'diverged']
    >>> result.best.params.round(6)
    array([1., 2.])
    """
    chosen = _settings(model, X, settings, validation is not None)
    problem = prepare(model, X, y, weights, validation, chosen)
    result = _over_grid(lambda grid: _fit(problem, grid, chosen, monitor), problem, chosen)
    return replace(result, to_features=partial(in_order, columns=columns_of(X)))


def cross_validate(model: Model, folds: Sequence[Fold], *, monitor: Monitor | None = None, **settings: Any) -> Result:
    """Train the grid on every fold, and rank its runs by their mean held-out loss.

    Each fold brings its own arrays, so that features can be fitted on its training rows alone. Folds are asked for
    one at a time: a sequence that builds them on demand keeps only one or two in memory.
    """
    if len(folds) < 2:
        raise InputError(f"Cross-validation needs at least two folds, not {len(folds)}.")
    fold = Fold(*folds[0])
    chosen = _settings(model, fold.X, settings, validated=True)
    first = prepare(model, fold.X, fold.y, fold.weights, fold.validation, chosen)
    chosen = replace(chosen, classes=first.classes)  # type: ignore[arg-type]

    def on_fold(index: int, grid: Grid) -> Result:
        problem = first
        if index:
            X, y, validation, weights = Fold(*folds[index])
            problem = prepare(model, X, y, weights, validation, chosen)
        return with_separation(_fit(problem, grid, chosen, monitor), problem, chosen)

    return _over_grid(lambda grid: average_folds([on_fold(i, grid) for i in range(len(folds))]), first, chosen)


def learning_curve(
    model: Model,
    X: Any,
    y: Any,
    *,
    validation: tuple,
    sizes: Sequence[int] | None = None,
    weights: Any = None,
    monitor: Monitor | None = None,
    **settings: Any,
) -> LearningCurve:
    """Fit the first few rows, then more, as in exercise 5: every size up to 16 rows, or else 8 spread-out ones."""
    chosen = _settings(model, X, settings, validated=True)
    whole = prepare(model, X, y, weights, validation, chosen)
    rows, m = whole.rows, len(whole.rows.y)
    if sizes is None:
        counts = np.arange(1, m + 1) if m <= 16 else np.unique(np.geomspace(max(m / 32, 4), m, 8).round().astype(int))
    elif not all(size in range(1, m + 1) for size in sizes):
        raise InputError(f"Each size must be a whole number of rows from 1 to {m:,}: {list(sizes)}.")
    else:
        counts = np.asarray(sizes, int)
    chosen = replace(chosen, classes=whole.classes, names=chosen.names or (), dtype=whole.dtype)  # type: ignore[arg-type]
    labels = rows.y if whole.classes is None else whole.classes[rows.y.astype(int)]

    def losses(size: int) -> tuple[float, Any]:
        part = prepare(model, rows.X[:size], labels[:size], rows.w[:size], validation, chosen)
        result = _searched(lambda grid: _fit(part, grid, chosen, monitor), part, chosen)
        if np.isinf(result.scores).all():
            return np.nan, np.nan
        return model.cost(result.best.params, *part.rows[:2], weights=part.rows.w), result.best.validation_loss

    return LearningCurve(counts, *np.array([losses(size) for size in counts.tolist()]).T)


def stable_rate(model: Model, X: Any, y: Any, *, weights: Any = None, **settings: Any) -> float:
    """2 / the top eigenvalue of the Hessian at the start that `init`, `seed` and `l2` give.

    Gradient descent on least squares converges at any smaller rate and diverges at any larger one. Other costs
    change their curvature as they fall, so for them this is where to look, not a bound.
    """
    chosen = _settings(model, X, settings | {"learning_rate": 1}, validated=False)
    return starting_stable_rate(prepare(model, X, y, weights, None, chosen), chosen)


def _settings(model: Model, X: Any, given: dict[str, Any], validated: bool) -> Settings:
    if columns := columns_of(X):
        given = {"names": list(map(str, columns))} | given
    return Settings.checked(model, given, validated)


def _fit(problem: Problem, grid: Grid, settings: Settings, monitor: Monitor | None) -> Result:
    if settings.optimizer == "exact":
        return exact.solve(problem, grid)
    try:
        return Sweep(problem, grid, settings).run(monitor or Monitor())
    except Interrupted as stop:  # with no optimizer named, only the quick test for separation is made
        raise Interrupted(with_separation(stop.result, problem, replace(settings, optimizer=None))) from None


def _searched(fit: Callable[[Grid], Result], problem: Problem, settings: Settings) -> Result:
    if not settings.searches:
        return fit(settings.grid())
    stable = starting_stable_rate(problem, settings)
    result = search(lambda rates: fit(settings.grid(rates)), stable, settings.optimizer_name, problem)
    return replace(result, stable_rate=stable)


def _over_grid(fit: Callable[[Grid], Result], problem: Problem, settings: Settings) -> Result:
    return diagnosed(_searched(fit, problem, settings), problem, settings)
