"""Call a user's function as one program that is quick to compile. Called plainly, each of its operations is compiled.

That suits the drawing of a module's first weights, where every shape of array would cost most of a second.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from jaxml.compiling.compiler import UNOPTIMIZED, Compiler
from jaxml.compiling.identity import TRACED, digest_of

MOST_NUMBERS = 2_000_000  # unoptimized code takes longer to draw more than it saves


@dataclass(frozen=True)
class _Traced:
    """Known by what it computes, so that a function that has changed is never served stale."""

    description: str
    jaxpr: ClosedJaxpr


def in_one_piece(function: Callable, *args: Any) -> Any:
    """function(*args), for JAX arrays on one device. Its answer may be a pytree with leaves of any kind."""
    answer = []

    def computed_leaves(*args: Any) -> list:
        answer.append(function(*args))
        return [leaf for leaf in jax.tree.leaves(answer) if isinstance(leaf, jax.core.Tracer)]

    with suppress(Exception):  # it may read its arrays in Python or NumPy; a fault of its own shows again below
        jaxpr = jax.make_jaxpr(computed_leaves)(*args)
        if sum(leaf.size for leaf in jaxpr.out_avals) <= MOST_NUMBERS:
            compiler = Compiler(args[0].device, UNOPTIMIZED)
            values = iter(compiler.launch(_run, (_Traced(TRACED + digest_of(jaxpr), jaxpr),), *args))
            return jax.tree.map(lambda leaf: next(values) if isinstance(leaf, jax.core.Tracer) else leaf, answer[0])
    return function(*args)


def _run(traced: _Traced, *args: Any) -> list:
    return jaxpr_as_fun(traced.jaxpr)(*args)
