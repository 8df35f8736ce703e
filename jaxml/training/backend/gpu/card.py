"""What a graphics card can do, worked out from what JAX reports of it. Nothing is timed, so a plan repeats exactly."""

import os
import re
from typing import NamedTuple

import jax

CLOCK = 1.4e9  # cycles a second. JAX does not report it, and few cards run slower under load.
MEMORY_SHARE = 0.75  # of a card, that JAX's default allocator takes


class Multiprocessor(NamedTuple):
    """One of the units that a card is made of."""

    float32: int  # multiply-adds a cycle
    float64: int
    bytes_per_second: float  # its share of the memory's bandwidth, on the slower cards of its generation


GENERATIONS = {  # by compute capability
    "6.0": Multiprocessor(64, 32, 13e9),  # P100
    "7.0": Multiprocessor(64, 32, 11e9),  # V100
    "7.5": Multiprocessor(64, 2, 8e9),  # T4, GeForce 16 and 20
    "8.0": Multiprocessor(64, 32, 14e9),  # A100
    "8.6": Multiprocessor(128, 2, 8e9),  # A10, GeForce 30
    "8.9": Multiprocessor(128, 2, 5e9),  # L4, GeForce 40
    "9.0": Multiprocessor(128, 64, 17e9),  # H100, H200
    "10.0": Multiprocessor(128, 64, 30e9),  # B200
    "12.0": Multiprocessor(128, 2, 9e9),  # GeForce 50
}
UNKNOWN = Multiprocessor(64, 2, 5e9)


class Card(NamedTuple):
    name: str = "GPU"
    multiprocessors: int = 16
    each: Multiprocessor = UNKNOWN
    three_terms: bool = False  # three bfloat16 products are faster on it than one in float32
    kernels: bool = False  # it can run the Mosaic kernels, and the user has not switched them off
    bytes_in_use: int = 0  # by this process's arrays

    @classmethod
    def of(cls, device: jax.Device) -> Card:
        capability = device.compute_capability  # such as "8.6"; on an AMD card, a name such as "gfx942"
        from_ampere_on = capability[0].isdigit() and float(capability) >= 8
        # Desktop cards share their capabilities with data-centre ones, and only the name tells them apart.
        is_desktop = re.search("GeForce|RTX", device.device_kind) is not None
        return cls(
            device.device_kind,
            device.core_count,
            GENERATIONS.get(capability, UNKNOWN),
            three_terms=from_ampere_on and not is_desktop,
            kernels=capability == "9.0" and os.environ.get("JAXML_GPU_KERNELS", "").lower() not in ("0", "off"),
            bytes_in_use=bytes_in_use(device),
        )

    def flops(self, itemsize: int) -> float:
        """Operations a second, without tensor cores."""
        return 2 * CLOCK * self.multiprocessors * (self.each.float32 if itemsize == 4 else self.each.float64)

    @property
    def bytes_per_second(self) -> float:
        return self.multiprocessors * self.each.bytes_per_second


def memory_of(device: jax.Device) -> float:
    """The bytes that JAX may take. Some allocators, such as "platform", report no limit of their own."""
    if device.platform == "cpu":
        return float("inf")
    return (device.memory_stats() or {}).get("bytes_limit") or MEMORY_SHARE * device.device_memory_bytes_limit


def bytes_in_use(device: jax.Device) -> int:
    return max((device.memory_stats() or {}).get("bytes_in_use", 0), 0)
