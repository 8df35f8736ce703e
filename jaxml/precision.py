"""The precision that jaxml computes in, entered for a block of code and never set for the process."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def full_precision() -> Iterator[None]:
    """Allow float64, and keep float32 products at float32's accuracy on a GPU. It holds for this thread only."""
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield
