"""Mistakes made in other ways than those of the study in experiments/: other layouts, penalties and closures."""

import jax
import numpy as np
import pytest
from scipy.special import expit

from jaxml import check_gradient, models

RNG = np.random.default_rng(5)
M = 23
X, Y = np.column_stack([np.ones(M), RNG.normal(size=(M, 4))]), RNG.normal(size=M)
THETA = RNG.normal(size=5)


def cost(theta, X, y, lam):
    return (np.sum((X.dot(theta) - y) ** 2) + lam * np.sum(theta[1:] ** 2)) / (2 * len(y))


def spared(theta):
    return np.r_[0, theta[1:]]


MISTAKES = [
    ("wrong sign", "params", lambda g, t, r: -(g + r * spared(t))),
    ("wrong sign", "params", lambda g, t, r: -g + r * spared(t)),
    ("wrong sign", "params[0]", lambda g, t, r: g * [-1, 1, 1, 1, 1] + r * spared(t)),
    ("missing 1/m", "params", lambda g, t, r: M * (g + r * spared(t))),
    ("missing 1/m", "params", lambda g, t, r: 2 * M * (g + r * spared(t))),
    ("extra 1/m", "params", lambda g, t, r: (g + r * spared(t)) / M),
    ("factor of 2", "params", lambda g, t, r: 2 * g + r * spared(t)),
    ("constant factor", "params", lambda g, t, r: 0.01 * (g + r * spared(t))),
    ("penalised intercept", "params[0]", lambda g, t, r: g + r * t),
    ("penalised intercept", "params[0]", lambda g, t, r: g + r * np.r_[t[:-1], 0]),
    ("missing penalty", "params[1:5]", lambda g, t, r: g),
    ("wrong penalty", "params[1:5]", lambda g, t, r: g + 2 * r * spared(t)),
    ("shifted", "params", lambda g, t, r: np.r_[0, (g + r * spared(t))[:-1]]),
    ("reordered", "params", lambda g, t, r: (g + r * spared(t))[[4, 3, 0, 1, 2]]),
    ("wrong entry", "params[0]", lambda g, t, r: g + r * spared(t) + [0.3, 0, 0, 0, 0]),
    ("wrong entry", "params[4]", lambda g, t, r: (g + r * spared(t)) * [1, 1, 1, 1, 0]),
    ("wrong shape", "params", lambda g, t, r: g[:, None]),
    ("wrong shape", "params", lambda g, t, r: (1.0, g)),
    ("wrong shape", "params", lambda g, t, r: None),
    ("not finite", "params[1]", lambda g, t, r: g / [1, 0, 1, 1, 1]),
    ("all zeros", "params", lambda g, t, r: 0 * g),
    ("unknown", "params[1:5]", lambda g, t, r: g + spared(t) ** 3),
    ("unknown", None, lambda g, t, r: np.sin(g)),
]


@pytest.mark.parametrize("in_closure", [False, True])
@pytest.mark.parametrize(("kind", "place", "mistake"), MISTAKES)
def test_mistakes_in_linear_regression(kind, place, mistake, in_closure):
    def gradient(theta, X, y, lam):
        return mistake(X.T @ (X @ theta - y) / M, theta, lam / M)

    if in_closure:
        report = check_gradient(lambda t: cost(t, X, Y, 1.5), lambda t: gradient(t, X, Y, 1.5), THETA)
    else:
        report = check_gradient(cost, gradient, THETA, X, Y, 1.5)
    if in_closure and kind == "constant factor":
        assert "100 (the number of rows?)" in report.diagnosis
    else:
        assert (report.verdict, report.odd_one_out, report.kind, report.place) == ("fail", "formula", kind, place)


def test_a_penalty_in_another_convention_is_measured_not_assumed():
    def cost(theta, lam):
        return np.sum(np.sin(theta)) + lam * np.sum(theta**2)

    assert check_gradient(cost, lambda t, lam: np.cos(t), THETA, 0.1).kind == "missing penalty"
    halved = check_gradient(cost, lambda t, lam: np.cos(t) + lam * t, THETA, 0.1)
    assert "penalty term of params is half" in halved.diagnosis


@pytest.mark.parametrize("extra", [2, [1, [2, 3]], "text", None, jax.random.key(0), {"rows": []}])
def test_other_arguments_do_not_upset_the_diagnosis(extra):
    def cost(theta, index, extra):
        return np.sum(np.sin(theta)) + 0 * theta[index]

    assert check_gradient(cost, lambda t, *_: np.cos(t) - spared(t), THETA, 4, extra).kind == "missing penalty"


def test_it_is_the_cost_that_penalises_the_intercept():
    report = check_gradient(lambda t: np.sin(t).sum() + t @ t / 2, lambda t: np.cos(t) + spared(t), THETA)
    assert "The cost penalises the intercept, params[0]" in report.diagnosis


def test_an_unknown_mistake_shows_the_worst_entries_side_by_side():
    report = check_gradient(lambda t: np.sum(t**3), lambda t: 3 * t**2 + 0.01, [5.0, 0.2, 1.0])
    assert [entry.place for entry in report.worst] == ["params[1]", "params[2]", "params[0]"]
    assert report.worst[0][1:4] == pytest.approx((0.13, 0.12, 0.12))
    assert "no pattern" in str(report)


def network(units, mistake):
    """One hidden layer with separate biases, as a dict."""
    rng = np.random.default_rng(1)
    params = {"W1": rng.normal(size=(5, units)), "b1": rng.normal(size=units), "W2": rng.normal(size=units) / 3}

    def cost(p):
        return np.mean((expit(X.dot(p["W1"]) + p["b1"]) @ p["W2"] - Y) ** 2) / 2

    def gradient(p):
        a = expit(X @ p["W1"] + p["b1"])
        error = (a @ p["W2"] - Y) / M
        delta = np.outer(error, p["W2"]) * {"no slope": 1, "a for a(1 - a)": a}.get(mistake, a * (1 - a))
        dW1 = {"transposed": delta.T @ X, "swapped rows": (X.T @ delta)[[1, 0, 2, 3, 4]]}.get(mistake, X.T @ delta)
        return {"W1": dW1, "b1": delta.sum(0) * (M if mistake == "summed bias" else 1), "W2": a.T @ error}

    return cost, gradient, params


@pytest.mark.parametrize("units", [5, 12])
@pytest.mark.parametrize(
    ("mistake", "kind", "place"),
    [
        (None, None, None),
        ("no slope", "missing sigmoid derivative", "params['W1'], params['b1']"),
        ("a for a(1 - a)", "wrong layer", "params['W1'], params['b1']"),
        ("transposed", "transposed", "params['W1']"),
        ("summed bias", "missing 1/m", "params['b1']"),
    ],
)
def test_mistakes_in_a_network(units, mistake, kind, place):
    report = check_gradient(*network(units, mistake))
    assert (report.kind, report.place) == (kind, place)


def test_a_missing_sigmoid_derivative_in_unrolled_weights():
    cost, gradient, params = network(3, "no slope")

    def rolled(theta):
        return {"W1": theta[:15].reshape(5, 3), "b1": theta[15:18], "W2": theta[18:]}

    def unrolled(arrays):
        return np.concatenate(list(arrays.values()), axis=None)

    report = check_gradient(lambda t: cost(rolled(t)), lambda t: unrolled(gradient(rolled(t))), unrolled(params))
    assert (report.kind, report.place) == ("missing sigmoid derivative", "params[0:18]")


@pytest.mark.parametrize("theta", [THETA, 0 * THETA])
def test_a_missing_sigmoid_derivative_under_squared_error(theta):
    report = check_gradient(lambda t: np.sum((expit(X.dot(t)) - Y) ** 2) / 2, lambda t: X.T @ (expit(X @ t) - Y), theta)
    assert report.kind == "missing sigmoid derivative"


@pytest.mark.parametrize("lam", [0.0, 1.5])
@pytest.mark.parametrize(
    ("kind", "hypothesis"),
    [("wrong sign in sigmoid", lambda t: expit(-X @ t)), ("missing intercept", lambda t: expit(X @ spared(t)))],
)
def test_a_wrong_hypothesis(kind, hypothesis, lam):
    y = Y > 0

    def cost(t):
        return np.mean(np.logaddexp(0, X.dot(t)) - y * X.dot(t)) + lam * spared(t) @ t / (2 * M)

    assert check_gradient(cost, lambda t: (X.T @ (hypothesis(t) - y) + lam * spared(t)) / M, THETA).kind == kind


@pytest.mark.parametrize("lam", [0.0, 3.0])
@pytest.mark.parametrize("layer", [0, 1])
def test_one_layer_penalised_by_one_over_m(layer, lam):
    model = models.network([4])

    def gradient(params, X, y, lam):
        layers = model.gradient(params, X, y, lam)
        layers[layer][:, 1:] += (1 - lam) / M * params[layer][:, 1:]
        return layers

    report = check_gradient(model.cost, gradient, model.initial_params(4, 3), X[:, 1:], np.arange(M) % 3, lam)
    assert (report.kind, report.place) == ("wrong penalty", f"params[{layer}]")
    assert "1/m where it needs λ/m" in report.diagnosis
