"""jaxml predict."""

import argparse
import io
import re
import sys
from pathlib import Path

from jaxml.cli.own_model import add_model_flag, own_model
from jaxml.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN_DIR", help="a run folder, or its model.npz")
    parser.add_argument("data", metavar="DATA", help="the rows to predict for; columns are matched by name")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the CSV file to write (default: standard output)")
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    parser.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="copy a column of DATA, such as an identifier"
    )
    parser.add_argument("--encoding", metavar="NAME", help="the text encoding of DATA, if it must be stated")
    add_model_flag(parser)


def execute(args: argparse.Namespace) -> int:
    from jaxml.data import BUILT_IN, locate
    from jaxml.experiment import files, folder, saved
    from jaxml.report.spreadsheet import write_csv
    from jaxml.report.terminal import plain

    fitted = saved.load(args.run, own_model(args))
    source = args.data if args.data in BUILT_IN else locate(args.data)
    table = fitted.features.read(source, args.encoding, text=args.keep)
    kept = {name: table.text(name) for name in table.find_all(args.keep)}
    columns = {name: [text.values[code] for code in text.codes.tolist()] for name, text in kept.items()}
    for name, column in fitted.columns(table).items():
        if name in columns:
            raise InputError(f"--keep cannot copy {name!r}, since the predictions have a column of that name.")
        columns[name] = column.tolist()
    if args.out and args.out.exists() and not (args.overwrite or _holds_predictions(args.out, list(columns))):
        raise InputError(f"{args.out} exists and holds something else. Choose another --out, or add --overwrite.")
    if args.out is None and sys.stdout.isatty():
        columns = {
            plain(name): [plain(c) if isinstance(c, str) else c for c in cells] for name, cells in columns.items()
        }
    if (folder.read_summary(args.run) or {}).get("interrupted"):
        print("This run was interrupted, so its model is not fully trained. --resume finishes it.", file=sys.stderr)
    for sentence in (*table.notes, *fitted.features.surprises(table)):
        print(plain(sentence), file=sys.stderr)
    rows = zip(*columns.values(), strict=True)
    if args.out is None:
        write_csv(sys.stdout, list(columns), rows)
    else:
        with files.replacing(args.out, "w", encoding="utf-8", newline="") as file:
            write_csv(file, list(columns), rows)
    return 0


def _holds_predictions(path: Path, names: list[str]) -> bool:
    """Whether a file is empty, or has the columns that are about to be written, if perhaps for other classes."""
    from jaxml.report.spreadsheet import write_csv

    if not path.is_file():
        return False
    write_csv(header := io.StringIO(), names, ())
    with path.open("rb") as file:
        found = file.readline(1_000_000)
    theirs, ours = (
        re.sub(rb""",(p_[^,]*|"p_([^"]|"")*")""", b"", line.rstrip()) for line in (found, header.getvalue().encode())
    )
    return not found or theirs == ours
