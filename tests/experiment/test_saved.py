import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxml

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
