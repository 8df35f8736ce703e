import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxml.data import Features, prepare, read_table
from jaxml.errors import InputError

AGES = list(range(18, 78))


def prepared(x, **options):
    return prepare(read_table({"x": x, "y": np.arange(len(x)) / 2}, **options))


def test_a_plain_code_is_missing_in_training_and_ever_after(sample, write, least_squares):
    assert least_squares(sample("sentinel.csv"))[0]["temp"] == pytest.approx(2, abs=0.02)
    data = prepare(read_table(sample("sentinel.csv")))
    features = Features.from_dict(json.loads(json.dumps(Features.fit(data).to_dict())))
    assert "Took -999 in temp (3 rows" in data.notes[1]
    assert features.transform({"Temp": -999}) == pytest.approx(0)
    assert np.isnan(data.like(write("temp,y\n-999.0,1\n")).table.numbers("temp")).all()


@pytest.mark.parametrize(
    ("others", "codes"),
    [
        (AGES, [999]),
        (AGES, [-99, -99]),
        (AGES, [-9999, 999, 999]),
        ([1, 2, 3, 4, 5] * 9, [99, 99]),
        ([-12.5, 3.2, 20.1], [-999.9]),
        ([0, 2500, 40000], [-999, -999]),
    ],
)
def test_plain_codes(others, codes):
    assert_array_equal(prepared(others + codes).table.numbers("x"), others + [np.nan] * len(codes))


@pytest.mark.parametrize(
    ("others", "codes"),
    [
        (AGES, [99] * 9),
        (AGES, [-1] * 3),
        ([0, 2174, 15024, 41310], [99999] * 2),
        ([9, 29, 49, 79] * 3, [999] * 2),
        (list(range(-5000, 5000, 70)), [-999] * 5),
    ],
)
def test_a_doubtful_code_is_kept_and_named(others, codes):
    data = prepared(others + codes)
    assert_array_equal(data.table.numbers("x"), others + codes)
    assert any(f"Used {codes[0]} in x" in note and "data.missing_values" in note for note in data.notes)


@pytest.mark.parametrize("x", [range(100), range(-999, 1000), [-1, 0, 1] * 9, [0, 999] * 9, [*range(20, 98, 3), 99]])
def test_an_ordinary_value_is_not_suspected(x):
    data = prepared(list(x))
    assert_array_equal(data.table.numbers("x"), x)
    assert not any("missing" in note for note in data.notes)


def test_a_code_in_the_target_drops_its_row():
    assert prepare(read_table({"x": [1, 2, 3, 4], "y": [1.5, -999, 2.5, 3.5]})).y.tolist() == [1.5, 2.5, 3.5]


def test_stating_the_marks_stops_the_guessing():
    data = prepared([*AGES, -999], missing_values=[""])
    assert data.table.numbers("x")[-1] == -999
    assert "Used -999 in x" in data.notes[1]


@pytest.mark.usefixtures("either_reader")
def test_stated_marks_apply_to_every_column_and_to_later_files(write):
    text = (
        "a;b;town;y\nunknown;unknown;York;1\n1,5;-7,0;Bath;2\n2,5;3;-7;3\n-7;4;York;4,5\n3;5;Unknown;-7\n1;1;Bath;6\n"
    )
    data = prepare(read_table(write(text), missing_values=[-7, "unknown"]))
    features = Features.from_dict(json.loads(json.dumps(Features.fit(data, standardize=False).to_dict())))
    assert_array_equal(data.table.numbers("b"), [np.nan, np.nan, 3, 4, 1])
    assert features.names == ("a", "b", "town=York", "town=(missing)")
    new = write("a,b,town,y\nunknown,-7,unknown,1\n", "new.csv")
    for table in (new, data.like(new).table, read_table(new)):
        assert features.transform(table)[0] == pytest.approx([5 / 3, 8 / 3, 0, 1])


def test_a_code_that_only_new_rows_have_is_remarked_on():
    (sentence,) = Features.fit(prepared(AGES)).surprises({"x": [-999, 99]})
    assert sentence.startswith("x: -999 is far from every training value")


def test_marks_are_numbers_or_text():
    with pytest.raises(InputError, match="lists numbers and text"):
        prepared(AGES, missing_values=[[1]])
