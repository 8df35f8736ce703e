"""The plan for a GPU, and whether one is worth starting."""

from math import ceil

from jaxml.training.backend.plan import (
    CHUNK_SECONDS,
    Machine,
    Plan,
    Shapes,
    block_for,
    core_seconds,
    mesh_for,
    numbers_per_round,
    power_of_two,
    round_up,
    widths,
)

# Estimates for a GPU. The GPU benchmark prints the true crossover.
GPU_START_SECONDS = 3.0  # creating the context and compiling for it
GPU_SPEEDUP = 200  # over one core, on work that fills it
GPU_SECONDS_PER_STEP = 1e-5  # launching a step's operations
GPU_BYTES_PER_SECOND = 5e9  # from the host
GPU_MARGIN = 2  # how many times faster a GPU must look before it is chosen
GPU_CHUNK_NUMBERS = 2**23
GPU_CHUNK_ROUNDS = 8192
BURST_SECONDS = 4e-3  # enough to hide its launch, and little to waste past the last step
LIKELY_ROUNDS = 50  # of a run that stops once it has converged

ON_CHIP_ROWS, ON_CHIP_COLUMNS = 128, 8  # the kernel's table comes in multiples of these
ON_CHIP_BYTES = 2**15  # 64 registers of each thread

MULTIPLY, THREE_TERMS, ON_CHIP, ONE_PASS = "multiply-and-sum", "three-term products", "on-chip loop", "one-pass sum"


def gpu_pays(shapes: Shapes, rounds: int, cores: int) -> bool:
    """Whether a GPU would finish well before the CPU, with its start, the copy of the rows and its launches."""
    work, rounds = core_seconds(shapes) * shapes.runs, min(rounds, LIKELY_ROUNDS) if shapes.stops_early else rounds
    start = GPU_START_SECONDS + shapes.rows * shapes.features * shapes.itemsize / GPU_BYTES_PER_SECOND
    return rounds * work / cores > GPU_MARGIN * (start + rounds * _gpu_seconds(shapes, work))


def plan(shapes: Shapes, machine: Machine) -> Plan:
    """A block's scores and rows stay within a share of the card's memory."""
    work = core_seconds(shapes) * shapes.runs
    mesh, numbers = mesh_for(shapes, machine, work), int(machine.memory / 32 / shapes.itemsize)
    width, turns = widths(shapes.runs, mesh[0], numbers // (1024 * shapes.scores + 32 * shapes.params))
    longest = numbers // max(width * shapes.scores, shapes.features)
    block = block_for(ceil(shapes.rows / mesh[1]), longest, shapes.itemsize)
    seconds, room = _gpu_seconds(shapes, work / machine.devices), GPU_CHUNK_NUMBERS / numbers_per_round(shapes, width)
    chunk = power_of_two(min(CHUNK_SECONDS / seconds * min(turns, 4), room))
    plain = Plan(machine.platform, width, block, chunk, 1, mesh, False, seconds)
    return _in_bursts(_with_shortcuts(plain, shapes, machine), shapes, numbers, room)


def _with_shortcuts(plain: Plan, shapes: Shapes, machine: Machine) -> Plan:
    """Those that the shapes allow. The model and the rows have the last word, in `shortcuts.confirmed`."""
    if not shapes.linear:
        return plain
    simple = shapes.descent and machine.devices == 1
    rows = shapes.batch_size or plain.block
    if (shapes.batch_size or shapes.rows <= plain.block) and rows <= 1024 and rows * shapes.params <= 2**14:
        table = round_up(rows, ON_CHIP_ROWS) * round_up(shapes.params, ON_CHIP_COLUMNS) * shapes.itemsize
        fits = simple and shapes.default_penalty_no_validation and rows <= 512 and table <= ON_CHIP_BYTES
        return plain._replace(products=MULTIPLY, kernel=ON_CHIP if machine.kernels and fits else None)
    worth_checking = shapes.rows >= 2**15 and 0 < shapes.features <= 512 and not shapes.stops_early
    if simple and worth_checking and machine.bfloat16 and shapes.itemsize == 4:
        kernel = ONE_PASS if machine.kernels and shapes.features <= 128 else None
        return plain._replace(products=THREE_TERMS if plain.width >= 16 else None, kernel=kernel)
    return plain


def _in_bursts(found: Plan, shapes: Shapes, numbers: int, room: float) -> Plan:
    """A burst keeps the point and gradient of each of its rounds, and a chunk cannot end before its last burst."""
    most = min(numbers / (4 * found.width * max(shapes.params, ON_CHIP_COLUMNS)), room)
    burst = power_of_two(min(BURST_SECONDS / found.round_seconds, most, 32 if shapes.stops_early else 256))
    chunk = min(found.chunk, 4 * burst if shapes.stops_early else GPU_CHUNK_ROUNDS)
    if found.kernel == ON_CHIP:
        chunk = power_of_two(min(most, GPU_CHUNK_ROUNDS))
    if found.mesh != (1, 1):
        chunk = burst = min(chunk, 4 * burst, power_of_two(most))
    launch_bound = burst >= 64 and shapes.batch_size is None and not shapes.own_optimizer
    return found._replace(chunk=chunk, burst=burst, unroll=16 if launch_bound else 1)


def _gpu_seconds(shapes: Shapes, work: float) -> float:
    return work / GPU_SPEEDUP + GPU_SECONDS_PER_STEP * shapes.updates
