"""Seeded ways to hold rows out. Classes keep their shares, and the rows of a group stay together.

Rows that have times are not shuffled: those held out are later than every row that is trained on.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jaxml.data.dataset import Dataset
from jaxml.data.roles import Role
from jaxml.errors import InputError, counted

MANY_LEVELS = 20
Split = tuple[np.ndarray, np.ndarray]


class _Units(NamedTuple):
    """The things that are dealt out: groups, or else single rows."""

    of_row: np.ndarray
    sizes: np.ndarray
    strata: list[np.ndarray]  # the units of each class, shuffled; the rarest class first
    noun: str

    def rows(self, held: np.ndarray) -> Split:
        held = held[self.of_row]
        return np.flatnonzero(~held), np.flatnonzero(held)


def _units(dataset: Dataset, seed: int) -> _Units:
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, but is {seed}.")
    grouped = dataset.groups is not None
    of_row = np.arange(len(dataset)) if dataset.groups is None else np.unique(dataset.groups, return_inverse=True)[1]
    sizes = np.bincount(of_row)
    order = np.random.default_rng(seed).permutation(len(sizes))
    strata = [order]
    if dataset.classes is not None:
        labels = dataset.y.astype(int)
        rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
        rarest = np.full(len(sizes), len(rarity), dtype=np.int16)  # a group counts as its rarest class
        np.minimum.at(rarest, of_row, rarity.astype(np.int16)[labels])
        order = order[np.argsort(rarest[order], kind="stable")]
        strata = np.split(order, np.flatnonzero(np.diff(rarest[order])) + 1)
    return _Units(of_row, sizes, strata, "group" if grouped else "row")


def split(dataset: Dataset, fraction: float, seed: int) -> Split:
    """The rows to keep and the rows to hold out, each in order. Every class keeps a row to train on."""
    if not 0 < fraction < 1:
        raise InputError(f"The share of rows to hold out must be between 0 and 1, such as 0.2, but is {fraction}.")
    if dataset.times is not None:
        return _forward(dataset, dataset.times, [1 - fraction])[0]
    units = _units(dataset, seed)
    held = np.zeros(len(units.sizes), dtype=bool)
    owed = 0.0
    for stratum in units.strata:
        owed += fraction * units.sizes[stratum].sum()
        taken = np.concatenate([[0], np.cumsum(units.sizes[stratum[:-1]])])
        count = int(np.abs(taken - owed).argmin())
        held[stratum[:count]] = True
        owed -= taken[count]
    if not held.any():
        largest = max(units.strata, key=len)
        if len(largest) < 2:
            raise InputError(
                f"{dataset.table.source} has {counted(len(held), units.noun)}, too few to hold any out and still train"
                f"{'' if dataset.classes is None else ' on every class'}. Give more data, or hold none out."
            )
        held[largest[units.sizes[largest].argmin()]] = True
    return units.rows(held)


def folds(dataset: Dataset, k: int, seed: int) -> list[Split]:
    """For each of k folds, the rows to train on and the rows to hold out. Each row is held out once.

    Rows that have times are cut into k + 1 periods, and each period but the first is predicted from those before it.
    """
    if k < 2:
        raise InputError(f"Cross-validation needs 2 folds or more, but `folds` is {k}.")
    if dataset.times is not None:
        return _forward(dataset, dataset.times, [(i + 1) / (k + 1) for i in range(k)])
    units = _units(dataset, seed)
    if k > len(units.sizes):
        raise InputError(
            f"{k} folds need at least {k} {units.noun}s, but {dataset.table.source} has {len(units.sizes)}. "
            "Lower `folds`, or give more data."
        )
    fold = np.empty(len(units.sizes), dtype=int)
    if dataset.groups is None:
        level = _scarce_levels(dataset, k)
        in_turn = [stratum[np.argsort(level[stratum], kind="stable")] for stratum in units.strata]
        fold[np.concatenate(in_turn)] = np.arange(len(fold)) % k
    else:
        _balance(units, fold, k)
    return [units.rows(fold == i) for i in range(k)]


def _scarce_levels(dataset: Dataset, k: int) -> np.ndarray:
    """Each row's level in the category that has the most, if they have so few rows that one fold could take most.

    The rows of such a level are dealt out in turn, so that every fold's fit can learn what the final one will.
    """
    names = [name for name in dataset.columns if dataset.column_roles[name] is Role.CATEGORY]
    level = max((dataset.table.text(name).codes for name in names), key=np.max, default=np.zeros(len(dataset), int))
    return level if len(dataset) < 4 * k * len(np.unique(level)) and level.max() >= MANY_LEVELS else 0 * level


def _forward(dataset: Dataset, times: np.ndarray, shares: list[float]) -> list[Split]:
    """Cut the rows where about these shares of them have passed, but never between two of the same time.

    The rows from each cut to the next are held out, and all earlier ones are trained on.
    """
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    passed = np.concatenate([[0], np.cumsum(sizes)])
    cut = 0  # the latest moment that has to be trained on
    if dataset.classes is not None:
        earliest = np.full(len(dataset.classes), len(sizes))
        np.minimum.at(earliest, dataset.y.astype(int), moment)
        cut = int(np.sort(earliest)[1])
    if len(sizes) - cut <= len(shares):
        raise InputError(
            f"{dataset.table.source} has {counted(max(len(sizes) - cut, 0), 'value')} of {dataset.time}"
            f"{'' if dataset.classes is None else ' from when a second class appears'}, and holding out "
            f"{counted(len(shares), 'later period')} needs {len(shares) + 1}. Lower `folds`, or give more data."
        )
    cuts = []
    for i, share in enumerate(shares):
        nearest = int(np.abs(passed - share * len(times)).argmin())
        cuts.append(cut := min(max(nearest, cut + 1), len(sizes) - len(shares) + i))
    return [
        (np.flatnonzero(moment < start), np.flatnonzero((start <= moment) & (moment < end)))
        for start, end in pairwise([*cuts, len(sizes)])
    ]


def _balance(units: _Units, fold: np.ndarray, k: int) -> None:
    """Give each group, the larger ones first, to the fold with the fewest rows of its class, then in all."""
    totals = [0] * k
    for stratum in units.strata:
        loads = [0] * k
        for group in stratum[np.argsort(-np.log2(units.sizes[stratum]).astype(int), kind="stable")].tolist():
            _, _, lightest = min(zip(loads, totals, range(k), strict=True))
            fold[group] = lightest
            loads[lightest] += int(units.sizes[group])
            totals[lightest] += int(units.sizes[group])
