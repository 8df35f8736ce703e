"""The sweeps that `jaxml info --test` runs. Between them they take every path that training has on a GPU."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxml import models
from jaxml.models import Model

CLASSES = 10
NONZERO_SHARE = 0.01  # of a sparse table


class Case(NamedTuple):
    name: str
    model: Model
    shape: tuple[int, int]  # rows and features
    dtype: str
    settings: dict[str, Any]
    is_sparse: bool = False
    has_validation: bool = False
    starts_on_gpu: bool = False
    uses_kernels: bool = False

    def arguments(self) -> dict[str, Any]:
        """Those of `train`, with seeded rows whose target depends on the features and on chance."""
        rng, (rows, features) = np.random.default_rng(0), self.shape
        if self.is_sparse:
            X = sparse.random_array(self.shape, density=NONZERO_SHARE, format="csr", random_state=rng)
        else:
            X = rng.standard_normal(self.shape, np.float32)
        z = X @ rng.normal(size=(features, CLASSES)) / np.sqrt(features) + rng.normal(size=(rows, CLASSES))
        y = {"regression": z[:, 0], "binary": z[:, 0] > 0, "multiclass": z.argmax(axis=1)}[self.model.task]
        X, held = X.astype(self.dtype), rows // 5 if self.has_validation else 0
        validation = (X[:held], y[:held]) if held else None
        return {"model": self.model, "X": X[held:], "y": y[held:], "validation": validation, **self.settings}


def rates(count: int, largest: float = 1.0) -> np.ndarray:
    return np.geomspace(largest, largest / 100, count)


_SMALL = Case("small table", models.logistic(), (118, 27), "float64", {"learning_rate": rates(64), "steps": 2000})
_LARGE = Case("large table", models.logistic(), (200_000, 64), "float64", {"learning_rate": rates(64), "steps": 20})
# Near the optimum Adam magnifies rounding, so over 200 steps a card that works could miss the bound.
_ADAM = {"optimizer": "adam", "learning_rate": rates(8, 0.02), "b1": [0.8, 0.9], "b2": [0.99, 0.999], "patience": 10}
_BATCHES = {"optimizer": "adamw", "learning_rate": rates(4, 0.01), "batch_size": 128, "dropout": [0.1, 0.3]}
_MOMENTUM = {"optimizer": "momentum", "learning_rate": rates(8), "momentum": [0.5, 0.9], "schedule": "cosine"}

CASES = [
    _SMALL,
    _LARGE,
    _LARGE._replace(dtype="float32"),
    Case("network", models.network([25]), (5000, 400), "float32", {"learning_rate": rates(16), "steps": 50}),
    Case("Adam, patience", models.logistic(), (500, 10), "float64", _ADAM | {"steps": 100}, has_validation=True),
    Case("mini-batches, dropout", models.network([32], "tanh"), (4096, 20), "float64", _BATCHES | {"steps": 320}),
    Case("L-BFGS", models.softmax(), (20_000, 50), "float64", {"optimizer": "lbfgs", "l2": rates(8, 1e4), "steps": 8}),
    Case(
        "L1 penalty",
        models.logistic(),
        (20_000, 50),
        "float64",
        {"l1": rates(16, 300), "optimizer": "proximal", "steps": 10},
    ),
    Case("sparse rows", models.logistic(), (20_000, 2000), "float64", _MOMENTUM | {"steps": 30}, is_sparse=True),
    _LARGE._replace(name="X on the GPU", model=models.linear(), starts_on_gpu=True),
    _SMALL._replace(name="small kernel", uses_kernels=True),
    _LARGE._replace(name="large kernel", dtype="float32", uses_kernels=True),
]
