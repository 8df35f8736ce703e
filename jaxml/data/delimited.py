"""Text files whose cells are set apart by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from jaxml.data import cells
from jaxml.data.hints import ColumnHints
from jaxml.data.names import match
from jaxml.data.region import SAMPLE_ROWS, Row, TableRegion, find_region, table_of_rows
from jaxml.data.table import Table
from jaxml.errors import InputError

ALIGNED = "  "  # two or more spaces, so that a cell may hold single ones
BARE_TABS = "\t\t"  # tabs, in a file where a quote is a character like any other
SEPARATORS = ("\t", ";", "|", ",", " ", ALIGNED)  # in order of preference
PIECE_BYTES = 1 << 20  # Arrow is given this much at a time, or 4,096 bytes for each column if that is more
SMALL_BYTES = 1 << 17  # Python parses this much in less time than Arrow takes to import


class _QuoteError(InputError):
    """A quote does not enclose a whole cell."""


def read_delimited(source: str, text: Any, hints: ColumnHints, read_again: Callable[[], Any] | None) -> Table:
    """The table in some UTF-8 bytes. The first rows show where it is, and Arrow parses the rest of a large file.

    `read_again` gives the same bytes once more, so that a table need not keep them only to name a line.
    """
    separator = _find_separator(text, hints)
    try:
        return _read(source, text, separator, hints, read_again)
    except _QuoteError:
        if separator != "\t":
            raise
    table = _read(source, text, BARE_TABS, hints, read_again)
    return table.noting(f"The quotes in {source} do not enclose whole cells, so they were read as part of the text.")


def _read(source: str, text: Any, separator: str, hints: ColumnHints, read_again: Callable[[], Any] | None) -> Table:
    rows = partial(_rows, source, separator)
    if len(text) <= SMALL_BYTES or read_again is None:
        return table_of_rows(source, list(rows(text)), hints, partial(cells.decimal_mark, separator=separator))

    from jaxml.data.arrow import is_regular, parse_csv

    head = list(islice(rows(text), max(2 * SAMPLE_ROWS, len(text[:SMALL_BYTES].splitlines()))))
    region = find_region(source, head, hints)
    sample = [hints.with_usual_marks(row.cells) for row in islice(region.body(head), 100)]
    decimal = cells.decimal_mark((cell for row in sample for cell in row), separator)
    names = region.names(hints)
    as_text = hints.text_among(names)
    texts = {i for i, name in enumerate(names) if name in as_text or any(cells.is_word(row[i]) for row in sample)}
    parse = partial(parse_csv, decimal=decimal, texts=texts, marks=hints.conventions.missing_values)

    columns = []
    if separator not in (ALIGNED, BARE_TABS) and f'{separator} "'.encode() not in text[:SMALL_BYTES]:
        length = next(len(row.cells) for row in head if row.line >= region.first_line and row.cells)
        start = sum(len(line.encode()) for line in islice(_lines(text), region.first_line - 1))
        columns = parse(list(_pieces(text, start, max(PIECE_BYTES, length << 12))), separator, length)
    if not is_regular(columns, region.width):  # only the csv module can judge such rows, so it writes them again
        columns = parse(list(_as_plain_csv(region.body(rows(text), region.notes))), ",", region.width)
    return region.table(columns[: region.width], hints, decimal, partial(_line_of, region, rows, read_again))


def _pieces(text: Any, start: int, size: int) -> Iterator[memoryview]:
    """Some whole lines at a time. A cut inside quotes leaves a line break in a cell, which is not regular."""
    while start < len(text):
        line_end = re.compile(rb"\r\n?|\n").search(text, start + size)
        yield memoryview(text)[start : (start := line_end.end() if line_end else len(text))]


def _as_plain_csv(rows: Iterator[Row]) -> Iterator[bytes]:
    while some := [row.cells for row in islice(rows, 2000)]:
        csv.writer(stream := io.StringIO()).writerows(some)
        yield stream.getvalue().encode()


def _line_of(region: TableRegion, rows: Callable[[Any], Iterator[Row]], read_again: Callable[[], Any], row: int) -> int:
    return next(islice(region.body(rows(read_again())), row, None)).line


def _lines(text: Any) -> Iterator[str]:
    """Each line with its end, whichever of the three kinds that is."""
    return (line[0].decode() for line in re.finditer(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _rows(source: str, separator: str, text: Any) -> Iterator[Row]:
    """The cells of each row. A quoted cell may run over several lines."""
    number, latest = 1, ""
    reader = _reader(((latest := line) for line in _lines(text)), separator, strict=True)
    try:
        for row in reader:
            yield Row(number, row, latest.startswith('"'))
            number = reader.line_num + 1
    except csv.Error as error:
        raise _QuoteError(
            f'{source}, line {number} has a quote (") that does not enclose a whole cell ({error}). '
            "Close it or remove it; a quote inside quoted text is written twice."
        ) from None


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    lines = ("" if line.startswith(("```", "sep=")) else line for line in lines)
    if separator == BARE_TABS:
        return csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    if separator == ALIGNED:
        lines, separator = (re.sub(r"\s{2,}", "\t", line.strip()) for line in lines), "\t"
    elif separator == " ":
        lines = (re.sub(r"^#\s+", "#\N{NO-BREAK SPACE}", line.strip()).replace("\t", " ") for line in lines)
    else:
        padding = re.compile(rf'" +(?={re.escape(separator)}|\r?$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(text: Any, hints: ColumnHints) -> str:
    """The separator that gives most rows one width, and among those the most numbers."""
    lines = list(islice((line for line in _lines(text) if line.strip()), SAMPLE_ROWS))
    if lines and any(len(order) == 1 and match(lines[0].strip('"\r\n'), order) for order in hints.orders):
        return "\t"  # a single column, whose commas are in its numbers
    scores = {mark: _score(lines, mark) for mark in SEPARATORS if any(mark in line for line in lines)}
    return max((mark for mark in scores if scores[mark][0]), key=scores.__getitem__, default="\t")


def _score(lines: list[str], separator: str) -> tuple[int, float]:
    try:
        rows = [row for row in _reader(lines, separator, strict=False) if row]
    except csv.Error:  # a cell longer than the csv module allows: this is not the separator
        return 0, 0.0
    if not rows:
        return 0, 0.0
    width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
    filled = [cell for row in rows[-5:] for cell in row[:50] if cell]
    numbers = sum(map(cells.is_number, filled)) / max(len(filled), 1)
    if width == 1 or (separator == " " and not numbers):
        return 0, 0.0
    return count, numbers
