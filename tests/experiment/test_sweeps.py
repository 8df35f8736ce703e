"""A list in a config is an axis, whatever it is a list of."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxml
from jaxml.training import Interrupted, Monitor

DESCENT = {"train.learning_rate": 0.05, "train.steps": 20, "model.l2": 1}
AXES = [
    ("features.degree", [1, 2], {"model.l2": 1}),
    ("model.hidden", [[2], [3, 2]], DESCENT),
    ("model.activation", ["tanh", "relu"], DESCENT | {"model.hidden": [2]}),
    ("model.dropout", [0.1, 0.5], DESCENT | {"model.hidden": [2]}),
    ("model.l1", [0.1, 10], {}),
    ("train.optimizer", ["gd", "adam"], DESCENT),
    ("train.b1", [0.5, 0.9], DESCENT | {"train.optimizer": "adam"}),
    ("train.batch_size", [16, 48], DESCENT),
    ("train.schedule", ["constant", "cosine"], DESCENT),
]


def run(changes, **options):
    return jaxml.run("churn.csv", "churned", {"data.validation": 0.3} | changes, **{"out": False} | options)


@pytest.mark.parametrize(("key", "values", "others"), AXES, ids=[key for key, _, _ in AXES])
def test_each_run_is_that_run_made_alone_and_the_best_is_saved(workspace, key, values, others):
    name, swept = key.split(".")[1], run(others | {key: values}, out="out", plots=False)
    alone = [run(others | {key: value}) for value in values]
    summary = json.loads(Path("out/result.json").read_text())
    assert [row[name] for row in summary["runs"]] == values
    for row, each in zip(summary["runs"], alone, strict=True):
        assert_allclose([row["cost"], row["validation_loss"]], [each.best.cost, each.best.validation_loss], rtol=1e-9)
    best = int(np.argmin([each.best.validation_loss for each in alone]))
    assert (summary["best"][name], swept.result.varying()) == (values[best], [name])
    assert_allclose(jaxml.load("out").predict_proba("churn.csv"), alone[best].predict_proba("churn.csv"), rtol=1e-6)


def test_kinds_are_ranked_by_their_predictions_and_not_by_their_own_costs(workspace):
    swept = run({"model.kind": ["softmax", "one_vs_all"], "model.l2": 1})
    alone = [run({"model.kind": kind, "model.l2": 1}) for kind in ("softmax", "one_vs_all")]
    assert alone[1].best.validation_loss > 1.9 * alone[0].best.validation_loss  # it adds up a loss for each class
    assert_allclose(swept.result.validation_loss, [each.metrics["validation"]["log_loss"] for each in alone])


def test_a_degree_is_never_chosen_by_training_cost_and_its_own_penalty_is_no_axis():
    x = np.linspace(-2, 2, 40)
    table = {"x": x, "y": x**2 + np.random.default_rng(0).normal(0, 0.3, 40)}
    outcome = jaxml.run(table, "y", {"features.degree": [1, 2, 14]}, out=False)
    assert outcome.selected_by == "cross-validated loss"
    assert outcome.result.validation_loss[0] > 10 * outcome.result.validation_loss[1]
    assert len(set(outcome.result.l2)) > 1
    assert outcome.result.varying() == ["degree"]


def test_losses_that_differ_by_a_keyword_have_no_best(workspace):
    quantile = jaxml.Model(lambda z, y, q: (y - z) * (q - (y < z)), hyper={"q": 0.5})
    outcome = jaxml.run("churn.csv", "age", DESCENT | {"model.hyper": {"q": [0.1, 0.9]}}, model=quantile, out=False)
    assert ([row["q"] for row in outcome.summary["runs"]], outcome.summary["best"]) == ([0.1, 0.9], None)
    assert outcome.ok
    assert "each value of q gives another loss" in repr(outcome)


def test_a_sweep_over_widths_and_optimizers_resumes_to_the_unbroken_answer(workspace):
    class Interrupting(Monitor):
        chunks = 0

        def update(self, progress):
            self.chunks += 1
            if self.chunks == 3:
                raise KeyboardInterrupt

    changes = DESCENT | {"model.hidden": [[2], [3, 2]], "train.optimizer": ["gd", "adam"]}
    with pytest.raises(Interrupted):
        run(changes, out="out", plots=False, monitor=Interrupting())
    resumed, unbroken = run(changes, out="out", plots=False, resume=True), run(changes)
    assert resumed.summary["runs"] == unbroken.summary["runs"]
    assert_array_equal(resumed.result.history, unbroken.result.history)
