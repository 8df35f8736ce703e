from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import jaxml
from jaxml.experiment.config import read_request


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train.step=5", "Did you mean 'steps'"),
        ("train.l2=1", "Did you mean 'model.l2'"),
        ("steps=5", "Did you mean 'train.steps'"),
        ("train.alpha=0.1", "train.learning_rate"),
        ("trian.steps=5", "Did you mean 'train'"),
        ("train.steps", "KEY=VALUE"),
        ("train.steps=many", "train.steps: expected int or float or array, got str"),
        ("train.learning_rate=-1", "positive"),
        ("train.learning_rate={min=0,max=1,count=3}", "0 < min"),
        ("train.learning_rate={min=0.1,max=1,count=9000000000}", "limit is 1,000,000"),
        ("train.learning_rate={min=0.1,max=1}", "count"),
        ("train.device=tpu", "Unknown device"),
        ("train.patience=5", "needs validation"),
        ("model.kind=logistc", "Did you mean 'logistic'"),
        ("model.kind=logistic", "softmax"),
        ("model.activation=relu", "is for a network"),
        ("model.init=[0,0]", "features.standardize"),
        ("features.degree=90", "degree"),
        ("data.validation=20", "between 0 and 1"),
        ("data.source=ex9.txt", "no file ex9.txt"),
        ("expect.bset.cost={value=1}", "Did you mean 'best'"),
    ],
)
def test_a_bad_config_is_named_and_leaves_no_folder(workspace, setting, message):
    with pytest.raises(jaxml.InputError, match=message):
        jaxml.run("iris", set=[setting])
    assert not list(workspace.glob("runs/*"))


def test_a_value_is_toml_or_else_text():
    config = read_request("a.csv", "2020", ["model.l2=[0, 1]", "model.kind=linear", "train.steps=1e3"]).config
    assert (config.data.target, config.model.l2, config.model.kind, config.train.steps) == (
        "2020",
        [0, 1],
        "linear",
        1e3,
    )


def test_a_config_from_python_takes_paths_and_arrays():
    config = read_request({"data": {"source": Path("a.csv")}, "model": {"l2": np.array([1, 2])}}).config
    assert (config.data.source, config.model.l2) == ("a.csv", [1, 2])


def test_a_config_saved_by_notepad_finds_its_data_beside_it(workspace, monkeypatch):
    Path("c.toml").write_bytes('\ufeff[data]\r\nsource = "churn.csv"\r\ntarget = "Churned"\r\n'.encode())
    monkeypatch.chdir(workspace.parent)
    assert jaxml.run(workspace / "c.toml", out=False).summary["data"]["target"] == "churned"


def test_broken_toml_names_the_line(workspace):
    Path("c.toml").write_text("[train]\nlearning_rate = .1\n")
    with pytest.raises(jaxml.InputError, match="line 2"):
        jaxml.run("c.toml")


def test_a_missing_course_file_says_how_to_get_it(workspace, monkeypatch):
    monkeypatch.delenv("JAXML_DATA", raising=False)
    monkeypatch.setattr("jaxml.data.course._user_folder", lambda: workspace)
    with pytest.raises(jaxml.InputError, match="jaxml data fetch"):
        jaxml.run({"data": {"source": "ex1data1.txt"}})


ODD = [0, -1, 1, 2, 0.5, float("nan"), float("inf"), "", "auto", True, [], [1, 2], [[1]], {}]
PLAUSIBLE = {
    "data.target": ["age", "plan"],
    "data.features": [["age"], ["churned"]],
    "data.drop": [["age", "spend", "plan"]],
    "data.categorical": [["age"]],
    "data.positive": ["no"],
    "data.weight": ["spend"],
    "data.group": ["plan"],
    "data.missing": ["drop"],
    "data.validation": [0.3, "churn.csv"],
    "data.test": [0.99],
    "data.folds": [3, 500],
    "data.seed": [7],
    "features.degree": [3],
    "features.standardize": [False],
    "model.kind": ["linear", "softmax", "network"],
    "model.l2": [1e300],
    "model.hidden": [[2]],
    "model.init": [[0, 0, 0, 0, 0]],
    "train.optimizer": ["adam", "exact"],
    "train.learning_rate": [1e300],
    "train.seed": [2**40],
    "train.batch_size": [50],
    "train.schedule": ["cosine"],
    "train.tolerance": [1e-3],
    "train.patience": [2],
    "train.halving": [True],
    "train.dtype": ["float32"],
}
changes = st.sampled_from(list(PLAUSIBLE)).flatmap(
    lambda key: st.tuples(st.just(key), st.sampled_from(PLAUSIBLE[key]) | st.sampled_from(ODD))
)


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(changes, min_size=1, max_size=3).map(dict))
def test_any_config_runs_or_gets_a_clear_error(workspace, overrides):
    try:
        outcome = jaxml.run("churn.csv", set={"data.target": "churned", "train.steps": 3} | overrides, out=False)
    except jaxml.InputError as error:
        assert "\n" not in str(error)
    else:
        assert "cost" in repr(outcome)
