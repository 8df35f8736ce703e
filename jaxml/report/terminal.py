"""The summary of a run, for a terminal."""

import io
from pathlib import Path
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxml.report import tables, wording
from jaxml.report.wording import Summary
from jaxml.text_table import TextTable

MOST_ROWS = 20


def console_for(file: IO[str]) -> Console:
    """A console that reads no markup in what it prints, and leaves long lines whole unless a terminal shows them."""
    return Console(
        file=file, markup=False, highlight=False, emoji=False, width=None if file.isatty() else 200, force_jupyter=False
    )


def plain(text: str) -> str:
    """Users' text without the control characters that could steer a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def print_summary(file: IO[str], summary: Summary, folder: Path | None) -> None:
    console = console_for(file)

    def say(line: str, style: str = "") -> None:
        console.print(plain(line), style=style, soft_wrap=True)

    for line in wording.setting(summary):
        say(line)
    for table in tables.tables(summary, MOST_ROWS):
        print_table(console, table)
    say("")
    say(wording.verdict(summary), "bold")
    for line in wording.findings(summary):
        say(line)
    for warning in summary["warnings"]:
        say(f"Warning: {warning}", "yellow")
    if folder is not None:
        say(f"Saved in {folder}" + (f"; open {folder / 'report.html'}" if "report.html" in summary["files"] else ""))


def print_table(console: Console, text: TextTable) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate([*text.header, ""] if text.marked is not None else text.header):
        table.add_column(Text(plain(name)), justify="right" if index else "left", overflow="fold")
    for index, row in enumerate(text.rows):
        marked = index == text.marked
        table.add_row(
            *(Text(plain(cell)) for cell in ([*row, "← best"] if marked else row)), style="bold" if marked else None
        )
    console.print(f"\n{plain(text.title)}", style="bold", soft_wrap=True)
    console.print(table)


def summary_text(summary: Summary, folder: Path | None) -> str:
    text = io.StringIO()
    print_summary(text, summary, folder)
    return text.getvalue().rstrip()
