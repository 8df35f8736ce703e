"""What jaxml and a learner's code say to each other, whichever language it is in and wherever it runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

Place = Literal["argument", "constructor", "attribute", "global"]


class CodeError(Exception):
    """The learner's code raised an exception, or cannot be used as it is."""


class StoppedError(CodeError):
    """The learner's process has died or run out of time."""


class UnfitError(CodeError):
    """A function does not take or give what a question is about."""


class UndefinedError(CodeError):
    """The code needs a name, a module or a file that is not there, however its arrays are laid out."""


class Function(NamedTuple):
    """A function, or a method named Class.method. A function that is already in memory has no file."""

    file: Path | None
    name: str


class Slot(NamedTuple):
    """A name through which a function takes a value.

    holds:   what it has if it is given nothing; None if it must be given something.
    is_read: False for an argument that the function never looks at.
    """

    name: str
    place: Place = "argument"
    holds: Literal["number", "switch", "other"] | None = None
    is_read: bool = True


class Signature(NamedTuple):
    """A function's slots, with the whole numbers, strings and attributes in its code, and "pandas" if imported."""

    function: Function
    slots: tuple[Slot, ...]
    mentions: frozenset[int | str] = frozenset()

    def __str__(self) -> str:
        return f"{self.function.name}({', '.join(slot.name for slot in self.slots if slot.place == 'argument')})"


class Call(NamedTuple):
    """A value is an array, a number, a list or dict of arrays, another `Function`, or one of the next two classes."""

    function: Function
    values: Mapping[Slot, Any]


class ResultOf(NamedTuple):
    """One of the things that another call returns, such as the cache of a forward pass."""

    call: Call
    position: int


class Frame(NamedTuple):
    """An array to be handed over as a pandas DataFrame or Series."""

    array: np.ndarray


class Output(NamedTuple):
    """An array or a number that a call gave, with its key if it was in a dict or an attribute."""

    key: str
    array: np.ndarray


class Reply(NamedTuple):
    returned: list[Output]
    state: list[Output]  # the arguments, attributes and given globals after the call
    changed: frozenset[str] = frozenset()  # the keys of those that the call changed


class Program(Protocol):
    """Some files of a learner's. Each method may raise CodeError."""

    def functions(self, file: Path | None) -> dict[str, bool]:
        """The functions that a file can call by name, each with whether the file itself defines it."""

    def describe(self, function: Function) -> Signature: ...

    def call(self, call: Call) -> Reply: ...
