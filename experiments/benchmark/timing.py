"""Time contenders side by side, and print a table."""

import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path

SETTLE_SECONDS = 0.2  # BLAS and OpenMP threads spin for a while after their work, and would slow the next contender
SHORT_SECONDS = 0.02


def medians(jobs: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Seconds for each job: the median of alternating runs, after one that warms it up. A short job is repeated."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            turn = [seconds(job, settle=True)]
            while sum(turn) < SHORT_SECONDS:
                turn.append(seconds(job))
            times[name].append(statistics.median(turn))
    return {name: statistics.median(found[1:]) for name, found in times.items()}


def seconds(job: Callable[[], object], settle: bool = False) -> float:
    if settle:
        time.sleep(SETTLE_SECONDS)
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def peak_megabytes() -> float:
    """The most memory that this process has held, on Linux."""
    status = Path("/proc/self/status").read_text()  # getrusage would include the parent's peak
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def forget_peak() -> None:
    """Start the peak afresh from the memory now in use."""
    Path("/proc/self/clear_refs").write_text("5")


def markdown(rows: Iterable[dict[str, str]]) -> None:
    for index, row in enumerate(rows):
        if index == 0:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)
