"""The precision that jaxml computes in, entered for a block of code and never set for the process."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import jax


@contextmanager
def full_precision(platform: str | None = None) -> Iterator[None]:
    """Allow float64, and keep float32 products at float32's accuracy. It holds for this thread only."""
    with jax.enable_x64(True), full_products(platform):
        yield


def full_products(platform: str | None) -> AbstractContextManager:
    """By default a GPU rounds the factors of a product. With no platform, the setting is one that suits any.

    A CPU never rounds them. There "highest" only makes XLA write small products out as code 5 to 25 times as slow.
    """
    return jax.default_matmul_precision("default" if platform == "cpu" else "highest")
