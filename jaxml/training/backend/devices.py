"""Find the devices that a sweep may use."""

import os

import jax

from jaxml.cores import core_count
from jaxml.errors import InputError
from jaxml.training.backend.evaluate import SLOW_PRODUCT_ROWS
from jaxml.training.backend.gpu.plan import gpu_pays
from jaxml.training.backend.plan import Machine, Shapes


def choose(wanted: str, shapes: Shapes, rounds: int, home: jax.Device | None) -> list[jax.Device]:
    """All devices of the kind asked for or, for "auto", of the kind that holds the rows or is faster at this size."""
    if home is not None and wanted == "auto":
        return jax.devices(home.platform)
    if wanted == "cpu" or (
        wanted == "auto" and jax.process_count() == 1 and not gpu_pays(shapes, rounds, core_count())
    ):
        return jax.devices("cpu")
    try:
        return jax.devices("gpu")
    except RuntimeError:
        if wanted == "auto":
            return jax.devices("cpu")
        raise InputError(
            "device is 'gpu', but JAX finds no GPU here. Use device 'auto' or 'cpu'; for an NVIDIA card, "
            "install jaxml's cuda extra: pip install '.[cuda]' in its checkout."
        ) from None


def describe(devices: list[jax.Device]) -> Machine:
    own = next(device for device in devices if device.process_index == jax.process_index())
    memory = (own.memory_stats() or {}).get("bytes_limit", float("inf"))
    capability = float(own.compute_capability) if "cuda" in own.client.platform_version.lower() else 0
    kernels = os.environ.get("JAXML_GPU_KERNELS") == "1" and jax.__version_info__ >= (0, 11) and capability == 9
    return Machine(own.platform, len(devices), core_count(), memory, capability >= 8, kernels, SLOW_PRODUCT_ROWS)
