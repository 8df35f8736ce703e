"""A schedule multiplies the learning rate, by an amount that depends on the step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.compiling.identity import fingerprint
from jaxml.errors import InputError, suggestion


def _cosine(done: Array) -> Array:
    return (1 + jnp.cos(jnp.pi * done)) / 2


# Each is a function of the share of the steps that is done.
NAMED: dict[str, Callable[[Array], Any]] = {
    "constant": lambda done: 1,
    "linear": lambda done: 1 - done,
    "cosine": _cosine,
    "warmup_cosine": lambda done: jnp.where(done < 0.05, 0.01 + 0.99 * done / 0.05, _cosine((done - 0.05) / 0.95)),
}


@dataclass(frozen=True)
class Schedule:
    """A name, or a user's function of the step. With `length`, it spans that many steps, however many are taken."""

    shape: str | Callable = "constant"
    length: int | None = None

    @classmethod
    def of(cls, given: Any) -> Schedule:
        if not (callable(given) or (isinstance(given, str) and given in NAMED)):
            raise InputError(f"Unknown schedule {given!r}. {suggestion(str(given), NAMED)}")
        return cls(given.shape, given.length) if isinstance(given, Schedule) else cls(given)

    def __call__(self, step: Array, steps: Array) -> Any:
        if callable(self.shape):
            return self.shape(step)
        return NAMED[self.shape](jnp.minimum(step.astype(float) / jnp.maximum(self.length or steps, 1), 1))

    @property
    def name(self) -> str:
        return self.shape if isinstance(self.shape, str) else getattr(self.shape, "__name__", "own")

    @cached_property
    def description(self) -> str:
        return fingerprint(self.shape, np.int32(0)) if callable(self.shape) else f"{self.shape} {self.length}"
