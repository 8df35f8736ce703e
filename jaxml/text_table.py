"""A table of text, for a repr, a notebook, a terminal or a page."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

Rows = Sequence[Sequence[str]]  # the first is the header


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Rows
    marked: int | None = None  # the row to emphasize

    def as_text(self) -> str:
        lines = table_lines([self.header, *self.rows], left=0)
        return "\n".join([self.title, *lines] if self.title else lines)

    def as_html(self) -> str:
        return table_html([self.header, *self.rows], self.title)


def table_lines(rows: Rows, left: int | None = None) -> list[str]:
    """Lines of aligned columns. The first `left` columns, or all of them, are aligned on the left.

    >>> table_lines([["entry", "slope"], ["b", "2"]], left=1)
    ['entry  slope', 'b          2']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligners = [str.ljust if left is None or index < left else str.rjust for index in range(len(widths))]
    return [
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)).rstrip()
        for row in rows
    ]


def table_html(rows: Rows, title: str = "") -> str:
    cells = [
        [f"<td>{escape(cell)}</td>" if i else f"<th>{escape(cell)}</th>" for cell in row] for i, row in enumerate(rows)
    ]
    caption = f"<caption>{escape(title)}</caption>" if title else ""
    return f"<table>{caption}{''.join('<tr>' + ''.join(row) + '</tr>' for row in cells)}</table>" if rows else ""
