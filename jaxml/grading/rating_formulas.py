"""The cost and the gradient of collaborative filtering, as exercise 8 and the 2022 lab lay them out."""

from typing import Any

import numpy as np

from jaxml.grading.layouts import Values
from jaxml.grading.questions.formula import Formula, Mistake

MOVIES, USERS, FEATURES = 7, 5, 3
NAMES = {
    "unrolled": "param(eter)?s|theta",
    "movie features": "x",
    "user weights": "w|theta",
    "user biases": "b|bias",
    "Y": "y|ratings",
    "R": "r|rated|mask",
    "users": "(n|num)u(sers)?",
    "movies": "(n|num)(m|movies|items)",
    "factors": "(n|num)(features|factors)|n",
}


def _problem(rng: np.random.Generator, l2: float) -> dict[str, Any]:
    R = (rng.permutation(MOVIES * USERS).reshape(MOVIES, USERS) % 3 > 0).astype(float)
    values = {"movie features": rng.normal(size=(MOVIES, FEATURES)), "user weights": rng.normal(size=(USERS, FEATURES))}
    sizes = {"users": USERS, "movies": MOVIES, "factors": FEATURES}
    return values | sizes | {"Y": R * rng.integers(1, 6, R.shape), "R": R, "lambda": l2}


def _cost_and_gradient(v: Values, masked: bool = True, of_X: float = 1, of_Theta: float = 1) -> tuple[Any, ...]:
    """J, ∂X and ∂Θ. The options are mistakes: no R, and other multiples of each penalty."""
    X, Theta, l2 = v["movie features"], v["user weights"], v["lambda"]
    E = (X @ Theta.T + v.get("user biases", 0) - v["Y"]) * (v["R"] if masked else 1)
    J = (np.sum(E**2) + l2 * of_X * np.sum(X**2) + l2 * of_Theta * np.sum(Theta**2)) / 2
    return J, E @ Theta + l2 * of_X * X, E.T @ X + l2 * of_Theta * Theta


def _formula(of: str, inputs: Any, needs: list[str], answer: Any) -> Formula:
    mistakes = [
        Mistake(kind, text, lambda v, options=options: answer(*_cost_and_gradient(v, **options)))  # type: ignore[misc]
        for kind, text, options in [
            (
                "R ignored",
                "Unrated movies are counted. Multiply the errors by R.",
                {"masked": False},
            ),
            ("missing penalty", "The penalty is left out.", {"of_X": 0, "of_Theta": 0}),
            ("wrong penalty", "The movies' features are not penalised.", {"of_X": 0}),
            ("wrong penalty", "The users' weights are not penalised.", {"of_Theta": 0}),
            ("wrong penalty", "The penalty is twice too large.", {"of_X": 2, "of_Theta": 2}),
            ("wrong penalty", "The penalty is half of what it should be.", {"of_X": 0.5, "of_Theta": 0.5}),
        ]
    ]
    return Formula(of, inputs, needs, [lambda v: answer(*_cost_and_gradient(v))], mistakes=mistakes, patterns=NAMES)


def unrolled(of: str, regularized: bool) -> list[Formula]:
    """For X and Θ in one vector: row by row as in NumPy, or column by column as in Octave."""

    def in_order(order: Any) -> Formula:
        def joined(*parts: np.ndarray) -> np.ndarray:
            return np.concatenate([part.ravel(order) for part in parts])

        def inputs(rng: np.random.Generator) -> list[Values]:
            problems = [_problem(rng, l2) for l2 in ((0.0, 1.5) if regularized else (0.0, 0.0))]
            return [v | {"unrolled": joined(v["movie features"], v["user weights"])} for v in problems]

        answers = {
            "cost": lambda J, *gradient: J,
            "gradient": lambda J, *gradient: joined(*gradient),
            "cost and gradient": lambda J, *gradient: (J, joined(*gradient)),
        }
        needs = ["unrolled", "Y", "R", *["lambda"] * regularized]
        return _formula(of, inputs, needs, answers[of])

    return [in_order("C"), in_order("F")]


COST_WITH_BIASES = _formula(
    "cost",
    lambda rng: [_problem(rng, l2) | {"user biases": rng.normal(size=(1, USERS))} for l2 in (0.0, 1.5)],
    ["movie features", "user weights", "user biases", "Y", "R", "lambda"],
    lambda J, *gradient: J,
)
