import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import PolynomialFeatures

from jaxml.data import Features, Scaling, polynomial, prepare, read_table, standardize
from jaxml.errors import InputError


def houses(rows=90, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "size": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(100, 20, rows)),
            "town": rng.choice(["York", "Bath", "Hull", ""], rows, p=[0.4, 0.3, 0.25, 0.05]),
            "garden": rng.choice(["yes", "no"], rows),
            "y": rng.normal(size=rows),
        }
    )


def fit(source, degree=1, standardize=True, **options):
    return Features.fit(prepare(read_table(source), **options), degree=degree, standardize=standardize)


@pytest.mark.parametrize(("columns", "degree"), [(1, 8), (2, 6), (4, 3)])
def test_monomials_come_in_the_courses_order(columns, degree):
    X = np.random.default_rng(0).normal(size=(30, columns))
    expected = PolynomialFeatures(degree, include_bias=False).fit([[0] * columns])
    features = Features.from_array(X, degree=degree, standardize=False)
    assert_allclose(polynomial(X, degree), expected.transform(X), rtol=1e-14)
    assert_array_equal(features.transform(X), polynomial(X, degree))
    assert [name.replace("*", " ") for name in features.names] == list(expected.get_feature_names_out(features.columns))


def test_exercise_5_gives_the_published_test_error(course_file):
    path = course_file("ex5data1.mat")
    data = prepare(read_table(path))
    test = data.like(read_table(path, variables=("Xtest", "ytest")))
    features = Features.fit(data, degree=8)
    X = features.transform(data.table)
    slopes = np.linalg.solve(X.T @ X + 3 * np.eye(8), X.T @ data.y)
    error = data.y.mean() + features.transform(test.table) @ slopes - test.y
    assert np.mean(error**2) / 2 == pytest.approx(3.859888105115117, rel=1e-10)


def test_a_large_table_is_scaled_as_numpy_scales_it():
    X = np.random.default_rng(0).normal(5, 3, (150_001, 20))
    X[:, 0] += np.arange(len(X))
    rows = np.arange(0, len(X), 4)
    data = prepare(read_table(X))
    Z = Features.fit(data.take(np.delete(np.arange(len(X)), rows))).transform(data.table)
    kept = np.delete(X, rows, axis=0)[:, :-1]
    assert Z.flags.c_contiguous
    assert_allclose(Z, (X[:, :-1] - kept.mean(axis=0)) / kept.std(axis=0, ddof=1), atol=1e-11)


def test_categories_are_coded_as_pandas_codes_them():
    frame = houses().query("town != ''")
    features = fit(frame, standardize=False, features=["town"])
    expected = pd.get_dummies(frame[["town"]], drop_first=True, prefix_sep="=")
    assert features.names == tuple(expected)
    assert_array_equal(features.transform(frame), expected)


def test_products_that_say_nothing_new_are_left_out():
    frame = houses(400).query("town != ''").assign(floor=lambda frame: 1 + frame.id % 2)
    features = fit(frame, degree=3, target="y")
    X = features.transform(frame)
    assert np.linalg.matrix_rank(np.c_[np.ones(len(X)), X]) == len(features.names) + 1
    assert len(features.names) == 3 + 4 * 3 + 5 * 2 + 2  # by the number of 0/1 factors: none, one, two, three


def test_rare_levels_are_pooled_and_unseen_ones_join_them():
    features = fit({"c": ["a", "b"] * 200 + ["r1", "r2", "r3"], "y": np.arange(403) / 2}, standardize=False)
    new = {"c": ["A", "b", "r2", "never", None]}
    assert features.names == ("c=b", "c=(other)")
    assert_allclose(features.transform(new), [[0, 0], [1, 0], [0, 1], [0, 1], [200 / 403, 3 / 403]])
    filled, unseen = features.surprises(new)
    assert "filled 1 missing cell" in filled
    assert "1 cell with a level unseen in training ('never')" in unseen


def test_without_a_pool_an_unseen_level_is_average_and_not_the_reference():
    assert_allclose(fit(houses(), features=["town"]).transform({"town": "Oslo"}), [[0, 0, 0]], atol=1e-15)


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (["Lunch", "Dinner", "Dinner", " dinner.", "Lunch"], ("c=Lunch",)),
        (["AA", "Aa", "aa"], ("c=Aa", "c=aa")),
        (["EU", "NA", "AS"], ("c=EU", "c=NA")),
        (["Brick", "None", "NA"], ("c=None", "c=(missing)")),
        ([10, 9, 100], ("c=10", "c=100")),
    ],
)
def test_which_spellings_are_one_level(column, names):
    assert fit({"c": column, "y": np.arange(len(column)) / 2}, categorical=["c"]).names == names


@pytest.mark.parametrize("column", [[14.62] * 1000, [0.1 + 0.2, 0.3] * 500, [np.nan] * 1000])
def test_a_column_that_only_held_out_rows_vary_has_no_effect(column):
    data = prepare(read_table({"a": np.arange(1001), "c": [*column, 5e6], "y": np.arange(1001) / 2}))
    features = Features.fit(data.take(slice(1000)))
    assert features.constant == ("c",)
    assert not features.transform(data.table)[:, 1].any()
    assert features.original_units([1.0, 1.0, 1.0])[2] == 0


def test_a_category_that_only_held_out_rows_fill_gives_no_feature():
    data = prepare(read_table({"a": range(8), "c": [""] * 4 + ["u", "v"] * 2, "y": np.arange(8) / 2}))
    assert Features.fit(data.take(slice(4)), degree=2).transform(data.table).shape == (8, 2)


def test_timestamps_and_cubes_of_integers_keep_their_digits():
    assert_array_equal(standardize(1_700_000_000_000 + np.arange(3)[:, None])[0].ravel(), [-1, 0, 1])
    assert polynomial(np.int32([[2104]]), 3)[0, 2] == 2104**3


def test_a_held_out_row_changes_nothing_that_is_fitted():
    def fitted(frame):
        return Features.fit(prepare(read_table(frame)).take(slice(80)), degree=2).to_dict()

    changed = houses()
    changed.loc[85, ["size", "town"]] = 1e9, "Oslo"
    assert fitted(changed) == fitted(houses())


@given(st.integers(0, 1000), st.integers(1, 3))
def test_a_weight_is_a_number_of_copies(seed, degree):
    frame, weights = houses(seed=seed), np.random.default_rng(seed).integers(0, 4, 90)
    weighted, repeated = (
        fit(frame.assign(w=weights), degree, weight="w", target="y"),
        fit(frame.loc[frame.index.repeat(weights)], degree),
    )
    assert weighted.names == repeated.names
    assert_allclose(weighted.transform(frame), repeated.transform(frame), atol=1e-10)


def test_scaling_an_array_with_weights():
    X, weights = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) % 3
    copies = X.repeat(weights, axis=0)
    expected = [copies.mean(axis=0), copies.std(axis=0, ddof=1)]
    assert_allclose(Scaling.fit(X, weights), expected, rtol=1e-13)
    assert_allclose(Features.from_array(X, weights=weights).scaling, expected, rtol=1e-13)
    assert_allclose(Scaling.fit(X, weights / weights.sum()).std, copies.std(axis=0), rtol=1e-13)


def test_a_row_alone_gives_what_it_gives_in_a_batch(write):
    frame = houses(30)
    features = fit(frame, degree=2)
    batch = features.transform(frame)
    for i in range(len(frame)):
        row = frame.iloc[[i]]
        files = [row.to_csv(index=False), row.drop(columns="y").to_csv(index=False, header=False)]
        for source in [
            frame.iloc[i],
            row.to_dict("records"),
            *(write(text, f"{n}.csv") for n, text in enumerate(files)),
        ]:
            assert_array_equal(features.transform(source), batch[[i]])


def test_columns_are_matched_by_name():
    frame = houses()
    features = fit(frame)
    other = frame[["garden", "town", "size"]].rename(columns=lambda name: f" {name.upper()} ").assign(extra="?!")
    assert_array_equal(features.transform(other), features.transform(frame))
    with pytest.raises(InputError, match="no column 'size'"):
        features.transform(frame.drop(columns="size"))


def test_columns_without_names_are_matched_by_position(write):
    features = fit({"y": [1.5, 2.5], "a": [1, 2], "b": [3, 4]}, standardize=False, target="y")
    for source in [[[7, 8]], [[0, 7, 8]], read_table(write("7,8\n")), write("7 8\n", "row.txt")]:
        assert_array_equal(features.transform(source), [[7, 8]])
    assert_array_equal(features.transform(write("7,\n")), [[7, 3.5]])
    with pytest.raises(InputError, match=r"1 column and no header, but 3 \(y, a, b\) or 2 \(a, b\)"):
        features.transform([[7]])


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize(
    ("text", "values"),
    [("3.5\n7\n", [3.5, 7]), ("a\n3,5\n7,25\n", [3.5, 7.25]), ('a\n""\n7\n?\n', [1.5, 7, 1.5]), ("A\n7", [7])],
)
def test_a_file_of_one_column_gives_one_row_for_each(write, text, values):
    features = fit({"a": [1, 2], "y": [1.5, 2.5]}, standardize=False)
    assert features.transform(write(text)).ravel().tolist() == values


@pytest.mark.parametrize(("cell", "message"), [("big", "row 2, column 'size' holds 'big'"), (np.inf, "row 2: size is")])
def test_a_bad_cell_in_new_rows_is_named(cell, message):
    with pytest.raises(InputError, match=message):
        fit(houses(), features=["size"]).transform({"size": [1, cell]})


def test_a_degree_5_polynomial_comes_back_to_8_digits():
    x = np.arange(21.0)[:, None]
    features = Features.from_array(x, degree=5)
    y = 1 + polynomial(x, 5).sum(axis=1)
    theta = np.r_[y.mean(), np.linalg.lstsq(features.transform(x), y - y.mean())[0]]
    assert_allclose(features.original_units([theta, 2 * theta]), [[1] * 6, [2] * 6], rtol=1e-8)


@pytest.mark.parametrize(
    ("shape", "degree", "message"),
    [
        ((5, 64), 12, f"{math.comb(76, 12) - 1:,} features.*Lower `degree`"),
        ((5, 1), 10**9, "from 1 to 100"),
        ((5, 1), 0, "from 1 to 100"),
        ((1_000_000, 3), 80, "GB.*Lower `degree`"),
    ],
)
def test_an_impossible_matrix_is_refused(shape, degree, message):
    X = np.random.default_rng(0).random(shape)
    for build in (polynomial, Features.from_array):
        with pytest.raises(InputError, match=message):
            build(X, degree=degree)


def test_powers_past_float64_are_refused():
    for build in (polynomial, Features.from_array):
        with pytest.raises(InputError, match="too large for float64"):
            build([[1e200], [2e200], [3e200]], degree=2)


def test_names_never_collide():
    features = fit({"intercept": [1, 2, 4], "a": [1, 2, 3], "a^2": [0, 1, 1], "y": [0.5, 1, 2]}, degree=2)
    assert len({"intercept", *features.names}) == len(features.names) + 1


@pytest.mark.parametrize("standardized", [True, False])
def test_stored_features_come_back_exactly(standardized):
    features = fit(houses(), 2, standardized)
    loaded = Features.from_dict(json.loads(json.dumps(features.to_dict(), allow_nan=False)))
    assert (loaded.names, loaded.standardized) == (features.names, standardized)
    assert_array_equal(loaded.transform(houses(seed=1)), features.transform(houses(seed=1)))


@pytest.mark.parametrize("junk", [{}, [[]], [math.nan], -1.5])
def test_damage_to_any_stored_value_is_refused(junk):
    good = fit(houses()).to_dict()
    needed = ("inputs", "degree", "mean", "std", "order", "target")
    damaged = [junk, *({k: good[k] for k in good if k != key} for key in needed)]
    damaged += [{**good, key: junk} for key in good if (key, junk) != ("conventions", {})]
    damaged += [
        {**good, "inputs": [{**good["inputs"][0], key: junk}, *good["inputs"][1:]]} for key in good["inputs"][0]
    ]
    for stored in damaged:
        with pytest.raises(InputError, match="damaged"):
            Features.from_dict(stored)


@pytest.mark.parametrize("case", range(3))
def test_features_saved_in_format_1_give_the_matrix_that_they_gave(sample, case):
    """Version 0.1.0 wrote the file: features, rows with missing cells and pooled and unseen levels, and their X."""
    saved = json.loads(sample("format_1.json").read_text())[case]
    features = Features.from_dict(saved["features"])
    for loaded in (features, Features.from_dict(features.to_dict())):
        assert list(loaded.names) == saved["names"]
        assert_array_equal(loaded.transform(saved["rows"]), saved["X"])


def test_a_missing_cell_in_a_category_is_a_level(sample, least_squares):
    _, predict = least_squares(sample("na_level.csv"), target="price")
    assert predict(sample("na_level_new.csv")) == pytest.approx([160], abs=1)
    assert predict({"area": 80, "garage": ""}) == pytest.approx([160], abs=1)


@pytest.mark.parametrize("mark", ["x", "Yes", 1])
def test_a_column_of_one_mark_or_a_blank_is_a_yes_or_no(least_squares, mark):
    coefficients, predict = least_squares({"member": [mark, None, None] * 5, "y": [7.5, 2.5, 2.5] * 5}, missing="drop")
    assert coefficients == pytest.approx({"intercept": 2.5, "member": 5})
    assert predict({"member": [None, mark, "no"]}) == pytest.approx([2.5, 7.5, 2.5])


def test_every_shop_of_a_panel_has_its_own_level(sample, least_squares):
    table = read_table(sample("panel.csv"))
    for rows, most in ((np.arange(630), 1), (np.flatnonzero(np.arange(630) % 7 > 1), 1.6)):  # the second has lone rows
        _, predict = least_squares(table.take(rows), target="sales")
        assert np.std(predict(table) - table.numbers("sales")) < most


def test_an_open_ended_count_is_a_category(sample, least_squares):
    coefficients, _ = least_squares(sample("threeplus.csv"), target="spend")
    assert (coefficients["income"], coefficients["kids=3+"]) == pytest.approx((2, 15), abs=0.01)


def test_a_gap_in_numbers_has_a_feature_only_if_it_tells_of_the_target(least_squares):
    rng = np.random.default_rng(0)
    x, gaps, noise = rng.normal(size=300), rng.random(300) < 0.2, rng.normal(0, 0.01, 300)
    columns = {"x": np.where(gaps, np.nan, x)}
    assert list(least_squares(columns | {"y": x + noise})[0]) == ["intercept", "x"]
    coefficients, predict = least_squares(columns | {"y": np.where(gaps, 9, x) + noise})
    assert list(coefficients) == ["intercept", "x", "x=(missing)"]
    assert predict({"x": [None, 2]}) == pytest.approx([9, 2], abs=0.01)


def test_rare_levels_are_centred_but_not_divided():
    frame = pd.DataFrame({"c": ["a", "b"] * 49 + ["c", "c"], "y": np.arange(100) / 2})
    X = fit(frame).transform(frame)
    assert_allclose([X[:, 0].std(ddof=1), np.ptp(X[:, 1]), X[:, 1].mean()], [1, 1, 0], atol=1e-15)


@pytest.mark.parametrize(
    ("x", "name", "shift"),
    [([0.5, 2, 30, 400], "log(x)", 0), ([0, 2, 30, 400], "log(x+1)", 1), ([0, 0.02, 0.03, 0.4], "log(x+0.01)", 0.01)],
)
def test_a_skewed_column_is_replaced_by_its_logarithm(least_squares, x, name, shift):
    y = 1 + 3 * np.log(np.add(x, shift))
    coefficients, predict = least_squares({"x": x, "y": y}, log=["X"])
    assert coefficients == pytest.approx({"intercept": 1, name: 3})
    assert predict({"x": [7, None]}) == pytest.approx([1 + 3 * np.log(7 + shift), y.mean()])


def test_a_zero_that_is_held_out_has_a_logarithm_too():
    data = prepare(read_table({"x": [1, 2, 3, 0], "y": [0.5, 1, 2, 3]}))
    features = Features.fit(data.take(slice(3)), log=["x"], standardize=False)
    assert_allclose(features.transform(data.table).ravel(), np.log1p([1, 2, 3, 0]))


def test_what_has_no_logarithm_is_named(least_squares):
    columns = {"x": [1, 2, 4], "debt": [1, -2, 3], "town": ["a", "b", "a"], "y": [0.5, 1, 2]}
    with pytest.raises(InputError, match=r"row 2, column 'debt' is -2, which has no logarithm.*features\.log"):
        least_squares(columns, log=["debt"])
    with pytest.raises(InputError, match="role of 'town' is 'category'"):
        least_squares(columns, log=["town"])
    with pytest.raises(InputError, match=r"row 1, column 'x' is 0.*training data has no zeros"):
        least_squares(columns, log=["x"], features=["x"])[1]({"x": 0})
