"""Check the derivatives that JAX computes for a function, and with them any custom_vjp or custom_jvp rule inside it.

A function f with many outputs is weighed by a random cotangent v. That makes v·f a cost, and its gradient is what
reverse mode gives for v. Forward mode is checked on the same cost, along a few random tangents.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxml.compiling.cpus import on_cpu
from jaxml.errors import InputError
from jaxml.gradcheck.check import judge
from jaxml.gradcheck.flat_params import FlatParams
from jaxml.gradcheck.mistakes import OF_ANY_FUNCTION
from jaxml.gradcheck.noise import random_weights
from jaxml.gradcheck.report import VERDICTS, Report
from jaxml.gradcheck.subject import Subject, widen
from jaxml.precision import full_precision

TANGENTS = 3
MODES = ("reverse", "forward")


def check_derivatives(f: Callable, *args: Any, order: int = 1) -> Report:
    """Compare the derivatives of f(*args) in reverse and forward mode with finite differences, in float64.

    f may take and return any pytrees. It is differentiated with respect to every float in `args`, and the other
    leaves stay fixed. With order=2 the derivatives of both derivatives are checked too. A mode that JAX refuses for f,
    such as forward mode for a custom_vjp, is left out and named.

    >>> double = jax.custom_vjp(lambda x: 2 * x)
    >>> double.defvjp(lambda x: (2 * x, None), lambda _, cotangent: (2 * jnp.ones_like(cotangent),))
    >>> check_derivatives(double, np.ones(3)).kind
    'ignored cotangent'
    """
    if not callable(f):
        raise InputError(f"f must be a function, but is a {type(f).__name__}.")
    if not isinstance(order, Integral) or order < 1:
        raise InputError(f"order must be a whole number from 1 up, but is {order!r}.")
    # Without jit, nothing can come from a compilation that was made before f or its globals changed.
    with full_precision(), on_cpu(), jax.disable_jit(), np.errstate(all="ignore"):
        leaves, structure = jax.tree.flatten(jax.tree.map(widen, args))
        if any(np.iscomplexobj(leaf) for leaf in leaves):
            raise InputError("An argument is complex. Pass its real and imaginary parts as two real arrays.")
        if not any(map(_is_float, leaves)):
            raise InputError("No argument holds a float, so there is nothing to differentiate. Write 3.0 for 3.")

        def of_floats(floats: Any) -> list[Any]:
            values = iter(jax.tree.leaves(floats))
            outputs = f(*structure.unflatten(jnp.asarray(next(values)) if _is_float(x) else x for x in leaves))
            if any(np.iscomplexobj(leaf) for leaf in jax.tree.leaves(outputs)):
                raise InputError("f returns complex numbers. Return their real and imaginary parts as two real arrays.")
            return [leaf for leaf in jax.tree.leaves(outputs) if _is_float(leaf)]

        point = structure.unflatten(jnp.asarray(leaf) if _is_float(leaf) else None for leaf in leaves)
        if not of_floats(point):
            raise InputError("f returns no floats, so it has no derivative.")
        return _summary(list(_check_modes(of_floats, point, order, np.random.default_rng(0))))


def _check_modes(
    f: Callable, point: Any, order: int, rng: np.random.Generator, inner: str = ""
) -> Iterator[tuple[str, Report | Exception]]:
    """For each mode, its name with its report or with JAX's refusal; then the same for that mode's own derivatives."""
    cotangent, tangent = _random_like(f(point), rng), _random_like(point, rng)
    derivatives = {
        "reverse": lambda x: jax.tree.leaves(jax.vjp(f, x)[1](cotangent)),
        "forward": lambda x: jax.jvp(f, (x,), (tangent,))[1],
    }
    for mode, check in zip(MODES, (_check_reverse, _check_forward), strict=True):
        name = f"{mode} over {inner}" if inner else mode
        try:
            derivatives[mode](point)
        except Exception as error:  # JAX refuses a mode with a TypeError, a ValueError or a NotImplementedError
            yield name, error
            continue
        yield name, (report := check(f, point, cotangent, rng))
        if report and order > 1:
            yield from _check_modes(derivatives[mode], point, order - 1, rng, name)


def _check_reverse(f: Callable, point: Any, cotangent: list[Any], rng: np.random.Generator) -> Report:
    """Two cotangents of opposite signs, so that a rule which is right for only some of them cannot pass."""

    def pull_back(x: Any, weights: list[Any]) -> Any:
        return jax.vjp(f, jax.tree.map(jnp.asarray, x))[1](weights)[0]

    other = [-3 * weights * abs(sizes) for weights, sizes in zip(cotangent, _random_like(cotangent, rng), strict=True)]
    first, second = (np.concatenate(jax.tree.leaves(pull_back(point, v)), axis=None) for v in (cotangent, other))
    reports = [
        judge(Subject(lambda x, v=v: _dot(v, f(x)), lambda x, v=v: pull_back(x, v), point, (), "args"), OF_ANY_FUNCTION)
        for v in (cotangent, other)
    ]
    report = min(reports, key=lambda each: VERDICTS.index(each.verdict))
    if report.verdict == "fail" and (first == second)[first != 0].any():
        place = FlatParams(point, "args").place((first == second) & (first != 0))
        text = f"The backward rule ignores its cotangent: for {place} it gives the same whatever it is handed."
        return replace(report, diagnosis=f"{text} Multiply by it.", kind="ignored cotangent", place=place)
    return report


def _check_forward(f: Callable, point: Any, cotangent: list[Any], rng: np.random.Generator) -> Report:
    """The cost is v·f(x + Σ tᵢ·uᵢ) for random tangents uᵢ, as a function of t."""
    sizes = jax.tree.map(lambda leaf: jnp.where(leaf == 0, 1, abs(leaf)), point)
    tangents = [jax.tree.map(jnp.multiply, _random_like(point, rng), sizes) for _ in range(TANGENTS)]

    def moved(t: np.ndarray) -> Any:
        return jax.tree.map(
            lambda x, *us: x + sum(float(ti) * u for ti, u in zip(t, us, strict=True)), point, *tangents
        )

    def slopes(t: np.ndarray) -> np.ndarray:
        return np.array([_dot(cotangent, jax.jvp(f, (moved(t),), (u,))[1]) for u in tangents])

    subject = Subject(lambda t: _dot(cotangent, f(moved(t))), slopes, np.zeros(TANGENTS), (), "tangents")
    return judge(subject, OF_ANY_FUNCTION)


def _summary(results: list[tuple[str, Report | Exception]]) -> Report:
    reports = {name: result for name, result in results if isinstance(result, Report)}
    refusals = {name: result for name, result in results if isinstance(result, Exception)}
    for name, error in refusals.items():
        # One mode may be refused, but a function that neither mode can differentiate has a broken rule.
        if all(name.replace(name.split()[0], mode, 1) in refusals for mode in MODES):
            text = f"JAX cannot differentiate this in {name} mode or in the other: {type(error).__name__}: {error}"
            return Report("fail", text, "no derivative")
    name, worst = min(reports.items(), key=lambda item: (VERDICTS.index(item[1].verdict), -item[1].difference))
    if not worst:
        return replace(worst, diagnosis=f"In {name} mode: {worst.diagnosis}")
    text = f"The derivatives agree with finite differences in these modes: {', '.join(reports)}."
    if refusals:
        text += f" JAX refuses these, so they were not checked: {', '.join(refusals)}."
    return replace(worst, diagnosis=text)


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, float) or (hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jnp.floating))


def _random_like(tree: Any, rng: np.random.Generator) -> Any:
    def draw(leaf: Any) -> jax.Array:
        return jnp.asarray(random_weights(rng, np.size(leaf)).reshape(np.shape(leaf)), jnp.result_type(leaf))

    return jax.tree.map(draw, tree)


def _dot(weights: list[Any], outputs: list[Any]) -> float:
    """v·f as a plain number. JAX cannot follow that, so only finite differences are set against the rule."""
    return float(sum(np.vdot(np.asarray(v, float), np.asarray(out)) for v, out in zip(weights, outputs, strict=True)))
