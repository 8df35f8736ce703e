"""Whole commands from a cold start, each beside its yardstick.

    python experiments/benchmark/commands.py [NAME ...]

The course's files must be where jaxml finds them. Times are medians of alternating runs after a first one, which
fills jaxml's compilation cache.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import markdown, medians

from jaxml.data import locate

COURSE = Path(__file__).resolve().parents[2] / "configs" / "course"

# A learner's first loop: a Python-level sigmoid for each row, and a sum for each parameter.
LEARNERS_LOOP = """
import math, sys, numpy as np
table = np.loadtxt(sys.argv[1], delimiter=",")
X, y, theta, costs = np.column_stack([np.ones(100), table[:, :2]]), table[:, 2:], np.array([[-1.0], [0], [0]]), []
for _ in range(int(sys.argv[2])):
    h = np.array([1 / (1 + math.e ** -z) for z in X @ theta])
    costs.append(-np.sum(y * np.log(h) + (1 - y) * np.log(1 - h)) / 100)
    theta = np.array([theta[j] - 0.001068 / 100 * np.sum((h - y) * X[:, [j]]) for j in range(3)])
"""
PANDAS_AND_SCIKIT_LEARN = """
import sys, numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
table = pd.read_csv(sys.argv[1], engine="pyarrow")
y = table.pop("y")
X = StandardScaler().fit_transform(table)
print(log_loss(y, LogisticRegression(alpha=0).fit(X, y).predict_proba(X)))
"""


class Command:
    """Runs Python with some arguments, and remembers its output and peak memory."""

    def __init__(self, *arguments: object) -> None:
        self.arguments = [sys.executable, *map(str, arguments)]

    def __call__(self) -> None:
        with subprocess.Popen(self.arguments, stdout=subprocess.PIPE, text=True) as process:
            self.output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, self.arguments
        self.megabytes = usage.ru_maxrss / 1e3


def jaxml_run(*arguments: object) -> Command:
    return Command("-m", "jaxml", "run", *arguments)


def start_up() -> Iterator[dict[str, str]]:
    jobs = {"import": Command("-c", "import jax.numpy"), "help": Command("-m", "jaxml", "--help")}
    jobs |= {name: jaxml_run(COURSE / f"{name}.toml", "--no-plots") for name in ("ex1_profit", "ex2_admissions")}
    times = medians(jobs | {"plots": jaxml_run(COURSE / "ex1_profit.toml")}, 7)
    yield row("`jaxml --help`", times["help"], "-", "")
    for name in ("ex1_profit", "ex2_admissions"):
        yardstick = f"`import jax.numpy`: {times['import']:.2f} s"
        yield row(f"{name}, no plots", times[name], yardstick, f"{times[name] / times['import']:.2f}× as long")
    yield row(
        "ex1_profit with figures", times["plots"], "no plots", f"{times['plots'] - times['ex1_profit']:.2f} s more"
    )


def checking() -> Iterator[dict[str, str]]:
    yield row("`jaxml check`, of every model", medians({"check": Command("-m", "jaxml", "check")}, 3)["check"], "-", "")


def long_descent() -> Iterator[dict[str, str]]:
    """The loop is timed for 20,000 steps and for none, and scaled to 300,000."""
    loop = {steps: Command("-c", LEARNERS_LOOP, locate("ex2data1.txt"), steps) for steps in ("0", "20000")}
    times = medians(loop | {"jaxml": jaxml_run(COURSE / "ex2_admissions_300000.toml")}, 3)
    theirs = times["0"] + 15 * (times["20000"] - times["0"])
    ratio = f"{theirs / times['jaxml']:.0f}× faster"
    yield row("300,000 steps, with figures", times["jaxml"], f"a learner's loop: {theirs:.0f} s", ratio)


def million_rows() -> Iterator[dict[str, str]]:
    import json

    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 1_000_000)).round(6)
    y = (rng.normal(size=30) @ X / 4 + rng.logistic(size=1_000_000) > 0).astype(int)
    csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(X)} | {"y": y}), "table.csv")
    del X
    jobs = {
        "no plots": jaxml_run("table.csv", "--no-plots", "--json"),
        "with figures": jaxml_run("table.csv", "--json"),
    }
    theirs = Command("-c", PANDAS_AND_SCIKIT_LEARN, "table.csv")
    floor = Command("-c", "import jax.numpy, pyarrow.csv; pyarrow.csv.read_csv('table.csv')")
    times = medians(jobs | {"theirs": theirs, "floor": floor}, 3)
    for name, ours in jobs.items():
        assert json.loads(ours.output)["best"]["cost"] <= float(theirs.output) + 1e-12
        yardstick = f"pandas and scikit-learn: {times['theirs']:.2f} s, {theirs.megabytes:,.0f} MB"
        ratio = f"{times['theirs'] / times[name]:.1f}× faster, {ours.megabytes:,.0f} MB"
        yield row(f"1,000,000 × 30 CSV, {name}", times[name], yardstick, ratio)
    yield row(
        "importing JAX and parsing it", times["floor"], "the same", f"{times['theirs'] / times['floor']:.1f}× faster"
    )


def row(command: str, seconds: float, yardstick: str, comparison: str) -> dict[str, str]:
    return {"command": command, "time": f"{seconds:.2f} s", "beside": yardstick, "result": comparison}


if __name__ == "__main__":
    cases = start_up, checking, long_descent, million_rows
    cases = [case for case in cases if case.__name__ in (sys.argv[1:] or [case.__name__])]
    if "JAXML_DATA" in os.environ:
        os.environ["JAXML_DATA"] = str(Path(os.environ["JAXML_DATA"]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        markdown(line for case in cases for line in case())
