"""What a part of a model can declare about itself. Training picks its solvers and fast paths by these words alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

from jaxml.errors import InputError, suggestion
from jaxml.settings import Setting

LINEAR = "linear"  # the scores are θ₀ + X·θ[1:]
LAYERED = "layered"  # the parameters are layers in the course's layout, and only the first reads X, as θ₀ + θ[1:]·x
RIDGE = "ridge"  # the penalty is ½·Σθ², without the intercept
QUADRATIC = "quadratic"  # the loss is ½·(z − y)²
SMOOTH = "smooth"  # the loss has two continuous derivatives
LOG_LOSS = "log loss"  # the loss is −log P(y), so it falls for ever on classes that can be separated
FLEXIBLE = "flexible"  # the scores can fit any rows, as a network's can, so the lowest cost is no answer to aim for
CONVEX = "convex"  # J has no local minimum but the optimum; a model says so with convex=True
COSTLY = "costly"  # a fit's time grows faster than its rows, so jaxml's own trials hold out few folds
DIRECT = "direct"  # J is a formula of the model's own, which only the solver that it names can minimize
WORDS = (LINEAR, LAYERED, FLEXIBLE, RIDGE, QUADRATIC, SMOOTH, LOG_LOSS, COSTLY)


def declares[Function: Callable](*words: str) -> Callable[[Function], Function]:
    """Mark a loss, scores or a penalty with what is true of it.

    >>> @declares("quadratic")
    ... def loss(z, y):
    ...     return (z - y) ** 2 / 2
    """
    for word in words:
        if word not in WORDS:
            raise InputError(f"A part of a model cannot declare {word!r}. {suggestion(str(word), WORDS)}")

    def mark(function: Function) -> Function:
        function.structure = frozenset([*words, SMOOTH] if QUADRATIC in words else words)  # type: ignore[attr-defined]
        return function

    return mark


def declared_by(function: Any) -> frozenset[str]:
    return getattr(function.func if isinstance(function, partial) else function, "structure", frozenset())


def takes[Function: Callable](*settings: Setting) -> Callable[[Function], Function]:
    """Mark the function that makes a kind of model with its settings, which a config can then give or sweep."""

    def mark(kind: Function) -> Function:
        kind.settings = settings  # type: ignore[attr-defined]
        return kind

    return mark


def settings_of(kind: Callable) -> tuple[Setting, ...]:
    return getattr(kind, "settings", ())
