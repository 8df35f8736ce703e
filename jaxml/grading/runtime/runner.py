"""Call a learner's Python function with values in its slots, and collect the numbers that come out."""

import copy
import inspect
import io
import random
import sys
import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from jaxml.grading.calls import (
    Call,
    CodeError,
    Frame,
    Function,
    Output,
    Place,
    Reply,
    ResultOf,
    Signature,
    UndefinedError,
)
from jaxml.grading.runtime.slots import Reach, globals_of, parameters
from jaxml.grading.runtime.source import place_of


class Callee(NamedTuple):
    """A function, or a method with its class and, if the caller has made one, an instance."""

    function: Callable
    owner: type | None = None
    instance: Any = None

    def on(self, instance: Any) -> Callable:
        return MethodType(self.function, instance) if self.owner else self.function


def member_of(owner: type, name: str) -> Callee:
    """A method by its name in the source, where a private one has two underscores in front."""
    hidden = f"_{owner.__name__}{name}"
    name = hidden if hasattr(owner, hidden) else name
    function = getattr(owner, name)
    return Callee(
        function, None if isinstance(inspect.getattr_static(owner, name), staticmethod | classmethod) else owner
    )


class Runner(ABC):
    """A `Program` in this process."""

    @abstractmethod
    def functions(self, file: Path | None) -> dict[str, bool]: ...

    @abstractmethod
    def find(self, function: Function) -> Callee: ...

    def describe(self, function: Function) -> Signature:
        with explained():
            callee = self.find(function)
            slots = parameters(callee.on(object()), "argument")
            if callee.owner and callee.instance is None:
                slots += parameters(callee.owner, "constructor")
            reach = Reach(callee.function, callee.owner)
            given = {("attribute", slot.name) for slot in slots if slot.place == "constructor"}  # as self.lr = lr
            slots += [slot for key, slot in reach.slots.items() if key not in given]
            return Signature(function, tuple(slots), frozenset(reach.mentions))

    def call(self, call: Call) -> Reply:
        with explained(), _quiet_and_repeatable():
            return self._invoke(call)[1]

    def _invoke(self, call: Call) -> tuple[Any, Reply]:
        callee = self.find(call.function)
        values = {slot: self._value(value) for slot, value in call.values.items()}

        def at(place: Place) -> dict[str, Any]:
            return {slot.name: value for slot, value in values.items() if slot.place == place}

        names, arguments, instance = globals_of(callee.function), at("argument"), copy.deepcopy(callee.instance)

        def state() -> list[Output]:
            held = arguments | {name: names[name] for name in at("global")} | getattr(instance, "__dict__", {})
            return list(outputs_of(held))

        with _temporarily(names, at("global")):
            if callee.owner:
                instance = _construct(callee.owner, at("constructor")) if instance is None else instance
                vars(instance).update(at("attribute"))
            before = {(key, array.tobytes()) for key, array in state()}
            answer = _apply(callee.on(instance), arguments)
            after = state()
        changed = frozenset(key for key, array in after if (key, array.tobytes()) not in before)
        return answer, Reply(list(outputs_of(answer)), after, changed)

    def _value(self, value: Any) -> Any:
        if isinstance(value, Function):
            return self.find(value).function
        if isinstance(value, ResultOf):
            answer, _ = self._invoke(value.call)
            return answer[value.position] if isinstance(answer, tuple | list) else answer
        if isinstance(value, Frame):
            import pandas

            return (pandas.Series if value.array.ndim == 1 else pandas.DataFrame)(value.array)
        return copy.deepcopy(value)


def outputs_of(value: Any, key: str = "") -> Iterator[Output]:
    """The arrays and numbers in a value. A list of equal things, such as a history, is one array."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from outputs_of(item, str(name))
    elif isinstance(value, tuple | list):
        items = [output for item in value for output in outputs_of(item, key)]
        is_one = isinstance(value, list) and len(items) == len(value) and len({x.array.shape for x in items}) == 1
        yield from [Output(key, np.array([item.array for item in items]))] if is_one else items
    elif isinstance(value, int | float) or hasattr(value, "__array__"):
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
        if array.dtype.kind in "biuf":
            yield Output(key, array.astype(np.float32 if array.dtype == np.float32 else float))
        elif array.dtype == object and array.ndim:
            yield from outputs_of(array.tolist(), key)


@contextmanager
def explained() -> Iterator[None]:
    """Turn whatever the learner's code raises into a CodeError that names the line."""
    try:
        yield
    except CodeError:
        raise
    except MemoryError:
        raise CodeError("It ran out of memory. Look for an array that is far too large, or raise --memory.") from None
    except (Exception, SystemExit) as error:
        installed = (sys.prefix, sys.base_prefix, str(Path(__file__).parent), "<frozen")
        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        places = [f"{place_of(file, line)}: " for file, line in lines if not file.startswith(installed)]
        kind = UndefinedError if type(error) in (NameError, ModuleNotFoundError, FileNotFoundError) else CodeError
        raise kind(f"{''.join(places[-1:])}{type(error).__name__}: {' '.join(str(error).split()):.200}") from None


def _construct(owner: type, values: dict[str, Any]) -> Any:
    """An instance, on which __init__ has not run if there are no values for it."""
    is_complete = all(slot.holds or slot.name in values for slot in parameters(owner, "constructor"))
    return _apply(owner, values) if is_complete else object.__new__(owner)


def _apply(function: Callable, values: dict[str, Any]) -> Any:
    bound = inspect.BoundArguments(inspect.signature(function), values)
    return function(*bound.args, **bound.kwargs)


@contextmanager
def _temporarily(names: dict[str, Any], values: dict[str, Any]) -> Iterator[None]:
    saved = {name: names[name] for name in values if name in names}
    names.update(values)
    try:
        yield
    finally:
        for name in values:
            names.pop(name, None)
        names.update(saved)


@contextmanager
def _quiet_and_repeatable() -> Iterator[None]:
    """No prints, the same random start on each call, and no jit, which would keep the globals of an earlier call."""
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(np.errstate(all="ignore"))
        if jax := sys.modules.get("jax"):
            stack.enter_context(jax.disable_jit())
        stack.callback(partial(np.random.set_state, np.random.get_state()))
        stack.callback(partial(random.setstate, random.getstate()))
        np.random.seed(0)
        random.seed(0)
        yield
