"""The cost of a two-parameter model over a grid of both, for the course's contour and surface plots."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxml.compiling.compiler import Compiler
from jaxml.models import Model
from jaxml.models.parts import Hyper
from jaxml.training.inputs import training_data
from jaxml.training.options import Options
from jaxml.training.result import Run
from jaxml.training.rows import HeldRows, Rows
from jaxml.training.summary import compress
from jaxml.training.train import train

MOST_ROWS = 10_000
LENGTHS = (4, 128, 1024, MOST_ROWS)


class Surface(NamedTuple):
    """The cost that a run was trained on. `rows` stand in for all of its own, exactly unless they are a sample."""

    model: Model
    hyper: Hyper
    rows: HeldRows
    is_sample: bool
    optimum: np.ndarray | None  # for least squares

    @classmethod
    def of(cls, run: Run, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Surface:
        """y is encoded."""
        classes = range(2) if run.model.rules.has_classes else None
        data = training_data(run.model, X, y, weights, None, Options(classes=classes, names=()))
        rows, optimum, l1 = data.rows, None, np.nan_to_num(run.settings.get("l1", 0))
        hyper = {name: np.float64(value) for name, value in {**run.model.hyper, "l2": run.l2, "l1": l1}.items()}
        if run.model.is_least_squares:
            rows = compress(data.summary, data.root, ())
            optimum = train(run.model, X, y, weights=weights, l2=run.l2, l1=l1 or None, names=())[0].params
        if is_sample := len(rows) > MOST_ROWS:
            X, y, w = rows.on_host(np.lexsort((X[:, 0], y))[np.linspace(0, len(y) - 1, MOST_ROWS).astype(int)])
            rows = HeldRows(X, y, w * data.weight / w.sum())
        return cls(data.model, hyper, rows, is_sample, optimum)

    def costs(self, thetas: np.ndarray) -> np.ndarray:
        """J at each θ of an array shaped (rows, columns, 2)."""
        length = next(length for length in LENGTHS if length >= len(self.rows))
        rows = self.rows.in_blocks(length, np.dtype(float)).joined()
        smooth = Compiler().call(_costs, (self.model,), thetas, self.hyper, rows)
        return smooth + self.hyper["l1"] * np.abs(thetas[..., 1]) / self.rows.weight()


def _costs(model: Model, thetas: Array, hyper: Hyper, rows: Rows) -> Array:
    return jax.lax.map(jax.vmap(lambda theta: model.objective(theta, hyper, rows, rows.w.sum())), thetas)
