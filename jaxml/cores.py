"""Share work among this process's cores. XLA and NumPy both release the interpreter while they compute."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

CACHED_NUMBERS = 2**16  # a block of this many numbers stays in a core's cache
WORTH_THREADS = 2_000_000  # a job on fewer numbers is done before other threads have woken

_this_thread = threading.local()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child cannot use its parent's threads."""
    return ThreadPoolExecutor(max(core_count(), 2), "jaxml", lambda: setattr(_this_thread, "in_pool", True))


def in_parallel(function: Callable[[T], R], items: Iterable[T], numbers: float = np.inf) -> list[R]:
    """[function(item) for item in items], on several threads unless the whole job has only a few `numbers`.

    A call from one of the pool's own threads stays on that thread, since waiting for the pool there might never end.
    """
    items = list(items)
    if len(items) == 1 or numbers < WORTH_THREADS or hasattr(_this_thread, "in_pool"):
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))


def row_blocks(rows: int, columns: int, least: int = 1) -> list[list[slice]]:
    """Cache-sized blocks of at least `least` rows, dealt into a few shares for `in_parallel`.

    The shares do not depend on the number of cores, so neither does the rounding of a sum over them.
    """
    size = max(CACHED_NUMBERS // max(columns, 1), least)
    blocks = [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
    shares = np.array_split(np.arange(len(blocks)), min(-(-len(blocks) // 8), 16) or 1)
    return [[blocks[i] for i in share] for share in shares]


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_threaded_blas(needed: bool = True) -> Iterator[None]:
    """BLAS's own threads keep spinning after a product, which would halve the speed of the training that follows."""
    if not needed:
        yield
        return
    with _blas().limit(limits=1, user_api="blas"):
        yield
