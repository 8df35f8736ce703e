"""A setting is something that can be swept. The model, penalty, solver or feature step that uses one declares it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any

import numpy as np

from jaxml.errors import InputError, suggestion

ALLOWED: dict[str, Callable[[float], bool]] = {
    "a number": math.isfinite,
    "a positive number": lambda value: value > 0,
    "zero or a positive number": lambda value: value >= 0,
    "at least 0 and below 1": lambda value: 0 <= value < 1,
    "a whole number from 0 to 2³²": lambda value: 0 <= value <= 2**32 and value % 1 == 0,
    "a positive whole number, or a share between 0 and 1": lambda value: value > 0 and max(value, 1) % 1 == 0,
    "0 for a model that has no such penalty": lambda value: value == 0,
}


class ChosenBy(Enum):
    """What can tell which of a setting's values is the best."""

    COST = "the training cost, since every value aims at the same cost"
    HELD_OUT_LOSS = "the loss on held-out rows, since the training cost always favours the freest model"
    HELD_OUT_PREDICTIONS = "the predictions for held-out rows, since each value may bring another loss"
    NOTHING = "nothing, since each value asks another question"


@dataclass(frozen=True)
class Setting:
    """
    traced:   whether it is a number that compiled code takes as an argument, so that its values share one `vmap`.
              Any other setting changes shapes or code, and each of its values is trained in turn.
    wanted:   what a traced value must be: one of the keys of ALLOWED.
    section:  where a config has it.
    symbol:   what the course calls it, if anything, for a figure's legend.
    counts:   the whole numbers that a traced value may be, in place of `wanted`.
    shown:    whether a table of runs has it even if it was not swept.
    choices:  the words that it may be, if it is one of a few.
    accepts:  the type of a value in a config, if it is not traced.
    """

    name: str
    default: Any
    _: KW_ONLY
    traced: bool = True
    chosen_by: ChosenBy = ChosenBy.COST
    wanted: str = "a number"
    section: str = "train"
    symbol: str = ""
    noun: str = ""
    counts: range | None = None
    shown: bool = False
    choices: tuple[str, ...] = ()
    accepts: Any = None

    def checked(self, value: Any) -> Any:
        """The value, once it is known to be among the choices, or the number or numbers to be as wanted."""
        if self.choices:
            if not isinstance(value, str) or value not in self.choices:
                raise InputError(f"Unknown {self.name} {value!r}. {suggestion(str(value), self.choices)}")
            return value
        counts, is_allowed = self.counts, ALLOWED[self.wanted]
        wanted = f"a whole number from {counts[0]} to {counts[-1]:,}" if counts else self.wanted
        for each in [value] if type(value) in (int, float) else np.ravel(value).tolist():
            if not isinstance(each, int | float):
                raise InputError(f"{self.name} must be {wanted}, not {each!r}.")
            if not (math.isfinite(each) and (each % 1 == 0 and int(each) in counts if counts else is_allowed(each))):
                raise InputError(f"Each {self.name} must be {wanted}, but one is {each:g}.")
        return value

    @property
    def title(self) -> str:
        """Its name on an axis.

        >>> Setting("learning_rate", None, symbol="α").title
        'learning rate α'
        """
        return f"{self.noun or self.name.replace('_', ' ')} {self.symbol}".strip()


def fraction(name: str, default: float, **declared: Any) -> Setting:
    """A traced setting from 0 up to, but not including, 1."""
    return Setting(name, default, wanted="at least 0 and below 1", **declared)


def one_of(name: str, *choices: str) -> Setting:
    """A model's setting that is one of a few words, by default the first."""
    return Setting(
        name, choices[0], traced=False, chosen_by=ChosenBy.HELD_OUT_LOSS, section="model", choices=choices, accepts=str
    )


def strength(name: str, default: float = 0.0, **declared: Any) -> Setting:
    """How hard the weights are held back. The training cost would always choose 0."""
    declared |= {"chosen_by": ChosenBy.HELD_OUT_LOSS, "wanted": "zero or a positive number"}
    return Setting(name, default, **declared)


def undecidable(declared: Mapping[str, Setting], validated: bool) -> list[str]:
    """The settings whose values cannot be ranked against each other, with or without held-out rows."""
    able = set(ChosenBy) - {ChosenBy.NOTHING} if validated else {ChosenBy.COST}
    return [name for name, setting in declared.items() if setting.chosen_by not in able]


def groups_by(values: Mapping[str, np.ndarray], names: Iterable[str]) -> list[np.ndarray]:
    """The runs, in groups that agree on these settings. A number that does not apply to a run counts as zero."""
    runs = np.arange(len(next(iter(values.values()))))
    columns = [values[name] for name in names if name in values]
    if len(runs) == 1 or all(column.dtype.kind in "fi" and np.ptp(column) == 0 for column in columns):
        return [runs]
    keys = [np.nan_to_num(column) if column.dtype.kind in "fi" else list(map(str, column)) for column in columns]
    labels = np.unique([np.unique(key, return_inverse=True)[1] for key in keys], axis=1, return_inverse=True)[1].ravel()
    return np.split(runs[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])
