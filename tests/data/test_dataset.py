import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxml.data import Features, Role, prepare, read_table
from jaxml.errors import InputError

M = 60
X, Y = np.arange(M) * 0.5, np.arange(M) * 1.25


def cycle(*values):
    return [values[i % len(values)] for i in range(M)]


def prepared(options=None, **columns):
    return prepare(read_table({"x": X, **columns, "y": columns.pop("y", Y)}), **{"target": "y", **(options or {})})


@pytest.mark.parametrize(
    ("name", "column", "role"),
    [
        ("age", range(M), "number"),
        ("origin", cycle(1, 2, 3), "number"),
        ("paid", range(M), "number"),
        ("index", cycle(98, 104, 230), "number"),
        ("time", 1.7e12 + np.arange(M), "number"),
        ("price", [f"${1000 + i:,}" for i in range(M)], "number"),
        ("power", cycle("130", "?", "n/a", "95.5"), "number"),
        ("smoker", cycle("Yes", "no", "", "YES"), "yes/no"),
        ("member", cycle("x", "", ""), "yes/no"),
        ("member", cycle(1, None), "yes/no"),
        ("kids", cycle("0", "1", "2", "3+"), "category"),
        ("persons", cycle("2", "4", "more"), "category"),
        ("sex", cycle("F", "M"), "category"),
        ("term", cycle("36 months", "60 months"), "category"),
        ("cylinders", cycle("four", "six", "eight", "four", "six", "12"), "category"),
        ("month", cycle("Jan", "Feb", "May"), "category"),
        ("store_id", cycle(11, 25, 31), "category"),
        ("PassengerId", range(M), "left out: identifier"),
        ("customer_id", np.arange(M) // 2, "left out: identifier"),
        ("Unnamed: 0", range(M), "left out: identifier"),
        ("key", [f"C-{i}" for i in range(M)], "left out: identifier"),
        ("ticket", [f"PC {i}" if i % 4 == 0 else str(17000 + i) for i in range(M)], "left out: identifier"),
        ("review", [f"it was fine, day {i}" for i in range(M)], "left out: free text"),
        ("sold", cycle("2020-01-05", "2020-02-06 10:00"), "left out: date"),
        ("sold", cycle("5/1/2020", "12/31/21"), "left out: date"),
        ("sold", cycle("5 Jan 2020", "March 3, 2021"), "left out: date"),
        ("sale_date", cycle(20200105, 20211231), "left out: date"),
        ("remark", cycle("checked"), "left out: one value"),
        ("spare", cycle(None), "left out: empty"),
    ],
)
def test_default_roles(name, column, role):
    assert prepared(**{name: column}).roles[name] == role


def test_a_small_table_keeps_its_categories_and_loses_its_names():
    table = read_table({"who": list("abcde"), "town": ["York", "Bath", "York", "Hull", "Bath"], "y": Y[:5]})
    assert prepare(table).columns == ("town",)


@pytest.mark.parametrize(
    "column",
    [
        ["zero", *cycle("0", "1", "2")[1:]],
        [str(i) if i % 3 == 0 else "unknown" for i in range(M)],
        cycle("1.5", "2", "<1"),
    ],
)
def test_numbers_with_a_stray_word_are_a_category_only_when_asked(column):
    with pytest.raises(InputError, match=r"row \d, column 'kids' holds"):
        prepared(kids=column)
    assert prepared({"categorical": ["kids"]}, kids=column).roles["kids"] == "category"
    assert prepared({"drop": ["kids"]}, kids=column).columns == ("x",)


def test_listed_features_are_used_in_their_order_whatever_they_look_like():
    assert prepared({"features": ["ID", "X"]}, id=range(M), other=Y).columns == ("id", "x")


@pytest.mark.parametrize(
    ("y", "options", "classes"),
    [
        (cycle(2, 1), {}, (1, 2)),
        (cycle(1.0, -1.0), {}, (-1, 1)),
        (np.uint8(cycle(*range(10, 0, -1))), {}, tuple(range(1, 11))),
        (cycle("yes", "no"), {}, ("no", "yes")),
        (cycle("yes", "no"), {"positive": False}, ("yes", "no")),
        (cycle("sick", "well"), {"positive": "Sick"}, ("well", "sick")),
        (cycle(1, 2), {"positive": "1"}, (2, 1)),
        (cycle(0.5, 1.5), {"task": "classification"}, (0.5, 1.5)),
        (cycle(100, 20, 3), {"categorical": ["y"]}, (3, 20, 100)),
    ],
)
def test_labels_are_encoded_and_can_be_given_back(y, options, classes):
    data = prepared(options, y=y)
    assert json.dumps(data.classes) == json.dumps(classes)
    assert data.y.dtype == np.float64
    assert [data.classes[int(number)] for number in data.y] == list(y)


@pytest.mark.parametrize(
    ("y", "options"), [(Y, {}), (range(M), {}), (cycle(100, 250, 900), {}), (cycle(0, 1), {"task": "regression"})]
)
def test_amounts_are_a_regression(y, options):
    data = prepared(options, y=y)
    assert data.classes is None
    assert_array_equal(data.y, y)


def test_rows_without_a_target_or_weight_are_dropped_and_counted():
    data = prepared({"weight": "w"}, w=cycle(1, 2, 0), y=[None, "?", *Y[2:]])
    assert len(data) == len(data.table) == len(data.weights) == 38
    assert data.notes == ["Dropped 2 rows of the table with no y.", "Dropped 20 rows of the table with weight 0."]


def test_missing_features_are_counted_or_dropped():
    columns = {"a": cycle(1.5, None, 2.5), "b": ["NA", *cycle("u", "v")[1:]]}
    filled, kept = prepared(**columns).notes
    assert filled.endswith("average: 20 in a.") and kept.endswith("a level of their own: 1 in b.")
    assert len(prepared({"missing": "drop"}, **columns)) == 39


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({"target": "prise"}, {"price": Y}, "Did you mean 'price'"),
        ({"drop": ["y"]}, {}, "both target and dropped"),
        ({"features": ["x", "y"]}, {}, "both target and a feature"),
        ({"drop": ["x"]}, {}, "no column to predict y from"),
        ({"weight": "x", "group": "x"}, {}, "both weight and group"),
        ({"time": "x", "group": "g"}, {"g": Y}, "Keep one"),
        ({"target": []}, {}, "empty list"),
        ({"target": ["y", "z"], "task": "classification"}, {"z": Y}, "one target"),
        ({"missing": "zero"}, {}, "fill, drop"),
        ({"weight": "w"}, {"w": cycle(1, -1)}, "row 2, column 'w' is missing or negative"),
        ({"group": "g"}, {"g": cycle("a", "")}, "row 2, column 'g' is empty"),
        ({"positive": "maybe"}, {"y": cycle("yes", "no")}, "no row has that"),
        ({"positive": 1}, {"y": cycle(1, 2, 3)}, "for two classes"),
        ({"task": "classification"}, {}, "too many for classes"),
        ({"task": "regression"}, {"y": cycle("a", "b")}, "row 1, column 'y' holds 'a'"),
        ({}, {"y": [*Y[1:], "high"]}, "row 60, column 'y' holds 'high'"),
        ({}, {"y": cycle("yes")}, "two classes or more"),
        ({}, {"y": cycle(None)}, "none is left"),
    ],
)
def test_what_cannot_be_learned_is_refused(options, columns, message):
    with pytest.raises(InputError, match=message):
        prepared(options, **columns)


def test_a_named_last_column_is_not_taken_for_the_target():
    with pytest.raises(InputError, match="--target 'price'"):
        prepare(read_table({"size": X, "price": Y}))


def test_another_file_is_read_like_the_training_data(write):
    table = read_table({"x": X, "code": cycle("007", "7"), "y": cycle("cat", "dog", "eel")}, text=["code"])
    data = prepare(table, categorical=["code"])
    features = Features.fit(data, standardize=False)
    for text in ["Y,Code,X\neel,7,1\n,7,2\nDog,007,3\n", "1,7,eel\n3,007,dog\n"]:
        other = data.like(write(text))
        assert (other.classes, other.y.tolist()) == (data.classes, [2, 1])
        assert_array_equal(features.transform(other.table), [[1, 1], [3, 0]])
    with pytest.raises(InputError, match=r"line 2, column 'y' holds 'fox'.*cat, dog, eel"):
        data.like(write("x,code,y\n1,7,fox\n"))


def test_roles_are_data_that_no_name_can_confuse():
    data = prepared(**{"tired: so, sleepy": [f"C-{i}" for i in range(M)]})
    assert data.column_roles["tired: so, sleepy"] is Role.IDENTIFIER
    assert "Left out tired: so, sleepy (identifier)." in data.notes[0]


def test_an_identifier_that_comes_again_is_a_category():
    table = read_table({"store_id": np.arange(900) // 3, "y": np.arange(900) / 2})
    assert prepare(table).roles["store_id"] == "category"


def test_several_targets_make_a_matrix(write):
    data = prepare(read_table({"x": X, "u": cycle(0, 1), "v": [None, *Y[1:]]}), target=["V", "u"])
    assert (data.targets, data.target, data.classes, data.columns) == (("v", "u"), "v, u", None, ("x",))
    assert_array_equal(data.take(slice(2)).y, [[1.25, 1], [2.5, 0]])
    assert_array_equal(data.like(write("u,v,x\n1,2,3\n")).y, [[2, 1]])
    features = Features.from_dict(Features.fit(data, standardize=False).to_dict())
    assert (features.targets, features.transform([[7]]).tolist()) == (("v", "u"), [[7]])
    assert prepared({"target": ["y"]}).y.shape == (M,)
