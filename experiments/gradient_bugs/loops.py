"""Right descent loops and planted mistakes, in four styles, judged by jaxml.check. No other checker takes a loop."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import jaxml

HYPOTHESES = {"linear": lambda z: z, "logistic": expit}
BUGS = {  # with the diagnosis that names each
    "θ₀ updated first": "update not simultaneous",
    "θ₀ updated last": "update not simultaneous",
    "entry by entry": "update not simultaneous",
    "error outside the loop": "error outside the loop",
    "sums never reset": "gradient not reset",
    "no alpha": "alpha ignored",
    "alpha fixed at 0.01": "alpha ignored",
    "return inside the loop": "return inside the loop",
    "range(1, steps)": "one step too few",
    "range(steps + 1)": "one step too many",
    "+ for −": "wrong sign",
    "no 1/m": "missing 1/m",
    "b left out of h": "missing intercept",
    "intercept penalised": "penalised intercept",
}
RIGHT_WAYS = ("vectorized", "entries through a copy", "penalty as decay", "row by row")


class LoopCase(NamedTuple):
    kind: str
    style: str
    way: str  # one of BUGS or RIGHT_WAYS
    function: Callable


def run_loop(
    kind: str, way: str, X: np.ndarray, y: np.ndarray, theta: np.ndarray, alpha: float, steps: int, l2: float
) -> np.ndarray:
    """X has its column of ones."""
    m, theta = len(y), np.array(theta, float)
    penalised = np.arange(len(theta)) >= (way != "intercept penalised")
    in_h = np.arange(len(theta)) >= (way == "b left out of h")
    alpha = {"no alpha": 1.0, "alpha fixed at 0.01": 0.01, "+ for −": -alpha, "no 1/m": alpha * m}.get(way, alpha)
    steps = {"return inside the loop": 1, "range(1, steps)": steps - 1, "range(steps + 1)": steps + 1}.get(way, steps)
    turns = {"θ₀ updated first": [0, slice(1, None)], "θ₀ updated last": [slice(1, None), 0]}
    turns["entry by entry"] = list(range(len(theta)))
    first_error, total = HYPOTHESES[kind](X @ theta) - y, 0
    for _ in range(steps):
        for entries in turns.get(way, [slice(None)]):
            error = first_error if way == "error outside the loop" else HYPOTHESES[kind](X @ (theta * in_h)) - y
            sums = sum(e * x for e, x in zip(error, X, strict=True)) if way == "row by row" else X.T @ error
            total = total + sums if way == "sums never reset" else sums
            if way == "penalty as decay":
                theta = theta * (1 - alpha * l2 / m * penalised) - alpha / m * total
            elif way == "entries through a copy":
                theta = np.array(
                    [t - alpha / m * (s + l2 * t * p) for t, s, p in zip(theta, total, penalised, strict=True)]
                )
            else:
                theta[entries] -= alpha / m * (total + l2 * theta * penalised)[entries]
    return theta


def styles(kind: str, way: str) -> dict[str, Callable]:
    def classic(X, y, theta, alpha, num_iters, lambda_):
        return run_loop(kind, way, X, y, theta, alpha, num_iters, lambda_), np.zeros(num_iters)

    def w_and_b(X, y, w_in, b_in, alph, iters, lbda):
        theta = run_loop(kind, way, np.c_[np.ones(len(X)), X], y, np.r_[b_in, w_in], alph, iters, lbda)
        return theta[1:], theta[0]

    def one_feature(x, y, theta0, theta1, learning_rate, epochs, reg):
        return tuple(run_loop(kind, way, np.c_[np.ones(len(x)), x], y, [theta0, theta1], learning_rate, epochs, reg))

    def in_columns(w, b, X, Y, num_iterations, learning_rate, lambd):
        rows = np.c_[np.ones(X.shape[1]), X.T]
        theta = run_loop(kind, way, rows, Y[0, :], np.r_[b, w[:, 0]], learning_rate, num_iterations, lambd)
        return {"w": theta[1:, None], "b": theta[0]}

    return {style.__name__: style for style in (classic, w_and_b, one_feature, in_columns)}


def loop_cases(every: int = 1) -> Iterator[LoopCase]:
    plans = list(product(HYPOTHESES, styles("linear", ""), [*BUGS, *RIGHT_WAYS]))
    return (LoopCase(kind, style, way, styles(kind, way)[style]) for kind, style, way in plans[::every])


def judge_loops(cases: list[LoopCase]) -> Counter[str]:
    """How many bugs were missed and named, and how many right loops did not pass."""
    counts: Counter[str] = Counter()
    for case in cases:
        report = jaxml.check(case.function, case.kind, part="descent")
        if case.way in BUGS:
            counts.update(bugs=1, missed=int(report.verdict != "fail"), named=int(report.kind == BUGS[case.way]))
        else:
            counts.update(right=1, false_alarms=int(report.verdict != "pass"))
    return counts


def describe(counts: Counter[str]) -> str:
    return (
        f"{counts['bugs']} bugs in descent loops: {counts['missed']} missed, {counts['named']} named. "
        f"{counts['right']} right loops: {counts['false_alarms']} false alarms."
    )
