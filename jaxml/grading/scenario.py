"""A model on some data, with the points at which to check it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit, softmax

from jaxml import arrays, models
from jaxml.compiling.cpus import on_cpu
from jaxml.errors import InputError, suggestion
from jaxml.gradcheck import Point, points_for
from jaxml.grading.layouts import Derived, Values
from jaxml.models import Model
from jaxml.models.parts import Params
from jaxml.models.structure import DIRECT
from jaxml.precision import full_precision

MAX_ROWS = 1000  # a formula that is right on these is right on the rest
BUILT_IN = {kind: make() for kind, make in models.KINDS.items() if DIRECT not in make().structure} | {
    "network": models.network([4]),
    "network (tanh, softmax)": models.network([3, 2], "tanh", "softmax"),
    "network (relu, linear)": models.network([4], "relu", "linear"),
}


@dataclass(frozen=True, eq=False)
class Scenario:
    model: Model
    X: np.ndarray
    y: np.ndarray
    points: list[Point]
    data: str  # which rows these are, in words

    @property
    def description(self) -> str:
        return f"the {self.model.name} model on {self.data}"

    @cached_property
    def cost(self) -> Callable:
        """The cost with its arguments checked once, not on each of a thousand calls. Call it in full precision."""
        return jax.jit(lambda *args: self.model.cost(*args))

    @cached_property
    def is_softmax(self) -> bool:
        """Whether the outputs share one probability, which shows in a loss that ignores a shift of all scores."""
        if self.model.task != "multiclass":
            return False
        with full_precision(), on_cpu():
            z = self.model.scores(self.points[0].params, jnp.asarray(self.X))
            y = jnp.asarray(self.y)
            return bool(np.allclose(self.model.loss(z, y), self.model.loss(z + 1, y)))

    def output(self, params: Params, X: np.ndarray) -> np.ndarray:
        """The course's h(x)."""
        if self.model.task == "regression":
            return self.model.predict(params, X)
        with full_precision(), on_cpu():
            z = np.asarray(self.model.scores(params, jnp.asarray(X)))
        return softmax(z, axis=1) if self.is_softmax else expit(z)

    def values(self, params: Params, l2: float) -> Values:
        """What a learner's function may be given at a point, by role."""
        leaves: list[Any] = jax.tree.leaves(params)
        (m, n), units = self.X.shape, [len(np.atleast_2d(array)) for array in leaves]
        values = {"X": self.X, "y": self.y, "theta": params, "lambda": l2, "m": m, "inputs": n, "columns": n + 1}
        values |= {"data": None, "output": Derived(lambda values: self.output(values["theta"], values["X"]))}
        values["alpha"] = 1.0  # some functions return α·∇J, the step to take
        if leaves[-1].ndim == 2:
            values["classes"] = units[-1]
        if len(leaves) > 1:
            values |= {"hidden": units[0] if len(leaves) == 2 else units[:-1], "sizes": [n, *units]}
        return values


class Seeded(NamedTuple):
    """Seeded data for a model. By default no two sizes are equal, so that a mix-up of axes cannot go unseen."""

    model: Model
    features: int = 5
    classes: int = 3
    rows: int = 23

    @cache  # noqa: B019, as there are few and each is used again
    def scenario(self) -> Scenario:
        rng = np.random.default_rng(0)
        X = off_centre(rng.normal(size=(self.rows, self.features)))
        classes = {"binary": 2, "multiclass": self.classes}.get(self.model.task)
        y = rng.permutation(len(X)) % classes if classes else rng.lognormal(size=len(X))
        y, data = y.astype(float), f"{self.rows:,} seeded rows with n = {self.features}"
        return Scenario(self.model, X, y, points_for(self.model, X, y, classes), data)


def built_in(kind: str) -> Model:
    if kind not in models.KINDS:
        raise InputError(f"Unknown kind of model {kind!r}. {suggestion(kind, models.KINDS)}")
    return BUILT_IN.get(kind) or models.KINDS[kind]()


def scenario_on(
    model: Model, X: Any, y: np.ndarray, classes: int | None = None, l2: Any = (), for_learners: bool = False
) -> Scenario:
    """A model on these features and encoded labels, or on a seeded sample of them that holds every class."""
    rows = f"{len(y):,} rows"
    if len(y) > MAX_ROWS:
        chosen = np.random.default_rng(0).choice(len(y), MAX_ROWS, replace=False)
        if model.rules.has_classes:
            chosen = np.union1d(chosen, np.unique(y, return_index=True)[1])
        X, y, rows = X[chosen], y[chosen], f"{len(chosen):,} of {rows}"
    X = X.toarray() if arrays.is_sparse(X) else X
    X = off_centre(X) if for_learners else X
    points = points_for(model, X, y, classes, np.ravel(l2).tolist())
    return Scenario(model, X, y, points, f"{rows} with n = {X.shape[1]:,}")


def off_centre(X: np.ndarray) -> np.ndarray:
    """Features with a deviation of about 1 and means of about 1, no two alike.

    With centred features, θ₀ has no effect on the other gradients, which hides a mistake in how it is used. With
    features of very unequal size, the steps of a descent barely move θ₀, which hides the same mistakes.
    """
    deviations, sizes = X.std(axis=0), np.linspace(0.7, 1.3, X.shape[1])
    varies = deviations > 1e-12 * abs(X).max(axis=0)
    return ((X - X.mean(axis=0)) / np.where(varies, deviations, np.inf) + sizes[::-1]) * sizes


def binary_network(hidden: Sequence[int], activation: str) -> Model:
    """The Deep Learning Specialization's network: one sigmoid output on any hidden layers."""
    layers = models.network(hidden, activation, "linear")
    return Model(
        models.logistic().loss,
        scores=layers.scores,
        init=lambda rng, features, classes: layers.initial_params(features),
        task="binary",
        name=f"network ({len(hidden) + 1} layers, {activation}, one output)",
    )
