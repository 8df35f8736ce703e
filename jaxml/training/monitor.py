"""How a caller follows training between chunks: for a progress bar, or to checkpoint and resume."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxml.training.result import Result

Snapshot = list[np.ndarray]


class Progress(NamedTuple):
    step: int
    steps: int
    running: int  # 0 once the loop has finished
    runs: int
    snapshot: Callable[[], Snapshot]  # all that is needed to go on from here


class Monitor:
    """Does nothing; override what you need. A search or a cross-validation runs several loops, in a fixed order."""

    def begin(self) -> Snapshot | None:
        """Called as each loop starts. Return a snapshot of that same loop to go on from it; any other is ignored."""
        return None

    def update(self, progress: Progress) -> None:
        """Called after each chunk."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. `result` holds the runs as far as they got, and from `jaxml.run`, so does `outcome`."""

    def __init__(self, result: Result, outcome: Any = None) -> None:
        super().__init__("training was interrupted; this exception's .result holds the runs so far")
        self.result, self.outcome = result, outcome
