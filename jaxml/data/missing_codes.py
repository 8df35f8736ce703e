"""Values such as −999 that stand for a missing cell: those that the user states, and those that a column shows."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from jaxml.cores import in_parallel
from jaxml.data import cells
from jaxml.data.hints import Conventions
from jaxml.data.names import match
from jaxml.data.table import Column, Table, Text
from jaxml.errors import InputError, counted

_NINES = [float("9" * digits + fraction) for digits in range(2, 11) for fraction in ("", ".9", ".99")]
CODES = np.array([*_NINES, *(-code for code in _NINES)])
_NEGATIVE_CODES = CODES[CODES <= -999]


class Suspect(NamedTuple):
    """A value that may be a code."""

    value: float
    rows: int
    is_plain: bool


def as_marks(missing_values: Any) -> tuple[str | float, ...]:
    """The values that a user states, each as a number if it is one and otherwise as text."""
    marks: list[str | float] = []
    for value in [missing_values] if isinstance(missing_values, str | Real) else missing_values:
        if not isinstance(value, str | Real) or isinstance(value, bool):
            raise InputError(f"`missing_values` lists numbers and text, such as [-999, 'unknown'], but has {value!r}.")
        number = cells.number(str(value))
        marks.append(number if number is not None and np.isfinite(number) else str(value).strip())
    return tuple(marks)


def blanked(table: Table, conventions: Conventions) -> Table:
    """The table with the stated values and each column's own codes made missing, unless they are already."""
    done = table.conventions
    stated = tuple(value for value in conventions.missing_values if value not in done.missing_values)
    codes = {
        found: values
        for name, values in conventions.missing_codes.items()
        if (found := match(name, table.stored)) and values != done.missing_codes.get(found)
    }
    if not stated and not codes:
        return table
    stored = {
        name: _without(table.stored[name], (*stated, *codes.get(name, ())), table.decimal)
        for name in (table.names if stated else codes)
    }
    done = replace(done, missing_values=done.missing_values + stated, missing_codes=done.missing_codes | codes)
    return replace(table, stored=table.stored | stored, conventions=done)


def _without(column: Column, marks: Sequence[str | float], decimal: str) -> Column:
    numbers = [mark for mark in marks if not isinstance(mark, str)]
    if not isinstance(column, Text):
        found = np.isin(column, numbers + [float(np.float32(number)) for number in numbers if number % 1])
        return np.where(found, np.nan, column) if found.any() else column
    words = {cells.label_key(mark) for mark in marks if isinstance(mark, str)}
    kept = Text.of(
        "" if cells.label_key(cell) in words or cells.number(cell, decimal) in numbers else cell
        for cell in column.values
    )
    return Text(kept.codes[column.codes], kept.values, column.declared)


def settled(table: Table, names: Sequence[str], notes: list[str]) -> Table:
    """The table with the plain codes in some columns of numbers made missing. Each suspect value gets a note.

    Stated `missing_values` are taken as the whole list, so with them nothing more is made missing.
    """

    def search(name: str) -> list[Suspect]:
        return suspects(table.numbers(name) if table.is_text(name) else np.asarray(table.column(name)))

    found = in_parallel(search, names, numbers=len(table) * len(names))
    codes = {name: list(values) for name, values in table.conventions.missing_codes.items()}
    for name, in_column in zip(names, found, strict=True):
        for value, rows, is_plain in in_column:
            where = f"{cells.spell(value)} in {name} ({counted(rows, 'row')} of {table.source})"
            if is_plain and not table.conventions.missing_values:
                codes.setdefault(name, []).append(value)
                notes.append(
                    f'Took {where} as a code for a missing cell. If it is real, set data.missing_values = [""].'
                )
            else:
                notes.append(f"Used {where} as a number. If it marks a missing cell, list it in data.missing_values.")
    return blanked(table, Conventions(missing_codes={name: tuple(values) for name, values in codes.items()}))


def suspects(values: np.ndarray) -> list[Suspect]:
    """The values that look like codes and stand apart from the rest of a column.

    >>> suspects(np.array([12.5, -999, 20.1, 17.0]))
    [Suspect(value=-999.0, rows=1, is_plain=True)]
    """
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    # Any whole number may be a code if it is a column's only negative value, as −1 often is.
    lone_negative = low < 0 and low.is_integer() and np.count_nonzero(values < 0) == np.count_nonzero(values == low) > 2
    sample = values[:: len(values) // 2000 + 1]
    if not (lone_negative or low in CODES or high in CODES or np.isin(sample[sample <= -999], _NEGATIVE_CODES).any()):
        return []
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_code = np.isin(distinct, CODES)
    rest, usual_count = distinct[~is_code], np.median(counts)
    if len(rest) < 2:
        return []
    found = []
    for value, rows in zip(distinct[is_code].tolist(), counts[is_code].tolist(), strict=True):
        gap = max(rest[0] - value, value - rest[-1]) / (rest[-1] - rest[0])
        if value < 0:
            is_plain = gap > 2 or (rest[0] >= 0 and rows > 1)
        else:  # 999 is an ordinary price among others that end in 9
            is_plain = gap > (3 if rows > 1 else 10) and np.mean(np.floor(rest) % 10 == 9) < 0.5
        is_heaped = rows > 2 * usual_count and (gap > 0.02 or value <= -999)
        if is_plain or is_heaped or gap > 0.5 or (value < 0 and gap > 3 / len(rest)):
            found.append(Suspect(value, rows, bool(is_plain)))
    if lone_negative and not is_code[0] and len(distinct) > 5 and distinct[1] - low >= np.median(np.diff(distinct)):
        found.append(Suspect(float(low), int(counts[0]), False))
    return found
