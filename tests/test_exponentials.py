"""The exponential and the sigmoid that a CPU's programs are compiled with, against NumPy in its widest float."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from jaxml.compiling.compiler import Compiler

each_function = pytest.mark.parametrize(
    ("function", "exact"), [(lax.exp, np.exp), (lax.logistic, lambda z: 1 / (1 + np.exp(-z)))], ids=["exp", "sigmoid"]
)
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def compiled(function, x):
    with jax.enable_x64(True):
        return np.asarray(Compiler()._compile(function, (x,))(x))


@each_function
@each_dtype
def test_they_are_right_to_the_last_places_over_the_whole_range(function, exact, dtype):
    limits = np.finfo(dtype)
    edge = float(np.log(limits.max))
    x = np.concatenate([np.linspace(-1.1, 1.1, 400_001) * edge, np.linspace(-3, 3, 400_001)]).astype(dtype)
    with np.errstate(over="ignore", under="ignore"):
        expected = exact(x.astype(np.longdouble)).astype(dtype)
    found, is_normal = compiled(function, x), expected > 4 * limits.tiny
    assert_allclose(found[is_normal], expected[is_normal], rtol=3 * limits.eps)
    assert_allclose(found[~is_normal], expected[~is_normal], rtol=0, atol=4 * limits.tiny)


@each_function
@each_dtype
def test_they_are_exact_at_zero_and_at_the_ends(function, exact, dtype):
    x = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1e30, -1e30], dtype)
    with np.errstate(over="ignore"):
        assert_array_equal(compiled(function, x), exact(x))


@pytest.mark.parametrize("dtype", [np.float16, np.complex64])
def test_other_dtypes_keep_the_functions_of_xla(dtype):
    x = np.linspace(-2, 2, 9).astype(dtype)
    assert_allclose(compiled(jnp.exp, x), np.exp(x), rtol=2e-3)


def test_they_replace_those_of_xla_inside_loops_and_gradients():
    def descend(x):
        return lax.fori_loop(0, 5, lambda _, x: x - jax.grad(lambda x: (jax.nn.sigmoid(x) + jnp.exp(x)).sum())(x), x)

    text = Compiler()._compile(descend, (np.ones(64, np.float32),)).as_text()
    assert " shift-left(" in text and " exponential(" not in text
