"""Give each slot of a learner's function a role: by its name where that tells, and otherwise in every possible way."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from jaxml.errors import InputError, suggestion
from jaxml.grading.calls import CodeError, Signature, Slot, UnfitError
from jaxml.grading.roles import PARAMETER, ROLES, roles_of, simplified

# Roles that carry nothing of the problem: a list to append to, None for what is never read, and a switch set to True.
FILLERS: dict[str, object] = {"list": [], "unused": None, "on": True}
NEVER_GLOBAL = ("output", "cache", "cost function", "gradient function")  # a global h or cost is a function
SWITCHED_ON = "grad|jac|deriv|reg"

# How far-fetched each choice is. Bindings are tried from the least doubt to the most.
MAY_BE_LAMBDA, KEPT_THOUGH_NAMED, NEEDED_GUESS, OTHER_GUESS, OPTIONAL_GUESS, MOST_DOUBT = -1, 1, 2, 3, 4, 13
MOST_BINDINGS = 1000


class Stated(NamedTuple):
    """What --args says: a role for each position, or for some names."""

    positions: tuple[str, ...] = ()
    names: tuple[tuple[str, str], ...] = ()


class Offer(NamedTuple):
    """What a question can pass. A function must take all the roles of one of the sets in `needs`, usually the first."""

    roles: tuple[str, ...]
    needs: tuple[frozenset[str], ...]
    patterns: tuple[tuple[str, str], ...] = ()  # for roles that are not in ROLES


class Choice(NamedTuple):
    role: str | None  # None leaves the slot with the value that it has
    doubt: int = 0

    @property
    def is_guess(self) -> bool:
        return self.role is not None and self.doubt != 0


class Binding(NamedTuple):
    signature: Signature
    choices: tuple[Choice, ...]

    @property
    def slots(self) -> dict[Slot, str]:
        """The role of each slot that is given a value."""
        return {slot: role for slot, (role, _) in zip(self.signature.slots, self.choices, strict=True) if role}

    @property
    def roles(self) -> frozenset[str]:
        return frozenset(choice.role for choice in self.choices if choice.role)

    @property
    def doubt(self) -> int:
        return sum(choice.doubt for choice in self.choices)

    @property
    def is_guessed(self) -> bool:
        return any(choice.is_guess for choice in self.choices)

    @property
    def kept(self) -> list[Slot]:
        return [slot for slot in self.signature.slots if slot not in self.slots]

    def __str__(self) -> str:
        def show(place: str) -> str:
            pairs = [(slot.name, role) for slot, role in self.slots.items() if slot.place == place]
            return ", ".join(name if name == role else f"{name}={role}" for name, role in pairs)

        owner, dot, name = self.signature.function.name.rpartition(".")
        text = f"{owner}({show('constructor')}).{name}" if show("constructor") else owner + dot + name
        others = [f"{place} {show(place)}" for place in ("attribute", "global") if show(place)]
        text += f"({show('argument')})" + (f" with {' and '.join(others)}" if others else "")
        return f"{text}, by trial" if self.is_guessed else text


def parse_stated(text: str | None) -> Stated:
    """Read "X,y,theta" or "a=X,b=y"."""
    positions, names = [], []
    for item in text.split(",") if text else ():
        name, _, word = (part.strip() for part in item.rpartition("="))
        if not (roles := [word] if word in ROLES else roles_of(word)):
            raise InputError(f"--args: {word!r} is not something that jaxml can pass. {suggestion(word, ROLES)}")
        role = "alpha" if "alpha" in roles else roles[0]
        if name:
            names.append((name, role))
        else:
            positions.append(role)
    return Stated(tuple(positions), tuple(names))


def bindings(signature: Signature, offer: Offer, stated: Stated) -> list[Binding]:
    """Every way to bind a function that gives it what the offer needs, the likeliest first."""
    slots = signature.slots
    arguments = [slot.name for slot in slots if slot.place == "argument"]
    if len(stated.positions) > len(arguments):
        raise CodeError(f"--args lists {len(stated.positions)} arguments, but {signature} takes {len(arguments)}.")
    said = dict(zip(arguments, stated.positions, strict=False)) | dict(stated.names)
    if strangers := [name for name in said if name not in [slot.name for slot in slots]]:
        raise CodeError(f"--args names {strangers[0]}, but {signature} has nothing of that name.")
    patterns = ROLES | dict(offer.patterns)
    named = {slot: [said[slot.name]] if slot.name in said else roles_of(slot.name, patterns) for slot in slots}
    options = [_options(slot, named, offer, is_stated=slot.name in said) for slot in slots]
    least = sum(min((choice.doubt for choice in each), default=MOST_DOUBT + 1) for each in options)
    combinations = (each for doubt in range(least, MOST_DOUBT + 1) for each in _combine(slots, options, (), doubt))
    found = (Binding(signature, choices) for choices in islice(combinations, 10 * MOST_BINDINGS))
    if complete := list(islice((binding for binding in found if _meets(binding.roles, offer)), MOST_BINDINGS)):
        return complete
    needed = ", ".join(role for role in offer.roles if role in offer.needs[0])
    raise UnfitError(
        f"Cannot tell how to pass {needed} to {signature}. State its arguments in order, as in --args X,y,theta, "
        "or by name, as in --args a=X."
    )


def _options(slot: Slot, named: dict[Slot, list[str]], offer: Offer, is_stated: bool) -> list[Choice]:
    def offered(roles: list[str]) -> list[str]:
        return [role for role in roles if ("theta" if PARAMETER.fullmatch(role) else role) in offer.roles]

    by_name = [Choice(role) for role in offered(named[slot]) if slot.place != "global" or role not in NEVER_GLOBAL]
    if is_stated:
        return by_name
    if slot.holds == "switch":
        return [Choice(None), *([Choice("on")] if re.search(SWITCHED_ON, simplified(slot.name)) else [])]
    rivals = [offered(roles) for other, roles in named.items() if other != slot and other.place == slot.place]
    free = [role for role in offer.roles if [role] not in rivals]
    if slot.holds and by_name:
        is_plain = len(slot.name) > 2 and len(named[slot]) == 1 and not PARAMETER.fullmatch(named[slot][0])
        return by_name if is_plain and slot.place == "global" else [*by_name, Choice(None, KEPT_THOUGH_NAMED)]
    if slot.holds:
        if named[slot] and slot.place == "argument":  # it is for something that this question does not vary
            return [Choice(None)]
        guesses = [Choice(role, OPTIONAL_GUESS) for role in free if role in (offer.needs[0] | {"m"}) - {"lambda"}]
        may_be_lambda = slot.holds == "number" and "lambda" in free
        return [*([Choice("lambda", MAY_BE_LAMBDA)] if may_be_lambda else []), Choice(None), *guesses]
    unused = [] if slot.is_read else [Choice("unused", KEPT_THOUGH_NAMED if by_name else 0)]
    if slot.place == "constructor" and not by_name:  # a method such as sigmoid needs nothing that __init__ sets
        unused = unused or [Choice(None, KEPT_THOUGH_NAMED)]
    is_contested = len(by_name) == 1 and offered(named[slot]) in rivals
    is_a_letter = len(slot.name) == 1 and not (offer.needs[0] | {"X", "y", "b", "m"}) & set(
        named[slot]
    )  # such as a, h or k
    if named[slot] and not is_contested and not is_a_letter:
        return by_name + unused
    guesses = [Choice(role, NEEDED_GUESS if role in offer.needs[0] else OTHER_GUESS) for role in [*free, "list"]]
    return by_name + unused + guesses


def _combine(
    slots: Sequence[Slot], options: Sequence[list[Choice]], chosen: tuple[Choice, ...], doubt: int
) -> Iterator[tuple[Choice, ...]]:
    """The ways to fill the remaining slots with exactly this much more doubt.

    No role comes twice in one place, but for the globals, and a θ that is an argument is set nowhere else.
    """
    if len(chosen) == len(slots):
        yield from [] if doubt else [chosen]
        return
    slot = slots[len(chosen)]
    taken = {
        role
        for other, (role, _) in zip(slots, chosen, strict=False)
        if role and role not in FILLERS
        if other.place == slot.place != "global" or (other.place == "argument" and PARAMETER.fullmatch(role))
    }
    later = sum(min((choice.doubt for choice in each), default=MOST_DOUBT) for each in options[len(chosen) + 1 :])
    for choice in options[len(chosen)]:
        if choice.role not in taken and choice.doubt + later <= doubt:
            yield from _combine(slots, options, (*chosen, choice), doubt - choice.doubt)


def _meets(roles: frozenset[str], offer: Offer) -> bool:
    provided = set(roles)
    if "data" in roles:
        provided |= {"X", "y"}
    if "theta1" in roles or "cache" in roles:
        provided |= {"theta"}
    return any(need <= provided for need in offer.needs)
