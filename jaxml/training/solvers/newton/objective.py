"""The cost that Newton's method goes down, penalty included, in coordinates that keep its digits.

At first those are θ itself. If the Hessian turns out to be ill-conditioned there, the columns are whitened.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxml.notice import Notice
from jaxml.training.inputs import TrainingData
from jaxml.training.rows import triangle_of
from jaxml.training.solver import Point
from jaxml.training.solvers.exact import dependence
from jaxml.training.solvers.newton.curvature import MAX_ORDER
from jaxml.training.solvers.newton.linear_cost import Block, LinearCost
from jaxml.training.solvers.newton.stopping import STILL
from jaxml.training.summary import row_space

MAX_TRIALS = 40
FARTHEST = 1e6  # a loss with next to no curvature asks for a step that promises to save the cost more times than this


class Place(NamedTuple):
    """Everything here is m times what it is in J."""

    theta: np.ndarray
    cost: float
    gradient: np.ndarray
    worst_loss: float
    curvatures: np.ndarray | None


class Objective:
    def __init__(self, data: TrainingData) -> None:
        self.data, self.outputs = data, np.shape(data.first_start)[:-1]
        self.cost = self.own_cost = LinearCost.of(data.model, data.fewest_rows.on_host(), self.outputs)
        self.basis: Any = None  # once the columns are whitened, θ[1:] = basis·u[1:]
        self.l2, self.dependence = 0.0, tuple[Notice, ...]()

    def use(self, hyper: Mapping[str, Any]) -> None:
        """Take one run's λ and other settings."""
        self.l2 = float(hyper["l2"])
        self.cost.terms.hyper = {name: np.float64(hyper[name]) for name in self.data.model.hyper}

    def at(self, theta: np.ndarray) -> Place:
        return self.place(self.from_theta(theta))

    @property
    def penalty_hessian(self) -> Any:
        return self.l2 if self.basis is None else self.l2 * self.basis.T @ self.basis

    def drift(self, here: Place) -> float:
        """How much of the loss changes on the way back to θ, which may be unable to give these scores."""
        if self.basis is None:
            return 0.0
        return abs(self.own_cost.sums(self.to_theta(here.theta)).loss - self.cost.sums(here.theta).loss)

    def can_factor_rows(self) -> bool:
        """Whitened columns are dense, so a sparse X is whitened only if they take a few megabytes."""
        m, n = self.cost.m, self.data.features
        return m * n <= 2**20 if self.data.is_sparse else min(m, n) <= MAX_ORDER

    def whiten(self, here: Place) -> Place:
        """Go on in coordinates in which the columns are centred and orthonormal, without those that add nothing."""
        data, n, theta = self.data, self.data.features, here.theta
        space = row_space(data.summary, data.root)
        self.triangle = triangle_of(data.root[:, :n] @ space.basis / np.sqrt(data.weight))
        self.space, self.dependence = space.basis, dependence(data, space)
        self.basis = np.linalg.solve(self.triangle.T, space.basis.T).T
        rows = self.own_cost.rows
        self.cost = LinearCost(rows._replace(X=(rows.X - data.summary.mean[:n]) @ self.basis), self.cost.terms)
        # Dropping directions may spoil a point that lay far along them.
        return min(self.at(theta), self.at(0 * theta), key=lambda place: place.cost)

    def from_theta(self, theta: np.ndarray) -> np.ndarray:
        theta = np.atleast_2d(np.asarray(theta, np.float64))
        if self.basis is None:
            return theta
        intercept = theta[:, 0] + theta[:, 1:] @ self.data.summary.mean[: self.data.features]
        return np.column_stack([intercept, theta[:, 1:] @ self.space @ self.triangle.T])

    def to_theta(self, u: np.ndarray) -> np.ndarray:
        if self.basis is None:
            return u
        slopes = u[:, 1:] @ self.basis.T
        return np.column_stack([u[:, 0] - slopes @ self.data.summary.mean[: self.data.features], slopes])

    def place(self, u: np.ndarray) -> Place:
        loss, gradient, worst, curvatures = self.cost.sums(u)
        if self.l2:
            slopes = u[:, 1:] if self.basis is None else u[:, 1:] @ self.basis.T
            loss += self.l2 * np.vdot(slopes, slopes) / 2
            gradient = gradient.copy()
            gradient[:, 1:] += self.l2 * (slopes if self.basis is None else slopes @ self.basis)
        return Place(u, loss, gradient, worst, curvatures)

    def point(self, here: Place) -> Point:
        return Point(self.to_theta(here.theta).reshape(*self.outputs, -1), here.cost / self.data.weight, None)

    def line_search(self, here: Place, step: np.ndarray, slope: float) -> Place | None:
        """The whole step if it lowers the cost enough, or else a shorter one. None if there is no such step."""
        length = min(1.0, FARTHEST * abs(here.cost) / slope) if slope > 0 and here.cost else 1.0
        for _ in range(MAX_TRIALS if slope > 0 else 0):
            there = self.place(here.theta - length * step)
            rise = there.cost - here.cost
            if rise < -1e-4 * length * slope:
                return there
            if length * slope < 1e-15 * abs(here.cost):
                break
            length *= np.clip(np.nan_to_num(length * slope / (2 * (rise + length * slope))), 0.01, 0.5)
        return None

    def order(self) -> int:
        return self.cost.K * (self.cost.rows.X.shape[1] + 1)

    def far_along(self, here: Place, step: np.ndarray) -> Place | None:
        """A place many steps on that is no worse, if there is one.

        Near an optimum, Newton's step hardly moves any score. Where rows can be split off, it never gets short.
        """

        def least_move(block: Block) -> float:
            """Among the scores that the step moves by much."""
            change = np.abs(block.scores(step))
            if change.max() <= STILL:
                return np.inf
            is_moved = change > np.maximum(1e-3 * np.abs(block.scores(here.theta)), STILL)
            return change.min(where=is_moved, initial=np.inf)

        if (move := self.cost.summed(least_move, add=np.minimum)) == np.inf:
            return None
        far = self.place(here.theta + 30 / max(float(move), 1) * step)
        return far if far.cost <= here.cost + 1e-6 * abs(here.cost) else None
