"""The formulas of exercise 6, each with the mistakes that are often made in it."""

from typing import Any

import numpy as np

from jaxml.grading.layouts import Values
from jaxml.grading.questions.formula import Formula, Mistake

WORDS = 1899  # in the course's vocabulary


def _kernel(exponent: Any) -> Any:
    return lambda v: np.exp(exponent(np.sum((v["x1"] - v["x2"]) ** 2), v["sigma"]))


GAUSSIAN_KERNEL = Formula(
    "Gaussian kernel",
    lambda rng: [{"x1": rng.normal(size=5), "x2": rng.normal(size=5), "sigma": sigma} for sigma in (1.7, 3.0)],
    ["x1", "x2", "sigma"],
    [_kernel(lambda d, sigma: -d / (2 * sigma**2))],
    mistakes=[
        Mistake("σ not squared", "It divides by 2σ, where it needs 2σ².", _kernel(lambda d, sigma: -d / (2 * sigma))),
        Mistake("missing 2", "It divides by σ², where it needs 2σ².", _kernel(lambda d, sigma: -d / sigma**2)),
        Mistake(
            "missing brackets",
            "It divides by 2 and then multiplies by σ². Put brackets around 2σ².",
            _kernel(lambda d, sigma: -d / 2 * sigma**2),
        ),
        Mistake(
            "distance not squared",
            "It takes ‖x1 − x2‖, where it needs its square.",
            _kernel(lambda d, sigma: -np.sqrt(d) / (2 * sigma**2)),
        ),
        Mistake("wrong sign", "The exponent lacks its minus sign.", _kernel(lambda d, sigma: d / (2 * sigma**2))),
    ],
    patterns={"x1": "x1|x|xi|a|u", "x2": "x2|l|xj|landmark|b|v|y", "sigma": "sigma|σ|s|sig"},
)


def _word_inputs(rng: np.random.Generator) -> list[Values]:
    return [{"words": rng.integers(1, WORDS, 30)[rng.integers(30, size=50)]}]


def _counts(v: Values, first: int) -> np.ndarray:
    return np.bincount(v["words"] - first, minlength=WORDS)


EMAIL_FEATURES = Formula(
    "email's feature vector",
    _word_inputs,
    ["words"],
    [lambda v: _counts(v, 1) > 0, lambda v: _counts(v, 0) > 0],
    mistakes=[
        Mistake("counts", "It counts each word. A feature is 1 however often its word occurs.", answer)
        for answer in (lambda v: _counts(v, 1), lambda v: _counts(v, 0))
    ],
    patterns={"words": "(word)?(ind(ices|exes)|idxs?)|words"},
)
