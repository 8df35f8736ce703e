"""A plan says where and how a grid runs. It follows from shapes, never from timings, so a run repeats exactly."""

from math import ceil
from typing import Any, NamedTuple

from jaxml.errors import counted

# One core's speed, to a factor of about three. It only sizes chunks and weighs overheads.
FLOPS = 1e11  # float32; half of it in float64
SECONDS_PER_SCORE = 1e-9
SECONDS_PER_STEP = 1e-6
BYTES_PER_SECOND = 1e10

SHARED_STEP_SECONDS = 3e-3  # a step this long is worth a hand-over between threads
CHUNK_NUMBERS = 2**19  # of history or batch order that one call may hold


class Shapes(NamedTuple):
    rows: int
    features: int
    params: int  # numbers in one run's parameters
    runs: int  # that can share a step: with mini-batches, those of one seed
    itemsize: int
    batch_size: int | None = None
    recorded: int = 1  # numbers that a run adds to its history each round
    own_optimizer: bool = False  # the caller's, which may evaluate the cost by itself
    stops_early: bool = False  # by a tolerance or patience
    steps: int = 0  # that every run takes, where that is known
    linear: bool = False  # whether the model's scores are linear
    descent: bool = False  # gradient descent of one vector on all rows, with or without momentum
    default_penalty_no_validation: bool = False
    takes_zero_columns: bool = False  # a feature that is always zero changes nothing for this model and solver
    scores: int = 1  # about how many numbers a run computes for each row: 1, the classes, or a network's units
    has_tolerance: bool = False  # a run stops once its gradient is small enough
    table_numbers: int = 0  # in X, y and the weights, of the training and the validation rows

    @property
    def updates(self) -> int:
        """The steps in a round."""
        return 1 if self.batch_size is None else ceil(self.rows / self.batch_size)


class Machine(NamedTuple):
    platform: str
    devices: int
    cores: int
    memory: float  # bytes on one device
    card: Any = None  # on a GPU, its gpu.card.Card


class Plan(NamedTuple):
    platform: str
    width: int  # runs that advance together, as one batch on one device
    block: int  # rows summed at a time
    chunk: int  # rounds between returns to the host
    row_threads: int  # threads that share each step's rows; with 1, threads take a batch of runs each
    mesh: tuple[int, int]  # devices across the runs, and across the rows
    fused: bool  # on a CPU, a step with linear scores calls no library, so XLA makes the loop one native function
    round_seconds: float  # a rough time for one round of all the runs
    burst: int = 0  # on a GPU, the rounds launched together
    unroll: int = 0
    products: str | None = None  # what a GPU takes in place of plain matrix products
    kernel: str | None = None  # the Mosaic kernel that a GPU takes in place of XLA's code
    block_numbers: int = 0  # on a GPU, the most numbers that a batch of runs may compute from one block
    batch_size: int | None = None  # on a GPU, the rows of a mini-batch, which are never cut into blocks
    capacity: int = 0  # the rounds that a chunk is compiled for, if that is more than `chunk`
    columns: int = 0  # the features are filled up to this many with zeros, whose weights stay zero
    counted: bool = False  # the number of blocks, and of mini-batches, is an argument and not compiled in
    transposed: bool = False  # where there are several blocks, they hold Xᵀ
    library: bool = False  # on a CPU, even small products are left to XLA's library
    compressed: bool = False  # a few rows stand in for all, as they can for least squares
    resident: bool = False  # the rows were given on the device, and stayed there

    def describe(self) -> str:
        """The path taken, in a few words."""
        words = [f"{counted(self.width, 'run')} at a time on {self.block} rows at a time"]
        if self.compressed:
            words.insert(0, "compressed rows")
        if self.resident:
            words.insert(0, "rows kept on the device")
        if self.fused:
            words.append("fused")
        if shortcut := self.kernel or self.products:
            words.append(shortcut)
        if self.burst and self.kernel != "on-chip loop":
            words.append(f"bursts of {self.burst}" + (f" unrolled by {self.unroll}" if self.unroll > 1 else ""))
        if self.row_threads > 1:
            words.append(f"rows over {self.row_threads} threads")
        if self.mesh != (1, 1):
            words.append(f"runs over {self.mesh[0]} and rows over {self.mesh[1]} devices")
        return ", ".join(words)


def core_seconds(shapes: Shapes) -> float:
    """A rough time for one round of one run on one core: two matrix products and the loss."""
    scale = shapes.itemsize / 4 * (1 if shapes.batch_size is None else 3)
    return scale * shapes.rows * (4 * shapes.params / FLOPS + shapes.scores * SECONDS_PER_SCORE)


def widths(runs: int, workers: int, widest: int) -> tuple[int, int]:
    """The runs that each worker advances together, and how many turns it takes to get through its share."""
    turns = ceil(runs / workers / max(widest, 1))
    return ceil(runs / workers / turns), turns


def block_for(rows: int, longest: int, itemsize: int) -> int:
    """The length of the fewest equal blocks that hold the rows, in whole cache lines."""
    return round_up(ceil(rows / ceil(rows / max(longest, 1))), 64 // itemsize)


def numbers_per_round(shapes: Shapes, width: int) -> int:
    """Of history and of batch order, which a chunk must hold."""
    return width * shapes.recorded + (0 if shapes.batch_size is None else shapes.rows)


def power_of_two(most: float) -> int:
    return 1 << int(max(most, 1)).bit_length() - 1


def mesh_for(shapes: Shapes, machine: Machine, work: float) -> tuple[int, int]:
    """Split the rows as few ways as will fit them in memory, or as will busy devices that the runs leave idle."""
    size = shapes.rows * (shapes.features + 2) * shapes.itemsize
    idle_pays = work > SHARED_STEP_SECONDS * (1 if machine.platform == "cpu" else 10)
    for ways in range(1, machine.devices):
        fits, busy = size / ways < machine.memory / 2, shapes.runs * ways >= machine.devices or not idle_pays
        if machine.devices % ways == 0 and fits and busy:
            return machine.devices // ways, ways
    return 1, machine.devices


def rung(count: int, per_doubling: int, unit: int = 1) -> int:
    """The next size up on a ladder that has so many rungs to each doubling, none closer than `unit`.

    >>> [rung(count, 4) for count in (5, 8, 9, 33, 100)]
    [5, 8, 10, 40, 112]
    """
    return round_up(count, max(power_of_two(count) // per_doubling, unit))


def round_up(count: int, unit: int) -> int:
    return ceil(count / unit) * unit
