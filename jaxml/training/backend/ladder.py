"""Round every size that is compiled in up to one of a few, so that the next table finds its program ready.

Filling up to a rung slows every step, and compiling takes a third of a second or more. So the longer a job, the less
of it is rounded.
"""

from jaxml.training.backend.plan import CHUNK_NUMBERS, Plan, Shapes, power_of_two, rung

LONG_JOB_SECONDS = 2.0  # such a job repays a compilation for its exact sizes
SHORT_ROUND_SECONDS = 5e-3  # a job with longer rounds keeps its own width and columns, and hardly feels its last block
BRIEF_JOB_SECONDS = 0.01  # the host's work is much of such a job, so filling its arrays up counts for less
TINY_ROUND_SECONDS = 1e-4  # a fit that stops by its tolerance takes all such rounds in a few hundredths of a second
ONE_BLOCK_ROWS = 512  # linear scores on so many rows are one block even in a brief job, and its length is compiled in
CACHED_ROWS = 16_384  # a narrow table of so many rows stays in the cache from step to step


def on_ladder(plan: Plan, shapes: Shapes) -> Plan:
    """The plan for the exact sizes, with each rounded up."""
    seconds = plan.round_seconds * shapes.steps / shapes.updates
    is_short = plan.round_seconds < SHORT_ROUND_SECONDS
    is_brief = seconds < BRIEF_JOB_SECONDS and shapes.features <= 64  # wider rows take longer to read than is counted
    is_tiny_fit = shapes.linear and shapes.has_tolerance and plan.round_seconds < TINY_ROUND_SECONDS
    if is_short and seconds > LONG_JOB_SECONDS and not shapes.stops_early:
        return plan
    width = rung(plan.width, 8) if is_short else plan.width
    if not shapes.linear and shapes.stops_early and shapes.runs <= 8:
        width = 1  # each run then stops when it is done, and any number of them share one program
    plan = plan._replace(width=width)
    if not plan.counted:
        plan = _with_block(plan, shapes, is_brief or is_tiny_fit)
    if shapes.takes_zero_columns and is_short:
        plan = plan._replace(columns=_columns(plan, shapes, is_brief, per_doubling=2 if is_tiny_fit else 8))
    capacity = most = _capacity(plan, shapes)
    if shapes.batch_size:
        most = min(most, room_for_batches(shapes.updates, shapes.batch_size) // shapes.updates)
    return plan._replace(chunk=min(plan.chunk, most), capacity=capacity)


def room_for_batches(count: int, size: int) -> int:
    """In the order of a chunk, whose epochs have `count` each. Room that is never written takes no time or memory."""
    room = max(CHUNK_NUMBERS // size, 1)
    while room < count:
        room *= 8
    return room


def _with_block(plan: Plan, shapes: Shapes, is_brief: bool) -> Plan:
    """One block for a small table with linear scores. Any other has a count of blocks, which is not compiled in."""
    rows = shapes.rows / plan.row_threads
    most = min(plan.block, ONE_BLOCK_ROWS) if is_brief or plan.fused else plan.block
    if shapes.linear and rows <= most and shapes.batch_size is None:
        return plan._replace(block=rung(plan.block, 2, unit=128) if is_brief else rung(plan.block, 4, unit=16))
    least = 256 if shapes.linear and rows > ONE_BLOCK_ROWS else 128
    longer = [size for size in (512, 2048) if size <= min(2 * plan.block - 1, rows / 6)]
    block = least if plan.fused else max([least, *longer])  # a fused block has no dispatch to repay
    return plan._replace(block=block, counted=True)


def _columns(plan: Plan, shapes: Shapes, is_brief: bool, per_doubling: int) -> int:
    """Where a product works on whole vectors of columns, filling one up costs little."""
    if not shapes.linear:
        return rung(shapes.features, 4, unit=8)
    ones = int(not plan.counted)  # a single block is multiplied with its column of ones
    size = shapes.features + ones
    if size <= 4 and (ones or plan.fused):
        return (4 if is_brief else size) - ones
    by_vectors = not ones and plan.width * shapes.scores > 4 and shapes.rows <= CACHED_ROWS
    return rung(size, per_doubling, unit=8 if by_vectors or is_brief else 4) - ones


def _capacity(plan: Plan, shapes: Shapes) -> int:
    """The rounds that a chunk has room for. Its history is cleared at every call, however few of them are taken."""
    most = max((2**13 if plan.counted else 2**16) // plan.width, 512)
    recorded = shapes.recorded if shapes.recorded <= 2 else rung(shapes.recorded + plan.columns, 1, unit=16)
    return power_of_two(min(most, CHUNK_NUMBERS / (plan.width * recorded)))
