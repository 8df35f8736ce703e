"""Let a direct solver work on several runs at once, and still give its news as it comes."""

from collections.abc import Generator, Iterator, Sequence
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from jaxml.cores import in_parallel, single_threaded_blas

_DONE = object()


def concurrently[T](jobs: Sequence[Iterator[T]], is_worthwhile: bool = True) -> Generator[T]:
    """What all the jobs yield, each on a core. When the reader stops, as on Ctrl-C, each ends at its next yield."""
    if len(jobs) == 1 or not is_worthwhile:
        for job in jobs:
            yield from job
        return
    news, stop = SimpleQueue[Any](), Event()

    def follow(job: Iterator[T]) -> None:
        try:
            while not stop.is_set() and (item := next(job, _DONE)) is not _DONE:
                news.put(item)
        except Exception as error:  # the reader raises it
            news.put(error)

    def follow_all() -> None:
        in_parallel(follow, jobs)
        news.put(_DONE)

    with single_threaded_blas():
        Thread(target=follow_all).start()
        try:
            while (item := news.get()) is not _DONE:
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            stop.set()
