import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

from jaxml.cli import main
from jaxml.grading.direct_models import DIRECT_MODELS
from jaxml.grading.scenario import BUILT_IN
from jaxml.models.direct_model import DirectModel

RIGHT = "def grad(theta, X, y): return X.T @ (X @ theta - y) / len(y)\n"
OWN_MODEL = """
import jax.numpy as jnp
import jaxml
def by_hand(theta, X, y, l2):
    X = jnp.c_[jnp.ones(len(y)), X]
    return (X.T @ (X @ theta - y) + l2 * jnp.sign(theta)) / len(y)
lasso = jaxml.Model(lambda z, y: (z - y) ** 2 / 2, penalty=lambda theta: abs(theta).sum(), by_hand=by_hand)
bare = jaxml.Model(lambda z, y: (z - y) ** 2)
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("right.py").write_text(RIGHT)
    Path("own.py").write_text(OWN_MODEL)
    np.savetxt("data.csv", np.random.default_rng(0).normal(size=(12, 3)), delimiter=",")

    def check(*args):
        return main(["check", *args]), *capfd.readouterr()

    return check


def test_every_built_in_model_passes(check):
    status, out, _ = check()
    assert status == 0
    assert all(any(line.startswith(name) and "6/6" in line for line in out.splitlines()) for name in BUILT_IN)
    assert all(any(line.startswith(name) and "pass" in line for line in out.splitlines()) for name in DIRECT_MODELS)


def test_a_model_on_a_data_file(check):
    status, out, _ = check("data.csv", "--set", "model.l2=50", "--json")
    document = json.loads(out)
    assert (status, document["verdict"], document["results"][0]["name"]) == (0, "pass", "linear")
    assert {("zero", 0), ("zero", 50), ("point 2", 50)} < {
        (c["point"], c["l2"]) for c in document["results"][0]["checks"]
    }
    assert "12 rows" in document["notes"][-1]


def test_a_wrong_gradient_is_explained_and_plotted(check):
    Path("a$b$.py").write_text(RIGHT.replace("/ len(y)", ""))
    status, out, _ = check("data.csv", "--gradient", "a$b$.py:grad", "--plot", "taylor.svg")
    assert status == 1
    assert "not divided by m = 12" in out
    assert "Called as grad(theta, X, y): theta flat, X with a column of ones" in out
    assert "a$b$.py: fail (missing 1/m)" in Path("taylor.svg").read_text()


def test_standardized_data_does_not_hide_an_update_in_turn(check):
    np.savetxt("line.csv", np.random.default_rng(0).normal(size=(12, 2)), delimiter=",")
    Path("loop.py").write_text(
        "def descend(x, y, w, b, alpha, steps):\n"
        "    for _ in range(steps):\n"
        "        b = b - alpha * (w * x + b - y).mean()\n"
        "        w = w - alpha * ((w * x + b - y) * x).mean()\n"
        "    return w, b\n"
    )
    status, out, _ = check("line.csv", "--gradient", "loop.py:descend")
    assert (status, "fail (update not simultaneous)" in out) == (1, True)
    assert "12 rows with n = 1, each feature rescaled and moved off centre" in out


def test_a_kink_in_a_model_of_ones_own_gives_status_3(check):
    status, out, _ = check("--model", "own.py:lasso")
    assert (status, out.count("inconclusive (kink)")) == (3, 1)


def test_a_class_gets_a_row_a_file_and_no_file_affects_another(check):
    files = {
        "=1.py": "import numpy, os\nnumpy.dot = None\nos.write(1, b'noise')\nos.write(2, b'noise')\n" + RIGHT,
        "2.py": "import os\nos._exit(9)",
        "3.py": "def grad(theta, X, y): raise ValueError('[bold]\\x1b[2J')",
        "4.py": RIGHT.replace("return", "return float('nan') *"),
        "5.py": "import numpy\n" + RIGHT.replace("X @ theta", "numpy.dot(X, theta)"),
    }
    for name, source in files.items():
        Path(name).write_text(source)
    flags = "--kind", "linear", "--gradient", "*[0-9].py:grad"
    verdicts = ["error", "error", "fail", "pass", "pass"]

    status, out, err = check(*flags, "--json")
    assert (status, err) == (1, "")
    assert [result["verdict"] for result in json.loads(out, parse_constant=pytest.fail)["results"]] == verdicts

    rows = list(csv.DictReader(io.StringIO(check(*flags, "--csv")[1])))
    assert [row["verdict"] for row in rows] == verdicts
    assert rows[-1]["name"] == "'=1.py"

    out = check(*flags)[1]
    assert r"[bold]\x1b[2J" in out
    assert out.endswith("2 error, 2 pass, 1 fail\n")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--gradient right.py:grad", "Say which model"),
        ("--kind linear --gradient right.py:gard", "Did you mean 'grad'?"),
        ("--kind linear --gradient right.py:grad --args X,y,theta,m", "takes 3"),
        ("--kind linear --cost right.py:grad", "a cost is one number"),
        ("--kind linear --gradient missing.py:grad", "no file matches"),
        ("--kind lineal", "Did you mean 'linear'?"),
        ("--kind linear --memory 0", "--memory must be"),
        ("--kind linear --gradient right.py:grad --args p=X", "nothing of that name"),
        ("--kind linear --timeout nan", "--timeout must be"),
        ("--kind linear --plot nowhere/taylor.png", "Cannot write the plot"),
        ("--kind linear --cost right.py:grad --plot taylor.png", "Add --gradient"),
        ("--kind linear --model own.py:lasso", "Keep one"),
        ("--model own.py:bare", "no hand-derived gradient"),
        ("--set model.l2=1", "Name one"),
        ("--args X,y,theta", "Name it with --gradient"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(check, args, message):
    status, _, err = check(*args.split())
    assert status == 2
    assert message in err


def test_a_model_with_its_own_solver_is_checked_on_data_and_a_wrong_formula_is_caught(command, monkeypatch):
    assert command("check iris --kind pca")[0] == 0
    right = DirectModel.gradient_by_hand
    monkeypatch.setattr(DirectModel, "gradient_by_hand", lambda *args: {k: v / 2 for k, v in right(*args).items()})
    assert command("check iris --kind pca")[0] == 1


def test_a_learners_function_is_checked_as_a_part_of_its_exercise(command, workspace):
    (workspace / "mine.py").write_text("def fit(X): return X.mean(0), X.var(0, ddof=1)")
    status, out, _ = command("check --kind anomaly --cost mine.py:fit")
    assert status == 1 and "m − 1 for m" in out
