"""The CPU devices that jaxml makes for itself. JAX's own have one setting for the whole process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import jax
from jaxlib.xla_client import make_cpu_client

from jaxml.precision import full_products

THREADS = "PJRT_NPROC"  # XLA reads it when a device is made, and has no argument for it
_lock = Lock()


def calling_thread() -> jax.Device:
    """It runs a program on the thread that calls it.

    JAX's CPU wakes another thread for each call, and that takes longer than a pass over a few thousand rows.
    """
    with _lock:
        return _cpu(None)


def one_thread() -> jax.Device:
    """Only to compile for. Calls from several threads would take turns on it."""
    with _lock:
        return _cpu(1)


@cache
def _cpu(threads: int | None) -> jax.Device:
    with environment({THREADS: str(threads)} if threads else {}):
        client: Any = make_cpu_client(asynchronous=False)
    return client.local_devices()[0]


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """Set some environment variables, and put them back afterwards."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def on_cpu() -> Iterator[None]:
    """For JAX code outside the `Compiler`. By default it would run on a GPU, and take 75% of its memory."""
    with jax.default_device(_cpu_platform()), full_products(_cpu_platform()):
        yield


@cache
def _cpu_platform() -> str | None:
    """None, which is JAX's default, if JAX_PLATFORMS leaves the CPU out."""
    return "cpu" if "cpu" in (jax.config.values["jax_platforms"] or "cpu") else None
