"""Choose the devices, the plan and the backend for a grid. A test passes `train` a subclass to force a choice."""

from typing import NamedTuple

import jax

from jaxml.notice import Notice
from jaxml.training.backend import cpu, devices
from jaxml.training.backend.backend import Backend
from jaxml.training.backend.gpu import choice
from jaxml.training.backend.gpu import plan as gpu
from jaxml.training.backend.gpu.backend import InBursts
from jaxml.training.backend.mesh import OverDevices
from jaxml.training.backend.plan import Machine, Plan, Shapes

LIKELY_ROUNDS = 50  # of a run that stops by a tolerance or patience


class Choice(NamedTuple):
    devices: list[jax.Device]
    advice: tuple[Notice, ...] = ()


class Planner:
    def devices(self, wanted: str, shapes: Shapes, runs: int, rounds: int, home: jax.Device | None) -> Choice:
        """All devices of the kind asked for. `runs` counts those of every seed, and `home` is a GPU that holds X.

        For "auto" that is the GPUs if the job fits them, and they either hold the rows or would finish first.
        """
        if wanted == "cpu" or not (gpus := self.gpus(required=wanted == "gpu")):
            return Choice(devices.require("cpu"))
        machine, cpus = self.machine(gpus), devices.find("cpu").devices
        if wanted == "gpu" or not cpus:
            choice.require_room_for_rows(shapes, machine)
            return Choice(gpus)
        host = machine._replace(platform="cpu", devices=len(cpus), memory=float("inf"), card=None)
        rounds = min(rounds, LIKELY_ROUNDS) if shapes.stops_early else rounds

        def suits_gpu(shapes: Shapes) -> bool:
            cpu_seconds = rounds * cpu.plan(shapes._replace(runs=runs), host).round_seconds
            gpu_seconds = choice.seconds(shapes, machine, rounds * runs / shapes.runs)  # seeds take turns there
            return choice.fits(shapes, machine) and (home is not None or gpu_seconds < cpu_seconds)

        if suits_gpu(shapes):
            return Choice(gpus)
        if shapes.itemsize == 8 and suits_gpu(shapes._replace(itemsize=4)):
            return Choice(cpus, (choice.Float32WouldUseGpu(machine.card.name),))
        return Choice(cpus)

    def gpus(self, required: bool) -> list[jax.Device]:
        return devices.require("gpu") if required else devices.find("gpu").devices

    def machine(self, chosen: list[jax.Device]) -> Machine:
        return devices.describe(chosen)

    def plan(self, shapes: Shapes, machine: Machine) -> Plan:
        return cpu.plan(shapes, machine) if machine.platform == "cpu" else gpu.plan(shapes, machine)

    def backend(self, plan: Plan) -> type[Backend]:
        if plan.mesh != (1, 1):
            return OverDevices
        return InBursts if plan.burst else cpu.RowsOverThreads if plan.row_threads > 1 else cpu.RunsOverThreads
