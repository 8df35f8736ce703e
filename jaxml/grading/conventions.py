"""A convention is all that it takes to call a learner's function: its binding, a layout, and its helper functions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from jaxml.grading.binding import Binding, Offer, Stated, bindings
from jaxml.grading.calls import Call, CodeError, Function, Program, ResultOf, Signature
from jaxml.grading.layouts import Layout, Values
from jaxml.grading.roles import REGULARIZED, roles_of, simplified

# The roles that another function of the learner's fills, and what that function's name holds.
HELPERS = {"cost function": "cost|loss", "gradient function": "grad|deriv", "cache": "forward|feed"}
NOT_A_HELPER = "desc|test|check|plot|sigmoid"
FORWARD = Offer(("X", "y", "theta", "m", "sizes"), (frozenset({"X", "theta"}),))


class Helpers(NamedTuple):
    passed: dict[str, Signature]  # the functions that are themselves arguments, by role
    forward: Binding | None = None  # the function whose last result is the cache

    @property
    def roles(self) -> frozenset[str]:
        return self.forward.roles if self.forward else frozenset()


class Convention(NamedTuple):
    binding: Binding
    helpers: Helpers
    layout: Layout

    @property
    def roles(self) -> frozenset[str]:
        return self.binding.roles | self.helpers.roles

    @property
    def ignored_lambda(self) -> str | None:
        """The name of a λ that the function is meant to ignore.

        The 2022 lab gives compute_cost and compute_gradient a lambda_ only so that one descent loop can call them
        and their regularized versions alike. They take w and b apart, never read it, and have no "reg" in their name.
        """
        signature = self.helpers.passed.get("gradient function", self.binding.signature)
        if "b" not in self.roles or re.search(REGULARIZED, simplified(signature.function.name)):
            return None
        return next(
            (slot.name for slot in signature.slots if not slot.is_read and roles_of(slot.name) == ["lambda"]), None
        )

    def call(self, values: Values) -> Call:
        arranged = self.layout.arrange(values, self.roles)
        arranged |= {role: signature.function for role, signature in self.helpers.passed.items()}
        if self.helpers.forward:
            forward = _call(self.helpers.forward, arranged)
            arranged |= {"output": ResultOf(forward, 0), "cache": ResultOf(forward, -1)}
        return _call(self.binding, arranged)

    def __str__(self) -> str:
        helpers = [f"{signature.function.name} as the {role}" for role, signature in self.helpers.passed.items()]
        helpers += [f"the cache from {self.helpers.forward}"] if self.helpers.forward else []
        details = ", ".join(filter(None, [self.layout.words(self.roles), *helpers]))
        return f"{self.binding}: {details}" if details else str(self.binding)


def helpers_for(binding: Binding, program: Program) -> Iterator[Helpers]:
    """Each choice of the learner's other functions for the roles that need one."""
    passed = [role for role in HELPERS if role in binding.roles and role != "cache"]
    forwards: list[Binding | None] = [] if "cache" in binding.roles else [None]
    for signature in _candidates("cache", binding, program) if "cache" in binding.roles else ():
        with suppress(CodeError):
            forwards += [each for each in bindings(signature, FORWARD, Stated())[:1] if not each.is_guessed]
    for forward, *signatures in product(forwards, *(_candidates(role, binding, program) for role in passed)):
        yield Helpers(dict(zip(passed, signatures, strict=True)), forward)


def _candidates(role: str, binding: Binding, program: Program) -> list[Any]:
    """The regularized versions come first, so that a λ is put to use if it can be."""
    file, own_name = binding.signature.function
    names = [name for name in program.functions(file) if name != own_name and "." not in name]
    found = []
    for name in sorted(names, key=lambda name: not re.search(REGULARIZED, simplified(name))):
        if re.search(HELPERS[role], simplified(name)) and not re.search(NOT_A_HELPER, simplified(name)):
            with suppress(CodeError):
                found.append(program.describe(Function(file, name)))
    return found


def _call(binding: Binding, arranged: dict[str, Any]) -> Call:
    return Call(binding.signature.function, {slot: arranged[role] for slot, role in binding.slots.items()})
