"""Learners' files, written as learners write them."""

import textwrap

import numpy as np
import pytest
from jaxml.grading.task import BUILT_IN, seeded_task, task_on

from jaxml import InputError, models
from jaxml.grading.binding import parse_stated
from jaxml.grading.submission import Submission, find_submissions, grade_submission

HEAD = "import numpy as np\ndef sigmoid(z): return 1 / (1 + np.exp(-z))\n"
RIGHT = "def grad(theta, X, y): return X.T @ (X @ theta - y) / len(y)\n"


@pytest.fixture
def grade(tmp_path):
    def grade(source, model="linear", gradient="grad", cost=None, args=None, seconds=30):
        path = tmp_path / "ex.py"
        path.write_text(HEAD + textwrap.dedent(source), encoding="utf-8")
        task = seeded_task(BUILT_IN[model]) if isinstance(model, str) else model
        if gradient:
            task = task._replace(points=task.points[:2] + task.points[-2:])
        return grade_submission(Submission(path, gradient, cost), task, parse_stated(args), seconds)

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
    assert "line 5: ModuleNotFoundError" in result.notes[0]


def test_a_script_reads_the_files_beside_it(grade, tmp_path):
    (tmp_path / "half.txt").write_text("0.5")
    (tmp_path / "helpers.py").write_text("def residual(theta, X, y): return X @ theta - y")
    source = """
        from __future__ import annotations
        from helpers import residual
        HALF = np.loadtxt("half.txt")
        def J(x: Matrix, y, theta): return HALF * np.mean(residual(theta, x, y) ** 2)
    """
    (path := tmp_path / "ex.py").write_text(textwrap.dedent(source).replace("HALF =", "import numpy as np\nHALF ="))
    result = grade_submission(Submission(path, cost="J"), seeded_task(models.linear()), parse_stated(None), 30)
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
        (DESCENT, "linear", "gradient_des", "one step at rate 1", 2),
        (PAIR, "logistic", "costFunctionReg", "lambda_=lambda", 8),
        (NETWORK, "network", "nn", "unrolled by rows, X without ones, y flat", 8),
        (OCTAVE_NETWORK, "network", "nn", "unrolled by columns, X without ones, y flat, from 1", 8),
        (COLUMNS, "linear", "grad", "theta a column, X with a column of ones, y a column; it takes no λ", 2),
        (W_AND_B, "logistic", "compute_gradient", "w=theta, b", 4),
        (GLOBALS, "linear", "grad", "grad(theta) with global X, y, lam=lambda, m", 4),
        (LOOPS, "linear", "grad", "theta flat", 2),
        (SOFTMAX, "softmax", "grad", "a column of weights a unit, X with a column of ones, y one-hot", 2),
        (LAYERS, "network", "grad", "Theta1=theta1, Theta2=theta2", 2),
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
    task = task_on(models.logistic(), *course("ex2data1"))
    assert grade(PAIR.replace(right, wrong), task, "costFunctionReg").kind == kind


def test_a_missing_penalty_shows_on_raw_house_prices(grade, course):
    task = task_on(models.linear(), *course("ex1data2"))
    assert grade(RIGHT.replace("y)", "y, lam)", 1), task).kind == "missing penalty"


@pytest.mark.parametrize("args", ["X,y,theta", "p=X,q=y,r=theta", "X,r=theta,q=y"])
def test_arguments_can_be_stated(grade, args):
    assert grade("def grad(p, q, /, *, r): return p.T @ (p @ r - q) / len(q)", args=args).verdict == "pass"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def grad(p, q, theta): pass", "Cannot tell what to pass for p, q in grad(p, q, theta)"),
        ("def grad(theta, X, y, alpha): pass", "Cannot tell what to pass for alpha"),
        ("def grad(theta, X, x, y): pass", "X and x in grad(theta, X, x, y) seem to stand for the same"),
        ("def grad(*args): pass", "No argument of grad() seems to be X or theta or y"),
        ("def grad(Theta1, Theta2, X, y): pass", "does not fit the linear model"),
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


@pytest.mark.parametrize("source", [RIGHT + "while True: print(1)", "def grad(theta, X, y):\n while True: pass"])
def test_an_endless_loop_is_stopped(grade, source):
    assert "Timed out after 1 s" in grade(source, seconds=1).error


def test_a_large_table_is_sampled_with_every_class():
    y = np.r_[np.zeros(50_000), 1, 2]
    task = task_on(models.softmax(), np.ones((len(y), 1)), y, classes=3)
    assert set(task.y) == {0, 1, 2}
    assert "1,003 of 50,002 rows" in task.description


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
