"""A plan's GPU shortcuts: whether the model allows them, and the code that each stands for."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax

from jaxml.models import Model
from jaxml.models.parts import Hyper, Params
from jaxml.training.backend.backend import Chunk
from jaxml.training.backend.evaluate import Design, Evaluator, Sums, arranged, loss_and_slopes, sums
from jaxml.training.backend.gpu.burst import burst
from jaxml.training.backend.gpu.operations import operations_of
from jaxml.training.backend.gpu.plan import MULTIPLY, ON_CHIP, THREE_TERMS, widest
from jaxml.training.backend.plan import Plan, block_for
from jaxml.training.backend.products import multiplied_and_summed
from jaxml.training.state import Data, Program, Runs


class InThreeTerms(Evaluator):
    """Each float32 factor is split into two bfloat16 terms, and tensor cores add the three largest of their products.

    That keeps 16 of float32's 24 bits, where TF32 keeps 11. The solver's own arithmetic stays in float32.
    """

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        with jax.default_matmul_precision("BF16_BF16_F32_X3"):
            return super().__call__(*args, **keywords)


def multiplied_sums(model: Model, params: Params, hyper: Hyper, blocks: Any, key: Any = None) -> Sums:
    """For linear scores on one small block. A GPU fuses multiplying and summing, but launches a product apart."""
    if not isinstance(design := arranged(model, blocks), Design):
        return sums(model, params, hyper, blocks)
    (X, y, w), columns = design
    loss, slope = loss_and_slopes(model, hyper, multiplied_and_summed(params, X), y, w)
    return Sums(loss, multiplied_and_summed(slope, columns))


def confirmed(plan: Plan, program: Program, runs: Runs, data: Data) -> Plan:
    """The plan for what the model really computes: with blocks that fit, and no product that would lose accuracy."""
    numbers, suits_three_terms = operations_of(program.model, runs, data.rows, data.m.dtype)
    if plan.products == THREE_TERMS and not suits_three_terms:
        plan = plan._replace(products=None, kernel=None)
    width = min(plan.width, widest(plan.block_numbers, numbers, plan.batch_size, 0))
    longest = plan.block_numbers // (width * numbers)
    return plan._replace(width=width, block=block_for(plan.block, longest, data.m.dtype.itemsize))


def xla_options(plan: Plan) -> dict[str, Any]:
    """XLA writes a Triton kernel for each product, which in float64 on a GeForce takes it seconds apiece.

    So products are left to cuBLAS, but for three-term ones, whose factors only Triton splits as it reads them.
    """
    return {} if plan.products == THREE_TERMS else {"xla_gpu_enable_triton_gemm": False}


def code_for(plan: Plan, program: Program) -> tuple[Chunk, Program]:
    """A function that is called as `loop.chunk` is, and its program, whose capacity is the rounds in one call."""
    add_up: Callable = multiplied_sums if plan.products == MULTIPLY else sums
    if plan.kernel is not None:
        from jaxml.training.backend.gpu import mosaic

        if plan.kernel == ON_CHIP:
            return mosaic.on_chip.chunk, program
        add_up = mosaic.one_pass.sums
    evaluate = (InThreeTerms if plan.products == THREE_TERMS else Evaluator)(add_up, program.row_axis)
    return burst, replace(program, capacity=min(plan.burst, plan.chunk), unroll=plan.unroll, evaluate=evaluate)
