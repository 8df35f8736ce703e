import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from sklearn import datasets

from jaxml.data import BUILT_IN, Features, MissingDataError, prepare, read_arrays, read_table
from jaxml.errors import InputError

COLUMNS = {
    "size": [1.5, None, 3.0, 4.5, 2.0, 4.0],
    "rooms": [1, 2, None, 4, 2, 1],
    "town": ["a", "b", None, "b", "a", "a"],
    "garden": [True, False, True, None, True, False],
    "sold": [True, False, False, True, True, False],
}
EXPECTED = [[1.5, 1, 0, 0, 1], [3, 2, 1, 0, 0], [3, 2, 0, 1, 1], [4.5, 4, 1, 0, 0.6], [2, 2, 0, 0, 1], [4, 1, 0, 0, 0]]


def saved(path, method, **options):
    getattr(pd.DataFrame(COLUMNS), method)(path, **options)
    return path


SOURCES = {
    "dict": lambda _: COLUMNS,
    "records": lambda _: pl.DataFrame(COLUMNS).to_dicts(),
    "pandas": lambda _: pd.DataFrame(COLUMNS),
    "nullable pandas": lambda _: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas as a dict": lambda _: pd.DataFrame(COLUMNS).to_dict(),
    "polars": lambda _: pl.DataFrame(COLUMNS),
    "arrow": lambda _: pa.table(COLUMNS),
    "csv": lambda folder: saved(folder / "t.CSV", "to_csv"),
    "parquet": lambda folder: saved(folder / "t.parquet", "to_parquet"),
    **{
        f"csv.{packed}": lambda folder, packed=packed: saved(folder / f"t.csv.{packed}", "to_csv")
        for packed in ("gz", "bz2", "xz", "zip")
    },
    **{
        f"json by {orient}": lambda folder, orient=orient: saved(folder / "t.json", "to_json", orient=orient)
        for orient in ("records", "columns", "split", "table", "index")
    },
    "json lines": lambda folder: saved(folder / "t.jsonl.gz", "to_json", orient="records", lines=True),
    "json named as text": lambda folder: saved(folder / "t.txt", "to_json", orient="records", lines=True),
    "parquet with no suffix": lambda folder: saved(folder / "t", "to_parquet"),
    "xlsx": lambda folder: saved(folder / "t.xlsx", "to_excel"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_features(tmp_path, kind):
    data = prepare(read_table(SOURCES[kind](tmp_path)), target="sold")
    features = Features.fit(data, standardize=False)
    assert features.names == ("size", "rooms", "town=b", "town=(missing)", "garden")
    assert_allclose(features.transform(data.table), EXPECTED, rtol=1e-15)
    assert_array_equal(data.y, COLUMNS["sold"])
    assert data.classes == (("False", "True") if kind.startswith(("csv", "xlsx")) else (False, True))


@pytest.mark.parametrize("as_file", [False, True])
def test_a_frames_own_types_decide_roles(tmp_path, as_file):
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["1", "2", "3+"] * 4),
            "when": pd.date_range("2020-01-01", periods=12),
            "household": [2**60 + i // 2 for i in range(12)],
            "y": np.arange(12) / 2,
        }
    )
    frame.to_parquet(tmp_path / "t.parquet")
    data = prepare(read_table(tmp_path / "t.parquet" if as_file else frame, text=["household"]), group="household")
    assert data.roles == {"grade": "category", "when": "left out: date", "household": "group", "y": "target"}
    assert len(set(data.groups)) == 6


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_sets_are_scikit_learns(name):
    frame, table = getattr(datasets, f"load_{name}")(as_frame=True).frame, read_table(name)
    assert table.names == tuple(frame.columns)
    assert_allclose(np.column_stack([table.numbers(name) for name in table.names]), frame, rtol=1e-12)
    data = prepare(table)
    assert data.columns == table.names[:-1]
    assert (data.classes is None) == (name == "diabetes")


@pytest.mark.parametrize("suffix", [".mat", ".npz"])
def test_variables_are_picked_from_a_file_of_arrays(tmp_path, suffix):
    arrays = {"X": np.eye(3), "y": np.uint8([[1], [2], [10]]), "Xval": np.ones((2, 3)), "yval": np.array([4.0, 5])}
    path = tmp_path / f"data{suffix}"
    savemat(path, arrays) if suffix == ".mat" else np.savez(path, **arrays)
    table, other = read_table(path), read_table(path, variables=("Xval", "yval"))
    assert table.names == other.names == ("x1", "x2", "x3", "y")
    assert (table.numbers("y").tolist(), other.numbers("y").tolist()) == ([1, 2, 10], [4, 5])
    assert set(read_arrays(path)) == set(arrays)
    with pytest.raises(InputError, match="no array 'Xtest'; it holds X, y, Xval, yval"):
        read_table(path, variables=("Xtest", "ytest"))
    with pytest.raises(InputError, match="X has 3 rows but yval"):
        read_table(path, variables=("X", "yval"))


def test_pickled_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="no objects"):
        read_arrays(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "suffix", [".mat", ".npz", ".xlsx", ".parquet", ".json", ".npy", ".arff", ".libsvm", ".gz", ".zip"]
)
def test_a_file_that_is_not_what_its_name_says_is_refused(write, suffix):
    with pytest.raises(InputError, match=f"bad{suffix}"):
        read_table(write("1,2\n", f"bad{suffix}"))


def test_a_sheet_is_found_behind_a_cover_and_its_rows_keep_their_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("data")
    for row in [[], [None, "Title"], [None, "a", "y"], [None, 1.25, 2], [None, 7, 3], [None, "soon", 4]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table.names == ("a", "y")
    assert "Read the sheet 'data', one of 2." in table.notes
    with pytest.raises(InputError, match="line 6, column 'a' holds 'soon'"):
        table.numbers("a")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([1, 2, 3], "shape"),
        ([[1, 2], [3]], "equal length"),
        ({"a": [1, 2], "y": [1]}, "'y' has shape"),
        ({}, "empty"),
        (np.ones((2, 2), complex), "complex"),
        (None, "Give a path"),
        (".", "cannot be read"),
    ],
)
def test_what_is_no_table_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_table(source)


def test_a_missing_file_lists_the_built_in_sets():
    with pytest.raises(MissingDataError, match="digits"):
        read_table("digit")


def test_names_must_fit_the_columns(write):
    assert read_table(np.eye(2), names=["u", "ok"]).names == ("u", "ok")
    assert read_table(write("ok,u\n1,2\n"), names=["u", "ok"]).numbers("u") == [2]
    with pytest.raises(InputError, match="2 columns and no header, but 3"):
        read_table(write("1,2\n"), names=["u", "v", "ok"])


def test_the_fingerprint_follows_the_contents(write):
    def of(text):
        return read_table(write(text)).fingerprint()

    assert (
        of("a,y\nu,1\nv,2\n") == of("a;y\r\nu;1.0\r\nv;2.0") == read_table({"a": ["u", "v"], "y": [1, 2]}).fingerprint()
    )
    assert len({of(text) for text in ["a,y\nu,1\nv,2", "b,y\nu,1\nv,2", "a,y\nu,1\nw,2", "a,y\nu,1\nv,3"]}) == 4


def test_taking_rows_copies_no_column_and_remembers_their_lines(write):
    table = read_table(write("a,y\n1,2\n\n3,4\n5,6\n"))
    assert table.take([0, 1, 2]) is table
    part = table.take([2, 1]).take([1])
    assert part.stored is table.stored
    assert (len(part), part.numbers("a").tolist(), part.place(0)) == (1, [3], "table.csv, line 4")


def test_fingerprints_are_those_that_saved_checkpoints_hold(sample, write):
    large = write("a,b,c,y\n" + "".join(f"{i / 8},k{i % 7},,{'NA' if i % 9 == 0 else i}\n" for i in range(20000)))
    sources = ["digits", "diabetes", sample("panel.csv"), sample("threeplus.csv"), large]
    known = ["eebee09d3d7f127e", "e4c287e761e4101f", "35a597ea32597871", "2f65ff22697f3fe0", "5365d3be8ba50bf3"]
    assert [read_table(source).fingerprint() for source in sources] == known
