"""Which rows of a table can be used, and each row's weight, group and time."""

from collections.abc import Sequence

import numpy as np

from jaxml.cores import in_parallel
from jaxml.data import cells, dates, labels
from jaxml.data.roles import Role, holds_numbers
from jaxml.data.table import Table, Text
from jaxml.data.target import has_target
from jaxml.errors import InputError, counted, listed


def usable_rows(
    table: Table, targets: Sequence[str], as_numbers: bool, weight: str | None, time: str | None, notes: list[str]
) -> Table:
    """The rows that have every target, a time if one is needed, and some weight."""
    for target in targets:
        table = _keep(table, has_target(table, target, as_numbers), f"no {target}", notes)
    if (times := times_of(table, time)) is not None:
        table = _keep(table, ~np.isnan(times), f"no {time}", notes)
    weights = weights_of(table, weight)
    return table if weights is None else _keep(table, weights > 0, "weight 0", notes)


def _keep(table: Table, keep: np.ndarray, fault: str, notes: list[str]) -> Table:
    if keep.all():
        return table
    if not keep.any():
        raise InputError(f"Every row of {table.source} has {fault}, so none is left. Check the file and the column.")
    notes.append(f"Dropped {counted(np.count_nonzero(~keep), 'row')} of {table.source} with {fault}.")
    return table.take(keep)


def weights_of(table: Table, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    weights = np.ascontiguousarray(table.numbers(name))
    if not (usable := weights >= 0).all():
        raise InputError(
            f"{table.place(int(usable.argmin()), name)} is missing or negative. Give each row a weight of 0 or more."
        )
    return weights


def groups_of(table: Table, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    column = table.text(name)
    tidied = Text.of(map(cells.tidy, column.values))
    groups = tidied.codes[column.codes]
    if "" in tidied.values and (empty := groups == tidied.values.index("")).any():
        raise InputError(f"{table.place(int(empty.argmax()), name)} is empty. Give each row a group.")
    return groups


def times_of(table: Table, name: str | None) -> np.ndarray | None:
    """Numbers that put the rows in order, from a column of numbers or of dates."""
    if name is None:
        return None
    if table.is_text(name) and not holds_numbers(table.text(name)):
        return dates.read_dates(table, name).instants
    return table.numbers(name)


def handle_missing(table: Table, used: dict[str, Role], missing: str, notes: list[str]) -> Table:
    """Check every cell that will be used, and count or drop the missing ones. A blank mark is a no, and not missing."""

    def gaps(name: str) -> np.ndarray:
        if used[name] == Role.NUMBER:
            return np.flatnonzero(np.isnan(table.numbers(name)))
        return np.flatnonzero(labels.is_missing(table.text(name)))

    names = [name for name, role in used.items() if role != Role.MARK]
    found = dict(zip(names, in_parallel(gaps, names, numbers=len(table) * len(names)), strict=True))
    if keys := [name for name in names if used[name] == Role.KEY]:
        missing = "drop"
    if missing == "drop":
        keep = np.ones(len(table), dtype=bool)
        for rows in found.values():
            keep[rows] = False
        return _keep(table, keep, f"no {' or no '.join(keys)}" if keys else "a missing feature", notes)
    for roles, treatment in [
        ((Role.NUMBER, Role.YES_NO, Role.DATE), "are filled with the training rows' average"),
        ((Role.CATEGORY,), "are a level of their own"),
    ]:
        if counts := [f"{len(rows):,} in {name}" for name, rows in found.items() if len(rows) and used[name] in roles]:
            notes.append(f"Missing cells of {table.source} {treatment}: {listed(counts)}.")
    return table
