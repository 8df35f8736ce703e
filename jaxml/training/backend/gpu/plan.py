"""The plan for a GPU."""

from math import ceil

from jaxml.training.backend.gpu.card import Card
from jaxml.training.backend.gpu.estimates import launch_seconds, step_seconds
from jaxml.training.backend.plan import (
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

CHUNK_SECONDS = 0.1  # between chances to show progress, checkpoint or stop
BLOCK_SHARE = 1 / 32  # of the card's memory, for one block's rows or scores
SHORTEST_BLOCK = 1024
GPU_CHUNK_NUMBERS = 2**23
GPU_CHUNK_ROUNDS = 8192
BURST_SECONDS = 4e-3  # enough to hide its launch, and little to waste past the last step

ON_CHIP_ROWS, ON_CHIP_COLUMNS = 128, 8  # the kernel's table comes in multiples of these
ON_CHIP_BYTES = 2**15  # 64 registers of each thread
ONE_PASS_BLOCKS = 2  # that kernel works on a copy of the table, which must fit in the working memory
ONE_PASS_GAIN = 4  # it beats the estimate by more, and launching its rounds one by one would take longer than they do

MULTIPLY, THREE_TERMS, ON_CHIP, ONE_PASS = "multiply-and-sum", "three-term products", "on-chip loop", "one-pass sum"


def plan(shapes: Shapes, machine: Machine) -> Plan:
    card, numbers = machine.card or Card(), int(machine.memory * BLOCK_SHARE / shapes.itemsize)
    mesh = mesh_for(shapes, machine, core_seconds(shapes) * shapes.runs)
    width, turns = widths(shapes.runs, mesh[0], widest(numbers, shapes.scores, shapes.batch_size, shapes.params))
    longest = numbers // max(width * shapes.scores, shapes.features)
    block = block_for(ceil(shapes.rows / mesh[1]), longest, shapes.itemsize)
    seconds = step_seconds(shapes, card, machine.devices) + turns * launch_seconds(shapes)
    most_rounds = GPU_CHUNK_NUMBERS / numbers_per_round(shapes, width)
    chunk = power_of_two(min(CHUNK_SECONDS / seconds * min(turns, 4), most_rounds))
    plain = Plan(machine.platform, width, block, chunk, 1, mesh, False, seconds)
    plain = plain._replace(block_numbers=numbers, batch_size=shapes.batch_size)
    return _in_bursts(_with_shortcuts(plain, shapes, card), shapes, most_rounds)


def widest(numbers: int, scores: int, batch_size: int | None, params: int) -> int:
    """The most runs that can advance together. A mini-batch is never cut into blocks."""
    return max(numbers // (max(batch_size or 0, SHORTEST_BLOCK) * scores + 32 * params), 1)


def _with_shortcuts(plain: Plan, shapes: Shapes, card: Card) -> Plan:
    """Those that the shapes allow. The model has the last word, in `shortcuts.confirmed`."""
    takes_kernels = card.kernels and shapes.linear and shapes.descent and plain.mesh == (1, 1)
    rows = shapes.batch_size or plain.block
    is_one_block = shapes.batch_size is not None or shapes.rows <= plain.block
    if shapes.linear and is_one_block and rows <= 1024 and rows * shapes.params <= 2**14:
        fits = shapes.default_penalty_no_validation and _fits_in_registers(rows, shapes.params, shapes.itemsize)
        return plain._replace(products=MULTIPLY, kernel=ON_CHIP if takes_kernels and fits else None)
    # A line search or a tolerance compares numbers that differ by less than three terms can tell apart.
    takes_fixed_steps = not (shapes.has_tolerance or shapes.own_optimizer)
    # Small mini-batches wait for their launches, not their products, and would only take longer to compile.
    waits_for_launches = shapes.updates > 1 and step_seconds(shapes, card, 1) < launch_seconds(shapes)
    if card.three_terms and shapes.itemsize == 4 and takes_fixed_steps and not waits_for_launches:
        has_room = shapes.table_numbers <= ONE_PASS_BLOCKS * plain.block_numbers
        fits = has_room and shapes.rows >= 2**16 and 0 < shapes.features <= 128
        return plain._replace(products=THREE_TERMS, kernel=ONE_PASS if takes_kernels and fits else None)
    return plain


def _fits_in_registers(rows: int, params: int, itemsize: int) -> bool:
    """With more than 8 parameters a thread has several rows at once, and in float64 it has room for only two."""
    table = round_up(rows, ON_CHIP_ROWS) * round_up(params, ON_CHIP_COLUMNS) * itemsize
    return rows <= (ON_CHIP_ROWS if itemsize == 8 and params > ON_CHIP_COLUMNS else 512) and table <= ON_CHIP_BYTES


def _in_bursts(found: Plan, shapes: Shapes, most_rounds: float) -> Plan:
    """A burst keeps the point and gradient of each of its rounds, and a chunk cannot end before its last burst."""
    most = min(found.block_numbers / (4 * found.width * max(shapes.params, ON_CHIP_COLUMNS)), most_rounds)
    gain = ONE_PASS_GAIN if found.kernel == ONE_PASS else 1
    burst = power_of_two(min(gain * BURST_SECONDS / found.round_seconds, most, 32 if shapes.stops_early else 256))
    chunk = min(gain * found.chunk, power_of_two(most_rounds), 4 * burst if shapes.stops_early else GPU_CHUNK_ROUNDS)
    if found.kernel == ON_CHIP:
        chunk = power_of_two(min(most, GPU_CHUNK_ROUNDS))
    if found.mesh != (1, 1):
        chunk = burst = min(chunk, 4 * burst, power_of_two(most))
    return found._replace(chunk=chunk, burst=burst, unroll=_unroll(shapes) if burst >= 64 else 1)


def _unroll(shapes: Shapes) -> int:
    """For steps whose launch is most of their time. XLA compiles every copy, so only the simplest get many."""
    if not shapes.linear or shapes.batch_size is not None or shapes.own_optimizer:
        return 1
    return 16 if shapes.descent and shapes.default_penalty_no_validation else 4
