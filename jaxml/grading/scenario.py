"""A model on some data: what a check is made on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxml import models
from jaxml.gradcheck import Point, points_for
from jaxml.models import Model

MAX_ROWS = 1000  # a formula that is right on these is right on the rest
BUILT_IN = {
    "linear": models.linear(),
    "logistic": models.logistic(),
    "one_vs_all": models.one_vs_all(),
    "softmax": models.softmax(),
    "network": models.network([4]),
    "network (tanh, softmax)": models.network([3, 2], "tanh", "softmax"),
    "network (relu, linear)": models.network([4], "relu", "linear"),
}


class Task(NamedTuple):
    name: str
    model: Model
    X: np.ndarray
    y: np.ndarray
    points: list[Point]
    description: str


def task_on(model: Model, X: np.ndarray, y: np.ndarray, classes: int | None = None, l2: Sequence[float] = ()) -> Task:
    """A model on these features and encoded labels, or on a seeded sample of them that holds every class."""
    rows = f"{len(y):,} rows"
    if len(y) > MAX_ROWS:
        chosen = np.random.default_rng(0).choice(len(y), MAX_ROWS, replace=False)
        if model.task != "regression":
            chosen = np.union1d(chosen, np.unique(y, return_index=True)[1])
        X, y, rows = X[chosen], y[chosen], f"{len(chosen):,} of {rows}"
    description = f"the {model.name} model on {rows} with n = {X.shape[1]:,}"
    return Task(model.name, model, X, y, points_for(model, X, y, classes, l2), description)


def seeded_task(model: Model, name: str | None = None) -> Task:
    """A model on seeded data. No two of its sizes are equal, so that a mix-up of axes cannot go unseen."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(23, 5))
    classes = {"binary": 2, "multiclass": 3}.get(model.task)
    y = rng.permutation(len(X)) % classes if classes else rng.lognormal(size=len(X))
    return task_on(model, X, y.astype(float), classes)._replace(name=name or model.name)
