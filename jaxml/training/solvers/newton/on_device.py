"""The passes of plain Newton steps over rows that were given on a GPU, so that they need not come to the host."""

from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxml.models import Model
from jaxml.models.parts import Hyper, with_ones
from jaxml.training.inputs import TrainingData
from jaxml.training.rows import Rows
from jaxml.training.solvers.newton.row_terms import with_hessians

MOST_ORDER = 2048  # the host takes longer to solve with a larger Hessian than to do without one


def suits(data: TrainingData) -> bool:
    rows: Any = data.rows
    order = np.size(data.first_start)
    stays = rows.device is not None and data.fewest_rows is rows and order <= MOST_ORDER
    return stays and rows.is_quicker_in_place(flops=2 * len(rows) * order**2)


class OnDevice:
    """A `plain.Design` for one run's settings."""

    def __init__(self, data: TrainingData, hyper: Hyper) -> None:
        self.rows: Any = data.rows
        self.model, self.outputs = data.model, np.shape(data.first_start)[:-1]
        self.hyper = {name: np.float64(hyper[name]) for name in data.model.hyper}
        self.centre = data.summary.mean[: data.features]

    def sums(self, theta: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        static, per_row = (self.model, self.outputs), prod(self.outputs) ** 2
        blocks = self.rows.each_block(_sums, static, self.hyper, self.centre, theta, per_row=per_row)
        loss, gradient, hessian = map(sum, zip(*jax.device_get(list(blocks)), strict=True))
        return loss, np.array(gradient), np.array(hessian)

    def largest_score(self, theta: np.ndarray) -> float:
        blocks = self.rows.each_block(_largest_score, (), self.centre, theta, per_row=len(theta))
        return np.max(jax.device_get(list(blocks)))


def _sums(model: Model, outputs: tuple, rows: Rows, hyper: Hyper, centre: Array, theta: Array) -> tuple:
    design, K = with_ones(rows.X - centre[None, :]), len(theta)
    packed = jnp.vstack([theta @ design.T, rows.y.reshape(len(design), -1).T, rows.w])
    losses, slopes, curvatures = jnp.split(with_hessians(model, outputs, rows.y.shape[1:], hyper, packed), [1, K + 1])
    pairs = lax.map(lambda curvature: (design.T * curvature[None, :]) @ design, curvatures)
    hessian = pairs.reshape(K, K, *pairs.shape[1:]).swapaxes(1, 2).reshape(theta.size, theta.size)
    return losses[0] @ rows.w, slopes @ design, hessian


def _largest_score(rows: Rows, centre: Array, theta: Array) -> Array:
    return abs(theta[:, 1:] @ rows.X.T + (theta[:, 0] - theta[:, 1:] @ centre)[:, None]).max()
