"""The cost and gradient under test, as functions of one flat float64 vector."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr

from jaxml.compiling.compiler import UNOPTIMIZED, Compiler
from jaxml.compiling.in_one_piece import as_program
from jaxml.errors import InputError
from jaxml.gradcheck.flat_params import FlatParams
from jaxml.gradcheck.frameworks import to_arrays, widen_tensor, without_tensors
from jaxml.gradcheck.noise import random_weights
from jaxml.gradcheck.stale import discard_stale_compilations
from jaxml.models.parts import Params

TRIAL_POINTS = 6  # at which the compiled cost must agree with the plain one, as a random one would not
LARGEST_COMPILED = 2_000_000  # numbers; on more, the arithmetic outweighs the dispatch, and may want every core
MOST_REPEATS = 100  # of one operation; more come from a Python loop over the rows, which takes XLA minutes


class Subject:
    """Use it inside `full_precision`. An error that the cost raises at `params` itself is the caller's to see."""

    def __init__(
        self, cost: Callable, gradient: Callable | None, params: Params, args: tuple, name: str = "params"
    ) -> None:
        for role, function in (("cost", cost), ("gradient", cost if gradient is None else gradient)):
            if not callable(function):
                raise InputError(
                    f"{role} must be a function of (params, *args), but is a {type(function).__name__}. "
                    "For a cost that returns (J, gradient), call check_gradient(cost, None, params, *args)."
                )
        arrays, self._restore = to_arrays(params)
        self.flat = FlatParams(arrays, name)
        self.args = jax.tree.map(widen, args)
        self._cost, self._gradient = cost, gradient
        self._compiled: Callable | None = None
        self._autodiff: Callable = jax.grad(self._traced)
        self.is_single_precision = False  # whether the formula has answered in less than float64
        value = self._call(cost, self.flat.theta, self.args)
        self._returns_pair = isinstance(value, tuple) and len(value) == 2
        value = self._J(value)
        if isinstance(value, tuple) or np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
            found = f"shape {np.shape(value)} of {value.dtype}" if hasattr(value, "dtype") else type(value).__name__
            raise InputError(f"cost must return one real number, but returned {found}. Return J, or (J, gradient).")
        if gradient is None and not self._returns_pair:
            raise InputError("gradient is None, so cost must return (J, gradient), but it returned J alone.")

    def cost(self, theta: np.ndarray, args: tuple | None = None) -> float:
        """J, or NaN outside its domain."""
        try:
            if self._compiled and args is None:
                return float(self._compiled(theta))
            return float(np.asarray(self._J(self._call(self._cost, theta, args or self.args))).item())
        except Exception:  # it worked at params, so the fault lies with this point or these arguments
            return np.nan

    def compile(self) -> None:
        """From here on the cost and jax.grad run compiled, if JAX can follow the cost and its values stay the same."""
        theta, rng = self.flat.theta, np.random.default_rng(0)
        nearby = (theta + (theta + (theta == 0)) * random_weights(rng, theta.size) / 100 for _ in range(TRIAL_POINTS))
        with suppress(Exception):
            if _repays_compiling(closed := jax.make_jaxpr(self._traced)(theta)):
                compiled = _on_host(as_program(closed, Compiler(), theta))
                if all(np.isclose(compiled(at), self.cost(at), 1e-12, 0, equal_nan=True) for at in nearby):
                    self._compiled = compiled
                    gradient = jax.make_jaxpr(self._autodiff)(theta)
                    self._autodiff = _on_host(as_program(gradient, Compiler(options=UNOPTIMIZED), theta))

    def _traced(self, theta: Any) -> jax.Array:
        return jnp.sum(self._J(self._cost(self._restore(self.flat.unflatten(theta)), *self.args)))

    def formula(self, theta: np.ndarray) -> np.ndarray:
        function = self._cost if self._gradient is None else self._gradient
        answer = self._call(function, theta, self.args)
        arrays = self.flat.arrays(answer[1] if self._returns_pair and function == self._cost else answer)
        self.is_single_precision |= any(array.dtype.kind == "f" and array.itemsize < 8 for array in arrays)
        return np.concatenate(arrays, axis=None, dtype=np.float64)

    def autodiff(self, theta: np.ndarray) -> np.ndarray | None:
        """jax.grad of the cost, or None if JAX cannot follow it."""
        try:
            return np.array(self._autodiff(theta), np.float64)
        except Exception:  # NumPy, SciPy, pandas, PyTorch and math each refuse a tracer in a way of their own
            return None

    def refresh(self) -> None:
        """Make sure that neither function answers from a compilation that is out of date."""
        theta = self.flat.theta
        off_zero = theta + (theta == 0) * random_weights(np.random.default_rng(0), theta.size) / 100
        if not np.isfinite(self.cost(off_zero)):  # at zero, a changed factor of θ would not show
            off_zero = theta
        discard_stale_compilations(lambda: np.array([self.cost(off_zero)]))
        discard_stale_compilations(lambda: self.formula(off_zero))

    @property
    def row_counts(self) -> set[int]:
        """What m may be, to judge by the arguments."""
        arrays = [leaf for leaf in jax.tree.leaves(self.args) if getattr(leaf, "shape", ())]
        lengths = {len(each) for each in arrays or [arg for arg in self.args if isinstance(arg, list)]}
        return (lengths or {int(arg) for arg in self.args if isinstance(arg, Integral)}) - {0, 1}

    def penalties(self, theta: np.ndarray, index: int) -> list[tuple[float, float]]:
        """For each argument that may be λ, its value and the ρ of a term λ·ρ·θᵢ²/2 in the cost."""
        without = theta.copy()
        without[index] = 0
        found = []
        for position, arg in enumerate(self.args):
            if isinstance(arg, Real) or (_is_float_array(arg) and arg.ndim == 0):
                step = arg or 1.0
                raised = (*self.args[:position], arg + step, *self.args[position + 1 :])
                term = self.cost(theta, raised) - self.cost(theta) - self.cost(without, raised) + self.cost(without)
                found.append((float(arg), float(2 * term / theta[index] ** 2 / step)))
        return found

    def _J(self, value: Any) -> Any:
        return value[0] if self._returns_pair else value

    def _call(self, function: Callable, theta: np.ndarray, args: tuple) -> Any:
        try:
            answer = function(self._restore(self.flat.unflatten(theta)), *args)
        except AttributeError:  # written for JAX's arrays, as with theta.at[0]
            answer = function(self._restore(jax.tree.map(jnp.asarray, self.flat.unflatten(theta))), *args)
        return without_tensors(answer)


def _repays_compiling(cost: ClosedJaxpr) -> bool:
    operations = Counter((each.primitive, *(out.aval for out in each.outvars)) for each in cost.eqns)
    numbers = sum(array.size for array in (*cost.in_avals, *cost.consts))
    return numbers <= LARGEST_COMPILED and max(operations.values(), default=0) <= MOST_REPEATS


def _on_host(program: Callable[..., list]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda theta: np.asarray(program(theta)[0])


def _is_float_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | jax.Array) and jnp.issubdtype(value.dtype, jnp.floating)


def widen(leaf: Any) -> Any:
    """An array of real numbers in float64; anything else as it is."""
    return leaf.astype(np.float64) if _is_float_array(leaf) and leaf.dtype != np.float64 else widen_tensor(leaf)
