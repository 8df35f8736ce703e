"""Every part of every exercise, on a right solution and on the same with mistakes."""

import pytest

import jaxml
from jaxml.grading.exercises import EXERCISES
from jaxml.grading.learner_process import Limits
from jaxml.grading.marking import mark

HEAD = "import numpy as np\ndef ones(X): return np.c_[np.ones(len(X)), X]\n"
SIGMOID = "def sigmoid(z): return 1 / (1 + np.exp(-z))\n"
LOGISTIC = """
def costFunctionReg(theta, X, y, lam):
    h, spared = sigmoid(X @ theta), np.r_[0, theta[1:]]
    J = -np.mean(y * np.log(h) + (1 - y) * np.log(1 - h)) + lam * spared @ spared / (2 * len(y))
    return J, (X.T @ (h - y) + lam * spared) / len(y)
"""
EX1 = """
def computeCost(X, y, theta): return np.mean((theta[0] + theta[1] * X[:, 1] - y) ** 2) / 2
def computeCostMulti(X, y, theta): return np.mean((X @ theta - y) ** 2) / 2
def learn(X, y, theta, alpha, steps):
    for _ in range(steps):
        theta = theta - alpha * X.T @ (X @ theta - y) / len(y)
    return theta
def featureNormalize(X): return (X - X.mean(0)) / X.std(0), X.mean(0), X.std(0)
def solve(X, y): return np.linalg.inv(X.T @ X) @ X.T @ y
"""
EX2 = f"""{SIGMOID}{LOGISTIC}
def costFunction(theta, X, y): return costFunctionReg(theta, X, y, 0)
def decide(theta, X): return X @ theta >= 0
"""
EX3 = f"""{SIGMOID}{LOGISTIC}
def oneVsAll(X, y, num_labels, lam):
    Theta = np.zeros((num_labels, X.shape[1] + 1))
    for k in range(num_labels):
        for _ in range(500):
            Theta[k] -= costFunctionReg(Theta[k], ones(X), y == k + 1, lam)[1]
    return Theta
def predictOneVsAll(all_theta, X): return sigmoid(ones(X) @ all_theta.T).argmax(1) + 1
def predict(Theta1, Theta2, X): return (ones(sigmoid(ones(X) @ Theta1.T)) @ Theta2.T).argmax(1) + 1
"""
EX4 = f"""{SIGMOID}
def sigmoidGradient(z): return sigmoid(z) * (1 - sigmoid(z))
def nnCostFunction(Theta1, Theta2, X, Y, lam):
    z2 = ones(X) @ Theta1.T
    h = sigmoid(ones(sigmoid(z2)) @ Theta2.T)
    T1, T2 = (T * (np.arange(T.shape[1]) > 0) for T in (Theta1, Theta2))
    J = -np.sum(Y * np.log(h) + (1 - Y) * np.log(1 - h)) + lam / 2 * (np.sum(T1**2) + np.sum(T2**2))
    D1 = ((h - Y) @ Theta2[:, 1:] * sigmoidGradient(z2)).T @ ones(X) + lam * T1
    return J / len(X), D1 / len(X), ((h - Y).T @ ones(sigmoid(z2)) + lam * T2) / len(X)
"""
EX5 = """
def linearRegCostFunction(X, y, theta, lam):
    r, spared = X @ theta - y, np.r_[0, theta[1:]]
    return (r @ r + lam * spared @ spared) / (2 * len(y)), (X.T @ r + lam * spared) / len(y)
def errors(X, y, Xval, yval, lam):
    theta = np.linalg.lstsq(np.r_[X, np.sqrt(lam) * np.eye(X.shape[1])[1:]], np.r_[y, np.zeros(X.shape[1] - 1)])[0]
    return [linearRegCostFunction(*data, theta, 0)[0] for data in ((X, y), (Xval, yval))]
def learningCurve(X, y, Xval, yval, lam):
    return tuple(np.transpose([errors(X[:i], y[:i], Xval, yval, lam) for i in range(1, len(y) + 1)]))
def validationCurve(X, y, Xval, yval):
    lams = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
    return lams, *np.transpose([errors(X, y, Xval, yval, lam) for lam in lams])
def polyFeatures(X, p): return np.column_stack([X**k for k in range(1, p + 1)])
"""
C1W2 = """
def compute_cost(x, y, w, b): return np.mean((w * x + b - y) ** 2) / 2
def compute_gradient(x, y, w, b): return np.mean((w * x + b - y) * x), np.mean(w * x + b - y)
"""
C2 = """
def my_dense(a_in, W, b, g): return np.array([g(W[:, j] @ a_in + b[j]) for j in range(W.shape[1])])
def my_dense_v(A_in, W, b, g): return g(A_in @ W + b)
def my_softmax(z): return np.exp(z) / np.exp(z).sum()
def eval_mse(y, yhat): return sum((yhat[i] - y[i]) ** 2 for i in range(len(y))) / (2 * len(y))
def eval_cat_err(y, yhat): return np.mean(yhat != y)
"""
EX6 = """
def gaussianKernel(x1, x2, sigma): return np.exp(-np.sum((x1 - x2) ** 2) / (2 * sigma**2))
def emailFeatures(word_indices):
    x = np.zeros(1899)
    for index in word_indices: x[index] = 1
    return x
"""
EX7 = """
def findClosestCentroids(X, centroids):
    return np.array([np.argmin([np.linalg.norm(x - c) for c in centroids]) for x in X])
def computeCentroids(X, idx, K): return np.array([X[idx == k].mean(axis=0) for k in range(K)])
def pca(X):
    S, U = np.linalg.eigh(X.T @ X / len(X))
    return U[:, ::-1], S[::-1]
def projectData(X, U, K): return X @ U[:, :K]
def recoverData(Z, U, K): return Z @ U[:, :K].T
"""
EX8 = """
def estimateGaussian(X): return X.mean(0), X.var(0)
def selectThreshold(yval, pval):
    bestEpsilon = bestF1 = 0
    for epsilon in np.linspace(1.01 * min(pval), max(pval), 1000):
        flagged = pval < epsilon
        tp = np.sum(flagged & (yval == 1))
        precision, recall = tp / flagged.sum(), tp / yval.sum()
        F1 = 2 * precision * recall / (precision + recall)
        if F1 > bestF1: bestF1, bestEpsilon = F1, epsilon
    return bestEpsilon, bestF1
def cofiCostFunc(params, Y, R, num_users, num_movies, num_features, lambda_=0.0):
    X = params[:num_movies * num_features].reshape(num_movies, num_features)
    Theta = params[num_movies * num_features:].reshape(num_users, num_features)
    E = (X @ Theta.T - Y) * R
    J = np.sum(E**2) / 2 + lambda_ / 2 * params @ params
    return J, np.concatenate([(E @ Theta + lambda_ * X).ravel(), (E.T @ X + lambda_ * Theta).ravel()])
"""
C3W2 = """
def cofi_cost_func(X, W, b, Y, R, lambda_):
    J = sum(R[i, j] * (W[j] @ X[i] + b[0, j] - Y[i, j]) ** 2 for i in range(len(X)) for j in range(len(W))) / 2
    return J + lambda_ / 2 * (np.sum(W**2) + np.sum(X**2))
"""
SOLUTIONS = {"ex1": EX1, "ex2": EX2, "ex3": EX3, "ex4": EX4, "ex5": EX5, "c1w2": C1W2, "c1w3": EX2}
SOLUTIONS |= {"ex6": EX6, "ex7": EX7, "ex8": EX8, "c3w1": EX7 + EX8, "c3w2": C3W2}


@pytest.fixture
def not_passed(tmp_path):
    def grade(exercise, right="", wrong=""):
        source = SOLUTIONS.get(exercise, C2)
        assert right in source
        (tmp_path / "mine.py").write_text(HEAD + source.replace(right, wrong))
        grades = mark(tmp_path, EXERCISES[exercise], Limits(seconds=1 if "while" in wrong else 30)).grades
        return {grade.name: grade.kind or grade.verdict for grade in grades if not grade}

    return grade


@pytest.mark.parametrize("exercise", EXERCISES)
def test_a_right_solution_gets_full_marks(not_passed, exercise):
    assert not_passed(exercise) == {}


@pytest.mark.parametrize(
    ("exercise", "right", "wrong", "expected"),
    [
        ("ex1", "(X @ theta - y) ** 2", "(theta[0] + theta[1] * X[:, 1] - y) ** 2", {"multivariate cost": "unknown"}),
        ("ex1", "/ X.std(0),", "/ X.var(0),", {"normalization": "variance for deviation"}),
        ("ex1", "np.linalg.inv(X.T @ X)", "X.T @ X", {"normal equation": "missing inverse"}),
        ("ex1", "return (X - X", "\n while True: pass\n return (X - X", {"normalization": "error"}),
        ("ex2", "X, y, 0)", "X, y, 1)", {"cost": "unknown", "gradient": "wrong penalty"}),
        ("ex2", "X @ theta >= 0", "sigmoid(X @ theta)", {"predict": "missing"}),
        ("ex3", "range(500)", "range(3)", {"one-vs-all": "not at the optimum"}),
        ("ex3", "all_theta.T).argmax(1) + 1", "all_theta.T).max(1)", {"one-vs-all predict": "probabilities"}),
        ("ex3", "ones(sigmoid(ones(X) @ Theta1.T))", "ones(ones(X) @ Theta1.T)", {"network predict": "unknown"}),
        (
            "ex4",
            " + lam * T2",
            " + T2",
            dict.fromkeys(["backpropagation", "regularized backpropagation"], "wrong penalty"),
        ),
        (
            "ex5",
            "theta, 0)",
            "theta, lam)",
            dict.fromkeys(["learning curve", "validation curve"], "penalty in the error"),
        ),
        ("ex5", "range(1, p + 1)", "range(p)", {"polynomial features": "powers from 0"}),
        ("ex6", "(2 * sigma**2)", "2 * sigma**2", {"Gaussian kernel": "missing brackets"}),
        ("ex7", "np.argmin", "np.argmax", {"closest centroids": "farthest centroid"}),
        ("ex7", "X.T @ X / len(X)", "np.cov(X.T)", {"PCA": "m − 1 for m"}),
        ("ex7", "Z @ U[:, :K].T", "Z @ U[:K]", {"recovery": "rows for columns"}),
        ("ex8", "X.var(0)", "X.std(0)", {"Gaussian": "deviation for variance"}),
        ("ex8", "F1 > bestF1", "F1 >= bestF1", {"threshold": "last of the ties"}),
        ("ex8", " + lambda_ * X", "", {"regularized gradient": "wrong penalty"}),
        ("c3w2", "R[i, j] * ", "", {"cost with biases": "R ignored"}),
        ("c2w1", "g(A_in @ W + b)", "A_in @ W + b", {"vectorized dense layer": "missing activation"}),
        ("c2w2", "np.exp(z).sum()", "z.sum()", {"softmax": "constant factor"}),
        ("c2w3", "(2 * len(y))", "len(y)", {"mean squared error": "factor of 2"}),
        ("c2w3", "!=", "==", {"classification error": "accuracy for error"}),
    ],
)
def test_a_mistake_costs_only_its_own_parts(not_passed, exercise, right, wrong, expected):
    assert not_passed(exercise, right, wrong) == expected


@pytest.mark.parametrize(
    ("right", "wrong", "kind"),
    [("", "", None), ("lambda_ / 2 * params", "lambda_ * params", "unknown"), (" * R", "", "R ignored")],
)
def test_one_function_of_a_recommender_is_checked_for_both_cost_and_gradient(right, wrong, kind):
    exec(HEAD + EX8.replace(right, wrong), names := {})
    grade = jaxml.check(names["cofiCostFunc"], "recommender")
    assert (grade.verdict, grade.kind or None) == ("fail" if kind else "pass", kind)
