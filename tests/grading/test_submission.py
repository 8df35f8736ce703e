"""Learners' files, written as learners write them."""

import sys
import textwrap

import numpy as np
import pytest

from jaxml import InputError, models
from jaxml.grading.binding import parse_stated
from jaxml.grading.scenario import off_centre, scenario_on
from jaxml.grading.submission import Submission, find_submissions

HEAD = "import numpy as np\ndef sigmoid(z): return 1 / (1 + np.exp(-z))\n"
RIGHT = "def grad(theta, X, y): return X.T @ (X @ theta - y) / len(y)\n"


@pytest.fixture
def grade(check_file):
    def grade(source, *args, **options):
        return check_file("ex.py", HEAD + textwrap.dedent(source), *args, **options)

    return grade


def test_a_whole_script_with_its_data_missing(grade):
    result = grade(
        """
        import matplotlib.pyplot as plt
        import a_library_that_is_not_installed
        data = np.loadtxt(r'_data\\ex2data1.txt')
        plt.plot([1, 2]); plt.show()
        print("training"); input("Press enter")
        def costfunc(vec_x, vec_y, theta, m):
            gx = np.array([sigmoid(z) for z in vec_x.dot(theta)])
            print(gx)
            return -(1 / m) * np.sum(vec_y * np.log(gx) + (1 - vec_y) * np.log(1 - gx)), gx
        exit()
        if __name__ == "__main__":
            while True: pass
        """,
        "logistic",
        gradient=None,
        cost="costfunc",
    )
    assert result.verdict == "pass"
    assert result.conventions[0].startswith("costfunc(vec_x=X, vec_y=y, theta, m): theta flat, X with a column of ones")


def test_a_script_reads_the_files_beside_it(check_file, tmp_path):
    (tmp_path / "half.txt").write_text("0.5")
    (tmp_path / "helpers.py").write_text("def residual(theta, X, y): return X @ theta - y")
    source = """
        from __future__ import annotations
        from helpers import residual
        HALF = np.loadtxt("half.txt")
        def J(x: Matrix, y, theta): return HALF * np.mean(residual(theta, x, y) ** 2)
    """
    source = textwrap.dedent(source).replace("HALF =", "import numpy as np\nHALF =")
    result = check_file("ex.py", source, gradient=None, cost="J")
    assert (result.verdict, result.notes) == ("pass", [])
    assert not (tmp_path / "__pycache__").exists()


DESCENT = """
    def J(x, y, theta):
        return np.sum(np.power(np.dot(np.transpose(theta), np.transpose(x)) - np.transpose(y), 2)) / (2 * len(y))
    def gradient_des(x, y, theta, alpha, num_iters):
        history = np.zeros((num_iters, 1))
        for i in range(num_iters):
            theta = theta - (alpha / len(y)) * np.dot(np.dot(theta.T, x.T) - y.T, x).T
            history[i] = J(x, y, theta)
        return theta, history
"""
PAIR = """
    def costFunctionReg(theta, X, y, lambda_):
        m, h = y.size, sigmoid(X.dot(theta))
        theta[0] = 0
        J = (-y.dot(np.log(h)) - (1 - y).dot(np.log(1 - h))) / m + lambda_ / (2 * m) * np.sum(theta**2)
        return J, (h - y).dot(X) / m + lambda_ / m * theta
"""
NETWORK = """
    def nn(nn_params, input_layer_size, hidden_layer_size, num_labels, X, y, lambda_=0.0):
        cut, m = hidden_layer_size * (input_layer_size + 1), len(y)
        Theta1 = nn_params[:cut].reshape(hidden_layer_size, input_layer_size + 1, order=ORDER)
        Theta2 = nn_params[cut:].reshape(num_labels, hidden_layer_size + 1, order=ORDER)
        a1 = np.c_[np.ones(m), X]
        a2 = np.c_[np.ones(m), sigmoid(a1 @ Theta1.T)]
        h, Y = sigmoid(a2 @ Theta2.T), (y[:, None] == np.arange(num_labels) + FIRST)
        J = -np.sum(Y * np.log(h) + (1 - Y) * np.log(1 - h)) / m
        J += lambda_ / (2 * m) * (np.sum(Theta1[:, 1:] ** 2) + np.sum(Theta2[:, 1:] ** 2))
        delta2 = ((h - Y) @ Theta2 * a2 * (1 - a2))[:, 1:]
        D1, D2 = delta2.T @ a1 / m, (h - Y).T @ a2 / m
        D1[:, 1:] += lambda_ / m * Theta1[:, 1:]
        D2[:, 1:] += lambda_ / m * Theta2[:, 1:]
        return J, np.concatenate([D1.ravel(order=ORDER), D2.ravel(order=ORDER)])
    ORDER, FIRST = "C", 0
"""
OCTAVE_NETWORK = NETWORK.replace('"C", 0', '"F", 1')
COLUMNS = "def grad(X, y, theta): return (np.sum((X @ theta - y) * X, axis=0) / len(y))[:, None]"
W_AND_B = """
    def compute_gradient(X, y, w, b, lambda_=1):
        error = sigmoid(X @ w + b) - y
        return (X.T @ error + lambda_ * w) / len(y), error.mean()
"""
GLOBALS = """
    m, lam = 97, 0.1
    def error(theta): return X @ theta - y
    def grad(theta): return (X.T @ error(theta) + lam * np.r_[0, theta[1:]]) / m
"""
LOOPS = "def grad(X, y, theta): return [np.mean((X @ theta - y) * X[:, j]) for j in range(len(theta))]"
SOFTMAX = """
    def grad(W, X, Y):
        e = np.exp(X @ W)
        return X.T @ (e / e.sum(axis=1, keepdims=True) - Y) / len(X)
"""
LAYERS = """
    def grad(Theta1, Theta2, X, y):
        a = np.c_[np.ones(len(X)), sigmoid(X @ Theta1.T)]
        d = (sigmoid(a @ Theta2.T) - np.eye(len(Theta2))[y]) / len(y)
        return (d @ Theta2 * a * (1 - a))[:, 1:].T @ X, d.T @ a
"""


@pytest.mark.parametrize(
    ("source", "model", "name", "convention", "checks"),
    [
        (DESCENT, "linear", "gradient_des", "alpha, num_iters=steps): theta flat", 2),
        (PAIR, "logistic", "costFunctionReg", "lambda_=lambda", 12),
        (NETWORK, "network", "nn", "unrolled by rows, X without ones, y flat", 12),
        (OCTAVE_NETWORK, "network", "nn", "unrolled by columns, X without ones, y flat, from 1", 12),
        (COLUMNS, "linear", "grad", "theta a column, X with a column of ones, y a column", 3),
        (W_AND_B, "logistic", "compute_gradient", "w=theta, b", 6),
        (GLOBALS, "linear", "grad", "grad(theta) with global X, y, lam=lambda, m", 6),
        (LOOPS, "linear", "grad", "theta flat", 3),
        (SOFTMAX, "softmax", "grad", "a column of weights a unit, X with a column of ones, y one-hot", 3),
        (LAYERS, "network", "grad", "Theta1=theta1, Theta2=theta2", 3),
    ],
    ids=lambda value: str(value).strip()[:12],
)
def test_right_code_passes_in_its_own_convention(grade, source, model, name, convention, checks):
    result = grade(source, model, name)
    assert (result.verdict, len(result.checks)) == ("pass", checks)
    assert convention in result.conventions[0]


@pytest.mark.parametrize(
    ("source", "model", "name", "right", "wrong", "kind"),
    [
        (DESCENT, "linear", "gradient_des", "alpha / len(y)", "alpha", "missing 1/m"),
        (COLUMNS, "linear", "grad", "X @ theta - y", "y - X @ theta", "wrong sign"),
        (PAIR, "logistic", "costFunctionReg", "theta[0] = 0", "", "penalised intercept"),
        (PAIR, "logistic", "costFunctionReg", "+ lambda_ / m * theta", "", "missing penalty"),
        (PAIR, "logistic", "costFunctionReg", "lambda_ / (2 * m)", "lambda_ / m", "wrong penalty"),
        (OCTAVE_NETWORK, "network", "nn", "* a2 * (1 - a2)", "", "missing sigmoid derivative"),
        (NETWORK, "network", "nn", "D1.ravel(order=ORDER)", "D1.T.ravel()", "transposed"),
        (LOOPS, "linear", "grad", "range(len(theta))", "range(1, len(theta))", "wrong shape"),
    ],
    ids=lambda value: value.strip()[:12],
)
def test_a_mistake_is_named_in_the_learners_convention(grade, source, model, name, right, wrong, kind):
    result = grade(source.replace(right, wrong), model, name)
    assert (result.verdict, result.kind) == ("fail", kind)


@pytest.mark.parametrize(
    ("cost", "kind"),
    [
        ("(r @ r + lam * theta[1:] @ theta[1:]) / m", "factor of 2"),
        ("(r @ r + lam * theta[1:] @ theta[1:]) / 2", "missing 1/m"),
        ("(r @ r + lam * theta @ theta) / 2 / m", "penalised intercept"),
        ("r @ r / 2 / m", "missing penalty"),
        ("(r @ r + lam * theta[1:] @ theta[1:]) / 2 / m + 1", "unknown"),
        ("np.log(-1.0 - r @ r)", "not finite"),
    ],
)
def test_a_mistake_in_a_cost_is_named(grade, cost, kind):
    result = grade(f"def J(theta, X, y, m, lam):\n r = X @ theta - y\n return {cost}", gradient=None, cost="J")
    assert (result.verdict, result.kind) == ("fail", kind)


@pytest.mark.parametrize(("right", "wrong", "kind"), [("", "", None), ("theta[0] = 0", "", "penalised intercept")])
def test_points_suit_raw_exam_scores(grade, course, right, wrong, kind):
    scenario = scenario_on(models.logistic(), *course("ex2data1"))
    assert grade(PAIR.replace(right, wrong), scenario, "costFunctionReg").kind == kind


def test_a_missing_penalty_shows_on_raw_house_prices(grade, course):
    scenario = scenario_on(models.linear(), *course("ex1data2"))
    assert grade(RIGHT.replace("y)", "y, lam)", 1), scenario).kind == "missing penalty"


@pytest.mark.parametrize("args", ["X,y,theta", "p=X,q=y,r=theta", "X,r=theta,q=y"])
def test_arguments_can_be_stated(grade, args):
    assert grade("def grad(p, q, /, *, r): return p.T @ (p @ r - q) / len(q)", args=args).verdict == "pass"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def grad(p, q, r): return p.T @ np.sin(p @ r - q)", "names do not settle which way is meant"),
        ("def grad(*args): pass", "Cannot tell how to pass X, y, theta to grad()"),
        ("def grad(W1, b1, W2, b2, X, y): return W1, b1, W2, b2, X, y", "does not fit the linear model"),
        ("SHIFT = np.ones(6)\ndef grad(theta, X, y): return X.T @ (X @ theta - y) + SHIFT", "do not settle"),
        ("from absent import h\ndef grad(theta, X, y): return h(X)", "No module named 'absent'"),
        ("from absent import *\ndef grad(theta, X, y): return h(X)", "It may be in absent"),
        ("def gradd(theta, X, y): pass", "Did you mean 'gradd'?"),
        ("def grad(theta, X, y): pass", "it returns None"),
        ("def grad(theta, X, y):\n return hypothesis(X)", "line 4: NameError"),
        ("def grad(theta, X, y):\n return grad(theta, X, y)", "RecursionError"),
        ("def grad(theta, X, y)", "line 3: SyntaxError"),
        ("import os\ndef grad(theta, X, y): os._exit(7)", "status 7"),
    ],
)
def test_code_that_cannot_be_called_is_an_error_not_a_wrong_gradient(grade, source, message):
    result = grade(source)
    assert result.verdict == "error"
    assert message in result.diagnosis


def test_a_function_for_the_gradient_of_w_alone_is_not_failed(grade):
    assert grade("def grad(X, y, w, b): return X.T @ (X @ w + b - y) / len(y)").verdict == "inconclusive"


def test_an_endless_loop_is_stopped(grade):
    assert "Timed out after 1 s" in grade("def grad(theta, X, y):\n while True: pass", seconds=1).error


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_memory_is_limited(grade):
    source = RIGHT.replace("return", "return np.empty(2**27).size // 2**27 *")  # a gigabyte, never touched
    assert "ran out of memory" in grade(source, gigabytes=0.5).error


def test_features_are_moved_off_centre_whatever_their_scale():
    X = off_centre(np.random.default_rng(0).normal(size=(50, 3)) * [1e-9, 1e9, 0] + [0, 0, 14.62])
    assert ((X.mean(axis=0) > 0.5) & (X.mean(axis=0) < 2)).all()
    assert X.std(axis=0) == pytest.approx([0.7, 1, 0])


def test_a_large_table_is_sampled_with_every_class():
    y = np.r_[np.zeros(50_000), 1, 2]
    scenario = scenario_on(models.softmax(), np.ones((len(y), 1)), y, classes=3)
    assert set(scenario.y) == {0, 1, 2}
    assert "1,003 of 50,002 rows" in scenario.description


def test_finding_files(tmp_path):
    for name in ("b.py", "a.py", "[c].py"):
        (tmp_path / name).touch()
    found = find_submissions(f"{tmp_path}/?.py:g", f"{tmp_path}/?.py:J")
    assert found == [Submission(tmp_path / name, "g", "J", is_from_glob=True) for name in ("a.py", "b.py")]
    assert find_submissions(f"{tmp_path}/[c].py:g", None) == [Submission(tmp_path / "[c].py", "g")]
    with pytest.raises(InputError, match="no file matches"):
        find_submissions(f"{tmp_path}/d.py:g", None)
    with pytest.raises(InputError, match="needs a file and a function"):
        find_submissions(None, f"{tmp_path}/a.py")
    with pytest.raises(InputError, match="Did you mean 'theta'"):
        parse_stated("X,y,thta")
