import gzip
import io
import json
import pickle
import time
import zipfile

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from jaxml.data import Features, limits, prepare, read_table
from jaxml.errors import InputError


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def cells_of(table, name):
    return [table.text(name).values[code] for code in table.text(name).codes]


@pytest.mark.parametrize(
    "name", ["nominal.arff", "small.csv.gz", "small.json", "small.jsonl", "comma_text.xlsx", "dots.csv"]
)
def test_each_format_gives_the_slope_that_its_rows_were_made_with(sample, least_squares, name):
    assert list(least_squares(sample(name))[0].values())[1] == pytest.approx(2, abs=0.05)


def test_libsvm_is_known_by_its_name_or_its_lines(sample, write, least_squares):
    for path in (sample("dense.libsvm"), write(sample("dense.libsvm").read_bytes(), "a9a")):
        coefficients, predict = least_squares(path)
        assert coefficients == pytest.approx({"intercept": 0.5, "x1": 3, "x2": 1})
    assert predict(write("0 1:2\n", "new.libsvm")) == pytest.approx([6.5])


@pytest.mark.parametrize("zero_based", [True, False])
def test_a_feature_that_a_libsvm_line_leaves_out_is_zero(tmp_path, zero_based):
    X = np.array([[1.5, 0, 2], [0, 0, 3], [0, 4, 0]])
    dump_svmlight_file(X, [1, -1, 1], str(tmp_path / "t.svm"), zero_based=zero_based)
    table = read_table(tmp_path / "t.svm")
    assert_array_equal(np.column_stack([table.numbers(name) for name in table.names]), np.c_[X, [1, -1, 1]])


def test_a_nominal_attribute_is_a_category_even_if_it_is_a_number(write):
    text = "% about\n@relation r\n@attribute a {1,2,3}\n@attribute b real\n@attribute c {0,1}\n"
    text += "@data\n1,?,0\n?,2,1\n3,4,1\n2,1,0\n1,1,0\n"
    data = prepare(read_table(write(text, "t.txt")))
    assert (data.roles, data.classes) == ({"a": "category", "b": "number", "c": "target"}, (0, 1))


def test_an_npy_file_is_a_table_with_no_header(tmp_path):
    np.save(tmp_path / "t.npy", np.arange(6).reshape(3, 2))
    table = read_table(tmp_path / "t.npy")
    assert (table.names, table.numbers("y").tolist()) == (("x1", "y"), [1, 3, 5])


def test_json_records_may_be_wrapped_nested_and_incomplete(write):
    rows = [{"house": {"size": 1.5, "town": "Köln"}, "y": 1}, {"house": {"town": "Bath"}, "y": "2"}]
    table = read_table(write(json.dumps({"count": 2, "results": rows}, indent=2), "t.json"))
    assert table.names == ("house.size", "house.town", "y")
    assert_array_equal([table.numbers("house.size"), table.numbers("y")], [[1.5, np.nan], [1, 2]])


def test_a_zip_of_one_table_may_have_papers_beside_it(write):
    members = {"set/": "", "set/README.txt": "Hello", "__MACOSX/set/._t.csv": "\0", "set/t.csv": "a,y\n1,2\n"}
    assert read_table(write(zipped(members), "t.zip")).numbers("y") == [2]
    with pytest.raises(InputError, match=r"holds 2 files \(train.csv, test.csv\)"):
        read_table(write(zipped({"train.csv": "1,2", "test.csv": "3,4"}), "t.zip"))


def test_a_compressed_bomb_is_refused_quickly(write):
    member, start = gzip.compress(b"0,0\n" * 2**22), time.process_time()
    path = write(member * 64, "t.csv.gz")  # a megabyte that would unpack to a gigabyte
    with pytest.raises(InputError, match="unpacks to over 100 times its size"):
        read_table(path)
    assert time.process_time() - start < 5


def test_what_would_not_fit_in_memory_is_refused_before_it_is_read(tmp_path, write, monkeypatch):
    with pytest.raises(InputError, match=r"more than the memory.*sparse X"):
        read_table(write("1 1:1 2000000000:1\n", "t.libsvm"))
    monkeypatch.setattr(limits, "_fits", lambda size: size < 10_000)
    np.savez_compressed(tmp_path / "t.npz", X=np.zeros((1000, 2)))
    for path in (tmp_path / "t.npz", write(zipped({"sheet.xml": " " * 20_000}), "t.xlsx")):
        with pytest.raises(InputError, match="more than the memory"):
            read_table(path)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (pickle.dumps([1, 2]), "t.pkl", "is a .pkl file"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0\0\x08\x08\0\x04\0\x10\0" * 9, "t.h5", "is a .h5 file"),
        (b"%PDF-1.4\n1 0 obj\n", "t.csv", "is a .pdf file"),
        ("<!DOCTYPE html>\n<html><body>Sign in, please</body></html>", "t.csv", "is a .html file"),
        (zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}), "t.csv", "end its name with .xlsx"),
        (gzip.compress(b"a,y\n" + b"1,2\n" * 99)[:-9], "t.csv.gz", "cannot be read as a .gz file"),
        ('{"a": 1}\n{"a": }\n', "t.jsonl", "line 2"),
    ],
    ids=range(7),
)
def test_a_format_that_cannot_be_read_is_named(write, content, name, message):
    with pytest.raises(InputError, match=message):
        read_table(write(content, name))


def test_a_merged_cell_counts_in_each_of_its_rows(sample, least_squares):
    coefficients, _ = least_squares(sample("merged.xlsx"), target="growth")
    assert (coefficients["site=Marsh"], coefficients["site=Plain"]) == pytest.approx((50, 100), abs=0.2)


def test_a_merged_title_stays_a_title_and_numbers_may_be_text_among_numbers(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Plots"], ["a", "b", "y"], [1.25, None, "2,5"], ["3,5", 4, 6]]:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("A3:B3")
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert [table.numbers(name).tolist() for name in "aby"] == [[1.25, 3.5], [1.25, 4], [2.5, 6]]


@pytest.mark.parametrize(("name", "target", "size"), [("cp1251.csv", "цена", "площадь"), ("sjis.csv", "価格", "面積")])
def test_names_in_other_scripts_are_read(sample, least_squares, name, target, size):
    assert least_squares(sample(name), target=target)[0][size] == pytest.approx(2, abs=0.01)


def test_a_level_is_the_same_in_any_encoding(sample, least_squares):
    _, predict = least_squares(sample("cp1251_cells.csv"), target="price")
    assert predict(sample("cp1251_new_utf8.csv")) == pytest.approx([260, 160])


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("cp1252", ["£5", "20°C"]),
        ("cp1252", ["não", "sim", "Gießen"]),
        ("cp1251", ["да", "нет"]),
        ("gb18030", ["北京", "上海", "广州"]),
        ("cp949", ["서울", "부산"]),
        ("big5", ["台北", "高雄", "臺中"]),
        ("utf-8", ["é", "Łódź", "−1"]),
        ("utf-16", ["東京", "Köln"]),
    ],
)
def test_usual_encodings_are_found(write, encoding, cells):
    table = read_table(
        write(("c,y\n" + "".join(f"{cell},{i}\n" for i, cell in enumerate(cells * 10))).encode(encoding))
    )
    assert cells_of(table, "c") == cells * 10
    assert len(table.notes) == (not encoding.startswith("utf"))


@pytest.mark.usefixtures("either_reader")
def test_a_stated_encoding_carries_to_later_files(write):
    text = "town,y\nŁódź,1.5\nKraków,2\nŁódź,1\nKraków,3\n"
    path = write(text.encode("cp1250"))
    data = prepare(read_table(path, encoding="cp1250"))
    features = Features.from_dict(Features.fit(data, standardize=False).to_dict())
    assert (features.names, data.table.notes) == (("town=Łódź",), ())
    later = [data.like(path).table, data.like(write(text, "utf8.csv")).table, features.read(path)]
    for table in [*later, features.read(write(text.encode("iso8859-2"), "iso.csv"), encoding="latin2")]:
        assert features.transform(table).ravel().tolist() == [1, 0, 1, 0]
    for encoding in ("utf-8", "klingon"):
        with pytest.raises(InputError, match=f"cannot be read as {encoding}.*data.encoding"):
            read_table(path, encoding=encoding)
