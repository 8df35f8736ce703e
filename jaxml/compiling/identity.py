"""Say what a program is made of, so that two share a compilation exactly when they compute the same thing.

jaxml's own functions are known by their names. A user's function can change between calls, through its globals or its
closure, so it is known only by what it computes when it is traced.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Primitive, jaxprs_in_params, primitives
from jax.extend.random import threefry_prng_impl

from jaxml.precision import full_precision

TRACED = "traced:"  # begins the description of a user's code
MOST_STORED_BYTES = 8192  # in all the arrays that a user's program holds
_OF_JAX = {each for module in (primitives, jax.lax) for each in vars(module).values() if isinstance(each, Primitive)}


def is_ours(function: Any) -> bool:
    """Whether this is a top-level function of jaxml, perhaps with some plain arguments filled in."""
    function = function.func if isinstance(function, partial) else function
    name = getattr(function, "__qualname__", "<")
    return str(getattr(function, "__module__", "")).startswith("jaxml.") and "<" not in name


def describe(value: Any) -> str:
    """A value that is compiled in. Whatever holds a user's code must bring its own `description`."""
    if isinstance(description := getattr(value, "description", None), str):
        return description
    if is_dataclass(value):
        assert is_ours(type(value)), f"{value} must be traced before it is compiled"
        return type(value).__qualname__ + describe([getattr(value, field.name) for field in fields(value)])
    if isinstance(value, tuple | list):
        return f"({','.join(map(describe, value))})"
    if isinstance(value, partial):
        return describe([value.func, value.args, sorted(value.keywords.items())])
    if callable(value):
        assert is_ours(value), f"{value} must be traced before it is compiled"
        return f"{value.__module__}.{value.__qualname__}"
    return repr(value)


def fingerprint(function: Callable, *args: Any) -> str:
    """The description of what a function computes at this moment, on arguments of these shapes."""
    with full_precision():  # JAX has no earlier trace of a new lambda to fall back on
        closed, outputs = jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*args)
    return TRACED + _digest(_pieces([closed, jax.tree.structure(outputs)]))


def of_operations(jaxpr: Jaxpr) -> str:
    """The description of a traced program whose closed-over arrays will be given as arguments."""
    return TRACED + _digest(_operations(jaxpr))


def lasting_name(traced: jax.stages.Traced) -> str | None:
    """What a user's program is known by in any process. One that holds a table or a layer of theirs has no such name.

    JAX's version fixes what its own operations mean. Any other is known by the code that it is lowered to.
    """
    try:
        pieces = list(_pieces([traced.jaxpr.in_avals, traced.jaxpr]))
    except TypeError:  # it holds something with no value, as a GPU kernel does
        return None
    if sum(len(piece) for piece in pieces if isinstance(piece, memoryview)) > MOST_STORED_BYTES:
        return None
    if any(equation.primitive not in _OF_JAX for equation in equations(traced.jaxpr.jaxpr)):
        pieces.append(traced.lower().as_text().encode())
    return _digest(pieces)


def equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    """Those inside its loops and calls included."""
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner)


def _digest(pieces: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes | memoryview]:
    """Every operation, connection and constant. A jaxpr's own text leaves large constants out.

    An array's content comes as a memoryview, so that it can be told from the rest.
    """
    if value is None or type(value) in (str, int, bool):  # as most are
        yield f"{value!r};".encode()
    elif isinstance(value, ClosedJaxpr):
        yield from _pieces(value.consts)
        yield from _operations(value.jaxpr)
    elif isinstance(value, Jaxpr):
        yield from _operations(value)
    elif value is threefry_prng_impl:  # a tuple of functions, whose addresses are others in each process
        yield b"threefry;"
    elif isinstance(value, tuple | list):
        yield b"%d of " % len(value)
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        yield from _pieces(jax.random.key_data(value))
    elif hasattr(value, "__array__") and not isinstance(value, type):
        content = np.asarray(value).tobytes()
        yield memoryview(content) if np.ndim(value) else content
    else:
        yield f"{value!r};".encode()


def _operations(jaxpr: Jaxpr) -> Iterator[bytes | memoryview]:
    numbers = {variable: number for number, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}

    def named(variables: Any) -> Iterator[bytes | memoryview]:
        for each in variables:
            yield _written(each.aval)
            if isinstance(each, Literal):
                yield from _pieces(each.val)
            else:
                yield b"#%d;" % numbers.setdefault(each, len(numbers))

    for equation in jaxpr.eqns:
        # A custom derivative is a new Python object at each trace. Callers trace the gradient, which runs it.
        is_custom = equation.primitive.name.startswith("custom_")
        options = [item for item in equation.params.items() if not is_custom or isinstance(item[1], ClosedJaxpr)]
        yield from _pieces([equation.primitive.name, options])
        yield from named([*equation.invars, *equation.outvars])
    yield from named(jaxpr.outvars)


@lru_cache(maxsize=1024)
def _written(aval: Any) -> bytes:
    return f"{aval!r};".encode()
