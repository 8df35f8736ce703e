import csv
import io
import json
from pathlib import Path

import pytest

COST = "def compute_cost(x, y, w, b): return ((w * x + b - y) ** 2).mean() / 2\n"
GRADIENT = "def slopes(x, y, w, b): return ((w * x + b - y) * x).mean(), (w * x + b - y).mean()\n"
TRAP = "def submit(x, y, w, b): open('submitted', 'w')\n"


@pytest.fixture
def grade(command):
    files = {
        "class/ada/cost.py": COST + TRAP,
        "class/ada/more/slopes.py": GRADIENT,
        "class/ada/.ipynb_checkpoints/broken.ipynb": "{",
        "class/ben.py": COST.replace(" / 2", "") + GRADIENT,
        "class/cy/ex.py": COST.replace(" / 2", ""),
        "class/cy/broken.ipynb": "{",
        "class/notes.txt": "not a submission",
        "=<b>.py": "def compute_cost(x, y, w, b): raise ValueError('<i>\\x1b[2J')\n",
    }
    for name, source in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(source)
    return lambda options: command(f"grade 'class/*' '=<b>.py' --exercise c1w2 {options}")


def test_json(grade):
    status, out, err = grade("--json")
    document = json.loads(out)
    assert (status, err, document["out_of"]) == (1, "", 2)
    assert [(each["score"], [part["verdict"] for part in each["parts"]]) for each in document["submissions"]] == [
        (2, ["pass", "pass"]),
        (1, ["fail", "pass"]),
        (0, ["fail", "missing"]),
        (0, ["error", "error"]),
    ]
    assert [len(each["notes"]) for each in document["submissions"]] == [0, 0, 1, 0]
    assert [(each["kind"], each["names"]) for each in document["mistakes"]] == [
        ("factor of 2", ["class/ben.py", "class/cy"])
    ]
    assert not Path("class/ada/submitted").exists()


def test_csv_keeps_text_as_text(grade):
    rows = list(csv.DictReader(io.StringIO(grade("--csv")[1])))
    assert [(row["name"], row["score"], row["cost"]) for row in rows[::3]] == [
        ("class/ada", "2", "pass"),
        ("'=<b>.py", "0", "error"),
    ]
    assert "twice what it should be" in rows[1]["cost: diagnosis"]


def test_the_terminal_and_the_page_keep_text_as_text(grade):
    out, page = grade("--html marks.html")[1], Path("marks.html").read_text()
    assert r"<i>\x1b[2J" in out
    assert out.endswith("4 submissions, 1 with full marks. The mean score is 0.8 of 2.\n")
    assert ("<b>" in page, "<i>" in page, "=&lt;b&gt;.py" in page) == (False, False, True)
    assert "slopes.py:slopes(x=X, y, w=theta, b)" in page


def test_full_marks_give_status_0(grade, command):
    status, out, _ = command("grade class/ada --exercise c1w2")
    assert (status, "gradient: pass." in out) == (0, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("class/ada --exercise ex9", "Choose from: ex1"),
        ("'class/*.txt' --exercise ex1", "No folder and no .py"),
        ("class/ada --exercise ex1 --html nowhere/marks.html", "Cannot write the page"),
        ("class/ada --exercise ex1 --timeout 0", "--timeout must be"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(grade, command, line, message):
    status, _, err = command(f"grade {line}")
    assert (status, message in err) == (2, True)
