"""The formulas of exercise 7 and of exercise 8's anomaly detection, each with the mistakes often made in it."""

from typing import Any

import numpy as np

from jaxml.grading.formulas import table
from jaxml.grading.layouts import Values
from jaxml.grading.questions.formula import Formula, Mistake
from jaxml.grading.roles import ROLES

# "features" is an X that never has a column of ones.
NAMES = {
    "features": ROLES["X"],
    "centroids": "centroids?|cent(er|re)s?|means|mus?|c",
    "idx": "idx|ind(ex|ices)|assignments?|labels|closest|c",
    "K": "k|(n|num)(clusters|centroids|components|dims?)",
    "U": "u|ureduce|eig(en)?(vecs|vectors)|components",
    "Z": "z|projected|projection",
}


def _rows(rng: np.random.Generator) -> dict[str, Any]:
    return {"features": table(rng, 23, 5)["X"], "m": 23}


def _apart(v: Values) -> np.ndarray:
    return v["features"][:, None] - v["centroids"]


def _closest_inputs(rng: np.random.Generator) -> list[Values]:
    return [_rows(rng) | {"centroids": table(rng, K, 5)["X"], "K": K} for K in (4, 7)]


CLOSEST_CENTROIDS = Formula(
    "closest centroid of each row",
    _closest_inputs,
    ["features", "centroids"],
    [lambda v, first=first: (_apart(v) ** 2).sum(axis=2).argmin(axis=1) + first for first in (0, 1)],
    mistakes=[
        Mistake(kind, text, lambda v, choose=choose, first=first: choose(_apart(v)) + first)  # type: ignore[misc]
        for kind, text, choose in [
            (
                "farthest centroid",
                "It takes the largest distance, not the smallest.",
                lambda d: (d**2).sum(2).argmax(1),
            ),
            ("wrong distance", "It adds up |x − μ|, where it needs the squares.", lambda d: abs(d).sum(2).argmin(1)),
            ("wrong distance", "It squares the sum of x − μ. Sum the squares.", lambda d: (d.sum(2) ** 2).argmin(1)),
        ]
        for first in (0, 1)
    ],
    patterns=NAMES,
)


def centroid_means(first: int) -> Formula:
    """For code that counts its clusters from this number."""

    def sums(v: Values) -> np.ndarray:
        return (v["idx"] == first + np.arange(v["K"])[:, None]) @ v["features"]

    def means(v: Values) -> np.ndarray:
        return sums(v) / np.bincount(v["idx"] - first)[:, None]

    return Formula(
        "table of centroids",
        lambda rng: [_rows(rng) | {"idx": first + rng.permutation(23) % 4, "K": 4}],
        ["features", "idx"],
        [means],
        mistakes=[
            Mistake("sum for mean", "It adds up each cluster's rows, but does not divide by their number.", sums),
            Mistake("wrong count", "It divides by m, not by the size of the cluster.", lambda v: sums(v) / v["m"]),
            Mistake(
                "wrong axis",
                "It takes one mean of all of a cluster's numbers. Take one for each feature.",
                lambda v: means(v).mean(axis=1, keepdims=True).repeat(5, axis=1),
            ),
        ],
        patterns=NAMES,
    )


def _principal_axes(as_matrix: bool) -> Formula:
    """Octave's svd gives S as a matrix, and NumPy's as a vector."""

    def decomposed(divisor: int) -> Any:
        def answer(v: Values) -> tuple[np.ndarray, np.ndarray]:
            U, S, _ = np.linalg.svd(v["features"].T @ v["features"] / divisor)
            return U, np.diag(S) if as_matrix else S

        return answer

    def with_fixed_signs(answer: np.ndarray) -> np.ndarray:
        U = answer[:25].reshape(5, 5)
        return np.append(U * np.sign(U[np.abs(U).argmax(axis=0), range(5)]), answer[25:])

    def inputs(rng: np.random.Generator) -> list[Values]:
        X = rng.normal(size=(23, 5)) @ rng.normal(size=(5, 5))
        return [{"features": (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), "m": 23}]

    mistakes = [
        Mistake("missing 1/m", "Σ is XᵀX / m, and it is not divided by m.", decomposed(1)),
        Mistake("m − 1 for m", "Σ is divided by m − 1, as by np.cov. The course divides by m.", decomposed(22)),
    ]
    keywords: dict[str, Any] = {"mistakes": mistakes, "patterns": NAMES, "canonical": with_fixed_signs}
    return Formula("decomposition U, S", inputs, ["features"], [decomposed(23)], **keywords)


PRINCIPAL_AXES = _principal_axes(as_matrix=False), _principal_axes(as_matrix=True)


def _axes(rng: np.random.Generator) -> dict[str, Any]:
    return {"U": np.linalg.qr(rng.normal(size=(5, 5)))[0], "K": 3}


_ROWS_OF_U = "rows for columns", "It takes the first K rows of U. The components are its columns."
PROJECTION = Formula(
    "projection",
    lambda rng: [_rows(rng) | _axes(rng)],
    ["features", "U", "K"],
    [lambda v: v["features"] @ v["U"][:, :3]],
    mistakes=[Mistake(*_ROWS_OF_U, lambda v: v["features"] @ v["U"][:3].T)],
    patterns=NAMES,
)
RECOVERY = Formula(
    "recovery",
    lambda rng: [{"Z": rng.normal(size=(23, 3)), "m": 23} | _axes(rng)],
    ["Z", "U"],
    [lambda v: v["Z"] @ v["U"][:, :3].T],
    mistakes=[Mistake(*_ROWS_OF_U, lambda v: v["Z"] @ v["U"][:3])],
    patterns=NAMES,
)


def _moments(spread: Any) -> Any:
    return lambda v: (v["features"].mean(axis=0), spread(v["features"]))


GAUSSIAN = Formula(
    "mean and variance",
    lambda rng: [_rows(rng)],
    ["features"],
    [_moments(lambda X: X.var(axis=0))],
    mistakes=[
        Mistake(
            "m − 1 for m",
            "The variance is divided by m − 1, as by Octave's var. The course divides by m.",
            _moments(lambda X: X.var(axis=0, ddof=1)),
        ),
        Mistake("deviation for variance", "It returns σ, where it needs σ².", _moments(lambda X: X.std(axis=0))),
    ],
    patterns=NAMES,
)


def _threshold_inputs(rng: np.random.Generator) -> list[Values]:
    marks = [rng.permutation(60) < 12 for _ in range(2)]
    densities = [rng.uniform(0.01, np.where(each, 0.35, 1)) for each in marks]
    return [{"marks": y.astype(float), "p": p} for y, p in zip(marks, densities, strict=True)]


def _best_on_grid(grid: Any, keeps_last: bool = False, flags: Any = np.less) -> Any:
    def answer(v: Values) -> tuple[float, float]:
        tried = grid(v["p"].min(), v["p"].max())[:: -1 if keeps_last else 1]
        flagged = flags(v["p"], tried[:, None])
        f1 = 2 * flagged @ v["marks"] / (flagged.sum(axis=1) + v["marks"].sum())
        return tried[f1.argmax()], f1.max()

    return answer


# The grid of the Octave and 2022 templates, and that of the Python port.
_GRIDS = lambda low, high: np.linspace(low, high, 1001), lambda low, high: np.linspace(1.01 * low, high, 1000)
THRESHOLD = Formula(
    "best ε with its F1",
    _threshold_inputs,
    ["marks", "p"],
    [_best_on_grid(grid) for grid in _GRIDS],
    mistakes=[
        Mistake(kind, text, _best_on_grid(grid, *options))
        for kind, text, options in [
            ("last of the ties", "It keeps the last ε with the best F1, not the first.", (True, np.less)),
            ("wrong side", "It flags the rows with p > ε. An anomaly has p < ε.", (False, np.greater)),
        ]
        for grid in _GRIDS
    ],
    patterns={"marks": "y|labels|ycv", "p": "p|probs?|pcv|densities"},
)
