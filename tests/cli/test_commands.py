import csv
import io
import json
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import jaxml


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_run_prints_its_guesses_and_fills_its_folder(command):
    status, out, _ = command("run churn.csv --target churned")
    assert status == 0
    for guess in ["target churned", "logistic, because", "customer (left out: identifier)", "1 in age", "standardized"]:
        assert guess in out
    files = {path.name for path in Path("runs/churn").iterdir()}
    assert files >= {"result.json", "history.npz", "history.png", "runs.csv", "model.npz", "report.html"}


def test_sweep_json_is_the_folders_strict_result(command):
    status, out, _ = command("sweep churn.csv --target spend --rates 1e-2:1e200:3 --json --no-plots --out o")
    result = strict(out)
    assert (status, result) == (0, strict(Path("o/result.json").read_text()))
    assert [run["status"] for run in result["runs"]][1:] == ["diverged", "diverged"]
    assert result["runs"][2]["cost"] is None
    assert list(result["best"]["coefficients"]) == ["intercept", *result["data"]["features"]]
    assert len(list(csv.DictReader(io.StringIO(Path("o/runs.csv").read_text())))) == 3


def test_verdicts_against_exit_with_1(command):
    status, out, _ = command("sweep churn.csv --target spend --rates 50,100 --out o")
    assert (status, "diverged at step" in out, Path("o/model.npz").exists()) == (1, True, False)
    status, out, _ = command("run diabetes --no-plots --set 'expect.best.cost={value=1, tol=0.1}'")
    assert (status, "MISSED" in out) == (1, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run churn.csv", "--target"),
        ("run digit", "digits"),
        ("run nothing.toml", "Cannot read"),
        ("sweep iris --rates 1:2", "MIN:MAX:COUNT"),
        ("sweep iris --rates 1e-4:1:9000000000", "limit"),
        ("run digits --set features.degree=12", "degree"),
        ("run iris --resume", "--out"),
        ("run iris --model logistic", "model.kind"),
        ("run iris --cluster here", "HOST:PORT"),
        ("predict nowhere churn.csv", "no saved model"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(command, line, message):
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_predict_gives_labels_and_probabilities_row_for_row(command):
    command("run churn.csv --target churned --no-plots")
    Path("new.csv").write_text("Plan;spend;AGE\npro;10,5;20\nnovel;7,25;\nbasic;3,5;79\n")
    status, out, err = command("predict runs/churn new.csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert (status, list(rows[0])) == (0, ["prediction", "p_no", "p_yes"])
    assert (len(rows), rows[0]["prediction"], rows[2]["prediction"]) == (3, "no", "yes")
    theta = strict(Path("runs/churn/result.json").read_text())["best"]["coefficients"]
    z = theta["intercept"] + 20 * theta["age"] + 10.5 * theta["spend"] + theta["plan=pro"]
    assert float(rows[0]["p_yes"]) == pytest.approx(1 / (1 + np.exp(-z)))
    assert "novel" in err


def test_predict_replaces_only_its_own_output(command):
    command("run churn.csv --target spend --no-plots")
    before = Path("churn.csv").read_text()
    assert [command(f"predict runs/churn churn.csv --out {out}")[0] for out in ("p.csv", "p.csv", "churn.csv")] == [
        0,
        0,
        2,
    ]
    assert Path("churn.csv").read_text() == before


def test_users_text_stays_text(command):
    rows = [f"{x},{label}" for x, label in zip([1, 2, 3, 5, 4, 6], ["=cmd()"] * 3 + ["@a"] * 3, strict=True)]
    Path("odd.csv").write_text("\n".join(["[/red]\x1b[2J,y", *rows]))
    status, out, _ = command("run odd.csv --no-plots")
    assert (status, "[/red]" in out, "\x1b" in out) == (0, True, False)
    assert [line.split(",")[0] for line in command("predict runs/odd odd.csv")[1].split()[1::3]] == ["'=cmd()", "'@a"]


def test_a_model_of_ones_own_comes_by_flag_and_is_never_stored(command):
    Path("mine.py").write_text(
        "import jaxml, jax.numpy as jnp\npoisson = jaxml.Model(lambda z, y: jnp.exp(z) - y * z, response=jnp.exp)\n"
    )
    assert command("run churn.csv --target spend --model mine.py:poisson --no-plots")[0] == 0
    assert command("predict runs/churn churn.csv")[0] == 2
    predicted = np.array(command("predict runs/churn churn.csv --model mine.py:poisson")[1].split()[1:], float)
    assert predicted.mean() == pytest.approx(jaxml.data.read_table("churn.csv").numbers("spend").mean(), rel=1e-5)
    Path("other.py").write_text("import jaxml\nnetwork = jaxml.models.network([2], output='linear')\n")
    assert "not trained with this model" in command("predict runs/churn churn.csv --model other.py:network")[2]


def test_a_folder_of_configs_skips_those_whose_data_is_absent(command):
    Path("a.toml").write_text('[data]\nsource = "diabetes"\n[expect]\n"data.rows" = { value = 442 }')
    Path("b.toml").write_text('[data]\nsource = "absent.csv"')
    status, out, _ = command("run . --no-plots")
    assert (status, "1 run, 1 skipped; 1 of 1 expected values agree" in out) == (0, True)


def test_init_keeps_edited_configs(command):
    command("init mine")
    Path("mine/digits_network.toml").write_text("edited")
    assert "kept" in command("init mine")[1]
    assert Path("mine/digits_network.toml").read_text() == "edited"
    assert Path("mine/course/ex1_profit.toml").is_file()


def test_info(command):
    assert f"jaxml {jaxml.__version__}" in command("info")[1]


def test_a_finished_run_that_has_lost_its_model_is_not_called_saved(command):
    line = "run churn.csv --target churned --no-plots --out out --resume"
    assert command(line)[0] == command(line)[0] == 0
    Path("out/model.npz").write_bytes(Path("out/model.npz").read_bytes()[:99])
    status, out, err = command(line)
    assert (status, "Saved" in out, "model.npz" in err) == (2, False, True)


def test_a_terminal_gets_a_labels_escape_characters_as_text(command, monkeypatch):
    Path("churn.csv").write_text(Path("churn.csv").read_text().replace("yes", "\x1b[2Jyes"))
    command("run churn.csv --target churned --no-plots --out out")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = command("predict out churn.csv")[1]
    assert (r"\x1b[2Jyes" in out, "\x1b" in out) == (True, False)


def test_a_network_too_large_is_refused_before_it_is_made(command):
    tracemalloc.start()
    status, _, err = command("run churn.csv --target churned --set model.hidden=[14000,14000]")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, "weights" in err, peak < 100e6) == (2, True, True)
