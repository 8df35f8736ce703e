"""Find the table among the rows of a text file or a sheet: its titles, its header and its first row of data."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from jaxml.data import cells
from jaxml.data.hints import ColumnHints
from jaxml.data.names import header_names, name_key
from jaxml.data.table import Column, Table, Text
from jaxml.errors import InputError, counted

SAMPLE_ROWS = 60  # a header is looked for among this many rows


class Row(NamedTuple):
    line: int  # where it starts in the file, from 1
    cells: list[str]
    quoted: bool = False  # whether its line starts with a quote

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def is_empty(self) -> bool:
        return not "".join(self.cells).strip()

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("# ", "#\N{NO-BREAK SPACE}", "//"))

    def __str__(self) -> str:
        return f"line {self.line} ({', '.join(self.cells)[:60]!r})"


class TableRegion(NamedTuple):
    """Where the data starts and how wide it is."""

    source: str
    header: list[str] | None
    first_line: int
    width: int
    notes: list[str]

    def body(self, rows: Iterable[Row], notes: list[str] | None = None) -> Iterator[Row]:
        """The rows of data, each of the table's width. Rows of bare separators among them are told to `notes`."""
        bare, last = [], 0
        for row in rows:
            if row.line < self.first_line or not row.cells or (len(row.cells) != self.width and row.is_comment):
                continue
            if self.width > 1 and row.is_empty:
                bare += [row.line] * (len(row.cells) > 1)
                continue
            last = row.line
            if len(row.cells) == self.width:
                yield row
            elif len(row.cells) > self.width and not "".join(row.cells[self.width :]).strip():
                yield Row(row.line, row.cells[: self.width])
            else:
                raise InputError(
                    f"{self.source}, {row} has {counted(len(row.cells), 'cell')}, but the table has "
                    f"{counted(self.width, 'column')}. Give it one cell for each column, put quotes around text that "
                    "holds the separator, or delete the line if it is not data."
                )
        if notes is not None and (inside := [line for line in bare if line < last]):
            notes.append(f"Skipped {counted(len(inside), 'empty row')} of {self.source}, from line {inside[0]}.")

    def names(self, hints: ColumnHints) -> tuple[str, ...]:
        if self.header is None:
            return hints.names_for(self.width, self.source)
        return header_names(self.header, self.source)

    def table(self, columns: list[Column], hints: ColumnHints, decimal: str, line_of: Callable[[int], int]) -> Table:
        if not columns:
            raise InputError(f"{self.source} has a header but no rows of data. Give one row for each example.")
        stored = dict(zip(self.names(hints), columns, strict=True))
        named = self.header is None and bool(hints.orders)
        return Table(self.source, stored, self.header is not None, named, decimal, line_of, notes=tuple(self.notes))


def table_of_rows(source: str, rows: Sequence[Row], hints: ColumnHints, decimal_of: Callable[..., str]) -> Table:
    """The table that some rows of text hold. `decimal_of` gives the decimal mark from a sample of the cells."""
    region = find_region(source, rows, hints)
    body = list(region.body(rows, region.notes))
    texts = [Text.of(column) for column in zip(*(row.cells for row in body), strict=True)]
    decimal = decimal_of(cell for text in texts for cell in text.values[:200])
    return region.table(list(texts), hints, decimal, [row.line for row in body].__getitem__)


def find_region(source: str, rows: Sequence[Row], hints: ColumnHints) -> TableRegion:
    """The region that the first rows of a file show."""
    rows = [row for row in rows if not row.is_empty]
    if not rows:
        raise InputError(f"{source} is empty. Give a table with one row for each example.")
    sample = [row._replace(cells=hints.with_usual_marks(row.cells)) for row in rows[:SAMPLE_ROWS]]
    lower = sample[len(sample) // 2 :]  # surely below any title
    lower = [row for row in lower if not row.is_comment] or lower
    length = Counter(len(row.cells) for row in reversed(lower)).most_common(1)[0][0]
    columns = zip(*(row.cells for row in lower if len(row.cells) == length), strict=True)
    numeric = [i for i, column in enumerate(columns) if _is_numeric(column)]
    width = max(_used_width(row.cells) for row in rows if len(row.cells) == length)

    at = _find_header(sample, numeric, width, hints)
    if at is None:
        return _without_header(source, sample, width, length, hints)
    if at + 1 == len(rows):
        raise InputError(f"{source} has a header but no rows of data. Give one row for each example.")
    if len(numeric) > 1 and _names_numbers(hints.with_usual_marks(rows[at + 1].cells), numeric):
        raise InputError(
            f"{source}, {rows[at + 1]} has text where the rows below have numbers, like a row of units or a second "
            "header. Delete that line, so that one row of names is above the data."
        )
    header = _header_cells(rows[at], sample[at + 1 :], width)
    first_line = sample[at].line + 1 if len(header) == 1 else rows[at + 1].line  # a lone cell may be empty
    return TableRegion(source, header, first_line, len(header), _skipped(sample[:at]))


def _without_header(source: str, sample: list[Row], width: int, length: int, hints: ColumnHints) -> TableRegion:
    """Rows have `length` cells, and none has anything after the first `width`."""
    firsts = Counter(row.cells[0] for row in sample)

    def is_title(row: Row) -> bool:
        alone = width > 1 and _used_width(row.cells) == 1 and firsts[row.cells[0]] == 1
        return row.is_comment or (alone and cells.is_word(row.cells[0]))

    start = next((i for i, row in enumerate(sample) if not is_title(row)), 0)
    notes = _skipped(sample[:start])
    if width < length and not hints.orders:
        notes.append(f"Ignored the empty column at the end of {source}.")
    width = min((len(order) for order in hints.orders if width <= len(order) <= length), default=width)
    return TableRegion(source, None, sample[start].line, width, notes)


def _skipped(titles: list[Row]) -> list[str]:
    return [f"Skipped {counted(len(titles), 'line')} above the table, from {titles[0]}."] if titles else []


def _is_numeric(column: Sequence[str]) -> bool:
    return sum(map(cells.is_number, column)) >= max(1, sum(map(cells.is_word, column)))


def _used_width(row: Sequence[str]) -> int:
    """The number of cells before any empty ones at the end."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0)


def _find_header(sample: list[Row], numeric: list[int], width: int, hints: ColumnHints) -> int | None:
    """Which row names the columns: the fullest row of names above the first row of data."""
    known = {name_key(name) for order in hints.orders for name in order if cells.is_word(name)}
    candidates: list[int] = []
    for i, row in enumerate(sample):
        names = _without_comment_mark(row.cells)
        if not _is_full(row, width):
            continue
        if known and len(known.intersection(map(name_key, names))) >= min(2, len(hints.orders[-1])):
            return i
        if not numeric:
            return None if _is_like(names, sample[i + 1 :]) or (known and len(sample) == 1) else i
        if _names_numbers(names, numeric) or (not candidates and _counts_up(row)):
            candidates.append(i)
        elif len(names) > numeric[-1] and not any(cells.is_word(names[j]) for j in numeric):
            break
    fitting = [i for i in candidates if len(sample[i].cells) >= width - 1] or candidates
    return max(fitting, key=lambda i: min(width, len(set(sample[i].filled))), default=None)


def _is_full(row: Row, width: int) -> bool:
    """Whether a row has enough cells to be a header, and is no remark."""
    if row.is_comment:
        return _used_width(row.cells) == width and ":" not in row.cells[0]
    return 2 * len(row.filled) > width or (width == len(row.cells) == 2 and not row.cells[0])


def _is_like(row: list[str], others: list[Row]) -> bool:
    """Whether most of a row's cells are labels that come again in their columns, or sentences beside them."""
    again = {i for other in others for i, (a, b) in enumerate(zip(row, other.cells, strict=False)) if a and a == b}
    sentences = {i for i, cell in enumerate(row) if again and len(cell.split()) > 3}
    return 2 * len(again | sentences) > len(row)


def _names_numbers(row: list[str], numeric: list[int]) -> bool:
    """Whether a row has mostly words in the columns that hold numbers. A short row may not line up with them."""
    above = [row[i] for i in numeric] if len(row) > numeric[-1] else row
    return sum(map(cells.is_word, above)) > sum(map(cells.is_number, above))


def _counts_up(row: Row) -> bool:
    """Whether a row is pandas' default header 0, 1, 2, ... or a run of years."""
    numbers = [cell.strip() for cell in row.cells if cells.is_number(cell)]
    if len(numbers) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in numbers):
        return False
    run = list(map(int, numbers))
    start_fits = 1900 <= run[0] <= 2100 or (run[0] == 0 and len(row.cells) > 2)
    return start_fits and all(b == a + 1 for a, b in pairwise(run))


def _without_comment_mark(names: list[str]) -> list[str]:
    """NumPy writes a header as a comment."""
    if cells.fold(names[0]).startswith("# ") and not names[0].startswith("# of "):
        return [names[0][2:], *names[1:]]
    return names


def _header_cells(header: Row, below: Sequence[Row], width: int) -> list[str]:
    names = _without_comment_mark(header.cells)
    if len(names) == width - 1 and _have_row_names(below):
        return ["", *names]
    return names[: max(width, _used_width(names))]


def _have_row_names(rows: Sequence[Row]) -> bool:
    """Whether rows start with the numbers or names that R and pandas write, with no name above them."""
    firsts = [row.cells[0] for row in rows]
    if any(firsts == [str(start + i) for i in range(len(rows))] for start in (0, 1)):
        return True
    return len(set(firsts)) == len(rows) and all(row.quoted or cells.is_word(row.cells[0]) for row in rows)
