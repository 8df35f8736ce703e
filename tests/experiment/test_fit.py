import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, metrics
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import jaxml

CONFIGS = Path(__file__).parents[2] / "configs"


class SampleScaler(TransformerMixin, BaseEstimator):
    """StandardScaler with the course's ddof = 1."""

    def fit(self, X, y=None):
        self.mean_, self.std_ = X.mean(axis=0), X.std(axis=0, ddof=1)
        return self

    def transform(self, X):
        return (X - self.mean_) / self.std_


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("config", sorted(CONFIGS.glob("course/ex[125]*.toml")), ids=lambda path: path.stem)
def test_the_courses_published_values(config, course_file):
    course_file("ex1data1.txt")
    verdicts = jaxml.run(config, out=False).summary["expect"]
    assert verdicts
    assert [verdict for verdict in verdicts if not verdict["agrees"]] == []


def test_the_shipped_network_reads_97_percent_of_unseen_digits():
    assert jaxml.sweep(CONFIGS / "digits_network.toml", out=False).metrics["test"]["accuracy"] >= 0.97


@pytest.mark.parametrize(
    ("name", "target", "metric", "least"),
    [("penguins", "species", "accuracy", 0.98), ("auto-mpg", "mpg", "r2", 0.8), ("tips", "tip", "r2", 0.35)],
)
def test_real_tables_need_only_a_target(name, target, metric, least):
    path = Path(os.environ.get("JAXML_DATA", ""), "..", "real-data", f"{name}.csv")
    if not path.is_file():
        pytest.skip(f"needs seaborn's {name}.csv in a folder real-data beside $JAXML_DATA")
    assert jaxml.run(path, target, out=False).metrics["cross_validation"][metric] > least


def test_coefficients_are_in_the_datas_own_units():
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    linear, expected = jaxml.run(frame(X, y), out=False), LinearRegression().fit(X, y)
    assert_allclose(list(linear.summary["best"]["coefficients"].values()), [expected.intercept_, *expected.coef_], 1e-9)
    logistic = jaxml.run(frame(X, y > 140), out=False)
    expected = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-13).fit(X, y > 140)
    found = list(logistic.summary["best"]["coefficients"].values())
    assert_allclose(found, [*expected.intercept_, *expected.coef_[0]], rtol=1e-5)


@pytest.mark.parametrize("standardize", [True, False])
def test_an_ill_conditioned_polynomial_keeps_eight_digits(standardize):
    x = np.arange(21)
    changes = {"features.degree": 5, "features.standardize": standardize}
    outcome = jaxml.run({"x": x, "y": sum(x**power for power in range(6))}, set=changes, out=False)
    assert_allclose(list(outcome.summary["best"]["coefficients"].values()), 1, rtol=1e-8)


def test_a_grid_of_l2_is_cross_validated_as_a_pipeline_would_be_and_refitted():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    outcome = jaxml.run(frame(X, y), set={"model.l2": [0.1, 2, 50]}, out=False)
    splits = jaxml.data.folds(outcome.experiment.train, 5, seed=0)

    def pipeline(l2):
        return make_pipeline(SampleScaler(), LogisticRegression(alpha=l2, solver="newton-cholesky", tol=1e-12))

    losses = [-cross_val_score(pipeline(l2), X, y, cv=splits, scoring="neg_log_loss") for l2 in (0.1, 2, 50)]
    assert_allclose(outcome.result.fold_losses, losses, rtol=1e-6)
    assert (outcome.best.l2, outcome.summary["best"]["selected_by"]) == (2, "cross-validated loss")
    assert_allclose(outcome.predict_proba(X), pipeline(2).fit(X, y).predict_proba(X), atol=1e-7)
    out_of_fold = cross_val_predict(pipeline(2), X, y, cv=splits, method="predict_proba")
    assert_allclose(outcome.responses["cross_validation"], out_of_fold, atol=1e-7)


@pytest.mark.parametrize("key", ["validation", "test", "folds"])
def test_changing_a_held_out_row_changes_nothing_that_was_fitted(workspace, key):
    table, changes = (
        pd.read_csv("churn.csv", na_values="?"),
        {f"data.{key}": 4 if key == "folds" else 0.25, "model.l2": 0.5},
    )
    before = jaxml.run(table, "churned", changes, out=False)
    rows = jaxml.data.prepare(jaxml.data.read_table(table), target="churned")
    held = (jaxml.data.folds(rows, 4, 0)[0] if key == "folds" else jaxml.data.split(rows, 0.25, 0))[1]
    table.loc[held[0], ["age", "spend", "plan"]] = 1e3, np.nan, "novel"
    after = jaxml.run(table, "churned", changes, out=False)
    fitted = [outcome.result.fold_params[0] if key == "folds" else outcome.result.params for outcome in (before, after)]
    assert_array_equal(*fitted)
    assert before.summary["best"]["metrics"] != after.summary["best"]["metrics"]


@pytest.mark.parametrize("target", ["churned", "plan", "spend"])
def test_metrics_agree_with_scikit_learn(workspace, target):
    table = pd.read_csv("churn.csv", na_values="?").assign(w=np.arange(120) % 3 + 0.5)
    table["age"] //= 20  # ties among the scores
    outcome = jaxml.run(table, target, {"data.weight": "w", "data.features": ["age"]}, out=False)
    found, y, weights = outcome.metrics["train"], table[target], {"sample_weight": table["w"]}
    predicted = outcome.predict(table)
    if target == "spend":
        scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
        for name, scorer in scorers.items():
            assert found[name] == pytest.approx(scorer(y, predicted, **weights))
            assert found["baseline"][name] == pytest.approx(
                scorer(y, 0 * y + np.average(y, weights=table.w), **weights)
            )
        return
    p, one_hot = outcome.predict_proba(table), pd.get_dummies(y).to_numpy()
    ranked = slice(1, 2) if target == "churned" else slice(None)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, p, **weights))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, predicted, **weights))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(one_hot[:, ranked], p[:, ranked], **weights))
    precision = metrics.average_precision_score(one_hot[:, ranked], p[:, ranked], **weights)
    assert found["average_precision"] == pytest.approx(precision)
    assert_allclose(found["confusion_matrix"], metrics.confusion_matrix(y, predicted, **weights))
    shares = np.average(one_hot, axis=0, weights=table.w)
    assert found["baseline"]["accuracy"] == pytest.approx(shares.max())
    assert found["baseline"]["log_loss"] == pytest.approx(-shares @ np.log(shares))


def test_separable_classes_get_a_penalty_unless_one_was_chosen():
    default, asked = jaxml.run("wine", out=False), jaxml.run("wine", set={"model.l2": 0}, out=False)
    assert (default.best.l2 > 0, default.best.status) == (True, "converged")
    assert (asked.best.l2, asked.best.status) == (0, "unconverged")
    assert all("no finite optimum" in outcome.warnings[-1] for outcome in (default, asked))


def test_a_sweep_says_where_it_stands(workspace):
    outcome = jaxml.sweep("churn.csv", "spend", {"train.steps": 20}, rates=[0.001, 0.003, 0.01], out=False)
    X = np.column_stack([np.ones(120), outcome.experiment.X])
    residuals = np.linalg.lstsq(X, outcome.experiment.y)[1][0]
    assert outcome.summary["stable_rate"] == pytest.approx(2 / np.linalg.eigvalsh(X.T @ X / 120)[-1], rel=1e-3)
    assert outcome.summary["best"]["above_optimum"] == pytest.approx(outcome.best.cost - residuals / 240)
    assert "edge of the grid" in outcome.warnings[0]


def test_seeds_give_a_spread_and_early_stopping_sets_the_refits_steps(workspace):
    changes = {
        "model.hidden": [3],
        "train.seed": [0, 1],
        "train.learning_rate": 3,
        "train.patience": 5,
        "data.folds": 3,
    }
    outcome = jaxml.run("churn.csv", "churned", changes, out=False)
    assert outcome.summary["best"]["seed_spread"] == pytest.approx(outcome.result.validation_loss.std(ddof=1))
    assert outcome.best.steps == outcome.result.best.steps < 1000


def test_a_searched_rate_at_the_stability_edge_does_not_spoil_the_estimate():
    changes = {"features.degree": 2, "train.steps": 300}
    assert jaxml.sweep("diabetes", set=changes, out=False).metrics["cross_validation"]["rmse"] < 65


@pytest.mark.parametrize(("unit", "offset"), [(1e5, 1e7), (1e-6, 0)])
def test_a_regression_network_learns_a_target_in_any_units_and_is_judged_on_unseen_rows(workspace, unit, offset):
    x = np.random.default_rng(0).normal(size=(150, 2))
    y = offset + unit * (x[:, 0] + np.random.default_rng(1).normal(size=150) / 4)
    outcome = jaxml.run(frame(x, y), set="model.hidden=[8]", plots=False)
    assert outcome.metrics["cross_validation"]["r2"] > 0.9
    assert_allclose(jaxml.load(outcome.folder).predict(x), outcome.responses["train"])
    assert_allclose(outcome.best.predict(x), outcome.responses["train"])


def test_the_penalty_for_separable_classes_does_not_crush_small_units_or_weights():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000) / 1000
    table = {"x": x, "city": ["rare"] + ["usual"] * 1999, "y": 3000 * x + rng.logistic(size=2000) > 0}
    unscaled = jaxml.run(table, set={"features.standardize": False}, out=False)
    assert unscaled.summary["best"]["coefficients"]["x"] == pytest.approx(3000, rel=0.15)
    weighted = jaxml.run({"x": x, "w": np.full(2000, 1 / 2000), "y": x > 0}, set={"data.weight": "w"}, out=False)
    assert weighted.metrics["train"]["accuracy"] > 0.99


def test_separable_folds_have_not_converged():
    outcome = jaxml.run("wine", set={"model.l2": [0, 1]}, out=False)
    assert outcome.result.status.tolist() == ["unconverged", "converged"]


def test_a_refit_after_early_stopping_follows_the_same_schedule():
    changes = {"features.degree": 2, "data.folds": 2, "train.patience": 5, "train.learning_rate": 0.05}
    refit = jaxml.run("diabetes", set=changes | {"train.schedule": "cosine", "train.steps": 400}, out=False)
    arrays = refit.experiment.model, refit.experiment.X, refit.experiment.y
    whole = jaxml.train(*arrays, learning_rate=0.05, schedule="cosine", steps=400).best
    assert refit.best.steps < 400
    assert refit.best.cost == pytest.approx(whole.history[refit.best.steps], rel=1e-10)


def test_a_regression_networks_training_and_validation_curves_share_their_units(workspace):
    changes = {"model.hidden": [2], "model.l2": [1, 10], "data.validation": "churn.csv", "train.steps": 20}
    ax = jaxml.plot.validation_curve(jaxml.run("churn.csv", "spend", changes, out=False), ax=Figure().subplots())
    curves = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert_allclose(curves["training loss"], curves["validation loss"])
