"""A table made ready for learning: a target, a role for each column, and only the rows that can be used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxml.data import missing_codes
from jaxml.data.hints import ColumnHints
from jaxml.data.leaks import find_leaks
from jaxml.data.names import match
from jaxml.data.read import read_with_hints
from jaxml.data.remarks import remarks_on
from jaxml.data.roles import Role, guess_role
from jaxml.data.rows import groups_of, handle_missing, times_of, usable_rows, weights_of
from jaxml.data.table import Table
from jaxml.data.target import (
    CLASSIFICATION,
    NO_TARGET,
    REGRESSION,
    Label,
    default_target,
    encode_targets,
    find_classes,
    guess_task,
    holds_values,
)
from jaxml.errors import InputError, listed, suggestion


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows with a target, or with none and a y of zeros. Made by `prepare`."""

    table: Table
    targets: tuple[str, ...]
    y: np.ndarray  # float64: values or class numbers 0..K-1, as (m,), or (m, T) for several targets
    classes: tuple[Label, ...] | None
    weights: np.ndarray | None
    groups: np.ndarray | None
    times: np.ndarray | None
    time: str | None  # the column that the times are from
    column_roles: dict[str, Role]  # for every column, in the table's order
    columns: tuple[str, ...]  # those that features are made from, in the features' order
    missing: str
    task_reason: str
    notes: list[str]

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"<Dataset {self.table.source}: {len(self):,} rows, {self.target} from {listed(self.columns)}>"

    @property
    def target(self) -> str:
        """The name of the target, or the names of several, for messages."""
        return ", ".join(self.targets)

    @cached_property
    def roles(self) -> dict[str, str]:
        """Each column's role in words."""
        return {name: str(role) for name, role in self.column_roles.items()}

    @cached_property
    def leaks(self) -> tuple[str, ...]:
        """The feature columns that are the target in other words."""
        if not self.targets or Role.KEY in self.column_roles.values():
            return ()
        return find_leaks(self.table, self._feature_roles, self.y, self.classes is not None)

    @property
    def _feature_roles(self) -> dict[str, Role]:
        return {name: self.column_roles[name] for name in self.columns}

    def take(self, rows: Any) -> Dataset:
        """The data set of some rows, given as indices, a mask or a slice."""
        if (table := self.table.take(rows)) is self.table:
            return self
        weights, groups, times = (None if of is None else of[rows] for of in (self.weights, self.groups, self.times))
        return replace(self, table=table, y=self.y[rows], weights=weights, groups=groups, times=times)

    def like(self, table: Any) -> Dataset:
        """Validation or test data with the same target, labels and roles, from a table or any source of one.

        A file is read as the training file was: with its encoding, unless it is in Unicode, and its missing codes.
        """
        roles, as_numbers = self.column_roles, self.classes is None
        text = [name for name, role in roles.items() if role in (Role.CATEGORY, Role.KEY, Role.WORDS, Role.GROUP)]
        text += [name for name in self.targets if self.table.is_text(name)]
        orders = [tuple(roles)] if self.targets else [tuple(roles), self.columns, (*roles, "y")]  # a label is optional
        table = read_with_hints(table, ColumnHints(tuple(orders), tuple(text), self.table.conventions))
        own = {table.find(name): name for name in (*self.targets, *self.columns)}
        table = table.renamed([own.get(name, name) for name in table.names])
        extras = {role: found for name, role in roles.items() if (found := match(name, table.stored))}
        weight, group = extras.get(Role.WEIGHT), extras.get(Role.GROUP)
        notes = list(table.notes)
        if self.weights is not None and weight is None:
            notes.append(f"{table.source} has no column of weights, so its rows count equally.")
        table = missing_codes.settled(table, self.targets if as_numbers else (), notes)
        table = usable_rows(table, self.targets, as_numbers, weight, None, notes)
        table = _checked_features(table, self._feature_roles, self.missing, notes)
        y = encode_targets(table, self.targets, self.classes)
        weights, groups = weights_of(table, weight), groups_of(table, group)
        return replace(self, table=table, y=y, weights=weights, groups=groups, times=None, time=None, notes=notes)


def prepare(
    table: Table,
    *,
    target: str | Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    positive: Label | None = None,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    missing: str = "fill",
    task: str | None = None,
    keys: Sequence[str] = (),
) -> Dataset:
    """Choose the target, give each column a role, and drop the rows that cannot be used. Each guess is recorded.

    A list of targets makes a regression on all of them. With a `time` column, rows are held out from the end.
    With the task "no target", a `target` is only a label, which is kept out of the features. `keys` are the columns of
    a recommender's users and items.

    >>> from jaxml.data import read_table
    >>> table = read_table({"id": [1, 2, 3], "age": [31, None, 58], "churned": ["no", "yes", "no"]})
    >>> data = prepare(table, target="churned")
    >>> data.roles, data.classes
    ({'id': 'left out: identifier', 'age': 'number', 'churned': 'target'}, ('no', 'yes'))
    """
    _require_choice("missing", missing, ("fill", "drop"))
    _require_choice("task", task or REGRESSION, (REGRESSION, CLASSIFICATION, NO_TARGET))
    if not len(table):
        raise InputError(f"{table.source} has no rows. Give one row for each example.")
    if group is not None and time is not None:
        raise InputError("`group` keeps each group's rows together, and `time` parts early rows from late. Keep one.")
    notes = list(table.notes)
    if task == NO_TARGET:
        target = target or table.target or ()
    elif target is None:
        target, why = default_target(table)
        notes.append(f"The target is {target}, because {why}.")
    targets = tuple(table.find_all(target))
    weight, group, time = (None if name is None else table.find(name) for name in (weight, group, time))
    wanted = None if features is None else table.find_all(features)
    categorical = table.find_all(categorical)
    purposes = {Role.WEIGHT: weight, Role.GROUP: group, Role.TIME: time}
    given = _given_roles(targets, purposes, table.find_all(drop), wanted)

    given |= dict.fromkeys(keys, Role.KEY)
    if task == NO_TARGET:
        given, targets, reason = given | dict.fromkeys(targets, Role.LABEL), (), "there is no target"
    else:
        task, reason = _given_task(targets, task, positive is not None or any(name in categorical for name in targets))
    target = targets[0] if targets else ""
    as_numbers = task == REGRESSION or (bool(targets) and target not in categorical and holds_values(table, target))
    amounts = list(targets) if as_numbers and task != CLASSIFICATION else []
    amounts += [time] if time is not None and not table.is_text(time) else []
    table = missing_codes.settled(table, amounts, notes)
    table = usable_rows(table, targets, as_numbers, weight, time, notes)
    roles = {name: given.get(name) or _role(table, name, wanted, categorical, time) for name in table.names}
    used = {name: roles[name] for name in wanted or roles if roles[name].is_feature}
    if not used:
        found = listed([f"{name} ({role})" for name, role in roles.items()])
        purpose = f"predict {listed(targets)}" if targets else "learn"
        raise InputError(
            f"{table.source} has no column to {purpose} from; it has {found}. "
            "Check the file's separator, or name the columns to use under `features`."
        )
    table = _checked_features(table, used, missing, notes)
    notes += remarks_on(table, roles, guessed=[name for name in roles if name not in given and wanted is None])

    if task is None:
        task, reason = guess_task(table, target)
    if task == REGRESSION and positive is not None:
        raise InputError("`positive` names a class, but this is a regression. Leave it out, or choose a classifier.")
    classes = find_classes(table, target, positive) if task == CLASSIFICATION else None
    y = encode_targets(table, targets, classes)
    notes = list(dict.fromkeys(notes))
    of_rows = weights_of(table, weight), groups_of(table, group), times_of(table, time)
    return Dataset(table, targets, y, classes, *of_rows, time, roles, tuple(used), missing, reason, notes)


def _require_choice(key: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"`{key}` cannot be {value!r}. {suggestion(str(value), choices)}")


def _given_task(targets: tuple[str, ...], task: str | None, has_classes: bool) -> tuple[str | None, str]:
    """The task, where the user's words decide it, and why."""
    if not targets:
        raise InputError("`target` is an empty list. Name a column, or several for a regression on all of them.")
    if len(targets) > 1 and (has_classes or task == CLASSIFICATION):
        raise InputError(f"A classifier has one target, but {listed(targets)} are given. Train one for each.")
    if task is None and len(targets) > 1:
        return REGRESSION, "there are several targets"
    if task is None and has_classes:
        return CLASSIFICATION, f"{targets[0]} was given as classes"
    return task, f"{task} was asked for"


def _given_roles(
    targets: Sequence[str], purposes: dict[Role, str | None], drop: list[str], wanted: list[str] | None
) -> dict[str, Role]:
    """The roles that the user gave. A group is a feature too if it is listed, and a time unless it is left out."""
    roles = dict.fromkeys(targets, Role.TARGET)

    def refuse(name: str, second: str) -> InputError:
        return InputError(f"Column {name!r} is given as both {roles[name].noun} and {second}. Give it one role.")

    for role, name in purposes.items():
        if name is not None and roles.setdefault(name, role) != role:
            raise refuse(name, role.noun)
    for name in drop:
        if roles.setdefault(name, Role.DROPPED) == Role.TARGET:
            raise refuse(name, "dropped")
    for name in wanted or ():
        if name in roles and (roles[name] not in (Role.GROUP, Role.TIME) or name in drop):
            raise refuse(name, "a feature")
    also_features = {purposes[Role.TIME]} - set(drop) if wanted is None else set(wanted)
    return {name: role for name, role in roles.items() if name not in also_features}


def _role(table: Table, name: str, wanted: list[str] | None, categorical: list[str], time: str | None) -> Role:
    if wanted is not None and name not in wanted:
        return Role.UNLISTED
    return Role.CATEGORY if name in categorical else guess_role(table, name, wanted is not None or name == time)


def _checked_features(table: Table, used: dict[str, Role], missing: str, notes: list[str]) -> Table:
    table = missing_codes.settled(table, [name for name, role in used.items() if role == Role.NUMBER], notes)
    return handle_missing(table, used, missing, notes)
