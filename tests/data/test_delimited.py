import csv
import io
import subprocess
import sys

import numpy as np
import pyarrow.csv
import pytest
from numpy.testing import assert_array_equal

from jaxml.data import arrow, delimited, prepare, read_table
from jaxml.errors import InputError

pytestmark = pytest.mark.usefixtures("either_reader")

ROWS = [(1000 + 7 * i, -0.5 + i % 9, ["Köln", "Orléans", "Leeds"][i % 3], i % 2) for i in range(150)]


def table_text(row="{},{},{},{}", header="size,age,town,y", end="\n"):
    return end.join([header, *(row.format(*values) for values in ROWS)]) + end


CLEAN = table_text()
GERMAN = table_text("{:,};{};{};{}", "size;age;town;y").translate(str.maketrans(".,", ",."))
SAVED = {
    "clean": CLEAN,
    "crlf": table_text(end="\r\n"),
    "cr": table_text(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas and thousands points": GERMAN,
    "thousands commas": table_text('"{:,}",{},{},{}'),
    "single spaces": CLEAN.replace(",", " "),
    "aligned": table_text("{:>6} {:>5} {:<8} {}", "  size   age town     y"),
    "spaces after commas": table_text('{}, {}, "{}" , {}', "size , age, town, y"),
    "all quoted": table_text('"{}","{}","{}","{}"', '"size","age","town","y"'),
    "title": "Houses sold,,,\n,,,\n" + CLEAN,
    "export details": "Year,2022,,\nMade by: me, today\n\n" + CLEAN,
    "comments": "# Source: here\n" + CLEAN + "# end\n",
    "group names": "house,house,place,\n" + CLEAN,
    "header as a comment": "# " + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n1007", "\n\n  \n1007").replace("\n1980", "\n,,,\n1980") + ",,,\n\n",
    "separator at the end": table_text(end=",\n"),
    "unicode minus": CLEAN.replace("-", "−"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
}


def cells_of(table, name):
    column = table.text(name)
    return [column.values[code].strip() for code in column.codes]


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(write, form):
    table = read_table(write(SAVED[form]))
    size, age, town, y = zip(*ROWS, strict=True)
    assert table.names == ("size", "age", "town", "y")
    assert_array_equal([table.numbers(name) for name in ("size", "age", "y")], [size, age, y])
    assert cells_of(table, "town") == list(town)


@pytest.mark.parametrize(
    ("text", "names", "first_column"),
    [
        ("0,1\n1,6\n2,63\n", ("x1", "y"), ["0", "1", "2"]),
        ("1.5,2\n", ("x1", "y"), ["1.5"]),
        ("1,5;2,5\n3,5;4,25\n", ("x1", "y"), ["1.5", "3.5"]),
        ("?,?,1\n1,2,3\n4,5,6\n", ("x1", "x2", "y"), ["", "1", "4"]),
        ("red,,,\nblue,1,2,3\nred,2,2,3\n", ("x1", "x2", "x3", "y"), ["red", "blue", "red"]),
        ("red,no\nblue,yes\nred,no\n", ("x1", "y"), ["red", "blue", "red"]),
        ("# Created by Octave\n# name: X\n 1 2\n 3 4\n", ("x1", "y"), ["1", "3"]),
        ("sex,y\nM,y\nF,n\nF,y\n", ("sex", "y"), ["M", "F", "F"]),
        ("ham,see you at the door\nspam,win a prize now\nham,ok\n", ("x1", "y"), ["ham", "spam", "ham"]),
        ("spam,text\nspam,win a prize now\nham,see you at the door\n", ("spam", "text"), ["spam", "ham"]),
        ('a\ty\n"Hi" he said\t1\n"so\t2\nbye\t3\n', ("a", "y"), ['"Hi" he said', '"so', "bye"]),
        ("0,1,2\n1.5,2.5,3\n4,5,6\n", ("0", "1", "2"), ["1.5", "4"]),
        ("land,2019,2020\nfr,1,2\nde,3,5\n", ("land", "2019", "2020"), ["fr", "de"]),
        (",a,y\n0,1.5,2\n1,2.5,3\n", ("Unnamed: 0", "a", "y"), ["0", "1"]),
        ('"a" "y"\n"Mazda RX4" 21 6\n"Valiant" 18.1 4\n', ("Unnamed: 0", "a", "y"), ["Mazda RX4", "Valiant"]),
        ('"a" "y"\n"17" 21 6\n"3" 18.1 4\n"9" 2 5\n', ("Unnamed: 0", "a", "y"), ["17", "3", "9"]),
        ("a\ty\nMazda\t21\t6\nValiant\t18.1\t4\n", ("Unnamed: 0", "a", "y"), ["Mazda", "Valiant"]),
        ("  a  y\n0  1.5  2\n1  2.5  3\n", ("Unnamed: 0", "a", "y"), ["0", "1"]),
        (
            "car          y\nford torino  2\nvw           3\nfiat 500 l  4\n",
            ("car", "y"),
            ["ford torino", "vw", "fiat 500 l"],
        ),
        ('a,y\n"two\nlines",1\n5" pipe,2\n', ("a", "y"), ["two\nlines", '5" pipe']),
    ],
)
def test_the_header_is_told_from_the_data(write, text, names, first_column):
    table = read_table(write(text))
    assert (table.names, cells_of(table, names[0])) == (names, first_column)
    assert table.has_header == (names[0] != "x1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,y\n", "no rows"),
        ("area,price\n91,0,182\n61,6,223\n43,3,86\n", "line 2 .* has 3 cells"),
        ("a,a,y\n1,2,3\n", "more than one column named 'a'"),
        (CLEAN.replace("y\n", "y\nm2,years,,\n", 1), "line 2 .* units"),
        (CLEAN + "Total,,,75\n", "line 152 looks like a row of totals"),
        ("1,2\n3,4\n5,6\n7,8\n16,20\n", "line 5 looks like a row of totals"),
        (CLEAN + "1,2\n", "line 152 .* has 2 cells"),
        (CLEAN + "1,2,Leeds,1,9\n", "line 152 .* has 5 cells"),
        ("1,2\n1,2,3\n4,5,6\n6,7,8\n", "line 1 .* has 2 cells"),
        (CLEAN + '1,2,"Leeds,1\n3,4,York,0\n', "line 152 has a quote"),
        ("\n" + CLEAN + "\n12,about 3,Leeds,1\n", "table.csv, line 154, column 'age' holds 'about 3'"),
        ("about 6.1,17.5\n5.5,9.1\n8.5,13.6\n", "line 1, column 'x1' holds 'about 6.1'"),
        (CLEAN + "inf,3,Leeds,1\n", "line 152, column 'size' is infinite"),
        (CLEAN + '12,"3,5",Leeds,1\n', "line 152, column 'age' holds '3,5', but the decimal mark"),
        ("a;y\n2.104;3\n1.600;4\n", "line 2, column 'a' holds '2.104', whose mark could be"),
        (table_text("{} m2,{},{},{}").replace("m2", "ft"), "line 2, column 'size' holds '1000 ft'"),
        (b"\x81\x8d\x00\xff" * 9, "is a binary file"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "bytes",
)
def test_a_doubtful_file_is_refused_with_the_place_and_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        prepare(read_table(write(text)))


def test_floats_are_correctly_rounded(write):
    rng = np.random.default_rng(0)
    values = rng.normal(size=400) * 10.0 ** rng.integers(-300, 300, 400)
    table = read_table(write("a,y\n" + "".join(f"{value!r},{value:.25e}\n" for value in values.tolist())))
    assert_array_equal([table.numbers("a"), table.numbers("y")], [values, values])


def test_what_comes_late_in_a_file_is_read_as_well(write):
    text = "a,b,y\n" + "1,,2\n" * 400 + '"1,200",Köln, n/a\n?,Köln,3\n'
    table = read_table(write(text.encode("cp1252")))
    assert_array_equal(table.numbers("a")[-3:], [1, 1200, np.nan])
    assert_array_equal(table.numbers("y")[-3:], [2, np.nan, 3])
    assert cells_of(table, "b")[-3:] == ["", "Köln", "Köln"]


def test_codes_survive_in_text_columns(write):
    table = read_table(write("007,1\n7,2\n"), names=["agent", "y"], text=["Agent"])
    assert cells_of(table, "agent") == ["007", "7"]


def test_skipped_lines_and_guessed_encodings_are_noted(write):
    assert "line 1 ('Houses sold" in read_table(write(SAVED["title"])).notes[0]
    assert read_table(write(SAVED["empty rows"])).notes == ("Skipped 1 empty row of table.csv, from line 144.",)
    assert "Windows-1252" in read_table(write(SAVED["windows"])).notes[0]


@pytest.mark.parametrize("name", ["ex1data1", "ex1data2", "ex2data1", "ex2data2"])
def test_the_course_files_read_as_numpy_reads_them(course, course_file, name):
    table = read_table(course_file(f"{name}.txt"))
    assert_array_equal(np.column_stack([table.numbers(name) for name in table.names]), np.column_stack(course(name)))


@pytest.mark.parametrize(("copies", "allowed"), [(1, []), (80, ["pyarrow"])])
def test_reading_imports_nothing_heavy(write, copies, allowed):
    script = (
        "import sys; from jaxml.data import *; data = prepare(read_table(sys.argv[1])); read_table('iris');"
        "Features.fit(data).transform(data.table);"
        "print([m for m in ('jax', 'pandas', 'pyarrow', 'pydantic', 'scipy', 'sklearn') if m in sys.modules])"
    )
    path = write(CLEAN + CLEAN.partition("\n")[2] * copies)
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == str(allowed)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("extra", ["", "\n", '7,"two\nlines, or, three\n3,b",1\n', "7,a,1\r8,b,2\n"])
def test_a_file_of_many_pieces_reads_as_the_csv_module_reads_it(write, monkeypatch, end, extra):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 0)
    lines = [f"{i / 8},k{i % 11},{i % 5}{end}" + (extra if i % 100 == 99 else "") for i in range(3000)]
    text = f"a,b,y{end}" + "".join(lines).rstrip()
    a, b, y = zip(*filter(None, list(csv.reader(io.StringIO(text, newline="")))[1:]), strict=True)
    table = read_table(write(text))
    assert_array_equal([table.numbers("a"), table.numbers("y")], np.array([a, y], float))
    assert cells_of(table, "b") == list(b)


def test_arrow_names_the_column_that_is_not_all_numbers():
    """`parse_csv` reads the column's number from this message."""
    options = pyarrow.csv.ConvertOptions(column_types={"b": pyarrow.float64()})
    with pytest.raises(pyarrow.ArrowInvalid, match=r"^In CSV column #1\b.*to double"):
        pyarrow.csv.read_csv(io.BytesIO(b"a,b\n1,x\n"), convert_options=options)
    numbers, words = arrow.parse_csv([b"1,2\n", b"3,x\n"], ",", 2, ".", set(), ())
    assert (numbers.tolist(), words.values) == ([1, 3], ["2", "x"])
