"""Find the devices that a sweep may use, and describe them alike in every process."""

import pickle
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxml.cores import core_count
from jaxml.errors import InputError
from jaxml.training.backend.gpu.card import Card, memory_of
from jaxml.training.backend.plan import Machine

MESSAGE_BYTES = 1024  # a pickled Machine takes about a third of it


class Found(NamedTuple):
    """The devices of one kind, or JAX's reason that there are none."""

    devices: list[jax.Device]
    reason: str = ""


def find(kind: str) -> Found:
    # Asked for "gpu", JAX says only that there is none. Asked for "cuda", it says why that failed to start.
    reason = ""
    for platform in ("gpu", "cuda") if kind == "gpu" else (kind,):
        try:
            return Found(jax.devices(platform))
        except RuntimeError as error:
            reason = " ".join(str(error).split()).rstrip(".")
    return Found([], reason)


def require(kind: str) -> list[jax.Device]:
    devices, reason = find(kind)
    if devices:
        return devices
    if platforms := jax.config.values["jax_platforms"]:
        advice = f"JAX_PLATFORMS is {platforms!r}; unset it to let JAX look for one."
    else:
        advice = (
            "For an NVIDIA card on Linux or WSL2, run pip install '.[cuda]' in jaxml's checkout, or '.[cuda12]' "
            "with a driver before 580 or a card before the T4 and GeForce 16."
        )
    raise InputError(f"JAX finds no {kind.upper()} here. It says: {reason}. {advice}")


def describe(devices: list[jax.Device]) -> Machine:
    """Several processes must compile the same program, so all of them plan for process 0's machine.

    Only its memory is the least that any of them has.
    """
    own = next(device for device in devices if device.process_index == jax.process_index())
    card = None if own.platform == "cpu" else Card.of(own)
    machine = Machine(own.platform, len(devices), core_count(), memory_of(own), card)
    if jax.process_count() == 1:
        return machine
    machines = _of_every_process(machine, devices)
    return machines[0]._replace(memory=min(each.memory for each in machines))


def _of_every_process(machine: Machine, devices: list[jax.Device]) -> list[Machine]:
    """What each device's process gave. It travels over these devices, so that no others are touched."""
    message = np.frombuffer(pickle.dumps(machine).ljust(MESSAGE_BYTES), np.uint8)
    mesh = Mesh(sorted(devices, key=lambda device: device.process_index), ("devices",))
    spread, whole = NamedSharding(mesh, PartitionSpec("devices")), NamedSharding(mesh, PartitionSpec())
    messages = jax.make_array_from_callback((len(devices), MESSAGE_BYTES), spread, lambda _: message[None])
    return [pickle.loads(each.tobytes()) for each in np.asarray(jax.device_put(messages, whole))]
