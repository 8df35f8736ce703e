"""Large text files and Parquet, through Arrow.

Columns leave Arrow through their buffers, because its own `to_numpy` imports pandas.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from jaxml.cores import in_parallel
from jaxml.data import cells, limits
from jaxml.data.frames import column_of
from jaxml.data.names import header_names
from jaxml.data.table import Column, Table, Text
from jaxml.errors import InputError

_NULLS = sorted({spelling for mark in cells.MISSING_AMONG_NUMBERS for spelling in (mark, mark.upper(), mark.title())})
_TEXT = pa.dictionary(pa.int32(), pa.string())


def parse_csv(
    pieces: Sequence[Any], separator: str, width: int, decimal: str, texts: set[int], marks: Sequence[object]
) -> list[Column]:
    """Columns as float64, but for `texts` and any others that turn out to hold more than plain numbers.

    Each piece is some whole rows, and its numbers go straight to their place, so the table is never held twice.
    There are no columns if Arrow cannot parse the rows, as when their lengths differ.
    """
    names = [str(i) for i in range(width)]
    types = {name: _TEXT if i in texts else pa.float64() for i, name in enumerate(names)}
    starts = np.cumsum([0, *in_parallel(_line_count, pieces)])
    longest = max(map(len, pieces), default=0)
    reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=longest + 1)
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    nulls = [*_NULLS, *map(str, marks)]
    point = decimal or "_"  # with no decimal mark known, any cell that has one is left for `cells.number` to judge

    def parse(i: int) -> tuple[slice, dict[str, Any]]:
        table = pyarrow.csv.read_csv(pa.py_buffer(pieces[i]), reading, parsing, converting)
        if len(table) > starts[i + 1] - starts[i]:
            raise ValueError("its lines do not all end alike")
        rows = slice(starts[i], starts[i] + len(table))
        for name, column in numbers.items():
            column[rows] = _numbers(table[name])
        return rows, {name: table[name].chunks for name in names if name not in numbers}

    while True:
        numbers = {name: np.empty(starts[-1]) for name in names if types[name] != _TEXT}
        converting = pyarrow.csv.ConvertOptions(column_types=types, null_values=nulls, decimal_point=point)
        try:
            places, chunks = zip(*in_parallel(parse, range(len(pieces))), strict=True)
            break
        except ValueError as error:
            if not (failed := re.match(r"In CSV column #(\d+).*to double", str(error))):
                return []
            types[failed[1]] = _TEXT
    has_blank_lines = any(one.stop < other.start for one, other in pairwise(places))
    kept = np.r_[places] if has_blank_lines else slice(places[-1].stop)
    return [
        numbers.pop(name)[kept] if name in numbers else _text(pa.chunked_array([c for p in chunks for c in p[name]]))
        for name in names
    ]


def _line_count(piece: Any) -> int:
    codes = np.frombuffer(piece, np.uint8)
    ends = np.count_nonzero(codes == ord("\n")) or np.count_nonzero(codes == ord("\r"))
    return int(ends) + (piece[-1] not in b"\r\n")


def is_regular(columns: list[Column], width: int) -> bool:
    """Whether no row is blank, no cell lies past the table's width, and no open quote has swallowed a line."""
    if len(columns) < width or not all(_blank(column).all() for column in columns[width:]):
        return False
    values = (cell for column in columns if isinstance(column, Text) for cell in column.values)
    if any("\n" in cell or "\r" in cell or cell.startswith(' "') for cell in values):
        return False
    blank = np.array(True)
    return any(not (blank := blank & _blank(column)).any() for column in columns)


def _blank(column: Column) -> np.ndarray:
    if isinstance(column, Text):
        return np.array([not cell.strip() for cell in column.values])[column.codes]
    return np.isnan(column)


def _text(array: Any, declared: str = "") -> Text:
    whole = array.unify_dictionaries().combine_chunks()
    return Text(np.from_dlpack(whole.indices).copy(), whole.dictionary.to_pylist(), declared)


def _numbers(array: Any) -> np.ndarray:
    """A chunked array of float64, with NaN for each null."""
    chunk = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    validity, data = chunk.buffers()
    values = np.frombuffer(data or b"", np.float64, len(chunk), 8 * chunk.offset)
    if not chunk.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
    return np.where(valid[chunk.offset :][: len(chunk)], values, np.nan)


def read_parquet(source: str, data: Any) -> Table:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(pa.BufferReader(pa.py_buffer(data))) as file:
        limits.require_room(source, 8 * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    if not table.num_rows:
        raise InputError(f"{source} has no rows. Give one row for each example.")
    names = header_names(table.column_names, source)
    columns = in_parallel(_parquet_column, table.columns, numbers=table.num_rows * table.num_columns)
    return Table(source, dict(zip(names, columns, strict=True)), has_header=True)


def _parquet_column(array: Any) -> Column:
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        with suppress(pa.ArrowInvalid):  # long identifiers, which float64 would merge
            return _numbers(array.cast(pa.float64()))
    if array.type == _TEXT and not array.null_count:
        return _text(array, "category")
    return column_of(array.to_pylist(), categorical=pa.types.is_dictionary(array.type))
