"""Share work among this process's cores. XLA and NumPy both release the interpreter while they compute."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from math import ceil
from typing import Any

import numpy as np

CACHED_NUMBERS = 2**16  # a block of this many numbers stays in a core's cache
WAKES_BLAS = 2**18  # OpenBLAS keeps a product of fewer multiplications on the calling thread anyway
WORTH_THREADS = 2_000_000  # a job on fewer numbers is done before other threads have woken


def core_count() -> int:
    return os.process_cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child cannot use its parent's threads."""
    return ThreadPoolExecutor(max(core_count() - 1, 1), "jaxml")


def in_parallel[T, R](function: Callable[[T], R], items: Iterable[T], numbers: float = np.inf) -> list[R]:
    """[function(item) for item in items], on several threads unless the whole job has only a few `numbers`.

    The calling thread takes items too, and waits only for those that others have begun. So it loses no time to a
    thread that is slow to wake, and a call from one of the pool's own threads cannot wait for itself.
    """
    waiting = deque(enumerate(items))
    if len(waiting) == 1 or numbers < WORTH_THREADS:
        return [function(item) for _, item in waiting]
    found: list[Any] = [None] * len(waiting)

    def work() -> None:
        try:
            while waiting:
                try:
                    index, item = waiting.popleft()
                except IndexError:  # another thread took the last
                    break
                found[index] = function(item)
        finally:
            waiting.clear()  # after an error or Ctrl-C, no more are begun

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(max(core_count(), 2), len(waiting)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return found


def meanwhile[R](function: Callable[[], R]) -> Callable[[], R]:
    """Begin function() on another thread. What is returned gives its answer, and finds it if no thread was free."""
    begun = _pool(os.getpid()).submit(function)
    return lambda: function() if begun.cancel() else begun.result()


def product(a: np.ndarray, b: Any) -> np.ndarray:
    """a @ b, without holding up other threads.

    `@` keeps the interpreter to itself if the answer has up to 500 numbers. `np.dot` never does, but copies a slice.
    """
    return np.dot(a, b) if isinstance(b, np.ndarray) and b.flags.forc else a @ b


def equal_parts(length: int, count: int) -> list[slice]:
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def row_blocks(rows: int, columns: int, least: int = 1) -> list[list[slice]]:
    """Equal blocks that fit the cache, or have about `least` rows, dealt into a few shares for `in_parallel`.

    The shares do not depend on the number of cores, so neither does the rounding of a sum over them.
    """
    size, has_shares = max(CACHED_NUMBERS // max(columns, 1), least), rows * columns > 8 * CACHED_NUMBERS
    count = min(2 * ceil(rows / size / 2) if has_shares else ceil(rows / size), rows)
    blocks = equal_parts(rows, count)
    shares = min(2 * ceil(count / 16), 16, count) if has_shares else 1
    return [blocks[share] for share in equal_parts(count, shares)]


def by_blocks(function: Callable[..., np.ndarray], length: int, numbers: float, *rows: Any) -> np.ndarray:
    """function(*rows) for so many rows at a time, joined. `numbers` is as for `in_parallel`."""
    if (count := rows[0].shape[0]) <= length:
        return function(*rows)
    errors: Any = np.geterr()  # another thread has its own

    def of_block(start: int) -> np.ndarray:
        with np.errstate(**errors):
            return function(*(part[start : start + length] for part in rows))

    with single_threaded_blas(numbers >= WORTH_THREADS):
        return np.concatenate(in_parallel(of_block, range(0, count, length), numbers))


class _OneThread:
    """The limit holds for the whole process, and threadpoolctl lets only the thread that set it lift it again.

    So it lasts until that thread has left, and meanwhile no other thread touches it.
    """

    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self.libraries, self.lock = ThreadpoolController().select(user_api="blas"), threading.Lock()
        self.limit, self.owner, self.entries = ExitStack(), 0, 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if not self.entries:
                self.limit.enter_context(self.libraries.limit(limits=1))
                self.owner = threading.get_ident()
            is_owner = self.owner == threading.get_ident()
            self.entries += is_owner
        try:
            yield
        finally:
            with self.lock:
                self.entries -= is_owner
                if not self.entries:
                    self.limit.close()


@cache
def _one_thread(has_scipy: bool) -> _OneThread:
    """SciPy brings a second BLAS, so the libraries are listed again once it is loaded."""
    return _OneThread()


def single_threaded_blas(needed: bool = True) -> AbstractContextManager[None]:
    """BLAS's own threads keep spinning after a product, which would halve the speed of the training that follows."""
    return _one_thread("scipy.linalg" in sys.modules).held() if needed else nullcontext()
