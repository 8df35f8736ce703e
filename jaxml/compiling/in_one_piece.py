"""Call a user's function as one program. Called plainly, each of its operations is compiled and dispatched by itself.

That suits the drawing of a module's first weights, and a cost that the checker calls a thousand times.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr

from jaxml.compiling.compiler import UNOPTIMIZED, Compiler
from jaxml.compiling.identity import of_operations

MOST_NUMBERS = 2_000_000  # unoptimized code takes longer to draw more than it saves


@dataclass(frozen=True)
class _Traced:
    """Known by what it computes, so that a function that has changed is never served stale."""

    description: str
    jaxpr: Jaxpr


def as_program(closed: ClosedJaxpr, compiler: Compiler, *like: Any) -> Callable[..., list]:
    """The traced function, for arrays like these. Those that it closes over are arguments, so others can share it."""
    static, consts = (_Traced(of_operations(closed.jaxpr), closed.jaxpr),), closed.consts
    with jax.enable_x64(True):
        consts = jax.device_put(consts, compiler.device)
    return partial(compiler.program(_run, static, consts, *like), consts)


def in_one_piece(function: Callable, *args: Any) -> Any:
    """function(*args), for JAX arrays on one device. Its answer may be a pytree with leaves of any kind."""
    answer = []

    def computed_leaves(*args: Any) -> list:
        answer.append(function(*args))
        return [leaf for leaf in jax.tree.leaves(answer) if isinstance(leaf, jax.core.Tracer)]

    with suppress(Exception):  # it may read its arrays in Python or NumPy; a fault of its own shows again below
        jaxpr = jax.make_jaxpr(computed_leaves)(*args)
        if sum(leaf.size for leaf in jaxpr.out_avals) <= MOST_NUMBERS:
            program = as_program(jaxpr, Compiler(args[0].device, UNOPTIMIZED), *args)
            with jax.enable_x64(True):
                values = iter(program(*args))
            return jax.tree.map(lambda leaf: next(values) if isinstance(leaf, jax.core.Tracer) else leaf, answer[0])
    return function(*args)


def _run(traced: _Traced, consts: list, *args: Any) -> list:
    return jax.core.eval_jaxpr(traced.jaxpr, consts, *args)
