"""Tables that are already in memory: data frames, dicts, records and arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxml.data.names import default_names, header_names
from jaxml.data.table import Column, Table, Text
from jaxml.errors import InputError


def column_of(values: Any, categorical: bool = False) -> Column:
    """A column from a series, a list or a 1-D array."""
    array = np.fromiter(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.dtype.kind == "c":
        raise InputError("A column holds complex numbers. Give the real and imaginary parts as two columns.")
    exact = array.dtype.kind == "f" or (array.dtype.kind in "iu" and np.abs(array, dtype=float).max() < 2**53)
    if exact and not categorical:
        return array.astype(np.float64, copy=False)
    items = array.astype(str).tolist() if array.dtype.kind in "mMS" else array.tolist()
    text = Text.of(map(_cell, items))
    if isinstance(next((item for item in items if _cell(item)), None), bool | np.bool_):
        return replace(text, declared="boolean" if set(text.values) <= {"True", "False", ""} else "")
    return replace(text, declared="category") if categorical else text


def _cell(item: Any) -> str:
    if isinstance(item, str):
        return item
    text = str(float(item) if isinstance(item, np.floating) else item)
    return "" if text in ("None", "nan", "<NA>", "NaT") else text


def table_in_memory(data: Any, source: str = "the table") -> Table:
    """The table in a pandas or polars frame, a dict of columns, a list of dicts, one dict, or a 2-D array."""
    if hasattr(data, "columns") and hasattr(data, "dtypes"):
        return _frame(data)
    if hasattr(data, "to_dict") and all(isinstance(key, str) for key in getattr(data, "index", [0])):
        data = data.to_dict()  # one row of a pandas frame
    if hasattr(data, "to_pydict"):
        data = data.to_pydict()  # an Arrow table
    if isinstance(data, Mapping):
        return _named(source, list(data), [_cells_of(value) for value in data.values()])
    if isinstance(data, Sequence) and len(data) and all(isinstance(row, Mapping) for row in data):
        names = list(dict.fromkeys(name for row in data for name in row))
        return _named(source, names, [[row.get(name) for row in data] for name in names])
    return _array(data, source)


def _cells_of(value: Any) -> Any:
    if isinstance(value, Mapping):  # as a pandas frame's to_dict() gives
        return list(value.values())
    return value if isinstance(value, list | tuple) or np.ndim(value) else [value]


def _frame(frame: Any) -> Table:
    names = list(frame.columns)
    header_names(names, "the data frame")
    table = _named("the data frame", names, [frame[name] for name in names])
    return table if names != list(range(len(names))) else unnamed(table.source, list(table.stored.values()))


def _array(data: Any, source: str) -> Table:
    if hasattr(data, "toarray"):
        raise InputError("A sparse matrix is no table of columns. Give it to jaxml.train or an estimator as X.")
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.dtype.names:
        return _named(source, array.dtype.names, [array[name] for name in array.dtype.names])
    if array.ndim != 2 or not array.size:
        raise InputError(
            f"A table needs rows of equal length, but this {type(data).__name__} has shape {array.shape}. Give a path, "
            "a data frame, a dict of columns, a list of dicts or a 2-D array: [[1, 2]] is a row, [[1], [2]] a column."
        )
    return unnamed(source, [column_of(column) for column in array.T])


def unnamed(source: str, columns: list[Column]) -> Table:
    """A table with no header."""
    return Table(source, dict(zip(default_names(len(columns)), columns, strict=True)), has_header=False)


def _named(source: str, names: Sequence[Any], columns: list[Any]) -> Table:
    if not columns or not len(columns[0]):
        raise InputError(f"{source} is empty. Give one row for each example.")
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]) or len(getattr(column, "shape", [0])) != 1:
            raise InputError(
                f"Column {name!r} has shape {np.shape(column)}, but ({len(columns[0])},) is needed. "
                "Give every column one value for each row."
            )
    stored = [column_of(column, str(getattr(column, "dtype", "")) == "category") for column in columns]
    return Table(source, dict(zip(header_names(names, source), stored, strict=True)), has_header=True)
