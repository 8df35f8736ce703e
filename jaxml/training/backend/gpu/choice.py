"""Whether a job belongs on the GPU."""

from dataclasses import dataclass

from jaxml.errors import InputError
from jaxml.notice import Notice
from jaxml.training.backend.gpu.estimates import needed_bytes, start_seconds, table_bytes
from jaxml.training.backend.gpu.plan import plan
from jaxml.training.backend.plan import Machine, Shapes

MARGIN = 1.5  # how many times slower than their estimate the GPU's steps may be, and still win


@dataclass(frozen=True)
class Float32WouldUseGpu(Notice):
    card: str

    def __str__(self) -> str:
        return (
            f"Training stayed on the CPU, because in float64 the {self.card} is too slow or too small for this job. "
            "With dtype = 'float32' it would be used, and should be faster."
        )


def fits(shapes: Shapes, gpu: Machine) -> bool:
    return needed_bytes(shapes, plan(shapes, gpu)) <= gpu.memory - gpu.card.bytes_in_use


def seconds(shapes: Shapes, gpu: Machine, rounds: float) -> float:
    """The most that the job should take, with the start of the card and the copy of the rows."""
    return start_seconds(shapes) + MARGIN * rounds * plan(shapes, gpu).round_seconds


def require_room_for_rows(shapes: Shapes, gpu: Machine) -> None:
    """A job that asks for the GPU is refused only if it cannot possibly fit."""
    if table_bytes(shapes) > gpu.devices * gpu.memory:
        advice = "device 'auto' or 'cpu'" + (", or dtype 'float32'" if shapes.itemsize == 8 else "")
        raise InputError(
            f"The rows take {table_bytes(shapes) / 1e9:.3g} GB, but JAX can use only "
            f"{gpu.devices * gpu.memory / 1e9:.3g} GB of the {gpu.card.name}. Use {advice}."
        )
