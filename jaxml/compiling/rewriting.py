"""Put quicker code in place of some of a traced program's operations, wherever in its loops and branches they lie."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, jaxpr_as_fun, jaxprs_in_params

# For an operation, a function of its operands and settings that gives the same answer, or None to leave it.
Rule = Callable[[JaxprEqn], Callable | None]


def equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner)


def rewritten(traced: jax.stages.Traced, rule: Rule) -> Callable | None:
    """The traced function, with the same arguments and answers. None if the rule changes nothing."""
    if not any(map(rule, equations(traced.jaxpr.jaxpr))):
        return None
    flat, structure = jaxpr_as_fun(_within(rule, traced.jaxpr)), jax.tree.structure(traced.out_info)
    return lambda *args: jax.tree.unflatten(structure, flat(*jax.tree.leaves(args)))


def _within(rule: Rule, value: Any) -> Any:
    """A program, or a setting of an operation, which may hold programs: a loop's body, or a choice's branches."""
    if isinstance(value, Jaxpr):
        return value.replace(eqns=[_replaced(rule, equation) for equation in value.eqns])
    if isinstance(value, ClosedJaxpr):
        return value.replace(jaxpr=_within(rule, value.jaxpr))
    return tuple(_within(rule, each) for each in value) if type(value) is tuple else value


def _replaced(rule: Rule, equation: JaxprEqn) -> JaxprEqn:
    if (function := rule(equation)) is None:
        return equation.replace(params={name: _within(rule, value) for name, value in equation.params.items()})
    operands = (operand.aval for operand in equation.invars)
    [call] = jax.make_jaxpr(jax.jit(partial(function, **equation.params)))(*operands).eqns
    return equation.replace(primitive=call.primitive, params=call.params)
