"""`converged` means at the optimum."""

import jax.numpy as jnp
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import jaxml
from jaxml.data import standardize
from jaxml.models import declares, linear, logistic, softmax
from jaxml.training import inference
from tests.training.reference import problem, theta_of


def independent_optimum(X, y, l2, is_logistic):
    """By SciPy's trust-region method on an orthonormal basis of the columns, from formulas written here."""
    centred = X - X.mean(axis=0)
    sizes = np.linalg.norm(centred, axis=0)
    Q, R = np.linalg.qr(centred / sizes)
    A, to_theta = np.column_stack([np.full(len(y), len(y) ** -0.5), Q]), np.linalg.inv(R) / sizes[:, None]
    B = np.sqrt(l2) * np.column_stack([np.zeros(len(R)), to_theta])
    if not is_logistic:
        stacked, right = np.vstack([A, B]), np.append(y, np.zeros(len(B)))
        return np.sum((stacked @ np.linalg.lstsq(stacked, right, rcond=0)[0] - right) ** 2) / 2 / len(y)
    found = minimize(
        lambda u: np.sum(np.logaddexp(0, A @ u) - y * (A @ u)) + np.sum((B @ u) ** 2) / 2,
        np.zeros(A.shape[1]),
        method="trust-exact",
        jac=lambda u: A.T @ (expit(A @ u) - y) + B.T @ (B @ u),
        hess=lambda u: (A.T * expit(A @ u) * expit(-A @ u)) @ A + B.T @ B,
        options={"gtol": 1e-11, "maxiter": 300},
    )
    return found.fun / len(y)


LBFGS = {"optimizer": "lbfgs"}


@settings(max_examples=120)
@example(seed=2292, is_logistic=True, dtype="float32", decades=0, apart=1, offset=1e3, noise=0.05, l2=1e-6, how=LBFGS)
@given(
    seed=st.integers(0, 10_000),
    is_logistic=st.booleans(),
    dtype=st.sampled_from(["float64", "float32"]),
    decades=st.sampled_from([0, 3, 7]),
    apart=st.sampled_from([1, 1e-2, 1e-4, 1e-6]),
    offset=st.sampled_from([0, 1e3]),
    noise=st.sampled_from([1, 0.05]),
    l2=st.sampled_from([0, 0, 1e-6, 1]),
    how=st.sampled_from([{}, {"optimizer": "lbfgs"}, {"optimizer": "newton"}, {"learning_rate": 0.3, "steps": 3000}]),
)
def test_no_converged_run_is_above_an_independent_optimum(
    seed, is_logistic, dtype, decades, apart, offset, noise, l2, how
):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(120, 4))
    signal = Z @ rng.normal(size=4) + noise * rng.logistic(size=120)
    Z[:, 1] = Z[:, 0] + apart * Z[:, 1]
    X = ((Z + offset) * 10 ** rng.uniform(-decades / 2, decades / 2, 4)).astype(dtype)
    assume((X[:, 0] != X[:, 1]).any())  # the independent solver would fit the rounding errors of equal columns
    y = (signal > 0).astype(float) if is_logistic else signal
    model = logistic() if is_logistic else linear()
    result = jaxml.train(model, X, y, l2=l2, **how)
    run, optimum = result[0], independent_optimum(X.astype(float), y, l2, is_logistic)
    if run.status == "converged":
        assert model.cost(run.params, X, y, l2) <= optimum * (1 + (1e-6 if dtype == "float64" else 1e-4))
    elif "learning_rate" not in how:
        assert result.warnings
        assert how == {"optimizer": "lbfgs"} or result.separable or apart / max(offset, 1) < 1e-8


def years(degree):
    rng = np.random.default_rng(0)
    year = rng.integers(2000, 2025, 800).astype(float)
    y = rng.random(800) < expit(2 * np.sin((year - 2012) / 2.5))
    optimum = -sm.Logit(y, np.vander((year - 2012) / 12, degree + 1)).fit(disp=0).llf / 800
    return year[:, None] ** np.arange(1, degree + 1), y, optimum


@pytest.mark.parametrize("optimizer", [None, "lbfgs"])
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("degree", [3, 5, 6])
def test_powers_of_a_year_reach_the_optimum_or_name_the_cause(degree, scaled, optimizer):
    X, y, optimum = years(degree)
    result = jaxml.train(logistic(), standardize(X)[0] if scaled else X, y, optimizer=optimizer)
    if result.status[0] == "converged":
        assert result.cost[0] == pytest.approx(optimum, rel=1e-6)
    else:
        assert degree > 3 or optimizer == "lbfgs"
        assert "subtract a typical value" in result.warnings[0] or "optimizer = 'newton'" in result.warnings[0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_few_huge_cells_do_not_hide_the_optimum(dtype):
    X, y = problem("logistic", 500)
    X[np.flatnonzero(y)[:5], 0] = 1e9
    result, rest = jaxml.train(logistic(), X.astype(dtype), y), X[:, 0] < 1e9
    assert (result.status[0], result.warnings) == ("converged", ())
    assert_allclose(result.params[0], sm.Logit(y[rest], sm.add_constant(X[rest])).fit(disp=0).params, rtol=1e-5)
    stepped = jaxml.train(logistic(), X.astype(dtype), y, optimizer="lbfgs")
    assert not stepped.separable
    assert stepped.status[0] == "unconverged" or stepped.cost[0] == pytest.approx(result.cost[0], rel=1e-4)


def test_a_target_that_float32_would_erase_is_trained_in_float64():
    x = np.linspace(-1.7, 1.7, 50)[:, None]
    result = jaxml.train(linear(), x, 1.7e9 + x[:, 0] / 2, learning_rate=0.5, dtype="float32")
    assert (result.best.params[1], result.execution.dtype) == (pytest.approx(0.5, rel=1e-6), "float64")
    assert result.notices[0].code == "widened_to_float64"


def test_adam_on_a_tiny_target_has_not_diverged():
    X, y = problem("linear")
    run = jaxml.train(linear(), X, 1e-5 * y, optimizer="adam", learning_rate=0.1).best
    assert_allclose(run.params, 1e-5 * theta_of(LinearRegression().fit(X, y)), rtol=1e-6)


def test_only_a_minimum_norm_answer_is_called_so():
    X, y = problem("logistic", features=1)
    X = np.column_stack([X, 100 * X])
    stepped, newton = (jaxml.train(logistic(), X, y, optimizer=name) for name in ("lbfgs", "newton"))
    assert ("one of them" in stepped.warnings[0], "minimum-norm" in newton.warnings[0]) == (True, True)
    assert newton.params[0, 2] == pytest.approx(100 * newton.params[0, 1])


def test_a_hinge_loss_at_zero_has_converged():
    hinge = jaxml.Model(lambda z, y: jnp.maximum(0, 1 - (2 * y - 1) * z), task="binary", convex=True)
    result = jaxml.train(hinge, [[0], [1], [3], [4]], [0, 0, 1, 1])
    assert (result.cost[0], result.status[0], result.warnings) == (0, "converged", ())


@pytest.mark.parametrize(
    ("rows", "features", "classes"), [(30_000, 12, 2), (700, 900, 2), (3000, 40, 12), (1500, 300, 2)]
)
def test_newtons_method_at_sizes_where_it_spares_the_hessian(rows, features, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features)) @ (np.eye(features) + rng.normal(size=(features, features)) / features**0.5)
    X[:, 0] = 30 * (np.arange(rows) < 4)  # a column that a sample of the rows would miss
    y = (X @ rng.normal(size=(features, classes)) / features**0.5 + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    model = logistic() if classes == 2 else softmax()
    result = jaxml.train(model, X, y, l2=[0.5, 20])
    for run in result:
        assert run.status == "converged"
        assert np.abs(model.gradient_by_hand(run.params, X, y, run.l2)).max() < 1e-6
        assert run.cost == pytest.approx(model.cost(run.params, X, y, run.l2), rel=1e-11)
    assert result.cost[0] == pytest.approx(jaxml.train(model, X, y, l2=0.5).cost[0], rel=1e-8)


def test_many_separable_classes_are_found_so_in_few_steps():
    rng = np.random.default_rng(0)
    y = np.arange(1500) % 150
    result = jaxml.train(softmax(), rng.normal(size=(150, 10))[y] + rng.normal(size=(1500, 10)) / 5, y)
    assert result.separable
    assert result.steps[0] < 100


def test_sparse_rows_give_the_fit_of_dense_ones():
    X, y = problem("logistic", 300, 40)
    X = np.where(X > 0.8, X, 0)
    for model, how in [(logistic(), {}), (linear(), {}), (logistic(), {"learning_rate": [0.5, 1], "batch_size": 64})]:
        how |= {"l2": 2, "steps": 30}
        dense, thin = (jaxml.train(model, A, y, validation=(A[:50], y[:50]), **how) for A in (X, sparse.csc_matrix(X)))
        assert_allclose(thin.params, dense.params, atol=1e-8)
        assert_allclose(thin.validation_loss, dense.validation_loss)
        assert_allclose(thin.best.predict(sparse.csr_array(X)), dense.best.predict(X), atol=1e-7)


def test_a_table_too_wide_to_be_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 400_000), density=5e-5, rng=rng, format="csr")
    y = X @ rng.normal(size=400_000) + rng.logistic(size=3000) > 0
    run, peer = jaxml.train(logistic(), X, y, l2=0.3).best, LogisticRegression(alpha=0.3, tol=1e-9).fit(X, y)
    assert run.status == "converged"
    assert_allclose(run.params, theta_of(peer), atol=1e-4)


@pytest.mark.parametrize(("rows", "features"), [(200, 5), (20, 60)])
@pytest.mark.parametrize("penalties", [2, 30])
def test_ridge_with_several_targets_and_weights(rows, features, penalties):
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(rows, features)) + 5, rng.uniform(0.5, 2, rows)
    Y = X @ rng.normal(size=(features, 3)) + rng.normal(size=(rows, 3))
    result = jaxml.train(linear(), X, Y, weights=w, l2=np.geomspace(0.1, 100, penalties), validation=(X[:9], Y[:9]))
    for run in result.take([0, -1]):
        peer = Ridge(run.l2, solver="svd").fit(X, Y, w)
        assert_allclose(run.params, theta_of(peer), rtol=1e-9)
        assert_allclose(run.predict(X), peer.predict(X), rtol=1e-9)
        assert run.cost == pytest.approx(linear().cost(run.params, X, Y, run.l2, w), rel=1e-10)
        assert run.validation_loss == pytest.approx(((peer.predict(X[:9]) - Y[:9]) ** 2).sum() / 18)
    stepped = jaxml.train(linear(), X, Y, weights=w, l2=100, optimizer="lbfgs").best
    assert_allclose(stepped.params, result.params[-1], rtol=1e-5, atol=1e-6)


def test_a_declared_quadratic_gets_the_exact_solve_and_a_false_one_is_refused():
    X, y = problem("linear")
    assert jaxml.train(jaxml.Model(declares("quadratic")(lambda z, y: (z - y) ** 2 / 2)), X, y).steps[0] == 0
    with pytest.raises(jaxml.InputError, match="declares linear, quadratic, but"):
        jaxml.train(jaxml.Model(declares("quadratic")(lambda z, y: (z - y) ** 2)), X, y)


@pytest.mark.parametrize("name", ["longley", "spector"])
def test_standard_errors_agree_with_statsmodels(name):
    table = getattr(sm.datasets, name).load_pandas()
    X, y = table.exog.to_numpy(), table.endog.to_numpy()
    peer = (
        sm.OLS(y, sm.add_constant(X)).fit(method="qr")
        if name == "longley"
        else sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    )
    found = inference(jaxml.train(linear() if name == "longley" else logistic(), X, y).best, X, y)
    assert_allclose(found.standard_errors, peer.bse, rtol=1e-7)
    assert name != "longley" or found.standard_errors[0] == pytest.approx(890420.383607373, rel=1e-10)  # NIST's
    assert_allclose(found.intervals, peer.conf_int(), rtol=1e-7)
    if name == "spector":
        assert_allclose(found.odds_ratios, np.exp(peer.params), rtol=1e-8)
    with pytest.raises(jaxml.InputError, match="a penalty biases"):
        inference(jaxml.train(linear(), X, y, l2=1).best, X, y)


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 7}])
def test_class_weights_agree_with_scikit_learn(class_weight):
    X, y = problem("linear", 300)
    labels = np.where(y > 4, "rare", "usual")
    peer = LogisticRegression(class_weight=class_weight, solver="newton-cholesky", tol=1e-12).fit(X, labels)
    assert_allclose(jaxml.train(logistic(), X, labels, l2=1, class_weight=class_weight).params[0], theta_of(peer), 1e-8)
