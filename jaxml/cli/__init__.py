"""The command line. It parses arguments and prints; nothing heavy is imported until a command needs it."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from jaxml import __version__
from jaxml.cli import check, grade, housekeeping, predict, process, recommend, run
from jaxml.errors import InputError

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141
COMMANDS = {
    "run": ("train on a config, a data file or a built-in data set", run.configure, run.execute),
    "sweep": ("train with many learning rates at once", run.configure_sweep, run.execute),
    "check": ("verify gradients, jaxml's or your own", check.configure, check.execute),
    "grade": ("grade submissions of one of the course's exercises", grade.configure, grade.execute),
    "predict": ("use a run's saved model on new rows", predict.configure, predict.execute),
    "recommend": ("list the items that a user would rate highest", recommend.configure, recommend.execute),
    "init": ("copy the example configs to a folder", housekeeping.configure_init, housekeeping.init),
    "data": ("download the course's data files", housekeeping.configure_data, housekeeping.fetch),
    "info": ("print versions and devices, or test the GPU", housekeeping.configure_info, housekeeping.info),
}


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="jaxml",
        description="The models of Andrew Ng's Machine Learning course, on JAX. Try: jaxml sweep digits",
        epilog="Exit status: 0 done, 1 a verdict against, 2 bad input, 3 an inconclusive check, 130 interrupted.",
    )
    root.add_argument("--version", action="version", version=f"jaxml {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, configure, _) in COMMANDS.items():
        configure(commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."))
    return root


def main(argv: Sequence[str] | None = None, own_process: bool = False) -> int:
    """Run a command and return its exit status."""
    args = parser().parse_args(argv)
    try:
        if own_process:
            process.prepare()
        return COMMANDS[args.command][2](args)
    except InputError as error:
        return _fail(str(error))
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return _fail("There is not enough memory for this. Use fewer runs, rows or features, or a smaller model.")
    except KeyboardInterrupt:
        print("jaxml: interrupted.", file=sys.stderr)
        return INTERRUPTED


def launch() -> NoReturn:
    """The `jaxml` program."""
    try:
        status = main(own_process=True)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os._exit(BROKEN_PIPE)
    except OSError as error:  # jaxml's own files have their own messages, so this is nearly always standard output
        status = _fail(f"Cannot write {error.filename or 'the output'}: {error.strerror}.")
    process.leave(status)


def _fail(message: str) -> int:
    from jaxml.report.terminal import plain

    print(f"jaxml: {plain(message)}", file=sys.stderr)
    return BAD_INPUT
