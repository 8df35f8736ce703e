"""jaxml.check on the styles in which learners write, each right and then with a mistake."""

import textwrap

import jax
import numpy as np
import pytest

import jaxml

HEAD = "import numpy as np\ndef sigmoid(z): return 1 / (1 + np.exp(-z))\n"


def check(source, kind, **options):
    """Check the function `f`, or the expression after the last #."""
    names = {}
    exec(HEAD + textwrap.dedent(source), names)
    return jaxml.check(eval(source.partition("# check ")[2].strip() or "f", names), kind, **options)


ONE_FEATURE = """
    def f(x, y, w, b):
        dj_dw = dj_db = 0
        for i in range(len(x)):
            dj_dw += (w * x[i] + b - y[i]) * x[i]
            dj_db += w * x[i] + b - y[i]
        return dj_dw / len(x), dj_db / len(x)
"""
LAB = """
    def compute_gradient(X, y, w, b, lambda_=None):
        error = sigmoid(X @ w + b) - y
        return error.mean(), X.T @ error / len(y)
    def compute_gradient_reg(X, y, w, b, lambda_=1):
        db, dw = compute_gradient(X, y, w, b)
        return db, dw + lambda_ / len(y) * w
    def compute_cost(X, y, w_in, b_in, lambda_=1):
        h = sigmoid(X @ w_in + b_in)
        return -np.mean(y * np.log(h) + (1 - y) * np.log(1 - h))
    def gradient_descent(X, y, w_in, b_in, cost_function, gradient_function, alph, num_iters, lambda_):
        for _ in range(num_iters):
            db, dw = gradient_function(X, y, w_in, b_in, lambda_)
            w_in, b_in = w_in - alph * dw, b_in - alph * db
        return w_in, b_in, [cost_function(X, y, w_in, b_in, lambda_)]
    # check """
BY_FEATURE = """
    def cost(X, y, w, b):
        z = 0
        for j in range(X.shape[1]):
            z += X[:, j] * w[j]
        return np.mean((z + b - y) ** 2) / 2
    # check cost
"""
UNKNOWN_LAMBDA = """
    def f(theta, X, y, tolerance=1e-9, shrink=0.0):
        return (X.T @ (X @ theta - y) + shrink * np.r_[0, theta[1:]]) / len(y)
"""
ANY_NAMES = """
    def f(first, second, third, fourth, fifth):
        for _ in range(first):
            fourth = fourth - second * fifth.T @ (fifth @ fourth - third) / len(third)
        return fourth
"""
MATRICES = """
    def f(X, y, theta, alpha, iters):
        temp = np.matrix(np.zeros(theta.shape))
        for _ in range(iters):
            error = X * theta.T - y
            for j in range(theta.shape[1]):
                temp[0, j] = theta[0, j] - alpha * np.mean(np.multiply(error, X[:, j]))
            theta = temp
        return theta
"""
TABLE = """
    def f(theta0, theta1, data, learning_rate):
        errors = [(theta0 + theta1 * x - y, x) for x, y in data]
        return [theta0 - learning_rate * np.mean([e for e, _ in errors]),
                theta1 - learning_rate * np.mean([e * x for e, x in errors])]
"""
FRAME = """
    def cost(df, theta):
        return ((df.iloc[:, :-1].values @ theta - df.iloc[:, -1]) ** 2).mean() / 2
    # check cost
"""
ESTIMATOR = """
    class Classifier:
        def __init__(self, lr=0.1, n_iter=1000, lambdaRate=0):
            self.lr, self.n_iter, self.lambdaRate = lr, n_iter, lambdaRate
        def fit(self, X_orig, y):
            self.weights, self.bias = np.random.rand(X_orig.shape[1]), 0.0
            for _ in range(self.n_iter):
                error = (sigmoid(X_orig @ self.weights + self.bias) - y) / len(y)
                self.weights -= self.lr * (X_orig.T @ error + self.lambdaRate / len(y) * self.weights)
                self.bias -= self.lr * error.sum()
            return self
    # check Classifier.fit
"""
IN_PLACE = """
    def f(X, y, theta, alpha, iterations):
        for _ in range(iterations):
            theta -= alpha / len(y) * X.T @ (X @ theta - y)
"""
DIGITS = """
    def f(nn_params, X, y, lbda):
        T1, T2 = nn_params[:10025].reshape(25, 401), nn_params[10025:].reshape(10, 26)
        a1 = np.insert(X, 0, 1, axis=1)
        a2 = np.insert(sigmoid(a1 @ T1.T), 0, 1, axis=1)
        d3 = sigmoid(a2 @ T2.T) - np.eye(10)[y - 1]
        D1, D2 = (d3 @ T2 * a2 * (1 - a2))[:, 1:].T @ a1, d3.T @ a2
        D1[:, 1:] += lbda * T1[:, 1:]
        D2[:, 1:] += lbda * T2[:, 1:]
        return np.append(D1, D2) / len(y)
"""
COLUMNS = """
    def propagate(w, b, X, Y):
        A = sigmoid(w.T @ X + b)
        cost = -np.mean(Y * np.log(A + 1e-5) + (1 - Y) * np.log(1 - A + 1e-5))
        return {"dw": X @ (A - Y).T / X.shape[1], "db": np.mean(A - Y)}, cost
    # check propagate
"""
CACHE = """
    def forward_propagation(X, parameters):
        A1 = np.tanh(parameters["W1"] @ X + parameters["b1"])
        A2 = sigmoid(parameters["W2"] @ A1 + parameters["b2"])
        return A2, {"A1": A1, "A2": A2}
    def f(parameters, cache, X, Y):
        dZ2 = (cache["A2"] - Y) / Y.shape[1]
        dZ1 = parameters["W2"].T @ dZ2 * (1 - cache["A1"] ** 2)
        return {"db2": dZ2.sum(1, keepdims=True), "dW2": dZ2 @ cache["A1"].T,
                "db1": dZ1.sum(1, keepdims=True), "dW1": dZ1 @ X.T}
"""
PAIR = """
    def costFunction(theta, X, y, return_grad=False):
        h = sigmoid(X @ theta)
        J = -np.mean(y * np.log(h) + (1 - y) * np.log(1 - h))
        return (J, X.T @ (h - y) / len(y)) if return_grad else J
    # check costFunction
"""
PREDICT = "def predict(theta, X): return sigmoid(X @ theta) >= 0.5\n# check predict"

STYLES = {
    "dw, db": (
        ONE_FEATURE,
        "linear",
        "w and b numbers",
        "(w * x[i] + b - y[i]) *",
        "(w * x[i] - y[i]) *",
        "missing intercept",
    ),
    "ignored λ": (
        LAB + "compute_gradient",
        "logistic",
        "lambda_ is never read",
        "sigmoid(X @ w + b)",
        "1 / (1 + np.exp(X @ w + b))",
        "wrong sign in sigmoid",
    ),
    "cost with ignored λ": (
        LAB + "compute_cost",
        "logistic",
        "lambda_ is never read",
        "X @ w_in + b_in",
        "-X @ w_in - b_in",
        "wrong sign in sigmoid",
    ),
    "needed λ": (
        LAB + "compute_gradient_reg",
        "logistic",
        "lambda_=lambda",
        " + lambda_ / len(y) * w",
        "",
        "missing penalty",
    ),
    "passed functions": (
        LAB + "gradient_descent",
        "logistic",
        "compute_gradient_reg as the",
        "alph * d",
        "0.01 * d",
        "alpha ignored",
    ),
    "not saved by one feature": (BY_FEATURE, "linear", "n = 5", "z +=", "z =", "unknown"),
    "unknown λ": (
        UNKNOWN_LAMBDA,
        "linear",
        "other values of tolerance.",
        "np.r_[0, theta[1:]]",
        "theta",
        "penalised intercept",
    ),
    "any names": (
        ANY_NAMES,
        "linear",
        "f(first=steps, second=alpha, third=y, fourth=theta, fifth=X), by trial",
        "range(",
        "range(1, ",
        "one step too few",
    ),
    "np.matrix": (
        MATRICES,
        "linear",
        "as np.matrix",
        "multiply(error,",
        "multiply(X * theta.T - y,",
        "update not simultaneous",
    ),
    "one table": (TABLE, "linear", "over one step", "x - y, x", "x - y, -x", "wrong sign"),
    "DataFrame": (FRAME, "linear", "as DataFrame", " / 2", "", "factor of 2"),
    "own start": (
        ESTIMATOR,
        "logistic",
        "Classifier(lr=alpha, n_iter=steps, lambdaRate=lambda).fit",
        "- y) / len(y)",
        "- y)",
        "missing 1/m",
    ),
    "in place": (IN_PLACE, "linear", "11 steps", "(iterations)", "(iterations + 1)", "one step too many"),
    "400-25-10": (DIGITS, "network", "n = 400", "lbda * T2", "T2", "wrong penalty"),
    "columns": (COLUMNS, "logistic", "examples in columns", "X.shape[1]", "1", "missing 1/m"),
    "cache": (CACHE, "network", "the cache from forward_propagation", '["A1"] ** 2', '["A1"]', "wrong layer"),
    "a switch": (PAIR, "logistic", "return_grad=on", "(h - y) /", "(h * h - y) /", "unknown"),
    "predict": (PREDICT, "logistic", "The prediction agrees", "sigmoid(X @ theta)", "X @ theta", "wrong threshold"),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_style_passes_when_right_and_fails_when_wrong(style):
    source, model, words, right, wrong, kind = STYLES[style]
    report = check(source, model)
    assert (report.verdict, words in repr(report)) == ("pass", True), report
    assert right in source
    report = check(source.replace(right, wrong), model)
    assert (report.verdict, report.kind) == ("fail", kind), report


@pytest.mark.parametrize(
    ("right", "wrong", "kind"),
    [
        (
            "for _ in range(iterations):",
            "X[:, 1:] /= X[:, 1:].std(0)\n        for _ in range(iterations):",
            "scales the features",
        ),
        ("iterations):\n        for _ in range(iterations)", "):\n        for _ in range(1500)", "no number of steps"),
    ],
)
def test_a_loop_that_cannot_be_compared_is_inconclusive(right, wrong, kind):
    report = check(IN_PLACE.replace(right, wrong), "linear")
    assert (report.verdict, report.kind) == ("inconclusive", kind)


@pytest.mark.parametrize("tolerance", [0.01, 0.005, 0.003])
def test_a_loop_may_stop_by_a_tolerance(tolerance):
    source = f"""
        def descend(X, y, theta, alpha, max_iter, tolerance={tolerance}):
            for _ in range(max_iter):
                step = alpha * X.T @ (sigmoid(X @ theta) - y) / len(y)
                theta = theta - step
                if abs(step).max() < tolerance:
                    break
            return theta
        # check descend"""
    assert check(source, "logistic").verdict == "pass"
    assert check(source.replace("(max_iter)", "(1, max_iter)"), "logistic").verdict == "fail"


def test_an_epsilon_with_a_default_is_not_taken_for_lambda():
    source = "def cost(theta, X, y, guard=0.0): return np.mean((X @ theta - y + guard) ** 2) / 2\n# check cost"
    report = check(source, "linear")
    assert (report.verdict, report.notes) == ("pass", ["It was not checked with other values of guard."])


def test_a_sigmoid_for_numbers_only_fails():
    report = check("import math\ndef sigmoid(z): return 1 / (1 + math.exp(-z))\n# check sigmoid", "logistic")
    assert (report.verdict, report.kind) == ("fail", "raises")


def test_the_roles_and_the_part_can_be_stated():
    source = DIGITS.replace("lbda):", "lbda, p, q):").replace("np.eye(10)", "np.eye(p)").replace("401", "q + 1")
    assert check(source, "network", part="gradient", args="p=classes,q=inputs").verdict == "pass"


def test_a_notebooks_globals_and_random_state_are_left_as_they_were(capsys):
    names = {"np": np, "jax": jax, "X": "mine"}
    exec("@jax.jit\ndef gradient(theta):\n print(np.random.rand())\n return X.T @ (X @ theta - y) / len(y)", names)
    state = np.random.get_state()[1].copy()
    assert jaxml.check(names["gradient"], "linear")
    assert (names["X"], "y" in names, capsys.readouterr().out) == ("mine", False, "")
    assert (np.random.get_state()[1] == state).all()


def test_a_compiled_function_is_checked_as_it_is_now():
    factor = [1.0]
    gradient = jax.jit(lambda theta, X, y: factor[0] * X.T @ (X @ theta - y) / len(y))
    assert jaxml.check(gradient, "linear")
    factor[0] = 2.0
    assert jaxml.check(gradient, "linear").kind == "factor of 2"


def test_a_bound_method_is_checked_on_a_copy():
    class Line:
        theta = None

        def gradient(self, X, y):
            return X.T @ (X @ self.theta - y) / len(y)

    assert jaxml.check((line := Line()).gradient, "linear")
    assert vars(line) == {}


def test_the_display_keeps_text_as_text():
    report = check("def gradient(theta, X, y): raise ValueError('<b>')\n# check gradient", "linear")
    assert (bool(report), report.verdict) == (False, "error")
    assert "&lt;b&gt;" in report._repr_html_()
    assert "<b>" not in report._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((np.ones(3), "linear"), {}, "needs a function"),
        ((len, "logistik"), {}, "Did you mean 'logistic'"),
        ((len, "linear"), {"part": "decent"}, "Did you mean 'descent'"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(jaxml.InputError, match=message):
        jaxml.check(*arguments, **options)
