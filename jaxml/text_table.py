"""A table of text, for a repr, a notebook, a terminal or a page."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: int | None = None  # the row to emphasize

    def as_text(self) -> str:
        """
        >>> print(TextTable("", ["run", "cost"], [["0", "0.693"]]).as_text())
        run   cost
          0  0.693
        """
        cells = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in cells]
        return "\n".join([self.title, *lines] if self.title else lines)

    def as_html(self) -> str:
        lines = ["".join(f"<th>{escape(cell)}</th>" for cell in self.header)]
        lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in self.rows]
        caption = f"<caption>{escape(self.title)}</caption>" if self.title else ""
        return f"<table>{caption}{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
