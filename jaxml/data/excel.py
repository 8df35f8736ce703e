"""Spreadsheets."""

import io
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from jaxml.data import cells, files
from jaxml.data.hints import ColumnHints
from jaxml.data.region import Row, table_of_rows
from jaxml.data.table import Table
from jaxml.errors import InputError


def read_excel(source: str, data: Any, suffix: str, hints: ColumnHints) -> Table:
    """The table on the first visible sheet, passing over any that is tiny beside the largest, such as a cover."""
    files.require_room_to_unzip(source, data)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    shows_merges = suffix != ".ods"
    sheets = [book.get_sheet_by_name(name, load_merged_cells=shows_merges) for name in names]
    largest = max((sheet.height * sheet.width for sheet in sheets), default=0)
    sheet = next((sheet for sheet in sheets if 5 * sheet.height * sheet.width >= largest), None)
    if sheet is None or sheet.start is None:
        raise InputError(f"{source} is empty. Give a table with one row for each example.")
    values = _unmerged(sheet.to_python(), sheet.merged_cell_ranges if shows_merges else [], *sheet.start)
    decimal = cells.decimal_mark((cell for row in values[:200] for cell in row if isinstance(cell, str)), ",")
    rows = [
        Row(line, [cells.spell(cell).replace(".", decimal) if isinstance(cell, float) else str(cell) for cell in row])
        for line, row in enumerate(values, start=sheet.start[0] + 1)
    ]
    table = table_of_rows(source, rows, hints, lambda _: decimal)
    return table if len(names) == 1 else table.noting(f"Read the sheet {sheet.name!r}, one of {len(names)}.")


def _unmerged(rows: list[list[Any]], merges: list[Any], top: int, left: int) -> list[list[Any]]:
    """The rows, with a merged value in each cell that it covers. Text merged across columns is a title, and stays."""
    for (first_row, first), (last_row, last) in merges:
        if 0 <= first_row - top < len(rows) and 0 <= first - left < len(rows[0]):
            value, covered = rows[first_row - top][first - left], slice(first - left, last - left + 1)
            if first == last or not isinstance(value, str):
                for row in rows[first_row - top : last_row - top + 1]:
                    row[covered] = [value] * len(row[covered])
    return rows
