"""Each form that a CPU takes a product in, against NumPy."""

import numpy as np
import pytest

from jaxml.training.backend import products


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("vectors", "shape"),
    [((1,), (40, 90)), ((2, 3), (300, 200)), ((4, 5), (3, 50)), ((9,), (1, 30)), ((30,), (90, 40))],
)
def test_every_form_is_the_matrix_product(vectors, shape, transposed):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal(shape, np.float32)
    given = rng.standard_normal((*vectors, shape[transposed]), np.float32)
    expected = given.astype(float) @ (matrix.T if transposed else matrix)
    np.testing.assert_allclose(products.by_shape(given, matrix, transposed), expected, atol=1e-4)
