"""The quick ways of Newton's method end where independent solvers do, and leave hard runs to the careful one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import jaxml
from jaxml.models import declares, logistic, one_vs_all, softmax
from jaxml.training.solvers.newton import path
from jaxml.training.solvers.newton.minimizer import Minimizer
from jaxml.training.solvers.newton.row_terms import RowTerms
from tests.training.reference import problem, theta_of
from tests.training.test_converged import independent_optimum


@pytest.fixture
def careful_runs(monkeypatch):
    """The λ of each run that was left to the careful way."""
    left, minimize = [], Minimizer.minimize
    monkeypatch.setattr(Minimizer, "minimize", lambda *args: left.append(args[2]["l2"]) or minimize(*args))
    return left


@pytest.mark.parametrize("classes", [2, 3, 5, 7])
@pytest.mark.parametrize("l2", [0, 2])
def test_a_small_table_is_taken_plainly(classes, l2, careful_runs):
    rng = np.random.default_rng(classes)
    X, w = rng.normal(size=(700, 3)), rng.uniform(0.5, 2, 700)
    y = (X @ rng.normal(size=(3, classes)) + rng.gumbel(size=(700, classes))).argmax(axis=1)
    X, model = X * [1e-3, 1, 1e3] + 5 * np.array([1e-3, 1, 1e3]), logistic() if classes == 2 else softmax()
    run = jaxml.train(model, X, y, weights=w, l2=l2, validation=(X[:99], y[:99])).best
    peer = LogisticRegression(alpha=l2, solver="newton-cholesky", tol=1e-13).fit(X, y, w)
    assert (run.status, careful_runs) == ("converged", [])
    assert_allclose(run.predict_proba(X), peer.predict_proba(X), atol=1e-8)
    assert run.cost == pytest.approx(model.cost(run.params, X, y, l2, w), rel=1e-13)
    assert run.validation_loss == pytest.approx(log_loss(y[:99], peer.predict_proba(X[:99]), labels=range(classes)))


@pytest.mark.parametrize("rows", [300, 9000])
def test_classes_that_only_fill_up_change_nothing(rows):
    X, y = problem("softmax", rows, 20)
    expected = [theta_of(LogisticRegression(solver="newton-cholesky", tol=1e-13).fit(X, y == k)) for k in range(3)]
    assert_allclose(jaxml.train(one_vs_all(), X, y, l2=1).best.params, expected, atol=1e-5)


def test_a_path_of_penalties_has_each_optimum_and_a_true_history(careful_runs):
    X, y = problem("logistic", 3000, 60)
    w, l2 = np.random.default_rng(0).uniform(0.5, 2, 3000), [0, *np.geomspace(1e-2, 1e5, 40)]
    result = jaxml.train(logistic(), X, y, weights=w, l2=l2, validation=(X[:700], y[:700]), keep_params=True)
    assert (set(result.status), careful_runs) == ({"converged"}, [0])
    assert (np.diff(result.history) <= 0).all()
    for run in result.take([1, 20, 30, 40]):
        peer = LogisticRegression(alpha=run.l2, solver="newton-cholesky", tol=1e-13).fit(X, y, w)
        assert_allclose(run.params, theta_of(peer), atol=2e-6)
        assert_allclose(run.history, [logistic().cost(at, X, y, run.l2, w) for at in run.params_history], rtol=1e-11)
        assert_allclose(run.validation_history, [logistic().cost(at, X[:700], y[:700]) for at in run.params_history])


def test_a_run_that_the_path_leaves_unfinished_goes_on_from_there(careful_runs, monkeypatch):
    monkeypatch.setattr(path, "MOST_PASSES", 3)
    X, y = problem("logistic", 3000, 60)
    result = jaxml.train(logistic(), X, y, l2=[1, 3, 10, 30])
    assert (set(result.status), careful_runs) == ({"converged"}, [30, 10, 3, 1])
    assert (np.diff(result.history[:, :4]) < 0).all()
    assert_allclose(result.cost, [independent_optimum(X, y, l2, True) for l2 in result.l2], rtol=1e-10)


@pytest.mark.parametrize("rows", [200, 20_000])
def test_a_loss_on_which_the_first_step_goes_too_far(rows):
    X, _ = problem("linear", rows, 8)
    y = np.random.default_rng(0).poisson(np.exp(4 + X[:, 0]))
    poisson = jaxml.Model(declares("smooth")(lambda z, y: jnp.exp(z) - y * z), convex=True)
    for run in jaxml.train(poisson, X, y, l2=[0.1, 1, 10, 100, 1000]):
        residuals = np.exp(run.params[0] + X @ run.params[1:]) - y
        assert run.status == "converged"
        assert_allclose(np.append(residuals.sum(), residuals @ X + run.l2 * run.params[1:]) / y.sum(), 0, atol=1e-6)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10_000),
    decades=st.sampled_from([0, 3, 7]),
    apart=st.sampled_from([1, 1e-2, 1e-5]),
    offset=st.sampled_from([0, 1e3, 1e6]),
    sharpness=st.sampled_from([1, 30]),
    least=st.sampled_from([1e-6, 1e-2, 10]),
    tolerance=st.sampled_from([None, 1e-4]),
)
def test_no_converged_run_of_a_path_is_above_an_independent_optimum(
    seed, decades, apart, offset, sharpness, least, tolerance
):
    rng = np.random.default_rng(seed)
    Z = rng.standard_t(4, size=(4500, 30))
    Z[:, 2] = np.arange(4500) < 5
    y = (rng.random(4500) < expit(sharpness * Z @ rng.normal(size=30) / 5 + rng.normal())).astype(float)
    Z[:, 1] = Z[:, 0] + apart * Z[:, 1]
    X = (Z + offset) * 10 ** rng.uniform(-decades / 2, decades / 2, 30)
    result = jaxml.train(logistic(), X, y, l2=least * 10.0 ** np.arange(5), tolerance=tolerance)
    assert set(result.status) == {"converged"} or result.warnings
    for run in result.take(result.status == "converged"):
        optimum = independent_optimum(X, y, run.l2, True)
        assert logistic().cost(run.params, X, y, run.l2) <= optimum * (1 + (tolerance or 1e-6))


@pytest.mark.parametrize(("l2", "tolerance"), [(1e-6, 1e-2), (1e-8, 1e-2), (1e-10, 1e-3)])
def test_a_tolerance_is_a_share_of_the_optimums_cost_even_where_that_is_tiny(l2, tolerance):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = 1.0 * (X @ [2, -1, 1] > 0)
    run = jaxml.train(logistic(), X, y, l2=l2, tolerance=tolerance).best
    peer = LogisticRegression(alpha=l2, solver="newton-cholesky", tol=1e-15, max_iter=500).fit(X, y)
    assert run.status == "converged"
    assert run.cost <= logistic().cost(theta_of(peer), X, y, l2) * (1 + tolerance)


def test_a_far_row_that_a_sample_misses_does_not_use_up_the_steps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 20))
    y = 1.0 * (X.sum(axis=1) + rng.logistic(size=len(X)) > 0)
    X[y.argmax(), 0] = -9999
    run = jaxml.train(logistic(), X, y, l2=1).best
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert run.status == "converged" and run.steps < 40
    assert run.cost == pytest.approx(logistic().cost(theta_of(peer), X, y, 1), rel=1e-9)


@pytest.mark.parametrize("far", [1e6, 1e12, 1e18])
def test_a_far_row_on_its_own_side_hides_nothing(far):
    """It is classed rightly at no cost, so the optimum is that of the other rows."""
    X, y = problem("logistic", 200)
    X[row := y.argmax(), 0] = far
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(np.delete(X, row, 0), np.delete(y, row))
    run = jaxml.train(logistic(), X, y, l2=1).best
    assert run.status == "converged"
    assert_allclose(run.params, theta_of(peer), atol=1e-5)


def test_a_loss_with_next_to_no_curvature_at_the_start():
    log_cosh = jaxml.Model(declares("smooth")(lambda z, y: jnp.logaddexp(z - y, y - z)), convex=True)
    X = np.random.default_rng(0).normal(size=(300, 2))
    result = jaxml.train(log_cosh, X, X.sum(axis=1) + 50)
    assert (result.execution.optimizer, result.best.status) == ("newton", "converged")
    assert_allclose(result.best.params, [50, 1, 1], atol=1e-6)


@pytest.mark.parametrize("runs", [1, 5])
def test_the_totals_of_a_short_block_owe_nothing_to_the_one_before(runs):
    rng, terms = np.random.default_rng(0), RowTerms(jaxml.models.logistic(), (), ())
    z, y, (w, compared) = rng.normal(size=(runs, 90)), rng.integers(2, size=90), rng.random((2, 90))
    compared[::3], h = 0, 1 / (1 + np.exp(-z))
    with jax.enable_x64(True):
        terms.of_runs(np.full((runs, 200), np.nan), np.ones((2, 200)), 1e9)
        slopes, totals = terms.of_runs(z, np.array([y, w]), compared)
    least = (w * h * (1 - h))[:, compared > 0] / compared[compared > 0]
    assert_allclose(slopes, w * (h - y))
    assert_allclose(totals, [least.min(axis=1), h * (1 - h) @ w, (np.logaddexp(0, z) - y * z) @ w, (h - y) @ w])
