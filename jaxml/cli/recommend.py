"""jaxml recommend."""

import argparse
import sys
import warnings
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN_DIR", help="a recommender's run folder, or its model.npz")
    add("--user", required=True, metavar="ID", help="the user, as the ratings name them")
    add("--top", type=int, default=10, metavar="N", help="how many items (default: 10)")
    add(
        "--min-ratings",
        type=int,
        metavar="N",
        help="items with fewer come last (default: 20, or less in a small table)",
    )
    add("--csv", action="store_true", help="print CSV in place of a table")


def execute(args: argparse.Namespace) -> int:
    from jaxml.experiment import saved
    from jaxml.report import terminal
    from jaxml.report.numbers import number
    from jaxml.report.spreadsheet import write_csv
    from jaxml.text_table import TextTable

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = saved.load(args.run).recommend(args.user, args.top, args.min_ratings)
    for warning in caught:
        print(terminal.plain(str(warning.message)), file=sys.stderr)
    if not found:
        print(terminal.plain(f"{args.user} has rated every item."), file=sys.stderr)
    elif args.csv:
        write_csv(sys.stdout, list(found[0]), (row.values() for row in found))
    else:
        rows = [[f"{cell:.2f}" if isinstance(cell, float) else number(cell) for cell in row.values()] for row in found]
        terminal.print_table(terminal.console_for(sys.stdout), TextTable(f"For {args.user}", list(found[0]), rows))
    return 0
