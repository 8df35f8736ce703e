"""Check the hand-derived gradient of a model that has its own solver, at random parameters that fit some rows."""

from typing import Any

import jax
import numpy as np

from jaxml import models
from jaxml.compiling.cpus import on_cpu
from jaxml.gradcheck.check import judge
from jaxml.gradcheck.subject import Subject
from jaxml.grading.grade import Check, Grade
from jaxml.grading.scenario import off_centre
from jaxml.models.direct_model import NO_L2, DirectModel
from jaxml.precision import full_precision

DIRECT_MODELS = {kind: model for kind, make in models.KINDS.items() if isinstance(model := make(), DirectModel)} | {
    "svm": models.svm(C=3, sigma=2),
    "svm (linear)": models.svm("linear", C=3),
    "anomaly (full)": models.anomaly("full"),
}
MAX_ROWS, MAX_FEATURES = 200, 50


def seeded_rows(model: DirectModel) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = (
        rng.integers((4, 6), size=(23, 2)).astype(float)
        if model.rules.takes_pairs
        else off_centre(rng.normal(size=(23, 5)))
    )
    return X, rng.permutation(23) % 3.0


def sampled_rows(model: DirectModel, X: Any, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A formula that is right on these rows and features is right on the rest."""
    chosen = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
    X = X[chosen][:, :MAX_FEATURES]
    X = X.toarray() if hasattr(X, "toarray") else X
    if model.rules.takes_pairs:
        X = np.column_stack([np.unique(column, return_inverse=True)[1] for column in X.T]).astype(float)
    return X, y[chosen]


def grade_direct(name: str, model: DirectModel, X: np.ndarray, y: np.ndarray) -> Grade:
    """Three ways: by hand, by autodiff and by finite differences. What is not learned is held still."""

    def joined(learned: Any, params: Any) -> Any:
        return learned if model.learned is None else params | learned

    cost, checks = jax.jit(lambda *args: model.cost(*args)), []
    for seed in (1, 2, 3):
        params = model.part("example", {}, np.random.default_rng(seed), *model.with_y(X, y))
        learned = params if model.learned is None else {key: params[key] for key in model.learned}
        for l2 in (0.0,) if NO_L2 in model.settings else (0.0, 3.0):
            with full_precision(), on_cpu():
                subject = Subject(
                    lambda learned, *args, params=params: cost(joined(learned, params), *args),
                    lambda learned, *args, params=params: model.gradient_by_hand(joined(learned, params), *args),
                    learned,
                    (X, y, l2),
                )
                checks.append(Check("gradient", f"point {seed}", l2, judge(subject)))
    return Grade(name, checks)
