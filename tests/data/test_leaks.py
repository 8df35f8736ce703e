import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxml.data import BUILT_IN, prepare, read_table

M = 3000
RNG = np.random.default_rng(0)
PRICE, LEFT, OTHER = RNG.lognormal(12, 0.5, M).round(), RNG.random(M) < 0.3, RNG.normal(size=M)


def leaks(column, y):
    return prepare(read_table({"other": OTHER[: len(y)], "c": column, "y": y})).leaks


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (np.where(LEFT, "gone", "here"), LEFT),
        (np.where(LEFT, 2, 7), LEFT),
        (np.where(LEFT, np.where(OTHER > 0, "moved", "quit"), "active"), LEFT),
        (np.where(LEFT, PRICE, np.nan), LEFT),
        (np.where(LEFT, PRICE, 0), LEFT),
        (np.where(LEFT ^ (np.arange(M) == 5), "gone", "here"), LEFT),
        (np.where(LEFT, "gone", "here")[:30], LEFT[:30]),
        (np.array(["low", "mid", "high"])[np.arange(M) % 3], np.array([1.5, 20, 300])[np.arange(M) % 3]),
        (PRICE * 1.19, PRICE),
        ((PRICE / 1000).round(1), PRICE),
        (np.log(PRICE).round(4), PRICE),
        (PRICE, np.log(PRICE)),
    ],
)
def test_the_target_in_other_words_is_named(column, y):
    assert leaks(column, y) == ("c",)


@given(st.integers(0, 1000), st.sampled_from([8, 30, 100, M]), st.sampled_from([0.01, 0.1, 0.5, 1.0]), st.booleans())
def test_an_honest_strong_predictor_is_not_accused(seed, rows, noise, counts_up):
    rng = np.random.default_rng(seed)
    x = np.arange(rows) if counts_up else rng.uniform(0, 100, rows).round(2)
    assert leaks(x, 2 * x + rng.normal(0, noise, rows)) == ()
    assert leaks(x, x > np.median(x)) == ()


def test_a_good_label_and_an_exact_law_are_not_leaks():
    assert leaks(np.where(LEFT ^ (OTHER > 1.9), "foul", "none"), LEFT) == ()
    assert prepare(read_table({"x": OTHER, "y": 2 * OTHER + 1})).leaks == ()
    assert [prepare(read_table(name)).leaks for name in BUILT_IN] == [()] * 5
