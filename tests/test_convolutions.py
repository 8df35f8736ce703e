"""Rewritten convolutions give what XLA's own do, and reach its libraries from inside a loop."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax
from numpy.testing import assert_allclose

from jaxml.compiling.compiler import Compiler

AXIS = st.fixed_dictionaries(
    {
        "pixels": st.integers(7, 9),
        "window": st.integers(1, 3),
        "stride": st.integers(1, 3),
        "padding": st.tuples(st.integers(-1, 2), st.integers(-1, 2)),
        "lhs_dilation": st.integers(1, 2),
        "rhs_dilation": st.integers(1, 2),
    }
)


def two_steps(convolve):
    """Descent on both operands, in a loop and a branch."""

    def step(i, operands):
        gradients = jax.grad(lambda operands: jnp.sin(convolve(*operands)).sum())(operands)
        return lax.cond(i < 5, lambda: jax.tree.map(lambda a, g: a - g / 100, operands, gradients), lambda: operands)

    return lambda *operands: dict(zip("xk", lax.fori_loop(0, 2, step, operands), strict=True))


def compiled(function, *args):
    return Compiler()._compile(function, args)


@given(st.lists(AXIS, min_size=1, max_size=2), st.sampled_from([1, 1, 2]), st.booleans(), st.integers(0, 999))
def test_any_convolution_and_its_gradients_are_unchanged(axes, groups, is_float32, seed):
    rng, each = np.random.default_rng(seed), {name: [axis[name] for axis in axes] for name in axes[0]}
    orders = [tuple(rng.permutation(len(axes) + 2).tolist()) for _ in range(3)]
    shapes = (3, 2 * groups, *each["pixels"]), (2 * groups, 2, *each["window"])
    operands = [
        rng.normal(size=shape).transpose(np.argsort(order)).astype(np.float32 if is_float32 else np.float64, order="C")
        for shape, order in zip(shapes, orders, strict=False)
    ]
    settings = [each[name] for name in ("stride", "padding", "lhs_dilation", "rhs_dilation")]
    steps = two_steps(lambda x, k: lax.conv_general_dilated(x, k, *settings, lax.ConvDimensionNumbers(*orders), groups))
    with jax.enable_x64(True):
        found, expected = compiled(steps, *operands)(*operands), jax.jit(steps)(*operands)
    for name in "xk":
        assert_allclose(found[name], expected[name], atol=1e-4 if is_float32 else 1e-12)


@pytest.mark.parametrize(("dtype", "layouts"), [(np.float32, {"b01f_01io->b01f"}), (np.float64, set())])
def test_no_convolution_in_a_loop_is_left_in_a_form_that_the_libraries_refuse(dtype, layouts):
    operands = np.ones((4, 3, 8, 8), dtype), np.ones((5, 3, 3, 3), dtype)
    program = compiled(two_steps(lambda x, k: lax.conv(x, k, (1, 1), "SAME")), *operands)
    assert set(re.findall(r" convolution\(.*dim_labels=([^,\s]+)", program.as_text())) == layouts
