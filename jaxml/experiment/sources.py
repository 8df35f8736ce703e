"""Read what a config names: its table, its held-out rows and its starting parameters."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxml import data
from jaxml.data import Dataset
from jaxml.data.emails import read_vocabulary
from jaxml.errors import InputError, suggestion
from jaxml.experiment.config import Request
from jaxml.experiment.tasks import TableTask


def read_main(request: Request, text: Sequence[str]) -> data.Table:
    """The table to learn from. With a vocabulary, its columns are those words and then y."""
    section = request.config.data
    if request.table is None:
        table = _read(request, str(section.source), text)
    else:
        missing = section.missing_values or ()
        table = data.read_table(request.table, names=section.names, text=text, missing_values=missing)
    if section.vocabulary is None:
        return table
    words = read_vocabulary(data.locate(section.vocabulary, request.folder))
    if len(table.names) - len(words) not in (0, 1):
        raise InputError(
            f"{section.vocabulary} has {len(words):,} words, but {table.source} has {len(table.names):,} columns. "
            "It needs a column for each word, in that order, and then the target."
        )
    table = table.renamed([*words, *table.names[len(words) :]])
    return replace(table, conventions=replace(table.conventions, vocabulary=words))


def _read(request: Request, source: str, text: Sequence[str] = (), like: Dataset | None = None) -> Any:
    """A built-in set or a file. "file.mat:A,b" picks that file's variables."""
    section = request.config.data
    options: dict[str, Any] = {"names": section.names, "missing_values": section.missing_values or ()}
    if source in data.BUILT_IN:
        return data.read_table(source, **options)
    if source.isidentifier() and not (Path(request.folder or "") / source).is_file():
        raise data.MissingDataError(f"There is no file or built-in set {source!r}. {suggestion(source, data.BUILT_IN)}")
    name, colon, picked = source.rpartition(":")
    has_variables = bool(colon) and name.lower().endswith((".mat", ".npz"))
    path = data.locate(name if has_variables else source, request.folder)
    if like is not None and not has_variables:
        return path  # the data set reads it, knowing which columns are text
    variables = [variable.strip() for variable in picked.split(",")] if has_variables else None
    if like is not None:  # it names the columns by their order
        return data.read_table(path, variables=variables, missing_values=options["missing_values"])
    text = [*text, *section.categorical, *([section.group] if section.group else [])]
    return data.read_table(path, variables=variables, text=text, encoding=section.encoding, **options)


def hold_out(
    request: Request, task: TableTask, whole: Dataset, rows: Dataset, wanted: float | str | None
) -> tuple[Dataset, Dataset | None]:
    """The rows that are left, and the held-out ones: a share of these rows, or another file."""
    if wanted is None:
        return rows, None
    if isinstance(wanted, str):
        if wanted.strip("0123456789.,%") == "":
            raise InputError(f"A share of rows to hold out is a number such as 0.2, with no quotes; not {wanted!r}.")
        return rows, task.held_out(whole, _read(request, wanted, like=whole), request.config.data)
    kept, held = data.split(rows, wanted, request.config.data.seed)
    return rows.take(kept), rows.take(held)


def read_init(request: Request, init: list | str | None) -> Any:
    """Parameters as written, or a weight file's arrays in the order of their names: Theta1, Theta2, ..."""
    if not isinstance(init, str):
        return init
    arrays = data.read_arrays(data.locate(init, request.folder))
    layers = [arrays[name] for name in sorted(arrays, key=lambda name: (len(name), name))]
    return layers[0] if len(layers) == 1 and request.config.model.kind != "network" else layers
