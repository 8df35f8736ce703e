"""A plan's GPU shortcuts: whether the model and the rows allow them, and the code that each stands for."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from jax import lax

from jaxml.compiling.compiler import Compiler
from jaxml.models import Model
from jaxml.models.parts import Hyper, Params
from jaxml.training.backend.backend import Chunk, entry
from jaxml.training.backend.evaluate import Design, Evaluator, Sums, arranged, loss_and_slopes, sums, times_transposed
from jaxml.training.backend.gpu.bfloat import three_terms_suffice
from jaxml.training.backend.gpu.burst import burst
from jaxml.training.backend.gpu.plan import MULTIPLY, ON_CHIP, ONE_PASS, THREE_TERMS
from jaxml.training.backend.plan import Plan
from jaxml.training.state import Clock, Data, Program, Runs


def three_term_sums(model: Model, params: Params, hyper: Hyper, blocks: Any, key: Any = None) -> Sums:
    """With the gradient's product on a GPU's tensor cores. `bfloat` says when that keeps float32's accuracy."""
    return sums(model, params, hyper, blocks, key, lax.DotAlgorithmPreset.BF16_BF16_F32_X3)


def multiplied_sums(model: Model, params: Params, hyper: Hyper, blocks: Any, key: Any = None) -> Sums:
    """For linear scores on one small block. A GPU fuses multiplying and summing, but launches a product apart."""
    if not isinstance(design := arranged(model, blocks), Design):
        return sums(model, params, hyper, blocks)
    (X, y, w), columns = design
    loss, slope = loss_and_slopes(model, hyper, times_transposed(params, X), y, w)
    return Sums(loss, times_transposed(slope, columns))


_SUMS: dict[str | None, Callable] = {None: sums, MULTIPLY: multiplied_sums, THREE_TERMS: three_term_sums}


def confirmed(plan: Plan, program: Program, runs: Runs, data: Data, compiler: Compiler) -> tuple[Plan, Data]:
    """The plan without what would lose accuracy or cannot be lowered, and the data as it then wants them."""
    rounds_rows = plan.products == THREE_TERMS or plan.kernel == ONE_PASS
    if rounds_rows and not three_terms_suffice(program.model, data.rows, compiler):
        return plan._replace(products=None, kernel=None), data
    if plan.kernel is None:
        return plan, data
    from jaxml.training.backend.gpu import mosaic

    tiled = data
    if plan.kernel == ONE_PASS:
        tiled = data._replace(rows=compiler.launch(mosaic.one_pass.tiled, (), data.rows))
    whole = np.int32(0)
    clock = Clock(whole, whole, whole, whole, data.m, whole)
    if mosaic.lowers(entry, code_for(plan, program), runs, tiled, clock, None):
        return plan, tiled
    return plan._replace(kernel=None), data


def code_for(plan: Plan, program: Program) -> tuple[Chunk, Program]:
    """A function that is called as `loop.chunk` is, and its program, whose capacity is the rounds in one call."""
    add_up = _SUMS[plan.products]
    if plan.kernel is not None:
        from jaxml.training.backend.gpu import mosaic

        if plan.kernel == ON_CHIP:
            return mosaic.on_chip.chunk, program
        add_up = mosaic.one_pass.sums
    evaluate = Evaluator(add_up, program.row_axis)
    return burst, replace(program, capacity=min(plan.burst, plan.chunk), unroll=plan.unroll, evaluate=evaluate)
