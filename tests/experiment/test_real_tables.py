"""Skewed classes, skewed amounts, time, several targets, and what is said about them."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import jaxml


@pytest.fixture
def skewed():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1500))
    return pd.DataFrame({"a": a, "b": b, "ill": np.where(a + b + rng.logistic(size=1500) > 3.5, "yes", "no")})


def test_skewed_classes_lead_with_precision_and_recall(skewed):
    outcome = jaxml.run(skewed, "ill", {"data.test": 0.4}, out=False)
    (rows, answers), found = outcome.answered["test"], outcome.metrics["test"]
    expected = metrics.precision_recall_fscore_support(rows.y, answers[:, 1] >= 0.5, average="binary")[:3]
    assert_allclose([found["precision"], found["recall"], found["f1"]], expected)
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(rows.y, answers[:, 1]))
    assert "; average precision" in repr(outcome)


def test_a_threshold_for_f1_is_chosen_on_held_out_rows_and_saved(skewed, tmp_path):
    changes = {"data.validation": 0.4, "model.threshold": "f1"}
    outcome = jaxml.run(skewed, "ill", changes, out=tmp_path / "out")
    rows, answers = outcome.answered["validation"]
    precision, recall, _ = metrics.precision_recall_curve(rows.y, answers[:, 1])
    f1 = 2 * precision * recall / (precision + recall).clip(1e-9)
    assert outcome.metrics["validation"]["f1"] == pytest.approx(f1.max())
    loaded = jaxml.load(outcome.folder)
    assert_array_equal(loaded.predict(skewed) == "yes", loaded.predict_proba(skewed)[:, 1] >= outcome.fitted.threshold)
    assert outcome.fitted.threshold < 0.4
    assert {"precision_recall.png", "roc.png"} <= set(outcome.summary["files"])


@pytest.mark.parametrize("weights", ["balanced", {"yes": 5}])
def test_class_weights_by_label(skewed, weights):
    outcome = jaxml.run(skewed, "ill", {"model.class_weight": weights, "model.l2": 0}, out=False)
    peer = LogisticRegression(alpha=1e-12, class_weight=weights, tol=1e-12).fit(skewed[["a", "b"]], skewed.ill)
    assert_allclose(outcome.predict_proba(skewed), peer.predict_proba(skewed[["a", "b"]]), atol=1e-6)


def test_a_skewed_amount_is_noticed_and_its_logarithm_predicts_in_its_own_units(tmp_path):
    rng = np.random.default_rng(1)
    carat = rng.lognormal(0, 0.7, 400)
    table = {"carat": carat, "price": 900 * carat**2 * rng.lognormal(0, 0.02, 400)}
    assert "features.log" in jaxml.run(table, "price", out=False).warnings[0]
    outcome = jaxml.run(table, "price", {"features.log": ["carat", "price"]}, out=tmp_path / "out", plots=False)
    assert_allclose(jaxml.load(outcome.folder).predict({"carat": [0.1, 3]}), [9, 8100], rtol=0.01)
    expected = metrics.root_mean_squared_error(table["price"], outcome.predict(table))
    assert outcome.metrics["train"]["rmse"] == pytest.approx(expected)


def test_with_a_time_the_held_out_error_is_that_of_the_future():
    rng = np.random.default_rng(2)
    days = pd.date_range("2020-01-01", periods=400).strftime("%Y-%m-%d")
    table = pd.DataFrame({"day": days, "x": rng.normal(size=400), "y": np.linspace(0, 40, 400)}).sample(frac=1)
    changes = {"data.features": ["x"], "data.test": 0.25}
    shuffled, forward = (jaxml.run(table, "y", changes | more, out=False) for more in ({}, {"data.time": "day"}))
    assert forward.answered["test"].rows.y.min() > forward.answered["train"].rows.y.max()
    assert forward.metrics["test"]["rmse"] > 1.5 * shuffled.metrics["test"]["rmse"]


def test_several_targets_have_their_own_coefficients_metrics_and_columns(command):
    table = pd.read_csv("churn.csv", na_values="?").dropna()
    table.to_csv("whole.csv", index=False)
    line = "run whole.csv --target age --target spend --set data.drop=['plan'] --set model.l2=0 --out out"
    assert command(line.replace("['plan']", "\"['plan']\""))[0] == 0
    predicted = pd.read_csv(io.StringIO(command("predict out whole.csv --keep customer")[1]))
    X = (table[["churned"]] == "yes").astype(float)
    assert list(predicted) == ["customer", "prediction_age", "prediction_spend"]
    assert predicted.customer.tolist() == table.customer.tolist()
    assert_allclose(predicted.iloc[:, 1:], LinearRegression().fit(X, table[["age", "spend"]]).predict(X))


def test_python_warns_of_an_unseen_level(workspace):
    fitted = jaxml.run("churn.csv", "churned", out=False).fitted
    with pytest.warns(UserWarning, match="gold"):
        fitted.predict({"age": [30], "spend": [9], "plan": ["gold"]})


def test_the_target_in_other_words_is_named(workspace):
    table = pd.read_csv("churn.csv").assign(state=lambda rows: rows.churned.map({"yes": "gone", "no": "here"}))
    assert any(each.startswith("state gives churned away") for each in jaxml.run(table, "churned", out=False).warnings)


def test_of_many_coefficients_the_strongest_are_printed():
    X = np.random.default_rng(3).normal(size=(600, 85))
    table = {f"c{j}": column for j, column in enumerate(X.T)} | {"y": 7 * X[:, 83] + X @ np.full(85, 0.01)}
    assert "\nc83 " in repr(jaxml.run(table, "y", out=False))


def test_a_name_with_a_comma_is_given_whole():
    x = np.random.default_rng(4).normal(size=(2, 40))
    table = {"tired, so sleepy": x[0], "x": x[1], "y": np.where(x[0] > 0, "a", "b")}
    assert "tired, so sleepy" in " ".join(jaxml.run(table, "y", {"model.l2": 0}, out=False).warnings)
