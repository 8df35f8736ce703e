"""What only a process of its own can show."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

LONG = "sweep churn.csv --target churned --rates 0.001,0.002 --set train.steps=3_000_000 --no-plots --json"
# A background job inherits an ignored SIGINT, and a test cannot wait seconds for each checkpoint.
PROGRAM = """
import signal, jaxml.cli, jaxml.experiment.checkpoint
signal.signal(signal.SIGINT, signal.default_int_handler)
jaxml.experiment.checkpoint.SECONDS_BETWEEN = 0
jaxml.cli.launch()
"""


def start(line):
    arguments = [sys.executable, "-c", PROGRAM, *line.split()]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_help_imports_nothing_heavy():
    code = "import sys, jaxml.cli; jaxml.cli.parser().format_help(); assert not {'numpy', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_run_survives_a_kill_and_then_ctrl_c(workspace):
    checkpoint = Path("broken/.checkpoint/loop-0.npz")

    def stop_after_a_new_checkpoint(how):
        process = start(f"{LONG} --out broken --resume")
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        while process.poll() is None and (checkpoint.exists() and checkpoint.stat().st_mtime_ns) == before:
            time.sleep(0.01)
        process.send_signal(how)
        return *process.communicate(), process.returncode

    assert stop_after_a_new_checkpoint(signal.SIGKILL)[2] == -signal.SIGKILL
    out, err, status = stop_after_a_new_checkpoint(signal.SIGINT)
    assert (status, "--resume --out broken" in err) == (130, True)
    assert 0 < json.loads(out)["best"]["steps"] < 3_000_000
    resumed, unbroken = (
        json.loads(start(f"{LONG} --out {out}").communicate()[0]) for out in ("broken --resume", "whole")
    )
    assert (resumed["runs"], resumed["best"]) == (unbroken["runs"], unbroken["best"])


def test_an_impossible_request_is_refused_under_a_memory_cap(workspace):
    code = "import resource, jaxml.cli; resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32)); jaxml.cli.launch()"
    done = subprocess.run(
        [sys.executable, "-c", code, "run", "digits", "--set", "features.degree=12"], capture_output=True
    )
    assert (done.returncode, done.stderr.count(b"\n"), b"degree" in done.stderr) == (2, 1, True)


def test_of_two_processes_one_writes_and_prints_the_answer_of_one(command, coordinator):
    line = "sweep churn.csv --target churned --rates 0.01,0.03,0.1 --no-plots --json"
    processes = [start(f"{line} --cluster {coordinator},2,{index}") for index in range(2)]
    try:
        first, second = (process.communicate(timeout=120)[0] for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    assert (second, [path.name for path in Path("runs").iterdir()]) == ("", ["churn"])
    assert json.loads(first)["plan"]["mesh"] == [2, 1]
    assert json.loads(first)["best"]["theta"] == pytest.approx(json.loads(command(line)[1])["best"]["theta"], rel=1e-10)


def test_a_notebooks_plotting_backend_does_not_cost_the_report(workspace, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "module://not_installed.backend_inline")
    process = start("run churn.csv --target churned --out out")
    assert (process.communicate()[1], process.returncode, Path("out/report.html").is_file()) == ("", 0, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("line", ["info", "run churn.csv --target churned --no-plots"])
def test_a_full_standard_output_is_one_message(workspace, line):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "jaxml", *line.split()], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n"), b"No space left" in done.stderr) == (2, 1, True)
