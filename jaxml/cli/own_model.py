"""The --model flag, by which a user's own model reaches the command line. No config or saved model can name code."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from jaxml.errors import InputError

if TYPE_CHECKING:
    from jaxml.models import Model


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="FILE.py:NAME", help="a jaxml.Model of your own; the file's code is run")


def own_model(args: argparse.Namespace) -> Model | None:
    if args.model is None:
        return None
    import runpy

    from jaxml.models import Model

    file, _, name = args.model.rpartition(":")
    if not Path(file).is_file():
        raise InputError(
            f"--model is FILE.py:NAME, and {args.model!r} names no file. For a built-in model, use --set model.kind=..."
        )
    try:
        model = runpy.run_path(file).get(name)
    except Exception as error:
        raise InputError(f"Running {file} failed with {type(error).__name__}: {error}") from None
    if not isinstance(model, Model):
        advice = "" if model is None else " Wrap a module with jaxml.models.from_flax or from_equinox."
        raise InputError(f"{file} has no jaxml.Model called {name!r}.{advice}")
    return model
