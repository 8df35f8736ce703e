"""The tables of the checker and the grader, as text and as HTML. The first row is the header."""

from collections.abc import Sequence
from html import escape

Rows = Sequence[Sequence[str]]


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


def table_html(rows: Rows) -> str:
    cells = [
        [f"<td>{escape(cell)}</td>" if i else f"<th>{escape(cell)}</th>" for cell in row] for i, row in enumerate(rows)
    ]
    return f"<table>{''.join('<tr>' + ''.join(row) + '</tr>' for row in cells)}</table>" if rows else ""
