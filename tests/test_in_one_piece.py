"""A function that is called as one program gives what it gives when it is called plainly."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxml.compiling.in_one_piece import in_one_piece

KEY = jax.random.key(3)


def layers(key, scale=1.0):
    return {"name": "net", "weights": [scale * jax.random.normal(key, (size, 2)) for size in (3, 4, 5)]}


def test_arrays_of_many_shapes_take_one_compilation_and_another_key_none(compilations):
    other = jax.random.key(4)
    before = len(compilations)
    found = [in_one_piece(layers, key) for key in (KEY, other)]
    assert len(compilations) == before + 1
    assert found[1]["name"] == "net"
    assert_allclose(found[1]["weights"][2], jax.random.normal(other, (5, 2)), rtol=1e-5)


def test_a_changed_constant_is_never_served_stale():
    scale = np.ones((1, 2), np.float32)

    def scaled(key):
        return layers(key, scale.copy())["weights"][0]

    first = in_one_piece(scaled, KEY)
    scale[0, 1] = 2
    assert_allclose(in_one_piece(scaled, KEY), first * scale)


def test_a_function_that_reads_its_arrays_in_numpy_is_called_plainly():
    def orthogonal(key):
        return np.linalg.qr(jax.random.normal(key, (5, 2)))[0]

    assert_allclose(in_one_piece(orthogonal, KEY), orthogonal(KEY))


def test_its_own_error_reaches_the_caller():
    with pytest.raises(KeyError, match="bias"):
        in_one_piece(lambda key: layers(key)["bias"], KEY)
