"""The logarithms of compiled float64 code give NumPy's answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxml.compiling.compiler import Compiler

FINFO = np.finfo(float)
SIZES = 10.0 ** np.random.default_rng(0).uniform(-300, 300, 4000)
FRACTIONS = np.concatenate([np.linspace(0, 1, 4001), np.geomspace(1e-20, 1, 2000)])
EDGES = [0, -1, -2, np.inf, -np.inf, np.nan, FINFO.max, 4 * FINFO.tiny, np.sqrt(2), np.sqrt(0.5), FINFO.eps - 1]


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("name", ["log", "log1p"])
def test_to_a_few_units_in_the_last_place(name, fused):
    x = np.concatenate([SIZES, FRACTIONS, -FRACTIONS, 1 + FRACTIONS, 1 - FRACTIONS, EDGES])

    def in_a_loop(x):
        return jax.lax.map(getattr(jnp, name), x[None])[0]

    program = Compiler()._compile(in_a_loop, (x,), fused)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        got, expected = program(x)[0] if fused else program(x), getattr(np, name)(x)
    if jax.__version_info__ < (0, 12):
        assert " log(" not in program.as_text() and " log-plus-one(" not in program.as_text()
    assert_allclose(got, expected, rtol=4 * FINFO.eps, atol=0)
