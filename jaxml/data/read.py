"""Choose the reader for a source."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jaxml.data import emails, files, formats, mat_npz, missing_codes, pictures
from jaxml.data.built_in import BUILT_IN, built_in_table
from jaxml.data.course import MissingDataError
from jaxml.data.delimited import read_delimited
from jaxml.data.frames import table_in_memory
from jaxml.data.hints import ColumnHints, Conventions
from jaxml.data.names import header_names, match
from jaxml.data.table import Table
from jaxml.data.totals import refuse_totals
from jaxml.errors import InputError, counted, listed

_PARQUET = (".parquet", ".pq")
_TEXT_READERS = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], formats.read_json),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], formats.read_libsvm),
    ".arff": formats.read_arff,
}
_NOT_TABLES = ".pkl .pickle .pdf .html .xml .toml .yaml .yml .ipynb .py .sql .rtf .tar .gz .zip"


def read_table(
    source: Any,
    *,
    names: Sequence[str] | None = None,
    variables: Sequence[str] | None = None,
    text: Sequence[str] = (),
    encoding: str | None = None,
    missing_values: Sequence[str | float] = (),
) -> Table:
    """Read a file, a built-in set, a data frame, a dict of columns, a list of dicts or a 2-D array.

    `names` names the columns of a table with no header (default x1, x2, ..., y). `variables` picks the features and the
    target of a .mat or .npz file (default X and y). The columns in `text` stay as written, so that 007 is not 7.
    `encoding` is that of a text file. A cell that holds one of the `missing_values` counts as missing.

    >>> read_table({"size": [2104, 1600], "price": [399900, 329900]})
    <Table the table: 2 rows of size, price>
    """
    orders = () if names is None else (header_names(names, "`names`"),)
    hints = ColumnHints(orders, tuple(text), Conventions(missing_values=missing_codes.as_marks(missing_values)))
    table = read_with_hints(source, hints, encoding, variables)
    if not orders or all(match(name, table.stored) for name in orders[0]):
        return table
    if len(orders[0]) != len(table.names):
        raise InputError(
            f"`names` has {counted(len(orders[0]), 'name')}, but {table.source} has the columns {listed(table.names)}. "
            "Give one name for each column, or leave `names` out."
        )
    return table.renamed(orders[0]).noting(f"Renamed the columns {listed(table.names)} to {listed(orders[0])}.")


def read_with_hints(
    source: Any, hints: ColumnHints, encoding: str | None = None, variables: Sequence[str] | None = None
) -> Table:
    """Read a source whose columns are partly known."""
    is_path = isinstance(source, str | os.PathLike)
    if variables is not None and not (is_path and Path(source).suffix.lower() in mat_npz.SUFFIXES):
        raise InputError("Only a .mat or .npz file has variables to pick. Leave them out for any other source.")
    if isinstance(source, Table):
        return missing_codes.blanked(source.named_as(hints), hints.conventions)
    if isinstance(source, str) and source in BUILT_IN:
        table = built_in_table(source)
    elif is_path and not os.path.lexists(source):
        raise MissingDataError(
            f"There is no file {source}. Check its name and folder, or use a built-in set: {listed(BUILT_IN)}."
        )
    else:
        table = _read_file(Path(source), hints, encoding, variables) if is_path else table_in_memory(source)
    table = missing_codes.blanked(table.named_as(hints), hints.conventions).typed(hints)
    if table.line_of:  # it was laid out for people to read
        refuse_totals(table)
    return table


def _read_file(path: Path, hints: ColumnHints, encoding: str | None, variables: Sequence[str] | None) -> Table:
    if hints.conventions.vocabulary and path.suffix.lower() in emails.SUFFIXES:
        return emails.read_email(path, hints.conventions.vocabulary, encoding)
    data, suffix = files.contents(path)
    with files.naming_damage(path.name, suffix):
        if suffix in mat_npz.SUFFIXES:
            return mat_npz.table_of_arrays(path.name, mat_npz.named_arrays(path.name, data, suffix), variables)
        if suffix in pictures.SUFFIXES:
            return pictures.read_picture(path.name, data)
        if suffix == ".npy":
            return mat_npz.read_npy(path.name, data)
        if suffix in _PARQUET:
            from jaxml.data.arrow import read_parquet

            return read_parquet(path.name, data)
        if suffix in files.SPREADSHEETS:
            from jaxml.data.excel import read_excel

            return read_excel(path.name, data, suffix, hints)
    if suffix in _NOT_TABLES.split() or (encoding is None and _is_binary(data[:4096])):
        raise InputError(
            f"{path.name} is a {suffix if suffix not in ('', '.csv', '.txt') else 'binary'} file, which jaxml does not "
            "read. Give the table as CSV, .xlsx, .parquet, .json, .arff, .libsvm, .npy, .npz or .mat."
        )
    text, code_page = files.as_utf8(path.name, data, encoding, hints.conventions.code_page)
    if suffix in _TEXT_READERS:
        with files.naming_damage(path.name, suffix):
            table = _TEXT_READERS[suffix](path.name, text, hints)
    else:
        read_again = partial(_text_of, path.resolve(), encoding or code_page) if path.is_file() else None
        table = read_delimited(path.name, text, hints, read_again)
    if code_page and not encoding:
        known_as = re.sub(r"^cp(?=125)", "Windows-", code_page)
        table = table.noting(f"Read {path.name} as {known_as}. If its text looks wrong, state `data.encoding`.")
    return replace(table, conventions=Conventions(code_page))


def _is_binary(head: bytes) -> bool:
    """Whether a file starts with control characters and zero bytes that no text has, UTF-16 aside."""
    controls = re.findall(rb"[\x01-\x08\x0e-\x19]|\0[\x80-\xff]|\0\0\0(?=[^\0])", head)
    return len(controls) > len(head) / 200 + 1 and not head.startswith((b"\xff\xfe", b"\xfe\xff"))


def _text_of(path: Path, encoding: str | None) -> Any:
    return files.as_utf8(path.name, files.contents(path)[0], encoding)[0]
