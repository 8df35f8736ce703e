"""The column to predict: which it is, whether it holds values or classes, and its labels as numbers."""

from typing import Any

import numpy as np

from jaxml.arrays import MAX_CLASSES
from jaxml.data import cells, labels
from jaxml.data.names import match, name_key
from jaxml.data.roles import holds_numbers
from jaxml.data.table import Table, Text
from jaxml.errors import InputError, listed, suggestion

REGRESSION, CLASSIFICATION, NO_TARGET = "regression", "classification", "no target"
_USUAL_NAMES = ("y", "target", "label", "class")

Label = str | int | float | bool


def default_target(table: Table) -> tuple[str, str]:
    """The target when none is named, and why."""
    last = table.names[-1]
    if not table.has_header and table.target in (None, last):
        return last, "it is the last column"
    if table.target:
        return table.target, "the data set says so"
    if name_key(last) in _USUAL_NAMES:
        return last, "it is the last column and is named like a target"
    if table.picture:
        raise InputError(f"{table.source} is a picture, which has no target. To compress it, add --kind kmeans.")
    usual = [found for name in _USUAL_NAMES[1:] if (found := match(name, table.stored))]
    example = usual[0] if usual else last
    raise InputError(
        f"{table.source} does not show which column to predict. Name it, as in --target {example!r}. "
        f"The columns are {listed(table.names, 20)}."
    )


def holds_values(table: Table, name: str) -> bool:
    """Whether a column is meant as numbers, and not as words or as codes such as 007."""
    column = table.column(name)
    if not isinstance(column, Text):
        return True
    padded = any(cell[:1] == "0" and cell[1:].isdecimal() for cell in column.values)
    return not column.declared and not padded and holds_numbers(column)


def has_target(table: Table, name: str, as_numbers: bool) -> np.ndarray:
    """Which rows have a target."""
    return ~(np.isnan(table.numbers(name)) if as_numbers else labels.is_missing(table.text(name)))


def guess_task(table: Table, name: str) -> tuple[str, str]:
    """Regression or classification, and why."""
    if not holds_values(table, name):
        return CLASSIFICATION, f"{name} holds labels, not measurements"
    values = table.numbers(name)
    if (values != np.round(values)).any():
        return REGRESSION, f"{name} holds numbers with fractions"
    distinct = np.unique(values)
    count, rows = len(distinct), len(values)
    if count == 2 and rows > 2:
        return CLASSIFICATION, f"{name} has only the values {cells.spell(distinct[0])} and {cells.spell(distinct[1])}"
    most = 100 if name_key(name) in ("label", "class", "digit") else 10
    if 2 < count <= most and rows >= 3 * count and np.ptp(distinct) < 2 * count:
        span = f"from {cells.spell(distinct[0])} to {cells.spell(distinct[-1])}"
        return (
            CLASSIFICATION,
            f"{name} has only {count} whole numbers, {span} (if they are amounts, use a linear model)",
        )
    return REGRESSION, f"{name} holds {count:,} different numbers"


def find_classes(table: Table, name: str, positive: Any) -> tuple[Label, ...]:
    """The labels in sorted order, but with the positive one second."""
    column = table.column(name)
    classes: list[Any]
    if isinstance(column, Text):
        classes = _original([level.label for level in labels.levels_of(column)], column.declared)
    else:
        classes = [_plain(value) for value in np.unique(table.numbers(name)).tolist()]
    if len(classes) < 2:
        raise InputError(
            f"Every row of {table.source} has {name} = {classes[0]!r}. Give examples of two classes or more."
        )
    if len(classes) > MAX_CLASSES or len(classes) > max(20, len(table) / 2):
        raise InputError(
            f"{name!r} has {len(classes):,} different values in {len(table):,} rows ({listed(classes, 3)}), too many "
            f"for classes: the limit is {MAX_CLASSES:,}, with two rows each on average. Choose another target, "
            "or a linear model if these are amounts."
        )
    return tuple(classes if positive is None else _positive_second(classes, positive, name))


def _plain(value: float) -> int | float:
    return int(value) if value.is_integer() else value


def _original(spelled: list[str], declared: str) -> list[Any]:
    if declared == "boolean":
        return [label == "True" for label in spelled]
    numbers = [value for value in map(cells.number, spelled) if value is not None and np.isfinite(value)]
    if list(map(cells.spell, numbers)) == list(map(cells.label_key, spelled)):  # so 007 stays text
        return list(map(_plain, numbers))
    return spelled


def _positive_second(classes: list[Label], positive: Any, name: str) -> list[Label]:
    spelled = list(map(str, classes))
    if len(classes) > 2:
        raise InputError(
            f"`positive` is for two classes, but {name!r} has {len(classes)}: {listed(spelled)}. Leave it out."
        )
    index = _class_numbers(Text.of([str(positive)]), spelled)[0]
    if index < 0:
        raise InputError(
            f"`positive` is {positive!r}, but no row has that {name}. {suggestion(str(positive), spelled)}"
        )
    return [classes[1 - index], classes[index]]


def _class_numbers(column: Text, spelled: list[str]) -> np.ndarray:
    """The class of each row, where yes, true and 1 are one answer."""
    numbers = labels.LevelIndex(spelled).numbers(column)
    answers = labels.yes_no(Text.of(spelled))
    if sorted(answers) == [0, 1]:
        given = labels.yes_no(column)
        return np.where(given >= 0, given if answers[1] else 1 - given, numbers)
    return numbers


def anomaly_marks(table: Table, name: str, positive: Any, normal: str | None) -> tuple[np.ndarray, str]:
    """1 for each row that a column marks as an anomaly, and a sentence on which those are. A blank marks nothing.

    `normal` is the usual label of the training rows, if these are held-out ones. Anomalies may be common among those.
    """
    column = table.text(name)
    answers, levels = labels.yes_no(column), labels.levels_of(column)
    others = [level.label for level in levels if normal and cells.label_key(level.label) != cells.label_key(normal)]
    if positive is not None:
        marks, label = _class_numbers(column, [str(positive)]) == 0, positive
        if not marks.any() and len(levels) > 1:
            advice = suggestion(str(positive), [level.label for level in levels])
            raise InputError(f"`positive` is {positive!r}, but no row of {table.source} has that {name}. {advice}")
    elif (answers != labels.UNSEEN).all():
        marks, label = answers == 1, "1 or yes"
    elif len(levels) == 2 or (len(levels) == 1 and labels.is_missing(column).any() and (others or not normal)):
        label = others[0] if len(others) == 1 else min(levels, key=lambda level: level.weight).label
        marks = _class_numbers(column, [label]) == 0
    elif len(levels) == 1:
        return np.zeros(len(table)), f"Every row of {table.source} has the same {name}, so all are taken as normal."
    else:
        raise InputError(
            f"{name!r} has {len(levels):,} values ({listed([level.label for level in levels], 4)}), so it does not "
            "show which rows are anomalies. Name their value as data.positive."
        )
    return marks.astype(float), f"The known anomalies of {table.source} are the {marks.sum():,} with {name} = {label}."


def encode_targets(table: Table, names: tuple[str, ...], classes: tuple[Label, ...] | None) -> np.ndarray:
    """The target's values or its class numbers 0..K-1, or a column of values for each of several targets."""
    if not names:
        return np.zeros(len(table))
    if len(names) > 1:
        return np.column_stack([table.numbers(name) for name in names])
    (name,) = names
    if classes is None:
        return np.ascontiguousarray(table.numbers(name))
    column, spelled = table.text(name), list(map(str, classes))
    numbers = _class_numbers(column, spelled)
    if numbers.min() < 0:
        row = int(numbers.argmin())
        raise InputError(
            f"{table.place(row, name)} holds {column.values[column.codes[row]]!r}, but the training data has only the "
            f"classes {listed(spelled)}. Correct the cell, or add examples of that class to the training data."
        )
    return numbers.astype(np.float64)
