"""With nothing set, the plain answer unless held-out rows clearly prefer another."""

from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV

import jaxml

FILES = Path(__file__).parents[1] / "data" / "files"


def table_of(X, y):
    return {f"x{j}": column for j, column in enumerate(X.T)} | {"y": y}


@pytest.mark.parametrize(("name", "fit"), [("longley", sm.OLS), ("spector", sm.Logit)])
def test_textbook_regressions_keep_their_coefficients_and_standard_errors(name, fit):
    data = getattr(sm.datasets, name).load_pandas()
    best = jaxml.run(data.data, data.endog_name, out=False).summary["best"]
    expected = fit(data.endog, sm.add_constant(data.exog)).fit()
    assert_allclose(list(best["coefficients"].values()), expected.params, rtol=1e-6)
    assert_allclose(list(best["standard_errors"].values()), expected.bse, rtol=1e-6)


def test_a_precise_polynomial_of_degree_ten_is_not_penalised():
    x = np.linspace(-3, 3, 80)
    y = np.polynomial.chebyshev.chebval(x / 3, np.ones(11)) + np.random.default_rng(0).normal(0, 1e-3, 80)
    assert jaxml.run({"x": x, "y": y}, "y", {"features.degree": 10}, out=False).best.l2 == 0


def test_more_features_than_rows_do_as_well_as_ridge_with_its_own_search():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 19))
    y = X @ rng.normal(size=19) + 2 * rng.normal(size=400)
    outcome = jaxml.run(table_of(X, y), "y", {"features.degree": 2, "data.test": 0.5}, out=False)
    experiment, test = outcome.experiment, outcome.answered["test"].rows
    peer = RidgeCV(np.geomspace(1e-2, 1e4, 30)).fit(experiment.X, experiment.y)
    assert outcome.metrics["test"]["r2"] > peer.score(experiment.features.transform(test.table), test.y) - 0.02


def test_partly_separable_classes_get_a_penalty_and_a_sane_held_out_loss():
    outcome = jaxml.run(FILES / "separable_silent.csv", "kind", out=False)
    assert (outcome.best.l2 > 0, outcome.best.status) == (True, "converged")
    assert outcome.metrics["cross_validation"]["log_loss"] < 1.15


def test_a_sweep_of_digits_picks_a_run_that_is_good_on_unseen_rows():
    outcome = jaxml.sweep("digits", set={"data.test": 0.25}, out=False)
    assert outcome.metrics["test"]["log_loss"] < 0.16
    assert [notice["code"] for notice in outcome.summary["notices"]] == ["penalised_for_lack_of_optimum"]


@pytest.mark.parametrize("command", [jaxml.run, jaxml.sweep])
def test_a_network_on_a_weak_signal_and_a_rare_class_beats_the_constant(command):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(3000, 12))
    table = table_of(X, X[:, 0] - X[:, 1] + rng.logistic(size=3000) > 3.3)
    found = command(table, "y", {"model.kind": "network", "data.test": 0.75}, out=False).metrics["test"]
    assert found["log_loss"] < 0.9 * found["baseline"]["log_loss"]


def test_many_classes_and_many_levels_do_not_escape_the_rule():
    rng = np.random.default_rng(3)
    level = rng.integers(0, 99, 2500)
    y = np.where(rng.random(2500) < 0.2, level % 20, rng.integers(0, 20, 2500))
    table = {"level": np.char.add("l", level.astype(str)), "y": np.char.add("c", y.astype(str))}
    found = jaxml.run(table, "y", {"data.test": 0.25}, out=False).metrics["test"]
    assert found["log_loss"] < found["baseline"]["log_loss"]


def test_the_closing_line_says_when_nothing_was_learnt_and_which_rows_chose():
    rng = np.random.default_rng(4)
    outcome = jaxml.run(table_of(rng.normal(size=(60, 30)), rng.normal(size=60)), "y", out=False)
    assert outcome.best.l2 > 100
    assert "which also chose it" in repr(outcome)
    outcome = jaxml.run(table_of(rng.normal(size=(60, 30)), rng.normal(size=60)), "y", {"model.l2": 0}, out=False)
    assert outcome.best.l2 == 0
    assert "no better than the baseline" in repr(outcome)
    assert "also chose" not in repr(outcome)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_range_of_an_automatic_penalty_follows_the_features_units(unit):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(50, 30))
    y, changes = X.sum(axis=1) + 4 * rng.normal(size=50), {"model.l2": "auto", "features.standardize": False}
    plain, scaled = (jaxml.run(table_of(X * each, y), "y", changes, out=False) for each in (1, unit))
    assert scaled.best.l2 == pytest.approx(plain.best.l2 * unit**2, rel=0.01)


def test_a_category_of_many_small_levels_is_learnt_and_judged_fairly():
    metrics = jaxml.run(FILES / "panel.csv", "sales", out=False).metrics
    assert metrics["train"]["rmse"] < metrics["cross_validation"]["rmse"] < 1.5
