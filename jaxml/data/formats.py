"""JSON, ARFF and libsvm files, each through a library's reader. All are given as UTF-8 bytes."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jaxml.data import limits
from jaxml.data.frames import column_of, table_in_memory
from jaxml.data.hints import ColumnHints
from jaxml.data.table import Column, Table


def read_json(source: str, text: Any, hints: ColumnHints) -> Table:
    """A list of records or of rows, one of them on each line, a dict of columns, or such a list inside an object."""
    values = list(_json_values(str(text, "utf-8")))
    rows: Any = values[0] if len(values) == 1 else values or {}
    if isinstance(rows, dict) and isinstance(rows.get("columns"), list) and isinstance(rows.get("data"), list):
        rows = [dict(zip(rows["columns"], row, strict=True)) for row in rows["data"]]  # pandas' "split"
    elif isinstance(rows, dict) and "".join(rows).isdecimal() and _are_records(list(rows.values())):
        rows = rows if "".join(next(iter(rows.values()))).isdecimal() else list(rows.values())  # pandas' "index"
    elif isinstance(rows, dict) and len(inside := list(filter(_are_records, rows.values()))) == 1:
        rows = inside[0]
    return table_in_memory([dict(_flattened(row)) for row in rows] if _are_records(rows) else rows, source)


def _json_values(text: str) -> Iterator[Any]:
    decoder, filled, end = json.JSONDecoder(), re.compile(r"\S"), 0
    while start := filled.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _are_records(rows: Any) -> bool:
    return isinstance(rows, list) and bool(rows) and all(isinstance(row, dict) for row in rows)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """{"a": {"b": 1}} gives the column a.b."""
    for key, value in record.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]


def read_arff(source: str, text: Any, hints: ColumnHints) -> Table:
    """Weka's format, in which the last attribute is the target and a nominal one is a category."""
    from scipy.io.arff import loadarff

    records, attributes = loadarff(io.StringIO(str(text, "utf-8"), newline=None))
    table = table_in_memory(records, source)
    stored = {
        name: column_of(records[field], categorical=kind == "nominal")
        for name, field, kind in zip(table.names, attributes.names(), attributes.types(), strict=True)
    }
    return replace(table, stored=stored, target=table.names[-1])


def read_libsvm(source: str, text: Any, hints: ColumnHints) -> Table:
    """Lines such as `8.5 1:1 2:5`. Feature k is the column xk, which is 0 wherever a line leaves it out."""
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(io.BytesIO(bytes(text).replace(b"\r", b"\n")), zero_based=True)
    advice = "Load it with sklearn.datasets.load_svmlight_file, and give the sparse X to jaxml.train or an estimator."
    limits.require_room(source, 8 * max(X.shape[0], 10_000) * X.shape[1], advice)
    columns: dict[str, Column] = {f"x{k}": column for k, column in enumerate(X.T.toarray("C")) if k or column.any()}
    known = (name for order in hints.orders for name in order if re.fullmatch(r"x\d+", name) and name not in columns)
    columns |= dict.fromkeys(known, np.zeros(len(y)))
    return Table(source, columns | {"y": y}, has_header=True, target="y")
