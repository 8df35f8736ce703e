"""Swap some operations of a traced program for forms that a CPU is quicker at. Autodiff is done by then."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, jaxpr_as_fun, primitives

from jaxml.compiling import convolutions, exponentials

_EXPONENTIALS = {primitives.exp_p: exponentials.exp, primitives.logistic_p: exponentials.sigmoid}


def for_a_cpu(traced: jax.stages.Traced) -> Callable:
    """The traced function, with the same arguments and, but for rounding, the same answers."""
    flat, structure = jaxpr_as_fun(_rewritten(traced.jaxpr)), jax.tree.structure(traced.out_info)
    return lambda *args: jax.tree.unflatten(structure, flat(*jax.tree.leaves(args)))


def _quicker(equation: JaxprEqn) -> Callable | None:
    if equation.primitive is primitives.conv_general_dilated_p:
        return partial(convolutions.convolve, **equation.params)
    if equation.primitive not in _EXPONENTIALS:
        return None
    answer: Any = equation.outvars[0].aval
    return _EXPONENTIALS[equation.primitive] if answer.dtype.name in exponentials.PADE_DEGREES else None


def _rewritten(value: Any) -> Any:
    """A program, or a setting of an operation, which may hold programs: a loop's body, or a choice's branches."""
    if isinstance(value, Jaxpr):
        return value.replace(eqns=list(map(_rewritten_equation, value.eqns)))
    if isinstance(value, ClosedJaxpr):
        return value.replace(jaxpr=_rewritten(value.jaxpr))
    return tuple(map(_rewritten, value)) if type(value) is tuple else value


def _rewritten_equation(equation: JaxprEqn) -> JaxprEqn:
    if (function := _quicker(equation)) is None:
        return equation.replace(params={name: _rewritten(value) for name, value in equation.params.items()})
    [call] = jax.make_jaxpr(jax.jit(function))(*(operand.aval for operand in equation.invars)).eqns
    return equation.replace(primitive=call.primitive, params=call.params)
