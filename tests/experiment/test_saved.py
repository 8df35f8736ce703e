import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxml
from jaxml.experiment.folder import read_summary
from jaxml.report.terminal import summary_text
from jaxml.training import Monitor

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    ("target", "changes"),
    [("churned", {"features.degree": 2}), ("spend", {"model.hidden": [3, 2], "train.steps": 5}), ("plan", {})],
)
def test_a_loaded_model_predicts_the_same_by_name_and_row_by_row(workspace, target, changes):
    outcome = jaxml.run("churn.csv", target, changes, plots=False)
    loaded, table = jaxml.load(outcome.folder), pd.read_csv("churn.csv")
    respond = loaded.predict if target == "spend" else loaded.predict_proba
    assert_array_equal(loaded.predict("churn.csv"), outcome.predict(table))
    assert_array_equal(respond(table.drop(columns=target).iloc[:, ::-1]), outcome.responses["train"])
    assert_allclose(respond(table[5:6]), outcome.responses["train"][5:6], rtol=1e-12)


def test_format_1_opens():
    """stored/format-1 is a run folder of y = 1 + 2·size + 3·[roof = tile], written by the first release."""
    loaded = jaxml.load(STORED / "format-1")
    assert_allclose(loaded.predict({"size": [10, 0], "roof": ["tile", "flat"]}), [24, 1])


def test_a_format_1_summary_can_be_printed():
    assert "Final cost 1.44624e-30 at the exact optimum" in summary_text(read_summary(STORED / "format-1"), None)


def test_a_run_that_format_1_left_unfinished_goes_on_from_its_checkpoint(tmp_path):
    class Steps(Monitor):
        def update(self, progress):
            seen.append(progress.step)

    table, seen = {"size": [1, 2, 3, 5, 8, 13], "roof": ["flat", "tile"] * 3, "y": [3, 8, 7, 14, 17, 30]}, []
    train = {"learning_rate": [0.01, 0.02, 0.03, 0.04], "steps": 80, "optimizer": "adam", "halving": True}
    out = shutil.copytree(STORED / "format-1-interrupted", tmp_path / "out")
    resumed = jaxml.run(table, "y", {"train": train}, out=out, resume=True, plots=False, monitor=Steps())
    assert seen[0] > 20
    assert_allclose(resumed.result.history, jaxml.run(table, "y", {"train": train}, out=False).result.history)


def test_format_2_opens():
    """stored/format-2 has two targets, of which rent = size·(2, or 6 if roof = tile) was fitted by its logarithm."""
    assert_allclose(jaxml.load(STORED / "format-2").predict({"size": [10], "roof": ["tile"]}), [[60, 8.90542277]])


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(tmp_path, place, cut):
    content = bytearray((STORED / "format-1" / "model.npz").read_bytes())
    index = int(place * len(content))
    content[index] ^= 0x55
    (tmp_path / "model.npz").write_bytes(content[:index] if cut else content)
    try:
        loaded = jaxml.load(tmp_path)
    except jaxml.InputError as error:
        assert "damaged" in str(error)
    else:
        assert_allclose(loaded.predict({"size": [10], "roof": ["tile"]}), [24])


def test_a_newer_file_and_a_pickle_are_refused(tmp_path):
    np.savez(tmp_path / "model.npz", header=np.frombuffer(json.dumps({"format": 3}).encode(), np.uint8))
    with pytest.raises(jaxml.InputError, match="newer jaxml"):
        jaxml.load(tmp_path)
    np.savez(tmp_path / "model.npz", header=np.array([{}]))
    with pytest.raises(jaxml.InputError, match="not one of jaxml's files"):
        jaxml.load(tmp_path)
