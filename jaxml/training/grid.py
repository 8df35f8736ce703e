"""A grid: the runs that share a solver and a compilation, and differ only in traced settings."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from jaxml.errors import InputError
from jaxml.settings import Setting
from jaxml.training.schedules import Schedule
from jaxml.training.solver import BATCH_SIZE, SCHEDULE, Solver

MAX_RUNS = 1_000_000
AUTO = "auto"

OPTIMIZER = Setting("optimizer", None, traced=False)
STEPS, TOLERANCE, PATIENCE = (Setting(name, None, traced=False) for name in ("steps", "tolerance", "patience"))
SEED = Setting("seed", 0, wanted="a whole number from 0 to 2³²")
UNTRACED = (OPTIMIZER, SCHEDULE, BATCH_SIZE, STEPS, TOLERANCE, PATIENCE)


@dataclass(frozen=True)
class Grid:
    """
    axes:      the values of each traced setting, or "auto". The runs are all their combinations, with the rate
               outermost and the seed innermost.
    declared:  every setting that applies, by name.
    listed:    the settings that were given as lists.
    """

    solver: Solver
    schedule: Schedule
    batch_size: int | None
    steps: int
    tolerance: float | None
    patience: int | None
    axes: dict[str, Any]
    declared: dict[str, Setting]
    listed: tuple[str, ...]

    def __len__(self) -> int:
        return prod(1 if isinstance(axis, str) else len(axis) for axis in self.axes.values())

    def searches(self, name: str) -> bool:
        return isinstance(self.axes.get(name), str)

    def over(self, **axes: Any) -> Grid:
        """The same grid with other values for some traced settings."""
        return replace(self, axes=self.axes | {name: np.atleast_1d(axis) for name, axis in axes.items()})

    def values(self) -> dict[str, np.ndarray]:
        """Each traced setting, with one entry a run."""
        return {name: self._settings[name].copy() for name in self.axes}

    def settings(self) -> dict[str, np.ndarray]:
        """Every setting, with one entry a run. The rate is NaN for a solver that has none."""
        return {name: values.copy() for name, values in self._settings.items()}

    @cached_property
    def _settings(self) -> dict[str, np.ndarray]:
        require_few_enough(runs := len(self))
        places = np.unravel_index(np.arange(runs), [len(axis) for axis in self.axes.values()])
        found = {"learning_rate": np.full(runs, np.nan)}
        found |= {name: axis[place] for (name, axis), place in zip(self.axes.items(), places, strict=True)}
        fixed = {"optimizer": self.solver.name, "schedule": self.schedule.name}
        for name in (setting.name for setting in UNTRACED if setting.name in self.declared):
            found[name] = np.full(runs, fixed[name] if name in fixed else getattr(self, name))
        return found


def require_few_enough(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"That makes {runs:,} runs, and the limit is {MAX_RUNS:,}. Use fewer values of each setting; "
            "learning_rate = 'auto' finds a rate with far fewer."
        )
