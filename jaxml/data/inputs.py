"""How a column becomes numbers. Each kind of input holds what it has learned, and is saved as it stands.

Where an input has no number of its own for a cell, it gives NaN, and `Features` fills in the training rows' average.
"""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from jaxml.data import cells, dates, labels, missing_codes, words
from jaxml.data.table import Table
from jaxml.errors import InputError, counted, listed

MAX_MULTIPLIED = 100  # an input with more numbers than this takes no part in polynomial terms
RARE_SHARE = 0.05
FAR_OUT = 2.0  # as every feature of a category, this is further from their mean than any level is
CALENDAR = {
    "hour": [str(hour) for hour in range(24)],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
}

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Encoder = Callable[[slice], Any]  # from some rows to (width, rows) or (rows,) numbers


class Input(Struct, tag_field="role", dict=True, omit_defaults=True):
    column: str
    fill: list[Finite]  # the training rows' average of each number that it gives

    def __post_init__(self) -> None:
        if len(self.fill) != len(self.names):
            raise ValueError(f"{self.column} needs one fill for each of its features")

    @property
    def names(self) -> list[str]:
        return [self.column]

    @property
    def is_binary(self) -> bool:
        """Whether its numbers have two values at most and exclude each other, so their products say nothing new."""
        return True

    @property
    def is_multiplied(self) -> bool:
        """Whether it takes part in polynomial terms."""
        return len(self.fill) <= MAX_MULTIPLIED

    @property
    def unscaled(self) -> np.ndarray:
        """Which of its numbers are rare. Dividing one by its own small σ would all but free it from the penalty."""
        return np.zeros(len(self.fill), bool)

    @property
    def notes(self) -> list[str]:
        """Sentences on what was chosen in learning it."""
        return []

    def encoder(self, table: Table, name: str) -> Encoder:
        """`name` is the column as this table spells it."""
        raise NotImplementedError

    def surprises(self, table: Table, name: str) -> list[str]:
        """Sentences on the cells of new rows that training has not prepared it for."""
        return []

    def filled(self, table: Table, name: str) -> int:
        """How many missing cells get the training rows' average."""
        return 0

    def _unknown_labels(self, table: Table, name: str, unseen: np.ndarray, treated_as: str) -> list[str]:
        if not unseen.any():
            return []
        column = table.text(name)
        examples = listed([repr(column.values[code][:40]) for code in np.unique(column.codes[unseen])], 3)
        return [
            f"{self.column}: {counted(np.count_nonzero(unseen), 'cell')} with a level unseen in training "
            f"({examples}), treated as {treated_as}."
        ]


class Number(Input, tag="number"):
    """The number itself, or log(x + shift)."""

    binary: bool
    log_shift: Annotated[float, Meta(ge=0, le=1)] | None = None
    span: tuple[Finite, Finite] | None = None  # the least and the greatest value in training

    @property
    def names(self) -> list[str]:
        if self.log_shift is None:
            return [self.column]
        return [f"log({self.column}+{self.log_shift:g})" if self.log_shift else f"log({self.column})"]

    @property
    def is_binary(self) -> bool:
        return self.binary

    def encoder(self, table: Table, name: str) -> Encoder:
        if self.log_shift is not None:
            return logarithms(table, name, self.log_shift).__getitem__
        if table.is_text(name):
            return table.numbers(name).__getitem__
        return lambda part: table.column(name, part)

    def filled(self, table: Table, name: str) -> int:
        return int(np.isnan(table.numbers(name)).sum())

    def surprises(self, table: Table, name: str) -> list[str]:
        values, found = table.numbers(name), []
        if self.span is not None:
            low, high = self.span
            far = values[np.abs(values - (low + high) / 2) > high - low]
            found += [
                f"{self.column}: {cells.spell(code)} is far from every training value, and was used as a number. "
                "If it marks a missing cell, empty it, or train with it in data.missing_values."
                for code in np.intersect1d(far, missing_codes.CODES).tolist()
            ]
        return found


def logarithms(table: Table, name: str, shift: float) -> np.ndarray:
    """log(x + shift) of a column. A cell that has none is an error that names it."""
    values = table.numbers(name)
    if (refused := (values < 0) | (values + shift == 0)).any():
        row = int(refused.argmax())
        raise InputError(
            f"{table.place(row, name)} is {cells.spell(values[row])}, which has no logarithm"
            f"{' (the training data has no zeros)' if values[row] == 0 else ''}. "
            f"Correct the cell, or train without {name!r} in `features.log`."
        )
    return np.log(values + shift)


class YesNo(Input, tag="yes/no"):
    """1 for yes, and 0 for no."""

    def encoder(self, table: Table, name: str) -> Encoder:
        answers = labels.yes_no(table.text(name))
        return np.where(answers < 0, np.nan, answers).__getitem__

    def surprises(self, table: Table, name: str) -> list[str]:
        answers = labels.yes_no(table.text(name))
        return self._unknown_labels(table, name, answers == labels.UNSEEN, "missing")

    def filled(self, table: Table, name: str) -> int:
        return int((labels.yes_no(table.text(name)) == labels.MISSING).sum())


class Mark(Input, tag="mark"):
    """1 where a column has its one value, such as x, and 0 where it is blank."""

    value: str

    def _answers(self, table: Table, name: str) -> np.ndarray:
        column = table.text(name)
        found, answers = labels.LevelIndex([self.value]).numbers(column), labels.yes_no(column)
        is_yes = cells.YES_NO.get(cells.label_key(self.value), 1)  # so that a later no is a blank, and a yes a mark
        others = np.where(answers < 0, np.nan, answers == is_yes)
        return np.where(found == labels.UNSEEN, others, found == 0)

    def encoder(self, table: Table, name: str) -> Encoder:
        return self._answers(table, name).__getitem__

    def surprises(self, table: Table, name: str) -> list[str]:
        return self._unknown_labels(table, name, np.isnan(self._answers(table, name)), "missing")


class Gap(Input, tag="gap"):
    """1 where a number, an answer or a date is missing."""

    holds_numbers: bool

    @property
    def names(self) -> list[str]:
        return [f"{self.column}=(missing)"]

    @property
    def is_multiplied(self) -> bool:
        return False

    @property
    def unscaled(self) -> np.ndarray:
        return np.array(self.fill) < RARE_SHARE

    def encoder(self, table: Table, name: str) -> Encoder:
        gaps = np.isnan(table.numbers(name)) if self.holds_numbers else labels.is_missing(table.text(name))
        return gaps.__getitem__


class Category(Input, tag="category"):
    """0 or 1 for each level, for all the pooled levels together, and for a missing cell.

    The first of these is the reference, and has no feature. A category that is stored sparsely has no reference, so
    that a row of zeros can stand for a level that training never saw.
    """

    levels: list[str]
    pooled: list[str]
    has_missing: bool = False
    is_sparse: bool = False
    unseen_is_unusual: bool = False

    @property
    def every_level(self) -> list[str]:
        return [*self.levels, *(["(other)"] if self.pooled else []), *(["(missing)"] if self.has_missing else [])]

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={level}" for level in self.every_level[0 if self.is_sparse else 1 :]]

    @property
    def is_multiplied(self) -> bool:
        return not self.is_sparse and len(self.fill) <= MAX_MULTIPLIED

    @property
    def unscaled(self) -> np.ndarray:
        rare = np.array(self.fill) < RARE_SHARE
        rare[-1:] |= self.has_missing
        return rare

    @property
    def notes(self) -> list[str]:
        return [f"{self.column}=(other) pools the rare levels {listed(self.pooled, 3)}."] if self.pooled else []

    @cached_property
    def _index(self) -> labels.LevelIndex:
        return labels.LevelIndex(self.levels + self.pooled)

    def _places(self, table: Table, name: str) -> np.ndarray:
        """Each row's place in `every_level`, or a negative number if it has none."""
        places, count = self._index.numbers(table.text(name)), len(self.levels)
        if self.pooled:
            places = np.where(places == labels.UNSEEN, count, np.minimum(places, count))
        return np.where(places == labels.MISSING, count + bool(self.pooled), places) if self.has_missing else places

    def encoder(self, table: Table, name: str) -> Encoder:
        places = self._places(table, name)
        indicators = _indicators(places, len(self.fill))
        if not self.unseen_is_unusual:
            return indicators
        return lambda part: np.where(places[part] == labels.UNSEEN, FAR_OUT, indicators(part))

    def sparse(self, table: Table, name: str) -> Any:
        from scipy.sparse import csr_array

        places = self._places(table, name)
        ends = np.concatenate([np.zeros(1, np.int32), np.cumsum(places >= 0, dtype=np.int32)])
        return csr_array((np.ones(ends[-1]), places[places >= 0], ends), (len(places), len(self.fill)))

    def surprises(self, table: Table, name: str) -> list[str]:
        found = self._index.numbers(table.text(name))
        treated_as = "a rare level" if self.pooled else "an unusual one" if self.unseen_is_unusual else "an average one"
        return self._unknown_labels(table, name, found == labels.UNSEEN, treated_as)

    def filled(self, table: Table, name: str) -> int:
        return 0 if self.has_missing else int((self._index.numbers(table.text(name)) == labels.MISSING).sum())


def _indicators(places: np.ndarray, width: int) -> Encoder:
    """0 or 1 for each of the places 1 to `width`, and NaN for a negative place."""
    indicated = np.arange(1, width + 1)[:, None]
    return lambda part: np.where(places[part] < 0, np.nan, places[part] == indicated)


class Key(Input, tag="key"):
    """A user's or an item's number, from 0, or −1 for one that training never saw."""

    levels: list[str]

    @property
    def is_multiplied(self) -> bool:
        return False

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {level: number for number, level in enumerate(self.levels)}

    def _places(self, table: Table, name: str) -> np.ndarray:
        column = table.text(name)
        return np.array([self.numbers.get(each, -1) for each in column.derived(labels.identifiers)])[column.codes]

    def encoder(self, table: Table, name: str) -> Encoder:
        return self._places(table, name).__getitem__

    def surprises(self, table: Table, name: str) -> list[str]:
        return self._unknown_labels(table, name, self._places(table, name) < 0, "an average one")


class Words(Input, tag="words"):
    """The TF-IDF weight of each word of the vocabulary. No cell needs a fill: an empty one has no words."""

    words: list[str]
    idf: list[Annotated[float, Meta(gt=0, le=1e4)]]

    def __post_init__(self) -> None:
        if not len(self.fill) == len(self.idf) == len(self.words):
            raise ValueError(f"{self.column} needs one fill and one idf for each of its words")

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:{word}" for word in self.words]

    @property
    def is_multiplied(self) -> bool:
        return False

    @property
    def unscaled(self) -> np.ndarray:
        return np.ones(len(self.fill), bool)

    @property
    def notes(self) -> list[str]:
        return [f"{self.column} gives a feature for each of {counted(len(self.words), 'word')}, weighted by TF-IDF."]

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], np.ndarray]:
        return {word: i for i, word in enumerate(self.words)}, np.array(self.idf)

    def sparse(self, table: Table, name: str) -> Any:
        return words.tf_idf(table.text(name), *self._lookup)

    def encoder(self, table: Table, name: str) -> Encoder:
        X = self.sparse(table, name)
        return lambda part: X[part].toarray().T

    def surprises(self, table: Table, name: str) -> list[str]:
        empty = np.count_nonzero(np.diff(self.sparse(table, name).indptr) == 0)
        return [f"{self.column}: {counted(empty, 'cell')} with no word that was learned in training."] if empty else []


class Elapsed(Input, tag="date"):
    """The days since the first training date."""

    start: Finite  # in seconds since 1970
    day_first: bool | None = None

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:days"]

    @property
    def is_binary(self) -> bool:
        return False

    @property
    def notes(self) -> list[str]:
        order = {None: "", True: " Its dates are read day first.", False: " Its dates are read month first."}
        start = np.datetime_as_string(np.datetime64(int(self.start), "s"), "auto")
        return [f"{self.names[0]} counts the days from {start}.{order[self.day_first]}"]

    def encoder(self, table: Table, name: str) -> Encoder:
        return ((dates.read_dates(table, name, self.day_first).instants - self.start) / dates.DAY).__getitem__

    def filled(self, table: Table, name: str) -> int:
        return int(np.isnan(dates.read_dates(table, name, self.day_first).instants).sum())


class Calendar(Input, tag="calendar"):
    """0 or 1 for each hour, weekday or month that training saw, but for the first."""

    part: str  # a key of CALENDAR
    seen: list[int]
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.part not in CALENDAR or not set(self.seen) <= set(range(len(CALENDAR[self.part]))):
            raise ValueError(f"{self.column} has an impossible {self.part}")
        super().__post_init__()

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:{self.part}={CALENDAR[self.part][number]}" for number in self.seen[1:]]

    @property
    def unscaled(self) -> np.ndarray:
        return np.array(self.fill) < RARE_SHARE

    def encoder(self, table: Table, name: str) -> Encoder:
        places = np.full(len(CALENDAR[self.part]) + 1, -1)  # the last is for a missing date
        places[self.seen] = range(len(self.seen))
        numbers = dates.calendar_numbers(dates.read_dates(table, name, self.day_first).clock, self.part)
        return _indicators(places[numbers], len(self.fill))


AnyInput = Number | YesNo | Mark | Gap | Category | Key | Words | Elapsed | Calendar
