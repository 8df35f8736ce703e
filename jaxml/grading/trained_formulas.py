"""The parts of exercises 3 and 5 in which a learner's code trains a model. Their right answers are at the optimum."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from jaxml.grading.formulas import table, with_ones
from jaxml.grading.layouts import Values
from jaxml.grading.questions.formula import Formula, Mistake

COURSE_LAMBDAS = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
NEWTON_STEPS = 20


def _penalty_matrix(X: np.ndarray, l2: float) -> np.ndarray:
    return l2 * np.diag(np.arange(X.shape[1]) > 0)


def _one_vs_all(v: Values) -> np.ndarray:
    X, Theta = with_ones(v["X"]), np.zeros((v["classes"], v["columns"]))
    penalty = _penalty_matrix(X, v["lambda"])
    for label, theta in enumerate(Theta):
        for _ in range(NEWTON_STEPS):
            h = expit(X @ theta)
            theta -= np.linalg.solve(X.T * (h * (1 - h)) @ X + penalty, X.T @ (h - (v["y"] == label)) + penalty @ theta)
    return Theta


def _one_vs_all_inputs(rng: np.random.Generator) -> list[Values]:
    """Centred features and classes that overlap, so that even plain descent reaches the optimum soon."""
    X = rng.normal(size=(60, 2))
    y = (X @ [[1.5, -1, -1], [1, 1.5, -2]] + rng.gumbel(size=(60, 3)) + [1.5, 0, -0.5]).argmax(axis=1)
    X = np.column_stack([X, y / 2 + rng.normal(size=60)])
    return [table(rng, 60, 3) | {"X": X, "y": y, "classes": 3, "lambda": 1.0}]


ONE_VS_ALL = Formula(
    "one-vs-all θ", _one_vs_all_inputs, ["X", "y", "lambda"], [_one_vs_all], gives_theta=True, is_trained=True
)


def _curve_inputs(rng: np.random.Generator) -> list[Values]:
    X, Xval = rng.normal(size=(12, 2)), rng.normal(size=(21, 2))
    y, yval = (3 + rows @ [2, -1] + rng.normal(size=len(rows)) for rows in (X, Xval))
    return [table(rng, 12, 2) | {"X": X, "y": y, "Xval": Xval, "yval": yval, "lambda": 1.0}]


def _errors(
    v: Values, fits: Sequence[tuple[int, float]], penalised: bool = False, all_rows: bool = False, cut: bool = False
) -> tuple[np.ndarray, ...]:
    """The training and validation errors of a fit to the first so many rows with each λ. The options are mistakes."""
    X, Xval, errors = with_ones(v["X"]), with_ones(v["Xval"]), []
    for rows, l2 in fits:
        theta = np.linalg.solve(X[:rows].T @ X[:rows] + _penalty_matrix(X, l2), X[:rows].T @ v["y"][:rows])
        residuals = (
            (X @ theta - v["y"])[: None if all_rows else rows],
            (Xval @ theta - v["yval"])[: rows if cut else None],
        )
        penalty = l2 * theta[1:] @ theta[1:] if penalised else 0
        errors.append([(each @ each + penalty) / (2 * len(each)) for each in residuals])
    return tuple(np.transpose(errors))


def _learning_curve(**options: bool) -> Any:
    return lambda v: _errors(v, [(rows, v["lambda"]) for rows in range(1, v["m"] + 1)], **options)


def _validation_curve(**options: bool) -> Any:
    return lambda v: _errors(v, [(v["m"], l2) for l2 in COURSE_LAMBDAS], **options)


PENALISED = "penalty in the error", "The errors include the penalty. Train with λ, but measure them with λ = 0."

LEARNING_CURVE = Formula(
    "learning curve",
    _curve_inputs,
    ["X", "y", "Xval", "yval"],
    [_learning_curve()],
    mistakes=[
        Mistake(*PENALISED, _learning_curve(penalised=True)),
        Mistake(
            "wrong rows", "The training error is taken on all rows, not on the first i.", _learning_curve(all_rows=True)
        ),
        Mistake(
            "wrong rows", "The validation error is taken on the first i rows, not on all.", _learning_curve(cut=True)
        ),
    ],
    is_trained=True,
)
VALIDATION_CURVE = Formula(
    "validation curve",
    _curve_inputs,
    ["X", "y", "Xval", "yval"],
    [_validation_curve()],
    mistakes=[Mistake(*PENALISED, _validation_curve(penalised=True))],
    is_trained=True,
)
