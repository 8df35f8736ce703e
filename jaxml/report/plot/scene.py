"""The rows that a figure shows, in their own units."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxml.errors import InputError
from jaxml.report.plot import style

Order = Literal["rows", "columns"]
MOST_POINTS = 4000


class Column(NamedTuple):
    name: str  # ready for a label
    values: np.ndarray
    levels: Sequence[str] | None = None  # of classes or a category, whose values are indices into these


class Scene(NamedTuple):
    """Some rows. Columns are read when they are asked for, since a table may have a million rows of hundreds."""

    names: Sequence[str]
    column: Callable[[str], Column]
    target: Column
    rows: str = "rows"  # what to call them
    weights: np.ndarray | None = None

    def counted(self, count: str) -> str:
        return f"{count} {self.rows}"

    def numbers(self, count: int) -> list[Column] | None:
        """The columns, if there are just so many and none is a category."""
        columns = list(map(self.column, self.names)) if len(self.names) == count else None
        return columns if columns and not any(column.levels for column in columns) else None


class ImageShape(NamedTuple):
    """How a row of numbers is folded into an image."""

    shape: tuple[int, ...]
    order: Order

    def images(self, rows: np.ndarray) -> np.ndarray:
        if len(self.shape) != 2 or min(self.shape) < 1 or math.prod(self.shape) != rows.shape[1]:
            raise InputError(
                f"{rows.shape[1]:,} features do not make an image of shape {self.shape}. "
                "Give its height and width: shape=(20, 20), or report.image = [20, 20] in a config."
            )
        return np.array([row.reshape(self.shape, order="C" if self.order == "rows" else "F") for row in rows])


def sample(*columns: Column) -> tuple[np.ndarray, str]:
    """Few enough rows to draw, and a note on them. Each column's extremes and each level are among them."""
    total = len(columns[0].values)
    if total <= MOST_POINTS:
        return np.arange(total), f"{total:,}"
    kept = [np.random.default_rng(0).choice(total, MOST_POINTS, replace=False)]
    for column in columns:
        if column.levels:
            kept.append(np.unique(column.values, return_index=True)[1])
        else:
            kept += [np.argpartition(sign * column.values, 10)[:10] for sign in (1, -1)]
    rows = np.unique(np.concatenate(kept))
    return rows, f"{len(rows):,} of {total:,}"


def level_names(labels: Any) -> list[str] | None:
    if labels is None:
        return None
    return [style.literal(f"{label:g}" if isinstance(label, float) else label, 24) for label in labels]
