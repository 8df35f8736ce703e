import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from jaxml import InputError, Model, assert_gradient, check_gradient, models

RNG = np.random.default_rng(0)
X = np.column_stack([np.ones(30), RNG.normal(size=(30, 3))])
Y = (RNG.random(30) < 0.3).astype(float)
THETA = RNG.normal(size=4)
ONE_ENTRY_OFF = np.array([1, 1, 1.0005, 1])


def cost(theta, X=X, y=Y):
    z = X.dot(theta)
    return np.mean(np.logaddexp(0, z) - y * z)


def gradient(theta, X=X, y=Y):
    return X.T.dot(expit(X.dot(theta)) - y) / len(y)


def squares(theta, X, y):
    return jnp.mean((X @ theta - y) ** 2) / 2


def squares_gradient(theta, X, y):
    return X.T @ (X @ theta - y) / len(y)


def test_a_numpy_cost_is_checked_without_autodiff():
    report = check_gradient(cost, gradient, THETA, X, Y)
    assert (report.verdict, report.kind, report.odd_one_out) == ("pass", None, None)
    assert report.worst[0].autodiff is None
    assert report.difference < 1e-9


@given(st.integers(-30, 30), st.integers(-12, 12), st.booleans())
def test_the_verdict_does_not_depend_on_scale(cost_exponent, parameter_exponent, at_zero):
    a, b = 10.0**cost_exponent, 10.0**parameter_exponent
    theta = THETA * b * (not at_zero)
    for error, verdict in ((1, "pass"), (ONE_ENTRY_OFF, "fail")):
        report = check_gradient(lambda t: a * cost(t / b), lambda t, e=error: e * a / b * gradient(t / b), theta)
        assert report.verdict == verdict


@pytest.mark.parametrize("at_zero", [False, True])
@pytest.mark.parametrize("entry", range(4))
def test_each_parameter_may_have_a_scale_of_its_own(entry, at_zero):
    units = np.array([1, 1e-7, 1e9, 1e3])
    args = THETA / units * (not at_zero), X * units, Y
    assert check_gradient(cost, gradient, *args).verdict == "pass"
    report = check_gradient(cost, lambda *args: gradient(*args) * np.roll(ONE_ENTRY_OFF, entry - 2), *args)
    assert (report.verdict, report.place) == ("fail", f"params[{entry}]")


@pytest.mark.parametrize("theta", [[0, 0, 0], [1, 1, 1], [89597.9095428, 139.2106740176, -8738.019112328]])
def test_raw_house_prices(course, theta):
    model, data = models.linear(), course("ex1data2")
    assert check_gradient(model.cost, model.gradient_by_hand, theta, *data).verdict == "pass"
    assert check_gradient(model.cost, lambda *args: -model.gradient(*args), theta, *data).kind == "wrong sign"


@pytest.mark.parametrize("y", [Y, X @ THETA, 0 * Y, 1e6 + Y], ids=["residuals", "exact fit", "at zero", "far off"])
def test_at_an_optimum_a_right_gradient_passes_and_a_wrong_one_does_not(y):
    args = np.linalg.lstsq(X, y)[0], X, y
    assert check_gradient(squares, squares_gradient, *args).verdict == "pass"
    assert check_gradient(squares, lambda *args: -squares_gradient(*args), *args).kind == "wrong sign"
    assert check_gradient(squares, lambda *args: ONE_ENTRY_OFF * squares_gradient(*args), *args).place == "params[2]"
    assert check_gradient(squares, lambda theta, X, y: 0 * theta, *args).verdict == "fail"


@pytest.mark.parametrize(
    ("cost", "gradient", "theta"),
    [
        (np.sum, np.ones_like, [0.0, 0.0]),
        (lambda t: np.sum(t**3), lambda t: 3 * t**2, [0.0, 0.0]),
        (lambda t: np.sum(t**4), lambda t: 4 * t**3, [0.0, 0.0]),
        (lambda t: np.sum(np.maximum(t, 0) ** 2), lambda t: 2 * np.maximum(t, 0), [0.0, 1.0]),
        (lambda t: np.sum(np.logaddexp(0, t) - np.log(2) + t), lambda t: expit(t) + 1, [0.0, 0.0]),
        (lambda t: np.sum(np.sin(t)), np.cos, [1e6, 1e-6]),
        (lambda t: np.sum(np.log(t)), np.reciprocal, [1e-12, 5.0]),
        (lambda t: np.sum(np.exp(t)), np.exp, [300.0, 299.0]),
        (lambda t: np.sum(np.abs(t)), np.sign, [1e-5, -2.0]),
        (lambda t: np.tanh(t[0]), lambda t: np.array([np.cosh(t[0]) ** -2, 0]), [1.0, 2.0]),
        (lambda t: 1e5 + cost(t), gradient, THETA),
        (lambda t: t * t, lambda t: 2 * t, 3),
    ],
)
def test_awkward_but_differentiable_costs(cost, gradient, theta):
    assert check_gradient(cost, gradient, theta).verdict == "pass"
    assert check_gradient(cost, lambda t: 1.001 * gradient(t), theta).verdict == "fail"


@pytest.mark.parametrize("slope_at_zero", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("size", [3, 200])
def test_a_kink_is_inconclusive(size, slope_at_zero):
    theta = np.arange(size) - 1.0
    report = check_gradient(lambda t: jax.nn.relu(t).sum(), lambda t: np.heaviside(t, slope_at_zero), theta)
    assert (report.verdict, report.kind) == ("inconclusive", "kink")
    assert size > 3 or report.place == "params[1]"


def test_a_kink_does_not_hide_a_mistake():
    assert check_gradient(lambda t: jnp.abs(t).sum(), lambda t: -np.sign(t), [0, 2]).kind == "wrong sign"


@pytest.mark.parametrize("seed", range(4))
def test_a_relu_network_passes_away_from_its_kinks(seed):
    model = models.network([20, 10], "relu", "softmax")
    assert_gradient(model.cost, model.gradient_by_hand, model.initial_params(3, 2, seed), X[:, 1:], Y, 0.5)


NOISY = {
    "random": lambda t: cost(t) + 1e-4 * RNG.normal(),
    "rounded": lambda t: round(cost(t), 3),
    "half precision": lambda t: cost(t.astype(np.float16)),
    "huge constant": lambda t: 1e13 + cost(t),
}


@pytest.mark.parametrize("error", [1, ONE_ENTRY_OFF])
@pytest.mark.parametrize("name", NOISY)
def test_a_noisy_cost_is_inconclusive(name, error):
    report = check_gradient(NOISY[name], lambda t: error * gradient(t), THETA)
    assert (report.verdict, report.kind) == ("inconclusive", "noisy cost")


@pytest.mark.parametrize("level", [1e-6, 1e-4, 1e-2, 1.0])
def test_noise_on_a_bounded_cost_gives_no_false_alarm(level):
    weights, rng = np.array([1, 1e-2, 1e-4, 1e-6]), np.random.default_rng(0)
    for cost in (lambda t: weights @ np.tanh(t) + level * rng.normal(), lambda t: weights @ np.tanh(t) + level * 1e15):
        assert check_gradient(cost, lambda t: weights / np.cosh(t) ** 2, THETA).verdict == "inconclusive"


@given(st.integers(0, 1000), st.sampled_from([0, 1e-6, 1]))
def test_float32_inside_the_cost_never_gives_a_false_verdict(seed, size):
    def single(theta):
        return float(cost(*(array.astype(np.float32) for array in (theta, X, Y)))) + theta @ theta / 20

    theta = size * np.random.default_rng(seed).normal(size=4)
    assert check_gradient(single, lambda t: gradient(t) + t / 10, theta).verdict != "fail"
    assert check_gradient(single, lambda t: (gradient(t) + t / 10) * 1.0005, theta).verdict != "pass"
    assert check_gradient(single, lambda t: -gradient(t) - t / 10, theta).verdict == "fail"


def test_a_curve_seen_from_afar_is_not_a_kink():
    assert check_gradient(lambda t: np.float32(cost(t)), gradient, np.zeros(4)).kind != "kink"


def test_a_float32_formula_is_not_failed_for_its_rounding():
    def single(*args):
        return squares_gradient(*(array.astype(np.float32) for array in args))

    report = check_gradient(squares, single, np.linalg.lstsq(X, Y)[0], X, Y)
    assert (report.verdict, report.kind) == ("inconclusive", "low precision")


@pytest.mark.parametrize(
    ("cost", "theta", "kind"),
    [
        (lambda t: np.log(t).sum(), [-1.0], "cost not finite"),
        (lambda t: np.sqrt(t).sum(), [0.0, 1.0], "cost not finite"),
        (lambda t: 1.0, [1.0], "flat cost"),
    ],
)
def test_a_cost_with_no_slope_to_measure(cost, theta, kind):
    report = check_gradient(cost, lambda t: np.where(t > 0, 0.5, 0) * (kind != "flat cost"), theta)
    assert (report.verdict, report.kind) == ("inconclusive", kind)


def max_abs_cost(theta, X, y):
    z = X @ theta
    return jnp.mean(jnp.maximum(z, 0) - y * z + jnp.log1p(jnp.exp(-jnp.abs(z))))


def test_autodiff_can_be_the_odd_one_out():
    report = check_gradient(max_abs_cost, gradient, np.zeros(4), X, Y)
    assert (report.verdict, report.kind, report.odd_one_out) == ("fail", "wrong autodiff", "autodiff")
    assert check_gradient(max_abs_cost, gradient, THETA, X, Y).verdict == "pass"


def test_two_wrong_answers_do_not_outvote_the_cost():
    report = check_gradient(max_abs_cost, jax.grad(max_abs_cost), np.zeros(4), X, Y)
    assert (report.verdict, report.odd_one_out) == ("fail", "differences")


@pytest.mark.parametrize("library", [np, jnp])
@pytest.mark.parametrize("entry", [(0, 0), (17, 33), (49, 39)])
def test_a_large_model_is_narrowed_down_to_the_entry_in_few_calls(library, entry):
    params, calls = {"W": np.random.default_rng(1).normal(size=(50, 40)), "b": np.ones(5)}, []

    def cost(params):
        calls.append(1)
        return library.sin(params["W"]).sum() * library.exp(params["b"]).mean()

    def gradient(params, error=1.0):
        W, b = params["W"], params["b"]
        dW = np.cos(W) * np.exp(b).mean()
        dW[entry] *= error
        return {"W": dW, "b": np.sin(W).sum() * np.exp(b) / 5}

    assert check_gradient(cost, gradient, params).verdict == "pass"
    assert len(calls) < 300
    report = check_gradient(cost, lambda params: gradient(params, 1.0005), params)
    assert (report.kind, report.place) == ("wrong entry", f"params['W'][{entry[0]}, {entry[1]}]")


def test_float32_input_is_checked_in_float64_and_the_mode_is_left_alone():
    report = check_gradient(squares, squares_gradient, jnp.asarray(THETA), jnp.asarray(X), jnp.asarray(Y))
    assert report.difference < 1e-9
    assert jnp.ones(1).dtype == np.float32


def test_functions_may_use_jax_methods_and_write_to_their_parameters():
    def overwriting(theta):
        theta[0] = 0
        return 2 * theta

    theta = THETA.copy()
    assert_gradient(lambda t: (t.at[0].set(0) ** 2).sum(), overwriting, theta)
    assert (theta == THETA).all()


def test_any_pytree_with_a_tuple_for_a_list():
    params = {"layers": [np.ones((2, 2)), 3], "gain": 2.0}

    def gradient(p):
        W, b = p["layers"]
        return {"layers": (np.full((2, 2), p["gain"] * b), p["gain"] * W.sum()), "gain": W.sum() * b}

    assert_gradient(lambda p: p["gain"] * p["layers"][0].sum() * p["layers"][1], gradient, params)


def test_a_users_own_model():
    def by_hand(theta, X, y, l2):
        return jnp.append((error := jnp.exp(theta[0] + X @ theta[1:]) - y).sum(), X.T @ error) / len(y)

    model = Model(lambda z, y: jnp.exp(z) - y * z, by_hand=by_hand)
    assert check_gradient(model.cost, model.gradient_by_hand, THETA, X[:, 1:], Y, 0.0).verdict == "pass"
    assert check_gradient(model.cost, model.gradient_by_hand, THETA, X[:, 1:], Y, 2.0).kind == "missing penalty"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda t: t, gradient, THETA), "one real number"),
        ((lambda t: (cost(t), gradient(t), 0), gradient, THETA), "returned tuple"),
        ((cost, None, THETA), "returned J alone"),
        ((lambda t: None, gradient, THETA), "NoneType"),
        ((cost, gradient(THETA), THETA), "gradient must be a function"),
        ((cost, gradient, [1, np.nan]), r"params\[1\] is NaN"),
        ((cost, gradient, []), "no numbers"),
        ((cost, gradient, "theta"), "real numbers"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        check_gradient(*arguments)


def test_the_assert_helper_rejects_all_but_a_pass():
    with pytest.raises(AssertionError, match="wrong sign"):
        assert_gradient(cost, lambda t: -gradient(t), THETA)
    with pytest.raises(AssertionError, match="kink"):
        assert_gradient(lambda t: abs(t).sum(), np.sign, [0])


def test_a_report_reads_well_escapes_names_and_pickles():
    report = check_gradient(lambda p: p["<b>"] ** 2, lambda p: {"<b>": p["<b>"] + 7}, {"<b>": 1.0})
    assert not report
    assert str(report).splitlines()[-1].split()[:4] == ["params['<b>']", "8", "2", "2"]
    assert "<b>" not in report._repr_html_()
    assert "&lt;b&gt;" in report._repr_html_()
    assert str(pickle.loads(pickle.dumps(report))) == repr(report)


@pytest.mark.parametrize(("error", "verdict"), [(1, "pass"), (ONE_ENTRY_OFF, "fail")])
def test_a_cost_may_return_its_gradient_too(error, verdict):
    def both(theta, X, y):
        return squares(theta, X, y), error * squares_gradient(theta, X, y)

    for second in (None, both, lambda *args: both(*args)[1]):
        report = check_gradient(both, second, THETA, X, Y)
        assert report.verdict == verdict
        assert report.worst[0].autodiff == pytest.approx(report.worst[0].differences)


def test_torch_tensors_in_float32():
    torch = pytest.importorskip("torch")
    params = {"w": torch.tensor(THETA, dtype=torch.float32, requires_grad=True)}
    data = torch.tensor(X, dtype=torch.float32), torch.tensor(Y, dtype=torch.float32)

    def cost(params, X, y):
        return torch.nn.functional.binary_cross_entropy_with_logits(X @ params["w"], y)

    def autograd(params, X, y):
        return {"w": torch.autograd.grad(cost(params, X, y), params["w"])[0]}

    def summed(params, X, y):
        return {"w": X.T @ (torch.sigmoid(X @ params["w"]) - y)}

    assert check_gradient(cost, autograd, params, *data).difference < 1e-9
    assert "not divided by m = 30" in check_gradient(cost, summed, params, *data).diagnosis


def test_an_equinox_module_with_leaves_that_are_not_arrays():
    import equinox

    network = equinox.nn.MLP(4, "scalar", 3, 1, jnp.tanh, key=jax.random.key(0))

    def cost(network, X, y):
        return jnp.mean((jax.vmap(network)(X) - y) ** 2)

    def doubled(*args):
        return equinox.tree_at(lambda g: g.layers[0].bias, equinox.filter_grad(cost)(*args), replace_fn=lambda b: 2 * b)

    assert check_gradient(equinox.filter_jit(equinox.filter_value_and_grad(cost)), None, network, X, Y)
    report = check_gradient(equinox.filter_jit(cost), doubled, network, X, Y)
    assert (report.kind, report.place) == ("factor of 2", "params.layers[0].bias")


@pytest.mark.parametrize("theta", [THETA, 0 * THETA])
def test_a_compiled_function_is_checked_as_it_is_now(theta):
    factors = {"cost": 1.0, "gradient": 1.0}
    cost = jax.jit(lambda t: factors["cost"] * jnp.sum(t**2))
    gradient = jax.jit(lambda t: factors["gradient"] * 2 * t)
    assert check_gradient(cost, gradient, theta).verdict == "pass"
    factors["cost"] = 2.0
    assert check_gradient(cost, gradient, theta).kind == "factor of 2"
    factors["gradient"] = 2.0
    assert check_gradient(cost, gradient, theta).verdict == "pass"


@pytest.mark.parametrize("decayed", [1e-40, 1e-200, 1e-320])
def test_a_weight_that_has_decayed_to_almost_nothing_is_still_checked(decayed):
    theta = np.array([decayed, 1.0])
    assert check_gradient(lambda t: np.sin(t).sum(), np.cos, theta)
    assert check_gradient(lambda t: np.sin(t).sum(), lambda t: np.cos(t) * [1.01, 1], theta).place == "params[0]"


def test_a_cost_in_jax_is_compiled_once_for_any_rows_of_its_shape(compilations):
    calls = []

    def counted(*args):
        calls.append(1)
        return squares(*args)

    assert check_gradient(counted, squares_gradient, THETA, X, Y) and len(calls) < 20
    before = len(compilations)
    assert check_gradient(counted, squares_gradient, -THETA, 2 * X, 1 - Y)
    assert not check_gradient(counted, lambda theta, *_: squares_gradient(theta, X, Y), THETA, 2 * X, Y)
    assert len(compilations) == before


def test_compiling_does_not_freeze_a_random_cost():
    rng = np.random.default_rng(0)

    def on_half_the_rows(theta, X, y):
        return squares(theta, *(part[rng.integers(2) :: 2] for part in (X, y)))

    assert check_gradient(on_half_the_rows, squares_gradient, THETA, X, Y).verdict == "inconclusive"


def test_a_python_loop_over_the_rows_is_not_compiled(monkeypatch):
    def row_by_row(theta, X, y):
        return sum((x @ theta - target) ** 2 for x, target in zip(X, y, strict=True)) / (2 * len(y))

    monkeypatch.setattr("jaxml.gradcheck.subject.as_program", lambda *args: pytest.fail("it was compiled"))
    report = check_gradient(row_by_row, squares_gradient, THETA, np.tile(X, (4, 1)), np.tile(Y, 4))
    assert report and report.worst[0].autodiff is not None
