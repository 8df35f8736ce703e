"""The course's small formulas, in plain NumPy, each with the mistakes that are often made in it."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax

from jaxml.grading.layouts import Values
from jaxml.grading.questions.formula import Formula, Mistake
from jaxml.grading.roles import ROLES
from jaxml.grading.scenario import off_centre

Z = {"z": "z|x|t|a|v|input|logits|scores?"}


def table(rng: np.random.Generator, rows: int, features: int) -> dict[str, Any]:
    """X with its sizes."""
    return {"X": off_centre(rng.normal(size=(rows, features))), "m": rows, "inputs": features, "columns": features + 1}


def with_ones(X: np.ndarray) -> np.ndarray:
    return np.insert(X, 0, 1, axis=1)


def _elementwise(of: str, right: Any, mistakes: list[Mistake]) -> tuple[Formula, ...]:
    """A function of z must work on a matrix or a vector. One that is right only for a number fails on the vector."""

    def on(*shapes: tuple[int, ...]) -> Formula:
        def inputs(rng: np.random.Generator) -> list[Values]:
            return [{"z": 3 * rng.normal(size=shape)[()]} for shape in shapes]

        return Formula(of, inputs, ["z"], [right], mistakes=mistakes, patterns=Z)

    return on((3, 4)), on((7,)), on((), (7,))


SIGMOID = _elementwise(
    "sigmoid",
    lambda v: expit(v["z"]),
    [
        Mistake("wrong sign in sigmoid", "The sigmoid has exp(z) where it needs exp(−z).", lambda v: expit(-v["z"])),
        Mistake(
            "missing brackets",
            "The sigmoid computes 1/1 + exp(−z). Put brackets around 1 + exp(−z).",
            lambda v: 1 + np.exp(-v["z"]),
        ),
    ],
)
SIGMOID_GRADIENT = _elementwise(
    "sigmoid's gradient",
    lambda v: expit(v["z"]) * expit(-v["z"]),
    [
        Mistake(
            "sigmoid not applied",
            "It computes z·(1 − z), where it needs g(z)·(1 − g(z)).",
            lambda v: v["z"] * (1 - v["z"]),
        )
    ],
)
SOFTMAX = Formula("softmax", lambda rng: [{"z": rng.normal(size=7)}], ["z"], [lambda v: softmax(v["z"])], patterns=Z)


def _centred(v: Values) -> np.ndarray:
    return v["features"] - v["features"].mean(axis=0)


NORMALIZATION = tuple(
    Formula(
        "normalization",
        lambda rng, n=features: [{"features": table(rng, 23, n)["X"] * 10.0 ** np.arange(n)}],  # type: ignore[misc]
        ["features"],
        [
            lambda v: _centred(v) / v["features"].std(axis=0, ddof=1),
            lambda v: _centred(v) / v["features"].std(axis=0),
            lambda v: _centred(v) / np.ptp(v["features"], axis=0),
        ],
        mistakes=[
            Mistake("not centred", "The mean is not subtracted.", lambda v: v["features"] / v["features"].std(axis=0)),
            Mistake("not scaled", "The features are centred, but not divided by their deviations.", _centred),
            Mistake(
                "variance for deviation",
                "It divides by the variance, where it needs the standard deviation.",
                lambda v: _centred(v) / v["features"].var(axis=0),
            ),
            Mistake(
                "wrong axis",
                "It takes one mean and one deviation for the whole table. Take them for each column.",
                lambda v: (v["features"] - v["features"].mean()) / v["features"].std(),
            ),
            Mistake("all zeros", "X comes back as it was. Has it been filled in?", lambda v: v["features"]),
        ],
        patterns={"features": ROLES["X"]},
        is_special_size=features == 2,
    )
    for features in (4, 2)
)

NORMAL_EQUATION = Formula(
    "normal equation's θ",
    lambda rng: [table(rng, 23, 4) | {"y": rng.lognormal(size=23), "data": None}],
    ["X", "y"],
    [lambda v: np.linalg.lstsq(with_ones(v["X"]), v["y"])[0]],
    mistakes=[
        Mistake(
            "missing inverse",
            "It multiplies by XᵀX, where it needs the inverse of XᵀX.",
            lambda v: (X := with_ones(v["X"])).T @ X @ X.T @ v["y"],
        )
    ],
    gives_theta=True,
)

POLYNOMIAL_FEATURES = Formula(
    "table of powers",
    lambda rng: [{"X": rng.normal(size=(9, 1)), "degree": 5, "m": 9}],
    ["X", "degree"],
    [lambda v: v["X"] ** np.arange(1, v["degree"] + 1)],
    mistakes=[
        Mistake(
            "powers from 0",
            "The powers run from 0 to p − 1, not from 1 to p.",
            lambda v: v["X"] ** np.arange(v["degree"]),
        )
    ],
    patterns={"degree": "p|d|deg(ree)?|power|order"},
)


def _layer(rng: np.random.Generator, inputs: np.ndarray, units: int) -> np.ndarray:
    """Weights whose scores lie on both sides of zero, so that every class is predicted for some row."""
    weights = rng.normal(size=(units, inputs.shape[1])) / inputs.std(axis=0) / np.sqrt(inputs.shape[1])
    return np.column_stack([0.2 - weights @ inputs.mean(axis=0), weights])


def _prediction_inputs(features: int, *units: int) -> Any:
    def inputs(rng: np.random.Generator) -> list[Values]:
        values = table(rng, 60, features)
        layers, activations = [], values["X"]
        for count in units:
            layers.append(_layer(rng, activations, count))
            activations = expit(with_ones(activations) @ layers[-1].T)
        theta = layers if len(layers) > 1 else layers[0].squeeze()
        sizes = {"classes": units[-1], "hidden": units[0]} if units[-1] > 1 else {}
        return [values | sizes | {"theta": theta}]

    return inputs


def _scores(v: Values) -> np.ndarray:
    *hidden, last = v["theta"] if isinstance(v["theta"], list) else [v["theta"]]
    activations = v["X"]
    for Theta in hidden:
        activations = expit(with_ones(activations) @ Theta.T)
    return with_ones(activations) @ last.T


PREDICTION = tuple(
    Formula(
        "prediction",
        _prediction_inputs(features, 1),
        ["X", "theta"],
        [lambda v: _scores(v) >= 0],
        mistakes=[
            Mistake("probabilities", "It returns probabilities. Predict 1 where h ≥ 0.5.", lambda v: expit(_scores(v))),
            Mistake(
                "wrong threshold",
                "It compares z with 0.5. Compare g(z) with 0.5, or z with 0.",
                lambda v: _scores(v) >= 0.5,
            ),
            Mistake("classes exchanged", "It predicts 1 where it should predict 0.", lambda v: _scores(v) < 0),
        ],
        is_special_size=features == 2,
    )
    for features in (5, 2)
)


def _class_prediction(features: int, *units: int, is_special_size: bool = False) -> Formula:
    """Classes count from 0, from 1, or as the course's digits do, where the last output stands for 0."""
    return Formula(
        "prediction",
        _prediction_inputs(features, *units),
        ["X", "theta"],
        [
            lambda v: _scores(v).argmax(axis=1) + 1,
            lambda v: _scores(v).argmax(axis=1),
            lambda v: (_scores(v).argmax(axis=1) + 1) % v["classes"],
        ],
        mistakes=[
            Mistake(
                "probabilities",
                "It returns the largest probability, not its class.",
                lambda v: expit(_scores(v)).max(axis=1),
            )
        ],
        is_special_size=is_special_size,
    )


ONE_VS_ALL_PREDICTION = (_class_prediction(5, 10), _class_prediction(400, 10, is_special_size=True))
NETWORK_PREDICTION = (_class_prediction(5, 4, 10), _class_prediction(400, 25, 10, is_special_size=True))


def _dense(*rows: int) -> Formula:
    """A layer of the 2022 course: W has a column for each unit."""

    def inputs(rng: np.random.Generator) -> list[Values]:
        shapes = {"activations": (*rows, 5), "W": (5, 3), "biases": (1,) * len(rows) + (3,)}
        return [{role: rng.normal(size=shape) for role, shape in shapes.items()} | {"g": expit}]

    return Formula(
        "layer's output",
        inputs,
        ["activations", "W", "biases"],
        [lambda v: expit(v["activations"] @ v["W"] + v["biases"])],
        mistakes=[
            Mistake(
                "missing activation", "It returns z. Apply g to it.", lambda v: v["activations"] @ v["W"] + v["biases"]
            ),
            Mistake("missing intercept", "It leaves b out of z.", lambda v: expit(v["activations"] @ v["W"])),
        ],
        patterns={"activations": "a|at|x", "W": "w|weights", "biases": "b|bias", "g": "g|activation"},
    )


DENSE_LAYER, VECTORIZED_DENSE_LAYER = _dense(), _dense(7)

SQUARED_ERROR = Formula(
    "mean squared error",
    lambda rng: [{"y": rng.normal(size=23), "output": rng.normal(size=23), "m": 23} for _ in range(2)],
    ["y", "output"],
    [lambda v: np.mean((v["output"] - v["y"]) ** 2) / 2],
)
CLASSIFICATION_ERROR = Formula(
    "classification error",
    lambda rng: [{"y": rng.integers(4, size=23), "output": rng.integers(4, size=23), "m": 23} for _ in range(3)],
    ["y", "output"],
    [lambda v: np.mean(v["output"] != v["y"])],
    mistakes=[
        Mistake(
            "accuracy for error",
            "It counts the right predictions, not the wrong ones.",
            lambda v: np.mean(v["output"] == v["y"]),
        )
    ],
)
