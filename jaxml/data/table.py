"""A table: named columns of numbers or text, which remembers where each row came from."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jaxml.cores import in_parallel
from jaxml.data import cells
from jaxml.data.hints import ColumnHints, Conventions
from jaxml.data.names import match
from jaxml.errors import InputError, listed, suggestion


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text. Row i holds values[codes[i]], so work on spellings is done once for each distinct cell."""

    codes: np.ndarray
    values: Sequence[str]
    declared: str = ""  # "boolean" or "category", where the source's own type says so
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, column: Iterable[str], declared: str = "") -> Text:
        index: dict[str, int] = {}
        codes = np.fromiter((index.setdefault(cell, len(index)) for cell in column), np.int32)
        return cls(codes, list(index), declared)

    def take(self, rows: Any) -> Text:
        return replace(self, codes=self.codes[rows])

    def derived[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """function(values, *arguments). It is worked out once, and shared by every fold of this column."""
        if (function, arguments) not in self._derived:
            self._derived[function, arguments] = function(self.values, *arguments)
        return self._derived[function, arguments]

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The number of rows, or their weight, for each value."""
        return np.bincount(self.codes, weights, len(self.values))

    def typed(self, decimal: str) -> Column:
        """As numbers if every cell is a number or missing, or else unchanged."""
        numbers = []
        for cell in self.values:
            if (value := cells.number(cell, decimal)) is None:
                return self
            numbers.append(value)
        return self if all(map(math.isnan, numbers)) else np.array(numbers)[self.codes]


Column = np.ndarray | Text  # numbers are float64, with NaN for a missing one


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of equal length. Taking rows copies no column."""

    source: str  # its name in messages
    stored: dict[str, Column]
    has_header: bool
    named: bool = False  # the caller has named the columns of a table with no header
    decimal: str = "."
    line_of: Callable[[int], int] | None = None  # from a stored row to its line in the file
    target: str | None = None  # where the source says which column it is
    notes: tuple[str, ...] = ()
    rows: np.ndarray | None = None  # the stored rows that this table shows; None for all
    conventions: Conventions = field(default_factory=Conventions)
    picture: tuple[int, int] | None = None  # its height and width, if the stored rows are its pixels
    _as_text: dict[str, tuple[np.ndarray, Text]] = field(default_factory=dict)  # columns of numbers, once spelled

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.stored)

    def __len__(self) -> int:
        if self.rows is not None:
            return len(self.rows)
        first = next(iter(self.stored.values()))
        return len(first.codes if isinstance(first, Text) else first)

    def __repr__(self) -> str:
        return f"<Table {self.source}: {len(self):,} rows of {listed(self.names)}>"

    def take(self, rows: Any) -> Table:
        """The table of some rows, given as indices, a mask or a slice."""
        everything = np.arange(len(self))
        chosen = everything[rows]
        if np.array_equal(chosen, everything):
            return self
        return replace(self, rows=chosen if self.rows is None else self.rows[chosen])

    def noting(self, note: str) -> Table:
        """With one more sentence on how it was read."""
        return replace(self, notes=(*self.notes, note))

    def renamed(self, names: Sequence[str]) -> Table:
        """The same columns under other names."""
        new = dict(zip(self.names, names, strict=True))
        codes = {new[name]: codes for name, codes in self.conventions.missing_codes.items()}
        stored = {new[name]: column for name, column in self.stored.items()}
        return replace(
            self,
            stored=stored,
            named=True,
            target=new.get(self.target or ""),
            conventions=replace(self.conventions, missing_codes=codes),
        )

    def named_as(self, hints: ColumnHints) -> Table:
        """With its columns named by position, if they have no names yet."""
        if self.has_header or self.named or not hints.orders:
            return self
        return self.renamed(hints.names_for(len(self.stored), self.source))

    def typed(self, hints: ColumnHints) -> Table:
        """With each column of text that holds only numbers made numbers, unless it is meant to stay text."""
        as_text = hints.text_among(self.names)
        stored = {
            name: column.typed(self.decimal)
            for name, column in self.stored.items()
            if isinstance(column, Text) and not column.declared and name not in as_text
        }
        return replace(self, stored=self.stored | stored)

    def find(self, name: str) -> str:
        """A column's name as this table spells it."""
        if (found := match(name, self.stored)) is None:
            raise InputError(f"{self.source} has no column {name!r}. {suggestion(name, self.names)}")
        return found

    def find_all(self, names: str | Sequence[str]) -> list[str]:
        """The names of one column or several, each once."""
        return list(dict.fromkeys(map(self.find, [names] if isinstance(names, str) else names)))

    def is_text(self, name: str) -> bool:
        return isinstance(self.stored[name], Text)

    def column(self, name: str, part: slice = slice(None)) -> Column:
        """A column, or a slice of it, as it was read."""
        column, rows = self.stored[name], part if self.rows is None else self.rows[part]
        return column.take(rows) if isinstance(column, Text) else column[rows]

    def text(self, name: str) -> Text:
        """A column as text."""
        column = self.stored[name]
        if not isinstance(column, Text):
            if name not in self._as_text or self._as_text[name][0] is not column:
                values = np.unique(column)
                spelled = Text(np.searchsorted(values, column), [cells.spell(value) for value in values.tolist()])
                self._as_text[name] = column, spelled
            column = self._as_text[name][1]
        return column if self.rows is None else column.take(self.rows)

    def numbers(self, name: str) -> np.ndarray:
        """A column as finite numbers, with NaN for missing ones. Any other cell is an error that names it."""
        column = self.column(name)
        values = self._parse(name, column) if isinstance(column, Text) else column
        if (infinite := np.isinf(values)).any():
            raise InputError(
                f"{self.place(int(infinite.argmax()), name)} is infinite. Correct it, or empty it to mark it missing."
            )
        return values

    def _parse(self, name: str, column: Text) -> np.ndarray:
        if column.declared == "boolean":
            parsed = [cells.YES_NO.get(cells.fold(cell), math.nan) for cell in column.values]
            return np.array(parsed)[column.codes]
        numbers = [cells.number(cell, self.decimal) for cell in column.values]
        stray = np.array([value is None for value in numbers])[column.codes]
        if stray.any():
            row = int(stray.argmax())
            cell = column.values[column.codes[row]]
            raise InputError(f"{self.place(row, name)} holds {cell[:60]!r}, {self._why_not(cell, int(stray.sum()))}")
        return np.array(numbers, dtype=float)[column.codes]

    def _why_not(self, cell: str, count: int) -> str:
        if cells.is_word(cell):
            return (
                f"which is not a number{f' (nor are {count - 1:,} more cells)' if count > 1 else ''}. Write a plain "
                "number with no unit. If the cell is missing, empty it or give its mark in `data.missing_values`. "
                "If the column is no measurement, list it under `categorical` or `drop` when training."
            )
        if self.decimal:
            return f"but the decimal mark in this table is {self.decimal!r}. Use that mark in every number."
        return (
            "whose mark could be a decimal mark or a thousands separator. "
            "Save the file with commas between columns and decimal points, or as .xlsx."
        )

    def place(self, row: int, name: str | None = None) -> str:
        """A row or a cell, as a message names it."""
        stored = row if self.rows is None else int(self.rows[row])
        where = f"line {self.line_of(stored)}" if self.line_of else f"row {stored + 1}"
        return f"{self.source}, {where}" + (f", column {name!r}" if name else "")

    def fingerprint(self) -> str:
        """A hash of the names and cells, the same on every machine."""
        digests = in_parallel(self._digest, self.names, numbers=len(self) * len(self.stored))
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16]

    def _digest(self, name: str) -> bytes:
        column, digest = self.column(name), hashlib.sha256(ascii(name).encode())
        if isinstance(column, Text):
            digest.update(ascii(list(column.values)).encode())
        digest.update(np.ascontiguousarray(column.codes if isinstance(column, Text) else column, "<f8").data)
        return digest.digest()
