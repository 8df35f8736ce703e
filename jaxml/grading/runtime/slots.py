"""Find every name through which a function takes a value: its arguments, and the globals and attributes it reads."""

import builtins
import dis
import inspect
from collections.abc import Callable, Iterator
from itertools import pairwise
from numbers import Real
from types import CodeType
from typing import Any

from jaxml.grading.calls import Place, Slot
from jaxml.grading.runtime.namespace import Namespace


def globals_of(function: Callable) -> dict[str, Any]:
    return getattr(inspect.unwrap(function), "__globals__", {})


def parameters(function: Callable, place: Place) -> list[Slot]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    read = {name for step in _instructions(code) for name in _locals_read(step)} if code else None
    return [
        Slot(
            each.name,
            place,
            None if each.default is each.empty else _kind(each.default),
            read is None or each.name in read,
        )
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


class Reach:
    """The data that a function reads, directly or through its file's other functions and its class's other methods."""

    def __init__(self, function: Callable, owner: type | None) -> None:
        self.slots: dict[tuple[Place, str], Slot] = {}
        self.mentions: set[int | str] = set()
        self._globals, self._owner = globals_of(function), owner
        self._seen: set[CodeType] = set()
        self._follow(function)
        namespace = self._globals.get("__builtins__")
        for name in ("pd", "pandas"):
            if namespace.setter(name) is not None if isinstance(namespace, Namespace) else name in self._globals:
                self.mentions.add("pandas")

    def _follow(self, function: Any) -> None:
        code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
        if code is None or code in self._seen:
            return
        self._seen.add(code)
        is_here = globals_of(function) is self._globals
        for previous, step in pairwise(_instructions(code)):
            if type(step.argval) in (int, str) and step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
                self.mentions.add(step.argval)
            elif step.opname == "LOAD_GLOBAL" and is_here:
                self._read_global(step.argval)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                self.mentions.add(step.argval)
                if self._owner and _locals_read(previous)[-1:] == ("self",):
                    self._read_attribute(step.argval)

    def _read_attribute(self, name: str) -> None:
        member = getattr(self._owner, name, None)
        if callable(member) or isinstance(member, property):
            self._follow(getattr(member, "fget", member))
        else:
            self.slots["attribute", name] = Slot(name, "attribute", "number")

    def _read_global(self, name: str) -> None:
        """Data is only noted, never computed: jaxml may be about to set it."""
        namespace = self._globals.get("__builtins__")
        if isinstance(namespace, Namespace) and (setter := namespace.setter(name)) is not None:
            if not namespace.script.holds_code(setter):
                holds_number = namespace.script.holds_number(setter)
                self.slots["global", name] = Slot(name, "global", "number" if holds_number else "other")
            if not namespace.script.holds_code(setter) or namespace.script.imports(setter):
                return
        if hasattr(builtins, name) and name not in self._globals:
            return
        try:
            value = namespace[name] if isinstance(namespace, Namespace) else self._globals[name]
        except Exception:  # it is not defined, or its definition fails; a call that needs it will say so
            self.slots["global", name] = Slot(name, "global", "other")
            return
        if callable(value):
            self._follow(value)
        elif not inspect.ismodule(value):
            self.slots["global", name] = Slot(name, "global", _kind(value))


def _kind(value: Any) -> Any:
    return "switch" if isinstance(value, bool) else "number" if isinstance(value, Real | None) else "other"


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _locals_read(step: dis.Instruction) -> tuple[str, ...]:
    """Newer Pythons load two locals in one instruction."""
    if "LOAD_FAST" not in step.opname and step.opname != "LOAD_DEREF":
        return ()
    return step.argval if isinstance(step.argval, tuple) else (step.argval,)
