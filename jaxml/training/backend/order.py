"""The order in which mini-batches take the rows. It depends on the seed and the epoch alone."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from jaxml.cores import core_count, equal_parts, in_parallel, meanwhile
from jaxml.training.backend.ladder import room_for_batches
from jaxml.training.backend.plan import Plan, Shapes
from jaxml.training.rows import aligned

THREADED_ROWS = 2048  # a shorter shuffle is over before another thread could take the interpreter


class Orders:
    """Shuffling a narrow table takes as long as its steps, so the next chunk's order is drawn while this chunk runs."""

    def __init__(self, shapes: Shapes, plan: Plan) -> None:
        self.draw = partial(order_of, shapes, plan)
        self.begun: dict[tuple[int, range], Callable[[], np.ndarray]] = {}

    def begin(self, seed: int, epochs: range, busy_cores: int) -> None:
        """With no core to spare, it would only hold up one of the chunk's threads."""
        if epochs and busy_cores < core_count():
            self.begun = {(seed, epochs): meanwhile(partial(self.draw, seed, epochs))}

    def of(self, seed: int, epochs: range) -> np.ndarray:
        return self.begun.pop((seed, epochs), partial(self.draw, seed, epochs))()


def order_of(shapes: Shapes, plan: Plan, seed: int, epochs: range) -> np.ndarray:
    """`Batches.order` for a chunk of these epochs."""
    rows, count, size = shapes.rows, shapes.updates, shapes.batch_size
    assert size is not None
    room = (1, room_for_batches(count, size)) if plan.counted else (max(plan.capacity, plan.chunk), count)
    order = aligned((*room, size), np.dtype(np.int32))
    used = order.reshape(-1)[: len(epochs) * count * size if plan.counted else None].reshape(-1, count * size)
    used[:, rows:] = used[len(epochs) :] = -1  # a burst reads rounds past its end

    def shuffle(some: slice) -> None:
        numbers = np.tile(np.arange(rows), (len(epochs[some]), 1))  # NumPy swaps int64 in half the time of int32
        rng = np.random.default_rng(0)
        for epoch, of_epoch in zip(epochs[some], numbers, strict=True) if count > 1 else ():
            rng.bit_generator.state = _first_state(seed, epoch)
            rng.shuffle(of_epoch)
        used[some, :rows] = numbers

    in_parallel(shuffle, equal_parts(len(epochs), min(core_count(), len(epochs)) if rows >= THREADED_ROWS else 1))
    return order


@lru_cache(maxsize=2**14)
def _first_state(seed: int, epoch: int) -> Any:
    """Of `default_rng([seed, epoch + 1])`. Seeding takes longer than a small table's epoch, so folds share this."""
    word = np.uint32 if seed < 2**32 else np.int64  # NumPy takes the same seeds sooner as 32-bit words
    return np.random.PCG64(np.array([seed, epoch + 1], word)).state
