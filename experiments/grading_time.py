"""Time `jaxml grade` on a class of submissions of exercise 2, as a new process with an empty cache.

    python -m experiments.grading_time [--submissions 100]

The class mixes four styles, as scripts, notebooks and folders. Each begins with the usual imports and ends by training.
Half of the submissions have a mistake, and the grades are compared with what was planted.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMPORTS = "import numpy as np\nimport pandas as pd\nimport matplotlib.pyplot as plt\nfrom scipy import optimize\n"
TRAINING = "data = pd.read_csv('ex2data1.txt')\nfor step in range(10**6):\n    plt.plot(sigmoid(data))\n"
SIGMOID = "def sigmoid(z):\n    return 1 / (1 + np.exp(-z))\n"
STYLES = [
    """
def costFunction(theta, X, y):
    h = sigmoid(X @ theta)
    return -np.mean(y * np.log(h) + (1 - y) * np.log(1 - h)), X.T @ (h - y) {divided}
def costFunctionReg(theta, X, y, lambda_):
    J, grad = costFunction(theta, X, y)
    grad[{first}:] += lambda_ / len(y) * theta[{first}:]
    return J + lambda_ / ({two} * len(y)) * np.sum(theta[1:] ** 2), grad
def predict(theta, X):
    return sigmoid(X @ theta) >= {threshold}
""",
    """
def cost(theta, X, y, learningRate=0):
    theta, X, y = np.matrix(theta), np.matrix(X), np.matrix(y)
    losses = np.multiply(-y, np.log(sigmoid(X * theta.T))) - np.multiply(1 - y, np.log(1 - sigmoid(X * theta.T)))
    return np.mean(losses) + learningRate / ({two} * len(X)) * np.sum(np.power(theta[:, 1:], 2))
def gradient(theta, X, y, learningRate=0):
    theta, X, y = np.matrix(theta), np.matrix(X), np.matrix(y)
    grad = (sigmoid(X * theta.T) - y).T * X {divided}
    grad[:, {first}:] += learningRate / len(X) * theta[:, {first}:]
    return grad
def predict(theta, X):
    return [int(h >= {threshold}) for h in sigmoid(X * theta.T)]
""",
    """
def compute_cost(X, y, w, b, lambda_=1):
    h = [sigmoid(np.dot(X[i], w) + b) for i in range(len(X))]
    return -sum(y[i] * np.log(h[i]) + (1 - y[i]) * np.log(1 - h[i]) for i in range(len(X))) / len(X)
def compute_gradient(X, y, w, b, lambda_=None):
    errors = [sigmoid(np.dot(X[i], w) + b) - y[i] for i in range(len(X))]
    return sum(errors) {divided}, sum(errors[i] * X[i] for i in range(len(X))) {divided}
def compute_cost_reg(X, y, w, b, lambda_=1):
    return compute_cost(X, y, w, b) + lambda_ / ({two} * len(X)) * sum(w**2)
def compute_gradient_reg(X, y, w, b, lambda_=1):
    dj_db, dj_dw = compute_gradient(X, y, w, b)
    return dj_db + (1 - {first}) * lambda_ / len(X) * b, dj_dw + lambda_ / len(X) * w
def predict(X, w, b):
    return np.array([sigmoid(np.dot(row, w) + b) >= {threshold} for row in X])
""",
    """
class Classifier:
    def __init__(self, strength=0.0):
        self.strength, self.theta = strength, None
    def loss(self, X, y):
        h = sigmoid(X @ self.theta)
        penalty = self.strength * np.sum(self.theta[1:] ** 2) / ({two} * len(y))
        return penalty - np.mean(y * np.log(h) + (1 - y) * np.log(1 - h))
    def derivative(self, X, y):
        penalty = self.strength / len(y) * self.theta * (np.arange(len(self.theta)) >= {first})
        return X.T @ (sigmoid(X @ self.theta) - y) {divided} + penalty
    def predict(self, X):
        return sigmoid(X @ self.theta) >= {threshold}
""",
]
RIGHT = {"divided": "/ len(y)", "first": 1, "two": 2, "threshold": 0.5}
MISTAKES = [  # each with the parts that it spoils
    ({"divided": ""}, ["gradient", "regularized gradient"]),
    ({"first": 0}, ["regularized gradient"]),
    ({"two": 1}, ["regularized cost"]),
    ({"threshold": 0.7}, ["predict"]),
    ({"divided": "* 0"}, ["gradient", "regularized gradient"]),
]


def write_class(folder: Path, count: int) -> list[list[str]]:
    """Write the submissions, and give the parts that each should fail."""
    expected = []
    for number in range(count):
        changes, spoiled = MISTAKES[number % len(MISTAKES)] if number // len(STYLES) % 2 == 0 else ({}, [])
        cells = [IMPORTS, SIGMOID, STYLES[number % len(STYLES)].format(**RIGHT | changes), TRAINING]
        path = folder / f"learner{number:03}"
        if number % 3 == 0:
            path.with_suffix(".py").write_text("".join(cells))
        elif number % 3 == 1:
            notebook = {"nbformat": 4, "cells": [{"cell_type": "code", "source": cell} for cell in cells]}
            path.with_suffix(".ipynb").write_text(json.dumps(notebook))
        else:
            path.mkdir()
            (path / "activation.py").write_text(IMPORTS + SIGMOID)
            (path / "ex2.py").write_text("".join([IMPORTS, "from activation import *\n", *cells[2:]]))
        expected.append(spoiled)
    return expected


def measure(count: int) -> tuple[float, float, int]:
    """The seconds that passed, the seconds of processor time, and how many submissions were graded as planted."""
    with tempfile.TemporaryDirectory() as folder:
        expected = write_class(Path(folder), count)
        command = [sys.executable, "-m", "jaxml", "grade", f"{folder}/learner*", "--exercise", "ex2", "--json"]
        start, before = time.perf_counter(), sum(os.times()[2:4])
        done = subprocess.run(command, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": f"{folder}/cache"})
        seconds, processor = time.perf_counter() - start, sum(os.times()[2:4]) - before
    found = [
        {part["part"]: part["verdict"] for part in submission["parts"] if part["verdict"] != "pass"}
        for submission in json.loads(done.stdout)["submissions"]
    ]
    agreed = sum(each == dict.fromkeys(parts, "fail") for each, parts in zip(found, expected, strict=True))
    return seconds, processor, agreed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--submissions", type=int, default=100, metavar="N")
    count = parser.parse_args().submissions
    seconds, processor, agreed = measure(count)
    print(f"{count} submissions in {seconds:.1f} s ({processor:.1f} s of processor time); {agreed} graded as planted.")
