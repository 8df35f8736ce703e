"""Columns of labels: their distinct levels, and which level each cell is."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from jaxml.data import cells
from jaxml.data.table import Text

MISSING, UNSEEN = -1, -2


class Level(NamedTuple):
    label: str  # its commonest spelling
    weight: float
    spellings: int


def is_missing(column: Text) -> np.ndarray:
    """Which rows have no label."""
    return _missing_values(column)[column.codes]


def missing_marks(values: Sequence[str]) -> np.ndarray:
    """Which cells are empty or a mark such as NA."""
    return np.array([cells.fold(cell) in cells.MISSING for cell in values], bool)


def _missing_values(column: Text) -> np.ndarray:
    """Which values mark a missing cell. Among two-letter codes, NA is North America or Namibia."""
    missing = column.derived(missing_marks)
    if not missing.any():
        return missing
    others = np.flatnonzero((column.counts() > 0) & ~missing).tolist()
    if len(others) > 1 and all(re.fullmatch("[A-Z]{2}", column.values[i].strip()) for i in others):
        return missing & [cell.strip() != "NA" for cell in column.values]
    return missing


class _Spellings(NamedTuple):
    """Of each distinct cell of a column."""

    labels: list[str]
    keys: list[str]
    ranks: list[int]  # its label's place in sorted order

    @classmethod
    def of(cls, values: Sequence[str]) -> _Spellings:
        labels = list(map(cells.tidy, values))
        order = sorted(range(len(labels)), key=lambda i: (*_rough(labels[i]), labels[i]))
        return cls(labels, list(map(cells.label_key, labels)), np.argsort(order).tolist())


def levels_of(column: Text, weights: np.ndarray | None = None) -> list[Level]:
    """The levels that some row has, in sorted order."""
    counts, (labels, keys, ranks) = column.counts(weights), column.derived(_Spellings.of)
    present = np.flatnonzero((counts > 0) & ~_missing_values(column))
    spellings: dict[str, list[tuple[int, float]]] = {}
    for i, count in zip(present.tolist(), counts[present].tolist(), strict=True):
        spellings.setdefault(keys[i], []).append((i, count))

    def ranked(found: list[tuple[int, float]]) -> tuple[int, Level]:
        i, weight = found[0]
        if len(found) == 1:
            return ranks[i], Level(labels[i], weight, 1)
        seen: dict[str, float] = {}
        for i, count in found:
            seen[labels[i]] = seen.get(labels[i], 0.0) + count
        label = max(sorted(seen), key=seen.__getitem__)
        return next(ranks[i] for i, _ in found if labels[i] == label), Level(label, sum(seen.values()), len(seen))

    return [level for _, level in sorted(map(ranked, spellings.values()), key=itemgetter(0))]


class LevelIndex:
    """Finds each cell's level among some labels: by its own spelling, by another one, or by its value."""

    def __init__(self, labels: Sequence[str]):
        self._numbers = {label: i for i, label in enumerate(labels)}

    @cached_property
    def _other_spellings(self) -> dict[object, int]:
        found: dict[object, int] = {}
        for label, i in self._numbers.items():
            found[cells.label_key(label)] = i
            rough = _rough(label)
            found[rough] = UNSEEN if rough in found else i
        return found

    def _number(self, cell: str) -> int:
        if (key := cells.label_key(cell)) in self._other_spellings:
            return self._other_spellings[key]
        return MISSING if cells.fold(cell) in cells.MISSING else self._other_spellings.get(_rough(cell), UNSEEN)

    def numbers(self, column: Text) -> np.ndarray:
        """For each row, the index of its label, or MISSING or UNSEEN."""
        numbers, present = np.zeros(len(column.values), np.int32), np.flatnonzero(column.counts())
        found = (column.values[i] for i in present.tolist())
        numbers[present] = [self._numbers[cell] if cell in self._numbers else self._number(cell) for cell in found]
        return numbers[column.codes]


def _rough(label: str) -> tuple[float, str]:
    """A label by its value if it is a number, so that 7 finds 007 and 9 sorts before 10; otherwise without case."""
    value = cells.number(label, "")
    return (value, "") if value is not None and abs(value) < 2**53 else (math.inf, cells.fold(label))


def identifier(cell: str) -> str:
    """A user or an item. Case and leading zeros tell identifiers apart, but 7.0 is 7."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", cell.strip() if cell.isascii() else cells.tidy(cell))


def identifiers(values: Sequence[str]) -> list[str]:
    return list(map(identifier, values))


def yes_no(column: Text) -> np.ndarray:
    """For each row 1 or 0, or MISSING or UNSEEN."""
    answers = [
        MISSING if cells.fold(cell) in cells.MISSING else cells.YES_NO.get(cells.label_key(cell), UNSEEN)
        for cell in column.values
    ]
    return np.array(answers, dtype=int)[column.codes]
