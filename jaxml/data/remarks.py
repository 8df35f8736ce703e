"""Sentences on the guesses about columns that a user may want to overrule."""

import numpy as np

from jaxml.data import labels
from jaxml.data.roles import Role
from jaxml.data.table import Table
from jaxml.errors import listed


def remarks_on(table: Table, roles: dict[str, Role], guessed: list[str]) -> list[str]:
    """`guessed` are the columns of which the user has said nothing."""
    remarks = []
    if left_out := [f"{name} ({roles[name].noun})" for name in guessed if not roles[name].is_feature]:
        remarks.append(f"Left out {listed(left_out)}. To use a column anyway, list it under `features`.")
    if marks := [name for name, role in roles.items() if role == Role.MARK]:
        remarks.append(f"With one value or a blank, read as 1 for the value and 0 for a blank: {listed(marks)}.")
    for name in (name for name, role in roles.items() if role in (Role.CATEGORY, Role.TARGET) and table.is_text(name)):
        if merged := [level.label for level in labels.levels_of(table.text(name)) if level.spellings > 1]:
            remarks.append(
                f"In {name}, spellings that differ in case or a final period count as one: {listed(merged)}."
            )
    numbers = [name for name in guessed if roles[name] == Role.NUMBER and table.has_header and not table.target]
    if codes := [name for name in numbers if not table.is_text(name) and _may_be_codes(table, name)]:
        remarks.append(f"Used as numbers: {listed(codes)}. If the values are codes, list them under `categorical`.")
    return remarks


def _may_be_codes(table: Table, name: str) -> bool:
    """Whether a column's first rows hold just 0, 1, 2, ... or 1, 2, 3, ..."""
    values = np.asarray(table.column(name, slice(1000)))
    distinct = np.unique(values[~np.isnan(values)])
    few = 3 <= len(distinct) <= min(12, len(values) / 5)
    return few and distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all())
