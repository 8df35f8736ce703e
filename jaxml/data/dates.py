"""Columns of dates and times, as seconds since 1970."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np

from jaxml.data import cells
from jaxml.data.labels import missing_marks
from jaxml.data.table import Table
from jaxml.errors import InputError

DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\w{3,9},? )?(\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}[-/][01]\d$|[01]?\d/\d{4}$"
    rf"|\d\d?:\d\d(:\d\d|$| ?[ap]m)|\d\d?\.?[- ]{_MONTH},?[- ]\d\d|{_MONTH}[- ](\d(st|nd|rd|th)?, )?\d\d)"
)
_DAY_AND_MONTH = re.compile(r"\s*(?:\w{3,9},? )?(\d\d?)([-/.])(\d\d?)\2(\d{2,4})")
_CLOCK = re.compile(r"(?:^|[ T]+)(?=\d\d?:\d\d)")


class Dates(NamedTuple):
    """Seconds since 1970 for each row, with NaN for a missing cell."""

    instants: np.ndarray  # in UTC, where a cell gives its offset
    clock: np.ndarray  # as the local clock and calendar showed it


def looks_like_date(cell: str) -> bool:
    return bool(_DATE.match(cells.fold(cell)))


def is_day_first(table: Table, name: str, otherwise: bool | None = None) -> bool | None:
    """Whether a column's dates such as 01/02/2024 start with the day, or `otherwise` if it has none that show it."""
    by_day, by_month, undecided = table.text(name).derived(_orders_shown)
    if by_day and by_month:
        raise InputError(
            f"Column {name!r} of {table.source} has {by_day!r}, with the day first, and {by_month!r}, with the month "
            "first. Write every date as 2024-01-31."
        )
    if by_day or by_month:
        return bool(by_day)
    if otherwise is not None or not undecided:
        return otherwise
    firsts, marks, seconds, years = (set(part) for part in zip(*undecided, strict=True))
    if marks == {"."} or (firsts == {1} and len(years) > 1):  # nobody writes 12.31.2024, or only days 1 to 12
        return True
    if seconds == {1} and len(years) > 1:
        return False
    first, mark, second, year = min(undecided)
    raise InputError(
        f"No date in column {name!r} of {table.source} shows whether {first}{mark}{second}{mark}{year} starts with "
        "the day or the month. Write the dates as 2024-01-31."
    )


def _orders_shown(values: Sequence[str]) -> tuple[str, str, set[tuple[int, str, int, str]]]:
    """A cell that must start with the day, one that must start with the month, and the parts of those that may."""
    by_day, by_month, undecided = "", "", set()
    for parts in filter(None, map(_DAY_AND_MONTH.match, values)):
        first, second = int(parts[1]), int(parts[3])
        if first > 12 >= second:
            by_day = by_day or parts[0]
        elif second > 12 >= first:
            by_month = by_month or parts[0]
        elif first != second:
            undecided.add((first, parts[2], second, parts[4]))
    return by_day, by_month, undecided


def read_dates(table: Table, name: str, day_first: bool | None = None) -> Dates:
    """A column as dates. `day_first` decides those that it leaves open. Any other cell is an error that names it."""
    column = table.text(name)
    instants, clock = column.derived(_seconds, bool(is_day_first(table, name, day_first)))
    if (stray := (np.isnan(clock) & ~column.derived(missing_marks))[column.codes]).any():
        row = int(stray.argmax())
        raise InputError(
            f"{table.place(row, name)} holds {column.values[column.codes[row]][:60]!r}, which is not a date. Write it "
            "as 2024-01-31 or 2024-01-31 18:30. If it is missing, empty it or give its mark in `data.missing_values`."
        )
    return Dates(instants[column.codes], clock[column.codes])


def _seconds(values: Sequence[str], day_first: bool) -> Dates:
    @cache  # days and times of day come again, even where no two cells are the same
    def parsed(part: str) -> datetime:
        from dateutil.parser import parse

        swap = day_first and bool(_DAY_AND_MONTH.match(part))
        plain = re.sub("[年月]", "-", part).replace("日", "")
        return parse(plain, default=_EPOCH, dayfirst=swap, tzinfos=lambda zone, offset: offset) if part else _EPOCH

    def moment_in(cell: str) -> datetime:
        try:
            return datetime.fromisoformat(cell)
        except ValueError:
            if not looks_like_date(cell):
                raise
        day, *time = _CLOCK.split(cells.tidy(cell), maxsplit=1)
        if time and not re.search(r"(?<![-+.\d])\d{4}$", time[0]):  # unless the year comes after the time
            return datetime.combine(parsed(day), parsed(time[0]).timetz())
        return parsed(cells.tidy(cell))

    def seconds(cell: str) -> tuple[float, float]:
        try:
            moment = moment_in(cell.strip())
            offset = moment.utcoffset()
        except ValueError, OverflowError:
            return np.nan, np.nan
        clock = ((moment if offset is None else moment.replace(tzinfo=None)) - _EPOCH).total_seconds()
        return clock - (offset.total_seconds() if offset else 0), clock

    return Dates(*np.fromiter(map(seconds, values), (np.float64, 2), len(values)).T)


def calendar_numbers(clock: np.ndarray, part: str) -> np.ndarray:
    """For each row the hour from 0, the weekday from Monday or the month from January, or −1 if it is missing."""
    seconds = np.floor(np.nan_to_num(clock)).astype(np.int64)
    if part == "month":
        numbers = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12
    else:
        numbers = seconds // 3600 % 24 if part == "hour" else (seconds // DAY + _EPOCH.weekday()) % 7
    return np.where(np.isnan(clock), -1, numbers)
