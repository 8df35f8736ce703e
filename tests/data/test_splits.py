from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

from jaxml.data import folds, prepare, read_table, split
from jaxml.errors import InputError


def dataset(y, groups=None):
    table = read_table({"x": np.arange(len(y)), "y": y} | ({} if groups is None else {"g": groups}))
    return prepare(table, target="y", group=None if groups is None else "g")


def test_classes_keep_their_shares():
    data = dataset(np.repeat([0, 1, 2], [70, 20, 10]))
    for kept, held in [split(data, 0.2, 0), *folds(data, 5, 0)]:
        assert np.bincount(data.y[held].astype(int)).tolist() == [14, 4, 2]
        assert sorted([*kept, *held]) == list(range(100))


@pytest.mark.parametrize("groups", [None, np.arange(100) // 4])
def test_the_seed_alone_decides(groups):
    data = dataset(np.arange(100) / 2, groups)
    for held in (lambda seed: split(data, 0.2, seed)[1], lambda seed: folds(data, 5, seed)[0][1]):
        assert len(held(0)) == 20
        assert held(0).tolist() == held(0).tolist() != held(1).tolist()


@given(st.integers(0, 1000), st.integers(2, 6), st.booleans())
def test_groups_stay_whole_and_each_row_is_held_out_once(seed, k, classify):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(12), rng.integers(1, 15, 12))
    data = dataset(rng.integers(0, 3, len(groups)) if classify else rng.normal(size=len(groups)), groups)
    parts = folds(data, k, seed)
    assert_array_equal(np.sort(np.concatenate([held for _, held in parts])), np.arange(len(groups)))
    for kept, held in [split(data, 1 / k, seed), *parts]:
        assert len(kept) and len(held)
        assert not set(groups[kept]) & set(groups[held])


def test_groups_are_stratified_too():
    data = dataset(np.repeat([0, 1], [80, 20]), np.arange(100) // 4)
    assert [data.y[held].sum() for _, held in [split(data, 0.2, 3), *folds(data, 5, 3)]] == [4] * 6


@pytest.mark.parametrize("fraction", [0.01, 0.5, 0.99])
def test_a_class_of_one_row_is_trained_on(fraction):
    data = dataset(["a"] * 9 + ["b"] * 2 + ["c"])
    kept, held = split(data, fraction, 0)
    assert set(data.y[kept]) == {0, 1, 2}
    assert len(held)
    assert [len(held) for _, held in folds(data, 4, 0)] == [3] * 4


def timed(times, y=None):
    y = np.arange(len(times)) / 2 if y is None else y
    return prepare(read_table({"x": np.arange(len(times)) % 3, "when": times, "y": y}), time="when")


@given(st.integers(0, 1000), st.integers(2, 6), st.booleans())
def test_with_times_every_held_out_row_is_later_than_every_training_row(seed, k, as_dates):
    rng = np.random.default_rng(seed)
    days = rng.permutation(np.repeat(np.arange(0, 400, 20), rng.integers(1, 9, 20)))
    data = timed([f"{date(2020, 1, 1) + timedelta(int(day)):%d/%m/%Y}" for day in days] if as_dates else days)
    parts = folds(data, k, seed)
    for kept, held in [split(data, 1 / k, seed), *parts]:
        assert days[kept].max() < days[held].min()
        assert len(kept) + len(held) == np.count_nonzero(days <= days[held].max())
    assert sorted(np.concatenate([parts[0][0], *(held for _, held in parts)])) == list(range(len(days)))


def test_forward_folds_are_scikit_learns_time_series_split():
    data = timed(np.arange(120))
    assert_array_equal(split(data, 0.25, 0)[1], np.arange(90, 120))
    expected = TimeSeriesSplit(5).split(np.arange(120))
    assert [list(map(list, part)) for part in folds(data, 5, 0)] == [list(map(list, part)) for part in expected]
    assert_array_equal(split(data.take(slice(None, 20, -1)), 0.01, 0)[1], [0])


def test_a_forward_fold_trains_on_two_classes():
    data = timed(np.arange(60), [0] * 25 + [1, 0] * 17 + [1])
    assert [set(data.y[kept]) for kept, _ in folds(data, 5, 0)] == [{0, 1}] * 5


def test_a_row_whose_time_is_a_missing_code_is_dropped():
    assert timed([2001, -9999, 2003, 2002]).times.tolist() == [2001, 2003, 2002]


def test_the_time_is_a_feature_unless_it_is_left_out():
    table = read_table({"x": [1, 2, 3], "when": ["2020-01-01", "", "2020-01-09"], "y": [0.5, 1, 2]})
    roles = [
        prepare(table, time="when", **options).roles["when"] for options in ({}, {"drop": "when"}, {"features": "x"})
    ]
    assert roles == ["date", "time", "time"]
    assert prepare(table, time="when").notes[-1] == "Dropped 1 row of the table with no when."


@pytest.mark.parametrize(
    ("divide", "message"),
    [
        (lambda: split(dataset([0.5, 1.5]), 1.0, 0), "between 0 and 1"),
        (lambda: folds(timed([1, 1, 2, 3]), 3, 0), "3 values of when.*needs 4"),
        (lambda: timed(["soon", "later", "soon"]), "row 1, column 'when' holds 'soon', which is not a date"),
        (lambda: split(dataset([0.5]), 0.2, 0), "1 row, too few"),
        (lambda: split(dataset([0.5, 1.5], [7, 7]), 0.2, 0), "1 group, too few"),
        (lambda: split(dataset([0.5, 1.5]), 0.2, -1), "seed"),
        (lambda: folds(dataset([0.5, 1.5]), 1, 0), "2 folds or more"),
        (lambda: folds(dataset([0.5, 1.5]), 3, 0), "at least 3 rows"),
        (lambda: folds(dataset([0.5, 1.5, 2.5], [1, 1, 2]), 3, 0), "at least 3 groups"),
    ],
)
def test_impossible_splits_are_refused(divide, message):
    with pytest.raises(InputError, match=message):
        divide()
