"""Learn each column's inputs from the training rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from jaxml.cores import in_parallel
from jaxml.data import dates, inputs, labels, words
from jaxml.data.inputs import Calendar, Category, Elapsed, Gap, Input, Key, Mark, Number, Words, YesNo
from jaxml.data.roles import Role
from jaxml.data.table import Table

MANY_LEVELS = 20
MAX_WORDS, MAX_DENSE_WORDS = 200_000, 5_000
SPARSE_FEATURES, SPARSE_CELLS = 1_000, 2**24  # with more of either in levels and words, X is worth storing sparsely


class TrainingRows(NamedTuple):
    """Rows whose weights are all positive."""

    table: Table
    weights: np.ndarray | None
    y: np.ndarray | None = None
    has_classes: bool = False

    def average(self, values: np.ndarray) -> float:
        """Of the values that are not missing, or 0 if all are. That of a constant is exactly the constant."""
        weights = self.weights
        if (gaps := np.isnan(values)).any():
            values, weights = values[~gaps], None if weights is None else weights[~gaps]
        if not len(values) or (values[-1] == values[0] and (values == values[0]).all()):
            return float(values[0]) if len(values) else 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            return float(np.average(values, weights=weights))


def learn_inputs(
    rows: TrainingRows, roles: dict[str, Role], log: Sequence[str], degree: int, sparse: bool
) -> tuple[list[Input], bool]:
    """The inputs of all the columns, and whether they are to make a sparse matrix."""

    def learn(name: str) -> list[Input]:
        if roles[name] == Role.NUMBER:
            return _number(rows, name, name in log)
        if roles[name] == Role.WORDS:
            known, idf = words.vocabulary(rows.table.text(name), rows.weights, MAX_WORDS if sparse else MAX_DENSE_WORDS)
            return [Words(name, [0.0] * len(known), known, idf)]
        if roles[name] == Role.KEY:
            column = rows.table.text(name)
            spelled = column.derived(labels.identifiers)
            levels = {spelled[code] for code in np.flatnonzero(column.counts()).tolist()}
            return [Key(name, [-1.0], sorted(levels, key=lambda level: (len(level), level)))]
        learners = {Role.YES_NO: _yes_no, Role.MARK: _mark, Role.CATEGORY: _category, Role.DATE: _date}
        return learners[roles[name]](rows, name)

    found = [one for some in in_parallel(learn, roles, numbers=len(rows.table) * len(roles)) for one in some]

    def has_many_levels(one: Input) -> bool:
        return isinstance(one, Category) and len(one.fill) >= MANY_LEVELS and (degree == 1 or not one.is_multiplied)

    many = sum(len(one.fill) for one in found if isinstance(one, Words) or has_many_levels(one))
    is_worthwhile = many > SPARSE_FEATURES or many * len(rows.table) > SPARSE_CELLS
    if not (sparse and is_worthwhile and 2 * many > sum(len(one.fill) for one in found)):
        return found, False
    return [
        replace(one, fill=[0.0] * (len(one.fill) + 1), is_sparse=True) if has_many_levels(one) else one for one in found
    ], True


def _number(rows: TrainingRows, name: str, log: bool) -> list[Input]:
    values = rows.table.numbers(name)
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    binary = not any(((low < part) & (part < high)).any() for part in (values[:100], values))
    shift = _log_shift(rows.table, name) if log else None
    fill = rows.average(values if shift is None else inputs.logarithms(rows.table, name, shift))
    number = Number(name, [fill], binary, shift, (low, high) if low <= high else None)
    return [number, *_gap(rows, name, np.isnan(values), holds_numbers=True)]


def _log_shift(table: Table, name: str) -> float:
    """0, or for a column that has zeros a power of ten that is small beside its other values, and 1 at most.

    Like a column's role, it is chosen from every row that was read, so that it suits each fold alike.
    """
    column = table.stored[name]
    values = column if isinstance(column, np.ndarray) else table.numbers(name)
    if not (values == 0).any():
        return 0.0
    positive = values[values > 0]
    return float(min(10 ** np.floor(np.log10(np.quantile(positive, 0.1))), 1.0)) if len(positive) else 1.0


def _yes_no(rows: TrainingRows, name: str) -> list[Input]:
    answers = YesNo(name, [0.0]).encoder(rows.table, name)(slice(None))
    return [YesNo(name, [rows.average(answers)]), *_gap(rows, name, np.isnan(answers), holds_numbers=False)]


def _mark(rows: TrainingRows, name: str) -> list[Input]:
    column = rows.table.text(name)
    levels = labels.levels_of(column)
    return [Mark(name, [rows.average(~labels.is_missing(column))], levels[0].label if levels else "yes")]


def _gap(rows: TrainingRows, name: str, gaps: np.ndarray, holds_numbers: bool) -> list[Input]:
    """A feature for a missing cell, if the target of such rows is over four standard errors from that of the rest."""
    if rows.y is None or not gaps.any():
        return []
    weights = np.ones(len(gaps)) if rows.weights is None else rows.weights
    count, total = weights[gaps].sum(), weights.sum()
    if min(count, total - count) < 5:
        return []
    if rows.has_classes:
        classes = rows.y.astype(int)
        mean = np.bincount(classes, weights) / total
        where_missing, variance = np.bincount(classes, weights * gaps) / count, mean * (1 - mean)
    else:
        mean, where_missing = weights @ rows.y / total, weights[gaps] @ rows.y[gaps] / count
        variance = weights @ (rows.y - mean) ** 2 / total
    differs = ((where_missing - mean) ** 2 > 4**2 * variance * (1 / count - 1 / total)) & (variance > 0)
    return [Gap(name, [float(count / total)], holds_numbers)] if np.any(differs) else []


def _category(rows: TrainingRows, name: str) -> list[Input]:
    """Levels of one row are pooled where most rows belong to large levels. In a panel of small ones all are kept."""
    column, weights = rows.table.text(name), rows.weights
    levels, gaps = labels.levels_of(column, weights), labels.is_missing(column)
    missing = float(gaps.sum() if weights is None else weights[gaps].sum())
    total = missing + sum(level.weight for level in levels)
    counts = levels  # a row counts once at least, however small its weight
    if weights is not None and weights.min() < 1:
        counts = labels.levels_of(column, np.maximum(weights, 1))
    is_rare = [count.weight < 2 and level.weight < total / 100 for level, count in zip(levels, counts, strict=True)]
    in_large_levels = sum(count.weight for count in counts if count.weight >= 10)
    is_panel = 2 * in_large_levels < sum(count.weight for count in counts) and not all(is_rare)
    if is_panel or sum(is_rare) < 2:  # a pool of one is that level under a worse name
        is_rare = [False] * len(levels)
    kept = [level for level, rare in zip(levels, is_rare, strict=True) if not rare]
    pooled = [level for level, rare in zip(levels, is_rare, strict=True) if rare]
    sizes = [*(level.weight for level in kept), sum(level.weight for level in pooled), missing]
    shares = [size / total for size in sizes if size]
    return [Category(name, shares[1:], [one.label for one in kept], [one.label for one in pooled], missing > 0)]


def _date(rows: TrainingRows, name: str) -> list[Input]:
    day_first = dates.is_day_first(rows.table, name)
    instants, clock = dates.read_dates(rows.table, name, day_first)
    start = float(np.nan_to_num(np.fmin.reduce(instants)))
    found: list[Input] = [Elapsed(name, [rows.average((instants - start) / dates.DAY)], start, day_first)]
    known = ~np.isnan(clock)
    is_monthly = (np.diff(np.unique(clock[known])) >= 28 * dates.DAY).all()  # then weekdays vary, but mean nothing
    for part in ("month",) if is_monthly else ("hour", "weekday", "month"):
        numbers = dates.calendar_numbers(clock[known], part)
        sizes = np.bincount(numbers, None if rows.weights is None else rows.weights[known])
        if len(seen := np.flatnonzero(sizes)) > 1 and len(numbers) >= 2 * len(seen):
            found.append(Calendar(name, (sizes[seen[1:]] / sizes.sum()).tolist(), part, seen.tolist(), day_first))
    return [*found, *_gap(rows, name, ~known, holds_numbers=False)]
