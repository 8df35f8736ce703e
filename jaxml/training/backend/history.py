"""The cost, validation loss and parameters of every run over time, thinned to fit a budget."""

from typing import Any

import jax
import numpy as np

from jaxml.training.state import Trace

BUDGET = 2**25  # numbers; a longer history records every second round, or third, and so on


class History:
    """Arrays shaped (points, runs, ...). The first and last rounds are always among the points."""

    def __init__(self, like: Trace, last_round: int) -> None:
        points = max(BUDGET // sum(leaf.size for leaf in jax.tree.leaves(like)), 2)
        stride = max(-(-last_round // (points - 1)), 1)
        self.rounds = np.append(np.arange(0, last_round, stride), last_round)
        self.arrays = jax.tree.map(lambda leaf: np.zeros((len(self.rounds), *leaf.shape), leaf.dtype), like)

    def write(self, runs: np.ndarray, first: int, end: int, trace: Trace) -> None:
        """Keep what a chunk traced for some runs, from round `first` up to `end`."""
        points = slice(*np.searchsorted(self.rounds, [first, min(end, first + len(trace.cost))]))
        rounds, columns = _as_slice(self.rounds[points] - first), _as_slice(runs)
        for kept, new in zip(jax.tree.leaves(self.arrays), jax.tree.leaves(trace), strict=True):
            kept[points, columns] = new[rounds, : len(runs)]

    def until(self, end: int) -> Trace:
        """Views of the points before round `end`."""
        return jax.tree.map(lambda array: array[: np.searchsorted(self.rounds, end)], self.arrays)

    def finish(self, last_rounds: np.ndarray, end: int, after: Trace) -> tuple[np.ndarray, Trace]:
        """The points up to the first at or past round `end`, runs first, with `after` filling in for a stopped run."""
        rounds = self.rounds[: np.searchsorted(self.rounds, end) + 1]
        stopped = np.flatnonzero(last_rounds < rounds[-1])
        late = rounds[None, :] > last_rounds[stopped, None]

        def filled(array: np.ndarray, filler: np.ndarray) -> np.ndarray:
            array = array[: len(rounds)].swapaxes(0, 1)
            mask = late.reshape(late.shape + (1,) * (array.ndim - 2))
            array[stopped] = np.where(mask, filler[stopped, None], array[stopped])
            return array

        return rounds, jax.tree.map(filled, self.arrays, after)


def _as_slice(indices: np.ndarray) -> Any:
    """Rising indices as a slice where they have no gaps, which NumPy copies much faster."""
    gapless = len(indices) and indices[-1] - indices[0] == len(indices) - 1
    return slice(indices[0], indices[-1] + 1) if gapless else indices
