"""bfloat16 products are used only on rows where they keep float32's accuracy."""

import ml_dtypes
import numpy as np
import pytest

import jaxml
from jaxml.training.backend.gpu.plan import THREE_TERMS
from tests.gpu.compare import MODELS, both, error
from tests.training.reference import descend, problem

ROWS, RATES = 2**15 + 77, np.geomspace(2, 0.01, 16)


def table(kind):
    (X, y), rng = problem("logistic", ROWS, 6), np.random.default_rng(1)
    changed = {
        "standardized": (X, y),
        "off centre": (X + 5, y),
        "in mixed units": (X * np.geomspace(1, 100, 6), y),
        "correlated": (X + 3 * X[:, :1], y),
        "of few values": (np.sign(X) * 0.7, y),
        "all noise": (X, rng.permutation(y)),
    }
    return changed[kind][0].astype(np.float32), changed[kind][1]


def descend_in_terms(X, y, theta_terms, rate=2, steps=100):
    """What the tensor cores would do, with exact sums. A CPU ignores the request for bfloat16 products."""

    def terms(array, count):
        high = array.astype(ml_dtypes.bfloat16).astype(float)
        return [high, *(terms(array - high, count - 1) if count > 1 else [])]

    (high, low), theta = terms(X.astype(float), 2), np.zeros(X.shape[1] + 1)
    for _ in range(steps):
        parts = terms(theta[1:], theta_terms)
        slope = 1 / (1 + np.exp(-theta[0] - high @ sum(parts) - low @ parts[0])) - y
        first, second = terms(slope, 2)
        theta -= rate / len(y) * np.append(slope.sum(), (first + second) @ high + first @ low)
    return theta


def test_standardized_rows_get_them_and_keep_the_accuracy(gpu):
    got, expected = both(gpu, "logistic", *table("standardized"), learning_rate=RATES, steps=30)
    assert got.execution.plan.products == THREE_TERMS
    assert error(got.params, expected.params) < 1e-6


@pytest.mark.parametrize("kind", ["off centre", "in mixed units", "correlated", "of few values", "all noise"])
def test_other_rows_do_not(gpu, kind):
    result = jaxml.train(MODELS["logistic"], *table(kind), learning_rate=RATES, steps=0, device="gpu", planner=gpu)
    assert result.execution.plan.products is None


@pytest.mark.parametrize(
    ("kind", "theta_terms", "accurate"),
    [("standardized", 3, True), ("standardized", 2, False), ("of few values", 3, False), ("all noise", 3, False)],
)
def test_the_check_and_the_third_term_of_theta_are_needed(kind, theta_terms, accurate):
    X, y = table(kind)
    exact = descend(MODELS["logistic"], X, y, 2, 100)[0]
    assert (error(descend_in_terms(X, y, theta_terms), exact) < 1e-6) == accurate
