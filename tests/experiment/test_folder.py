import errno
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxml
from jaxml.api import AlreadyFinishedError
from jaxml.training import Interrupted, Monitor

SEARCH = {"model.l2": [1, 30], "data.folds": 2, "train.learning_rate": "auto", "train.steps": 30}


def run(changes=(), **options):
    return jaxml.run("churn.csv", "churned", changes, **{"out": "out", "plots": False} | options)


def contents(folder="out"):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class After(Monitor):
    """Does something after a number of chunks, and counts them."""

    def __init__(self, chunks=None, action=None):
        self.left, self.action, self.chunks = chunks, action, 0

    def update(self, progress):
        self.chunks += 1
        if self.chunks == self.left:
            self.action()


def press_ctrl_c():
    raise KeyboardInterrupt


def test_an_earlier_run_is_never_overwritten_unasked(workspace):
    assert [run(out=None).folder.name for _ in range(2)] == ["churn", "churn-2"]
    run(plots=True)
    Path("out/notes.txt").write_text("mine")
    before = contents()
    with pytest.raises(jaxml.InputError, match="--overwrite"):
        run({"model.l2": 5})
    assert contents() == before
    run({"model.l2": 5}, overwrite=True)
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "history.npz",
        "model.npz",
        "notes.txt",
        "result.json",
        "runs.csv",
    ]
    assert json.loads(Path("out/result.json").read_text())["best"]["l2"] == 5


def test_a_full_disk_damages_nothing(workspace, monkeypatch):
    run()
    before = contents()

    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(json, "dump", full)
    with pytest.raises(jaxml.InputError, match="No space left"):
        run({"model.l2": 5}, overwrite=True)
    assert contents() == before


def test_an_unwritable_folder_is_found_before_training(workspace):
    monitor = After()
    with pytest.raises(jaxml.InputError, match="Cannot write"):
        run(out="churn.csv/out", monitor=monitor)
    assert monitor.chunks == 0


def test_two_runs_cannot_share_a_folder(workspace):
    def intrude():
        with pytest.raises(jaxml.InputError, match="Another run"):
            run(overwrite=True)

    monitor = After(1, intrude)
    assert run(monitor=monitor).ok
    assert monitor.chunks >= 1


@pytest.mark.parametrize("chunks", [1, 3, -1])
def test_an_interrupted_search_over_folds_resumes_to_the_unbroken_answer(workspace, chunks):
    counter, resumer = After(), After()
    unbroken = run(SEARCH, out=False, monitor=counter)
    chunks %= counter.chunks
    with pytest.raises(Interrupted):
        run(SEARCH, monitor=After(chunks, press_ctrl_c))
    assert json.loads(Path("out/result.json").read_text())["interrupted"]
    resumed = run(SEARCH, resume=True, monitor=resumer)
    assert resumer.chunks == counter.chunks - chunks
    assert (resumed.summary["runs"], resumed.summary["best"]) == (unbroken.summary["runs"], unbroken.summary["best"])
    assert_array_equal(np.load("out/history.npz")["cost"], unbroken.result.history)
    assert not Path("out/.checkpoint").exists()
    with pytest.raises(AlreadyFinishedError):
        run(SEARCH, resume=True)


def test_resuming_names_what_has_changed(workspace):
    with pytest.raises(Interrupted):
        run(SEARCH, monitor=After(1, press_ctrl_c))
    before = contents()
    with pytest.raises(jaxml.InputError, match=r"train\.steps was 30 and is now 40"):
        run(SEARCH | {"train.steps": 40}, resume=True)
    Path("churn.csv").write_text(Path("churn.csv").read_text().replace(",?,", ",50,"))
    with pytest.raises(jaxml.InputError, match="data has changed"):
        run(SEARCH, resume=True)
    assert contents() == before


def test_resuming_replaces_no_file_of_the_users(workspace):
    Path("out").mkdir()
    Path("out/result.json").write_text("{}")
    with pytest.raises(jaxml.InputError, match="already holds"):
        run(resume=True)
    assert contents() == {"out/result.json": b"{}"}
