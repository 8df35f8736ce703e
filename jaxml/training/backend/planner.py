"""Choose the devices, the plan and the backend for a grid. A test passes `train` a subclass to force a choice."""

import jax

from jaxml.training.backend import cpu, devices
from jaxml.training.backend.backend import Backend
from jaxml.training.backend.gpu import plan as gpu
from jaxml.training.backend.gpu.backend import InBursts
from jaxml.training.backend.mesh import OverDevices
from jaxml.training.backend.plan import Machine, Plan, Shapes


class Planner:
    def devices(self, wanted: str, shapes: Shapes, rounds: int, home: jax.Device | None) -> list[jax.Device]:
        return devices.choose(wanted, shapes, rounds, home)

    def machine(self, chosen: list[jax.Device]) -> Machine:
        return devices.describe(chosen)

    def plan(self, shapes: Shapes, machine: Machine) -> Plan:
        return cpu.plan(shapes, machine) if machine.platform == "cpu" else gpu.plan(shapes, machine)

    def backend(self, plan: Plan) -> type[Backend]:
        if plan.mesh != (1, 1):
            return OverDevices
        return InBursts if plan.burst else cpu.RowsOverThreads if plan.row_threads > 1 else cpu.RunsOverThreads
