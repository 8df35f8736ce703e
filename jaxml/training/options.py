"""The keywords of `train` that hold for all of its runs, and so cannot be swept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from jaxml.errors import InputError, suggestion
from jaxml.models.parts import Params
from jaxml.training.monitor import Monitor

DEVICES = ("auto", "cpu", "gpu")


@dataclass(frozen=True)
class Options:
    """`train` says what each means."""

    init: Params = None
    halving: bool = False
    keep_params: bool = False
    dtype: Any = None
    device: str = "auto"
    classes: Any = None
    class_weight: Any = None
    names: Sequence[str] | None = None
    monitor: Monitor = field(default_factory=Monitor)
    planner: Any = None  # a backend.planner.Planner in place of the usual one

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Options:
        """The options among the keywords of `train`."""
        return cls(**{name: keywords[name] for name in OPTION_NAMES if keywords.get(name) is not None})

    def __post_init__(self) -> None:
        if not (isinstance(self.device, str) and self.device in DEVICES):
            raise InputError(f"Unknown device {self.device!r}. {suggestion(str(self.device), DEVICES)}")
        if self.dtype is not None:
            object.__setattr__(self, "dtype", _float_type(self.dtype))


OPTION_NAMES = tuple(field.name for field in fields(Options))


def _float_type(dtype: Any) -> np.dtype:
    for allowed in (np.dtype(np.float64), np.dtype(np.float32)):
        if dtype in (allowed.name, allowed.type) or getattr(dtype, "dtype", None) == allowed.name or dtype is allowed:
            return allowed
    raise InputError(f"dtype must be 'float64' or 'float32', not {dtype!r}.")
