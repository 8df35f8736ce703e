"""The order of mini-batches is NumPy's permutation for the seed and the epoch, however the epochs are laid out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxml.training.backend.order import order_of
from jaxml.training.backend.plan import Plan, Shapes


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize(("rows", "seed"), [(70, 0), (5000, 7), (70, 2**40)])
def test_each_epoch_has_its_own_permutation_and_a_filled_last_batch(rows, seed, counted):
    shapes = Shapes(rows, 3, 4, 1, 8, batch_size=32)
    plan = Plan("cpu", 1, 128, 8, 1, (1, 1), False, 1e-3, counted=counted)
    order = order_of(shapes, plan, seed, range(3, 8))
    epochs = order.reshape(-1, 32)[: 5 * shapes.updates].reshape(5, -1)
    assert_array_equal(epochs[:, :rows], [np.random.default_rng([seed, k + 1]).permutation(rows) for k in range(3, 8)])
    assert (epochs[:, rows:] == -1).all()
