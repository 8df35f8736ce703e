"""jaxml.check: a function that is already in memory, as in a notebook, against the course's formula."""

import inspect
from collections.abc import Callable
from pathlib import Path

from jaxml.compiling.cpus import on_cpu
from jaxml.errors import InputError, suggestion
from jaxml.grading import exercises
from jaxml.grading.binding import parse_stated
from jaxml.grading.calls import CodeError, Function
from jaxml.grading.full_check import check_as_any
from jaxml.grading.grade import Grade
from jaxml.grading.parts import Part
from jaxml.grading.questions.cost import Cost
from jaxml.grading.questions.descent import Descent
from jaxml.grading.questions.gradient import Gradient
from jaxml.grading.runtime.runner import Callee, Runner, member_of
from jaxml.grading.runtime.slots import globals_of
from jaxml.grading.scenario import built_in
from jaxml.grading.sizes import Asking, sizes_for
from jaxml.models import Model
from jaxml.models.structure import DIRECT
from jaxml.precision import full_precision


def check(function: Callable, kind: str, *, part: str | None = None, args: str | None = None) -> Grade:
    """Check a function of yours against the course's formula for a kind of model, such as "linear" or "logistic".

    It may be a cost, a gradient, both at once, a descent loop, or a smaller part such as the sigmoid or predict.
    jaxml works out which, and how it takes its arguments. `part` and `args` ("X,y,theta" or "a=X") state them.

    >>> def gradient(theta, X, y): return X.T @ (X @ theta - y)
    >>> check(gradient, "linear").kind
    'missing 1/m'
    """
    if not callable(function) or isinstance(function, type):
        raise InputError(f"jaxml.check needs a function or a method, but got a {type(function).__name__}.")
    model, stated, program = built_in(kind), parse_stated(args), _InMemory(function)
    parts = [*_about_descent(model), *exercises.OTHER_PARTS.get(kind, ())]
    if part is not None and part not in (names := [each.name for each in parts]):
        raise InputError(f"The {kind} model has no part {part!r}. {suggestion(part, names)}")
    with full_precision(), on_cpu():
        try:
            return check_as_any([each for each in parts if part in (None, each.name)], program, program.own, stated)
        except CodeError as error:
            return Grade(program.own.name, error=str(error))


def _about_descent(model: Model) -> list[Part]:
    if DIRECT in model.structure:
        return []
    sizes = sizes_for(model)
    return [
        Part("gradient", [exercises.GRADIENT], Asking([Gradient, Descent], sizes)),
        Part("descent", [exercises.DESCENT], Asking([Descent], sizes)),
        Part("cost", [exercises.COST], Asking([Cost], sizes)),
    ]


class _InMemory(Runner):
    """A function, and the others among its globals."""

    def __init__(self, function: Callable) -> None:
        self._globals = globals_of(function)
        owner, _, name = getattr(function, "__qualname__", "function").rpartition("<locals>.")[2].rpartition(".")
        if inspect.ismethod(function) and not isinstance(function.__self__, type):
            self._callee = Callee(function.__func__, type(function.__self__), function.__self__)
        elif isinstance(self._globals.get(owner), type):
            self._callee = member_of(self._globals[owner], name)
        else:
            self._callee = Callee(function)
        self.own = Function(None, f"{owner}.{name}" if owner else name)

    def functions(self, file: Path | None) -> dict[str, bool]:
        return {name: True for name, value in self._globals.items() if inspect.isfunction(value)}

    def find(self, function: Function) -> Callee:
        return self._callee if function == self.own else Callee(self._globals[function.name])
