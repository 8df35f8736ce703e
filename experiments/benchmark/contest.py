"""One job, as jaxml and its peers do it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Job = Callable[[], Any]
Judge = Callable[[Any, Any], bool]


class Contest(NamedTuple):
    """
    peers:   each one's ways of doing the job, quickest first, such as with ever finer tolerances.
    agrees:  whether a peer's answer, the second argument, is as good as jaxml's, and jaxml's as good as the peer's.
    floor:   only the part of the job that jaxml's method cannot do without, which floors.py times.
    """

    shape: tuple[int, ...]
    ours: Job
    peers: dict[str, list[Job]]
    agrees: Judge
    floor: Job | None = None

    def qualified(self) -> dict[str, int]:
        """For each peer that can match jaxml's answer, the first of its ways that does."""
        ours = self.ours()
        first = {
            name: next((index for index, way in enumerate(ways) if self.agrees(ours, way())), None)
            for name, ways in self.peers.items()
        }
        if not (found := {name: index for name, index in first.items() if index is not None}):
            raise AssertionError("No peer gives the answer that jaxml does.")
        return found


def within(measure: Callable[[Any], Any], share: float) -> Judge:
    return lambda ours, theirs: bool(np.allclose(measure(ours), measure(theirs), rtol=share, atol=0))


def near(rng: np.random.Generator, size: int) -> int:
    return round(size * rng.uniform(0.85, 1.15))
