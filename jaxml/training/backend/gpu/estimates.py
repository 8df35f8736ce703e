"""How long a job takes on a card and how much memory it needs, from its shapes. Both estimates err on the high side."""

from math import ceil

from jaxml.training.backend.gpu.card import Card
from jaxml.training.backend.plan import Plan, Shapes

START_SECONDS = 5.0  # creating the context, and compiling
COPIED_BYTES_PER_SECOND = 5e9  # from the host
LAUNCH_SECONDS = 1e-5  # for the operations of one step of a linear model; any other has about three times as many
PRODUCT_EFFICIENCY = 0.6  # the share of a card's peak that a matrix product reaches
NARROWEST_PRODUCT = 16  # a product with fewer vectors takes as long as one with this many
FLOPS_PER_SCORE = 150  # an exponential, a logarithm and two divisions
WORKING_BLOCKS = 8  # a burst's own arrays take no more than this many times `Plan.block_numbers`
NUMBERS_PER_PARAMETER = 96  # a run's state going in, at work and coming out, with the largest solver


def start_seconds(shapes: Shapes) -> float:
    return START_SECONDS + table_bytes(shapes) / COPIED_BYTES_PER_SECOND


def step_seconds(shapes: Shapes, card: Card, devices: int) -> float:
    """The card's own work in one round of all the runs: two products, the loss, and their traffic with memory."""
    runs, scores = shapes.runs, shapes.runs * shapes.scores
    products = 4 * shapes.params * max(runs, NARROWEST_PRODUCT / shapes.scores) / PRODUCT_EFFICIENCY
    arithmetic = (products + FLOPS_PER_SCORE * scores) / card.flops(shapes.itemsize)
    traffic = (2 * shapes.features + 4 * scores) * shapes.itemsize / card.bytes_per_second
    passes = 1 if shapes.batch_size is None else 2  # an epoch also finds the cost on all the rows
    return passes * shapes.rows * (arithmetic + traffic) / devices


def launch_seconds(shapes: Shapes) -> float:
    """The host's work in one round."""
    return LAUNCH_SECONDS * shapes.updates * (1 if shapes.linear else 3)


def table_bytes(shapes: Shapes) -> int:
    return shapes.table_numbers * shapes.itemsize


def needed_bytes(shapes: Shapes, plan: Plan) -> int:
    """On each device: its share of the rows, and the working memory of a batch of runs."""
    batch = (shapes.batch_size or 0) * (shapes.features + WORKING_BLOCKS * shapes.scores)
    one_run = batch + NUMBERS_PER_PARAMETER * shapes.params
    working = max(WORKING_BLOCKS * plan.block_numbers, one_run)
    return ceil(table_bytes(shapes) / plan.mesh[1]) + working * shapes.itemsize
