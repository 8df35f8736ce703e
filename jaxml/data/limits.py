"""Refuse a table or a matrix of features that cannot be held, before any of it is built."""

import os
from pathlib import Path

import numpy as np

from jaxml.errors import InputError

MAX_DEGREE = 100
MAX_FEATURES = 100_000  # of polynomial terms; levels and words are bounded by the table that holds them
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_degree(degree: int) -> None:
    if isinstance(degree, bool) or not isinstance(degree, int | np.integer) or not 1 <= degree <= MAX_DEGREE:
        raise InputError(f"`degree` must be a whole number from 1 to {MAX_DEGREE}, but is {degree!r}.")


def require_count(count: int, columns: int, degree: int) -> None:
    if count > MAX_FEATURES:
        amount = f"{count:,}" if count < 10**18 else "over 10^18"
        raise InputError(
            f"Degree {degree} on {columns:,} columns makes {amount} features, and the limit is {MAX_FEATURES:,}. "
            "Lower `degree`, or choose fewer columns with `features` or `drop`."
        )


def require_matrix(rows: int, features: int, widest: str = "", its_features: int = 0) -> None:
    """Refuse a dense matrix that is too large. The column that gives most of its features is named."""
    if _fits(8 * rows * features):
        return
    advice = "Lower `degree`, choose fewer columns with `features` or `drop`, or use fewer rows."
    if features < 2 * its_features:
        advice = f"{widest!r} gives {its_features:,} of them: `drop` it, or use a linear model, which takes a sparse X."
    raise InputError(
        f"{rows:,} rows of {features:,} features take {8 * rows * features / 1e9:,.1f} GB, which is more than the "
        f"memory here allows. {advice}"
    )


def new_matrix(rows: int, features: int) -> np.ndarray:
    """An unfilled float64 matrix. Its memory is not taken until it is written."""
    require_matrix(rows, features)
    try:
        return np.empty((rows, features))
    except MemoryError:
        raise InputError(f"There is no memory left for {rows:,} rows of {features:,} features. Use fewer.") from None


def require_room(source: str, size: float, advice: str = "Give fewer rows or columns.") -> None:
    """Refuse a file whose contents would take this many bytes, if that is more than half the memory."""
    if not _fits(size):
        raise InputError(f"{source} holds {size / 1e9:,.1f} GB, which is more than the memory here allows. {advice}")


def _fits(size: float) -> bool:
    return size <= 1 << 27 or size <= _memory() / 2  # training needs a copy


def _memory() -> float:
    """The bytes of memory that the machine or its container has, where the system says."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else np.inf
    container = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    return min(machine, int(container)) if container.isdigit() else machine
