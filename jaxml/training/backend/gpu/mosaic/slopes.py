"""A model's loss and its slope from autodiff, in operations that Mosaic can lower."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Literal, primitives

from jaxml.models import Model

_CALLS = {primitives.jit_p: "jaxpr", primitives.custom_jvp_call_p: "call_jaxpr"}


def weighted(model: Model, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
    """w·loss and w·∂loss/∂z, entry by entry, for vectors or tiles of one shape."""

    def both(z: Array, y: Array) -> tuple[Array, Array]:
        return jax.jvp(lambda z: model.losses(z, y, {}).astype(z.dtype), (z,), (jnp.ones_like(z),))

    loss, slope = _inlined(jax.make_jaxpr(both if z.ndim == 1 else jax.vmap(both))(z, y), z, y)
    return w * loss, w * slope


def _inlined(closed: Any, *args: Any) -> list[Any]:
    """Evaluate a jaxpr without two marks of autodiff that Mosaic does not know: custom rules, and its own addition."""
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *args], strict=True))

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, Literal) else values[variable]

    for equation in jaxpr.eqns:
        primitive, inputs = equation.primitive, map(read, equation.invars)
        if primitive in _CALLS:
            outputs = _inlined(equation.params[_CALLS[primitive]], *inputs)
        elif primitive is primitives.add_jaxvals_p:
            outputs = [lax.add(*inputs)]
        else:
            outputs = jax.tree.leaves(primitive.bind(*inputs, **equation.params))
        values.update(zip(equation.outvars, outputs, strict=True))
    return list(map(read, jaxpr.outvars))
