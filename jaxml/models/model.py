"""A model is a few pure functions. Its cost, gradient and predictions follow from them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache, cached_property
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxml.compiling.cpus import on_cpu
from jaxml.compiling.identity import describe, fingerprint, is_ours
from jaxml.errors import InputError, suggestion
from jaxml.models import calls, parts
from jaxml.models.parts import Hyper, Params
from jaxml.models.penalty import L2, half_sum_of_squares
from jaxml.models.structure import CONVEX, LAYERED, LINEAR, LOG_LOSS, QUADRATIC, RIDGE, declared_by
from jaxml.models.tasks import OF_ANY_MODEL, TASKS, Task, TaskName
from jaxml.precision import full_precision
from jaxml.settings import ChosenBy, Setting

_own_signature = cache(inspect.signature)  # jaxml's own functions never change


@dataclass(frozen=True, repr=False)
class Model:
    """J(θ) = (Σ w·loss(scores(θ, X), y) + λ·penalty(θ)) / m.

    Only `loss` is required: the other parts default to linear scores, a start at zero and the course's penalty.

    loss:      (z, y) → (m,), one number per row, which depends on that row alone.
    scores:    (params, X) → z, with one entry or row per row of X. If it takes `key`, that is a JAX random key during
               an update, and None when a cost is recorded or a prediction is made.
    init:      (rng, n, outputs) → params, from a NumPy Generator. n is the number of features, or the shape of an
               example that has several axes. outputs is the number of classes for "multiclass", of targets where y
               has several columns, and otherwise None.
    penalty:   params → a scalar, before it is multiplied by λ/m.
    response:  z → predictions for "regression", P(y = 1) for "binary", (m, K) probabilities for "multiclass". The
               defaults are z itself, the sigmoid and the softmax.
    by_hand:   (params, X, y, l2) → ∇J, derived on paper. It is only ever compared with autodiff.
    task:      y reaches `loss` as floats: as given, as 0 and 1, or as the class numbers 0 … K−1.
    convex:    whether J has no local minimum but the optimum.
    hyper:     numbers that can be swept, with their defaults. Each part gets those that it names as keywords.
    solver:    the optimizer to use when none is named, in place of the first that suits.

    On concrete arrays the methods check shapes, compute in float64 and return NumPy. Under jax.grad, vmap or jit
    they follow the caller's precision.

    >>> poisson = Model(loss=lambda z, y: jnp.exp(z) - y * z, response=jnp.exp, name="poisson")
    >>> poisson.gradient([0, 0], X=[[1], [3]], y=[2, 4])
    array([-2., -5.])
    """

    loss: Callable[..., Array]
    _: KW_ONLY
    scores: Callable[..., Array] = parts.linear_scores
    init: Callable[[np.random.Generator, Any, Any], Params] = parts.zeros
    penalty: Callable[..., Array] = half_sum_of_squares
    response: Callable[..., Array] = None  # type: ignore[assignment]
    by_hand: Callable[..., Params] | None = None
    task: TaskName = "regression"
    convex: bool = False
    hyper: Mapping[str, float] = field(default_factory=dict, hash=False)
    solver: str | None = None
    name: str = "custom"
    declared: tuple[Setting, ...] = ()  # entries of `hyper` that have limits or a symbol
    candidates: Callable[..., dict[str, np.ndarray]] | None = field(default=None, init=False)  # see DirectModel
    traced_as: str | None = field(default=None, init=False)  # set by `pinned`
    parts: ClassVar[tuple[str, ...]] = ("loss", "scores", "penalty", "response", "by_hand")

    def __post_init__(self) -> None:
        if self.task not in OF_ANY_MODEL:
            raise InputError(f"Unknown task {self.task!r}. {suggestion(str(self.task), OF_ANY_MODEL)}")
        if self.response is None:
            object.__setattr__(self, "response", self.rules.response)
        for name in self.hyper:
            if not any(name in keywords for keywords in self._keywords.values()):
                raise InputError(f"hyper has {name!r}, but no part of the model takes a keyword of that name.")

    def __repr__(self) -> str:
        return f"<jaxml.Model {self.name}>"

    # What it declares

    @property
    def rules(self) -> Task:
        """What its task declares."""
        return TASKS[self.task]

    @cached_property
    def structure(self) -> frozenset[str]:
        words = declared_by(self.loss) | declared_by(self.scores) | declared_by(self.penalty)
        return words | {CONVEX} if self.convex or {LINEAR, QUADRATIC} <= words else words

    @property
    def has_linear_scores(self) -> bool:
        return LINEAR in self.structure

    @property
    def ignores_zero_columns(self) -> bool:
        """Whether features that are always zero, with weights of zero, change neither J nor any step."""
        return RIDGE in self.structure and (self.has_linear_scores or (LAYERED in self.structure and self.is_built_in))

    @property
    def is_least_squares(self) -> bool:
        return {LINEAR, QUADRATIC} <= self.structure

    @property
    def is_logistic(self) -> bool:
        return {LINEAR, LOG_LOSS} <= self.structure and self.rules.one_score

    @cached_property
    def settings(self) -> tuple[Setting, ...]:
        """λ and the entries of `hyper`. One that the loss takes changes the question, so nothing can choose it."""
        known = {setting.name: setting for setting in self.declared}

        def setting(name: str) -> Setting:
            chosen_by = ChosenBy.NOTHING if name in self._keywords["loss"] else ChosenBy.HELD_OUT_LOSS
            return known.get(name) or Setting(name, None, chosen_by=chosen_by, section="model")

        return L2, *(replace(setting(name), default=value) for name, value in self.hyper.items())

    def is_random(self, hyper: Mapping[str, Any]) -> bool:
        """Whether an update needs a random key. Dropout needs none where its rate is zero."""
        return "key" in self._keywords["scores"] and ("dropout" not in self.hyper or bool(np.any(hyper["dropout"])))

    def with_hyper(self, values: Mapping[str, Any]) -> Model:
        """The same model, with other values for those of its `hyper` that are given."""
        given = {name: values.get(name) for name in self.hyper}  # in a table of runs, None or NaN does not apply
        hyper = {**self.hyper, **{name: float(v) for name, v in given.items() if v is not None and v == v}}
        return self if hyper == self.hyper else replace(self, hyper=hyper)

    # Pure functions of one run, which compiled code calls. They convert and check nothing but the loss's shape.

    def objective(self, params: Params, hyper: Hyper, rows: Any, m: Array, key: Array | None = None) -> Array:
        """J, from the rows (X, y, w) whose weights add up to m."""
        X, y, w = rows
        loss_sum = self.loss_sum(params, hyper, X, y, w, key)
        return parts.form_cost(loss_sum, self.part("penalty", hyper, params), hyper["l2"], m)

    def loss_sum(self, params: Params, hyper: Hyper, X: Array, y: Array, w: Array, key: Array | None = None) -> Array:
        """Σ w·loss over some rows."""
        return jnp.sum(w * self.losses(self.part("scores", {**hyper, "key": key}, params, X), y, hyper))

    def losses(self, z: Array, y: Array, hyper: Hyper) -> Array:
        """The loss of each row. A loss for each of several targets is summed over them."""
        losses = self.part("loss", hyper, z, y)
        if jnp.shape(losses) not in (y.shape, y.shape[:1]):
            raise InputError(
                f"The {self.name} model's loss must give one number per row, shape {y.shape[:1]}, "
                f"but gave shape {jnp.shape(losses)}. Leave the sum or mean over rows to jaxml."
            )
        return losses.sum(axis=range(1, losses.ndim)) if losses.ndim > 1 else losses

    def part(self, name: str, hyper: Hyper, *args: Any) -> Any:
        """Call one of the model's functions, with the keywords that it takes."""
        return getattr(self, name)(*args, **{keyword: hyper.get(keyword) for keyword in self._keywords[name]})

    # For users

    def initial_params(
        self, features: Any, classes: int | None = None, seed: int = 0, targets: int | None = None
    ) -> Params:
        """The model's own starting point, in float64. Only a "multiclass" model needs `classes`."""
        if self.rules.has_classes and not self.rules.one_score and classes is None:
            raise InputError(f"The {self.name} model has an output for each class, so say how many classes there are.")
        outputs = None if self.rules.one_score else classes if self.rules.has_classes else targets
        if self.init is parts.zeros:
            return parts.zeros(None, features, outputs)
        with full_precision(), on_cpu(), jax.core.eval_context():
            params = self.init(np.random.default_rng(seed), features, outputs)
            return jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), params)

    def cost(self, params: Params, X: Any, y: Any, l2: ArrayLike = 0.0, weights: Any = None) -> Any:
        """J at these parameters, jit-compiled."""
        return calls.cost(self, params, X, y, l2, weights)

    def gradient(self, params: Params, X: Any, y: Any, l2: ArrayLike = 0.0, weights: Any = None) -> Params:
        """∇J from jax.grad."""
        return calls.on_all_rows(calls.gradient, self, params, X, y, l2, weights)

    def gradient_by_hand(self, params: Params, X: Any, y: Any, l2: ArrayLike = 0.0) -> Params:
        """∇J from the formula derived on paper."""
        if self.by_hand is None:
            raise InputError(f"The {self.name} model has no hand-derived gradient. Give one as Model(by_hand=...).")
        return calls.on_all_rows(calls.gradient_by_hand, self, params, X, y, l2, None)

    def predict(self, params: Params, X: Any) -> Any:
        """Predicted values, or encoded labels: 1 where P(y = 1) ≥ 0.5, or the number of the likeliest class."""
        return self.rules.decide(self.answers(params, X), self.rules.threshold)

    def predict_proba(self, params: Params, X: Any) -> Any:
        """(m, K) probabilities, a column for each class; K is 2 for a binary model."""
        self.require_probabilities()
        return self.answers(params, X)

    def require_probabilities(self) -> None:
        if not self.rules.has_probabilities:
            raise InputError(f"The {self.name} model {self.rules.gives}. Use predict.")

    def answers(self, params: Params, X: Any) -> Any:
        """Predicted values for a regression, (m, K) probabilities for a classifier, or what its task describes."""
        return calls.answers(self, params, X)

    def held_out_errors(self, params: Params, X: Any, y: np.ndarray) -> np.ndarray:
        """For each row, what the held-out loss is the mean of. The arrays must be known to fit."""
        return calls.losses(self, params, X, y)

    # For the compiler

    @cached_property
    def is_built_in(self) -> bool:
        return all(is_ours(part) for name in self.parts if (part := getattr(self, name)) is not None)

    @cached_property
    def description(self) -> str:
        assert self.is_built_in or self.traced_as, "a model of one's own is pinned before it is compiled"
        return self.traced_as or describe([self.task, *(getattr(self, name) for name in self.parts)])

    def pinned(self, uses: Callable, *args: Any) -> Model:
        """A copy that the compiler knows by what uses(model, *args) computes now, if any part is a user's own."""
        if self.is_built_in:
            return self
        copy = replace(self)
        object.__setattr__(
            copy, "traced_as", fingerprint(lambda *args: uses(self, *args), *args) + repr(self.structure)
        )
        return copy

    @property
    def offered(self) -> list[str]:
        """The keywords that its functions may take."""
        return list(self.hyper)

    @cached_property
    def _keywords(self) -> dict[str, tuple[str, ...]]:
        def taken_by(name: str) -> tuple[str, ...]:
            offered = [*self.offered, "key"] if name == "scores" else self.offered
            if not offered or getattr(self, name) is None:
                return ()
            part = getattr(self, name)
            parameters = (_own_signature if inspect.isfunction(part) and is_ours(part) else inspect.signature)(
                part
            ).parameters
            takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
            return tuple(each for each in offered if each in parameters or (takes_any and each != "key"))

        return {name: taken_by(name) for name in self.parts}
