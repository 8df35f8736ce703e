"""Column names: the defaults, and finding the one that a user means."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from jaxml.data.cells import fold, tidy
from jaxml.errors import InputError


def name_key(name: str) -> str:
    """What all spellings of one column's name share.

    >>> name_key(" Total Bill") == name_key("total_bill")
    True
    """
    return re.sub(r"\b[ -]\b", "_", fold(name))


def match(name: str, names: Iterable[str]) -> str | None:
    """The name itself if it is among `names`, or else the only other spelling of it."""
    if name in names:
        return name
    alike = [other for other in names if name_key(other) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def numbered(count: int) -> tuple[str, ...]:
    """x1, x2, ..."""
    return tuple(f"x{i}" for i in range(1, count + 1))


def default_names(width: int) -> tuple[str, ...]:
    """x1, x2, ..., y."""
    return (*numbered(width - 1), "y") if width > 1 else numbered(width)


def header_names(header: Sequence[object], source: str) -> tuple[str, ...]:
    """The names in a header, with pandas' name for a blank one."""
    names = tuple(tidy(str(cell)) or f"Unnamed: {i}" for i, cell in enumerate(header))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has more than one column named {repeated[0]!r}. Give each column its own name.")
    return names
