"""Tables of ratings: a row for each, with its user and its item."""

import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from jaxml.data import files, labels
from jaxml.data.hints import ColumnHints
from jaxml.data.names import match, name_key
from jaxml.data.read import read_with_hints
from jaxml.data.table import Table, Text
from jaxml.errors import InputError, listed

_USUAL_NAMES = {
    "user": "(user|customer|person|reviewer|viewer|reader|member|u)(id|name)?",
    "item": "(item|movie|film|product|book|song|track|anime|game|i)(id)?|asin|isbn|title",
    "target": "rating|score|stars|overall|(book|user|movie)rating",
}
LONGEST_TITLE = 200


def find_columns(table: Table, stated: dict[str, Any]) -> tuple[str, str, str]:
    """The user, the item and the rating: as stated, by their usual names, or the first three of four unnamed."""
    found = {key: table.find(name) for key, name in stated.items() if isinstance(name, str)}
    for key, pattern in _USUAL_NAMES.items():
        named = [name for name in table.names if re.fullmatch(pattern, _letters_of(name))]
        if key not in found and (named := [name for name in named if name not in found.values()]):
            found[key] = named[0]
    rest, lacking = [n for n in table.names if n not in found.values()], [k for k in _USUAL_NAMES if k not in found]
    if len(rest) == len(lacking) or (len(rest) == len(lacking) + 1 and _is_bare_list(table)):
        found |= dict(zip(lacking, rest, strict=False))
    if len(set(found.values())) < 3 or not isinstance(stated["target"], str | None):
        raise InputError(
            f"A recommender needs a row for each rating, with three columns: the user, the item and the rating. Name "
            f"them as data.user, data.item and data.target. {table.source} has {listed(table.names, 20)}."
        )
    return found["user"], found["item"], found["target"]


def _letters_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))


def _is_bare_list(table: Table) -> bool:
    """Whether it has no header. A grid of users by numbered items only seems to have none."""
    first = table.text(table.names[0])
    corner = _letters_of(first.values[first.codes[0]])
    return not (table.has_header or table.named or re.fullmatch(f"({_USUAL_NAMES['user']})?", corner))


def with_more(table: Table, columns: Sequence[str], ratings: Sequence[Sequence[Any]]) -> Table:
    """The table with some [user, item, rating] rows after its own. Their other cells are empty."""
    for row in (row for row in ratings if len(row) != 3 or not isinstance(row[2], Real)):
        raise InputError(f"Each entry of data.add is [user, item, rating], such as ['me', 50, 4], not {row!r}.")
    added, stored = dict(zip(columns, zip(*ratings, strict=True), strict=True)), {}
    for name in table.names:
        if name in columns[:2]:
            old, new = table.text(name), Text.of(map(str, added[name]))
            stored[name] = Text(np.append(old.codes, new.codes + len(old.values)), [*old.values, *new.values])
        elif name in added:
            stored[name] = np.append(table.numbers(name), added[name])  # type: ignore[assignment]
    if len(stored) < len(table.names):
        table = table.noting(f"With data.add, only the columns {listed(columns)} are read.")
    return replace(table, stored=dict(stored), rows=None, line_of=None)


def read_titles(path: Path, item: str) -> dict[str, str]:
    """Each item's title, from lines such as `50 Star Wars` in a .txt file, or from a table of items and titles."""
    if path.suffix.lower() == ".txt":
        lines = (line.split(maxsplit=1) for line in files.text_of(path).splitlines())
        pairs = [(line[0], line[1]) for line in lines if len(line) == 2]
    else:
        table = read_with_hints(path, ColumnHints(text=(item, "x1")))
        first = match(item, table.names) or table.names[0]
        if not (others := [name for name in table.names if name != first and table.is_text(name)]):
            raise InputError(f"{path.name} has no column of titles beside {first!r}. Correct data.titles.")
        keys, titles = table.text(first), table.text(match("title", others) or others[0])
        pairs = [(keys.values[k], titles.values[t]) for k, t in zip(keys.codes, titles.codes, strict=True)]
    return {labels.identifier(key): title.strip()[:LONGEST_TITLE] for key, title in pairs}
