"""A model is a few pure functions. Its cost, gradient and predictions follow from them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache, partial
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxml import arrays
from jaxml.errors import InputError, suggestion
from jaxml.models import parts
from jaxml.models.params import as_params, shapes
from jaxml.models.parts import Params
from jaxml.precision import full_precision

Task = Literal["regression", "binary", "multiclass"]

NUMBERS_A_BLOCK = 2**19


@dataclass(frozen=True, repr=False)
class Model:
    """J(θ) = (Σ w·loss(scores(θ, X), y) + λ·penalty(θ)) / m.

    Only `loss` is required: the other parts default to linear scores, a start at zero and the course's penalty.

    loss:      (z, y) → (m,), one number per row.
    scores:    (params, X) → z, with one entry or row per row of X. Keeping the default declares the scores linear.
    init:      (rng, n, classes) → params, from a NumPy Generator; classes is None unless the task is "multiclass".
    penalty:   params → a scalar, before it is multiplied by λ/m.
    response:  z → predictions for "regression", P(y = 1) for "binary", (m, K) probabilities for "multiclass".
    by_hand:   (params, X, y, l2) → ∇J, derived on paper. It is only ever compared with autodiff.
    task:      y reaches `loss` as floats: as given, as 0 and 1, or as the class numbers 0 … K−1.
    convex:    whether J has no local minimum but the optimum.

    On concrete arrays the methods check shapes, compute in float64 and return NumPy. Under jax.grad, vmap or jit
    they follow the caller's precision.

    >>> poisson = Model(loss=lambda z, y: jnp.exp(z) - y * z, response=jnp.exp, name="poisson")
    >>> poisson.gradient([0, 0], X=[[1], [3]], y=[2, 4])
    array([-2., -5.])
    """

    loss: Callable[[Array, Array], Array]
    _: KW_ONLY
    scores: Callable[[Params, Array], Array] = parts.linear_scores
    init: Callable[[np.random.Generator, int, Any], Params] = parts.zeros
    penalty: Callable[[Params], Array] = parts.half_sum_of_squares
    response: Callable[[Array], Array] = parts.identity
    by_hand: Callable[[Params, Array, Array, Array], Params] | None = None
    task: Task = "regression"
    convex: bool = False
    name: str = "custom"

    def __post_init__(self) -> None:
        if self.task not in get_args(Task):
            raise InputError(f"Unknown task {self.task!r}. {suggestion(str(self.task), get_args(Task))}")

    def __repr__(self) -> str:
        return f"<jaxml.Model {self.name}>"

    @property
    def has_linear_scores(self) -> bool:
        return self.scores is parts.linear_scores

    @property
    def is_least_squares(self) -> bool:
        return self.has_linear_scores and self.loss is parts.squared_error

    def initial_params(self, features: int, classes: int | None = None, seed: int = 0) -> Params:
        """The model's own starting point, in float64. Only a "multiclass" model needs `classes`."""
        if self.task == "multiclass" and classes is None:
            raise InputError(f"The {self.name} model has an output for each class, so say how many classes there are.")
        with full_precision(), jax.ensure_compile_time_eval():
            params = self.init(np.random.default_rng(seed), features, classes if self.task == "multiclass" else None)
            return jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), params)

    def loss_sum(self, params: Params, X: Array, y: Array, w: Array) -> Array:
        """Σ w·loss over some rows. Nothing is converted: this is what compiled code calls."""
        return jnp.sum(w * self.losses(self.scores(params, X), y))

    def losses(self, z: Array, y: Array) -> Array:
        """The loss of each row, once it is known to be that."""
        losses = self.loss(z, y)
        if jnp.shape(losses) != y.shape:
            raise InputError(
                f"The {self.name} model's loss must give one number per row, shape {y.shape}, "
                f"but gave shape {jnp.shape(losses)}. Leave the sum or mean over rows to jaxml."
            )
        return losses

    def cost(self, params: Params, X: Any, y: Any, l2: ArrayLike = 0.0, weights: Any = None) -> Any:
        """J at these parameters, jit-compiled."""
        return self._evaluate(_cost, params, X, y, l2, weights)

    def gradient(self, params: Params, X: Any, y: Any, l2: ArrayLike = 0.0, weights: Any = None) -> Params:
        """∇J from jax.grad."""
        return self._evaluate(_gradient, params, X, y, l2, weights)

    def gradient_by_hand(self, params: Params, X: Any, y: Any, l2: ArrayLike = 0.0) -> Params:
        """∇J from the formula derived on paper."""
        if self.by_hand is None:
            raise InputError(f"The {self.name} model has no hand-derived gradient. Give one as Model(by_hand=...).")
        return self._evaluate(_gradient_by_hand, params, X, y, l2, None)

    def predict(self, params: Params, X: Any) -> Any:
        """Predicted values, or encoded labels: 1 where P(y = 1) ≥ 0.5, or the number of the likeliest class."""
        return _by_blocks(_predict, self, *self._conform(params, X)[:2])

    def predict_proba(self, params: Params, X: Any) -> Any:
        """(m, K) probabilities, a column for each class; K is 2 for a binary model."""
        if self.task == "regression":
            raise InputError(f"The {self.name} model predicts numbers, not classes. Use predict.")
        return _by_blocks(_predict_proba, self, *self._conform(params, X)[:2])

    def _conform(self, params: Params, X: Any) -> tuple[Params, Any, tuple[int, ...]]:
        """Parameters and X as arrays that fit each other, and the shape of their scores."""
        X = arrays.as_matrix(X)
        params = as_params(params, _template(self, X.shape[1]))
        leaves, structure = jax.tree.flatten(params)
        try:
            return params, X, _scores_shape(self, structure, tuple(leaf.shape for leaf in leaves), X.shape)
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(
                f"Parameters of shape {shapes(params)} do not fit the {self.name} model on X of shape "
                f"{X.shape}. {arrays.ONES_ADVICE}"
            ) from error

    def _evaluate(self, function: Callable, params: Params, X: Any, y: Any, l2: Any, weights: Any) -> Any:
        params, X, scores_shape = self._conform(params, X)
        y = arrays.one_per_row(arrays.as_numbers(y, "y"), len(X), "y")
        l2 = arrays.as_numbers(l2, "l2")
        if l2.ndim:
            raise InputError(f"l2 must be one number here, but has shape {l2.shape}. jaxml.train takes a list.")
        if self.task != "regression" and not arrays.is_traced(y):
            classes = 2 if self.task == "binary" else scores_shape[-1]
            if (stray := y[~np.isin(y, np.arange(classes))]).size:
                raise InputError(
                    f"y holds the label {stray[0]:g}, but these parameters need labels from 0 to {classes - 1}. "
                    "Encode them with np.unique(y, return_inverse=True), or let jaxml.train do it."
                )
        return _call(function, self, params, X, y, l2, arrays.as_weights(weights, len(X)))


def _call(function: Callable, model: Model, *args: Any) -> Any:
    """Run in float64 and return NumPy, or, inside a transformation, stay in the precision of what is traced."""
    if traced := [leaf for leaf in jax.tree.leaves(args) if arrays.is_traced(leaf)]:
        dtype = jnp.result_type(*traced)
        with jax.default_matmul_precision("highest"):
            return function(model, *jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), args))
    with full_precision(), jax.core.eval_context():
        answer = function(model, *jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), args))
        return jax.tree.map(lambda leaf: np.array(leaf)[()], answer)


def _by_blocks(function: Callable, model: Model, params: Params, X: Any) -> Any:
    """`_call` on blocks of rows that stay in cache. Their length is a power of two, so few shapes are ever compiled."""
    if arrays.is_traced(params, X):
        return _call(function, model, params, X)
    size = 1 << min(len(X) - 1, NUMBERS_A_BLOCK // (2 * X.shape[1] + 2) | 255).bit_length()
    block, parts = np.empty((size, X.shape[1])), []
    for start in range(0, len(X), size):
        rows = np.asarray(X[start : start + size])
        if len(rows) < size:
            block[: len(rows)], block[len(rows) :] = rows, rows[0]
        parts.append(_call(function, model, params, rows if len(rows) == size else block)[: len(rows)])
    return np.concatenate(parts)


@lru_cache(maxsize=32)
def _template(model: Model, features: int) -> Params:
    return model.initial_params(features, classes=2)


@lru_cache(maxsize=256)
def _scores_shape(model: Model, structure: Any, leaves: tuple, X: tuple[int, ...]) -> tuple[int, ...]:
    def abstract(shape: tuple[int, ...]) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, np.float32)

    if [len(shape) for shape in leaves] != [leaf.ndim for leaf in jax.tree.leaves(_template(model, X[1]))]:
        raise ValueError("an array of parameters has the wrong number of axes")
    return jax.eval_shape(model.scores, structure.unflatten(map(abstract, leaves)), abstract(X)).shape


_compiled = partial(jax.jit, static_argnums=0)


@_compiled
def _cost(model: Model, params: Params, X: Array, y: Array, l2: Array, w: Array) -> Array:
    return parts.form_cost(model.loss_sum(params, X, y, w), model.penalty(params), l2, w.sum())


_gradient = _compiled(jax.grad(_cost, argnums=1))


@_compiled
def _gradient_by_hand(model: Model, params: Params, X: Array, y: Array, l2: Array, w: Array) -> Params:
    assert model.by_hand is not None
    return model.by_hand(params, X, y, l2)


@_compiled
def _predict(model: Model, params: Params, X: Array) -> Array:
    h = model.response(model.scores(params, X))
    if model.task == "regression":
        return h
    return (h >= 0.5).astype(int) if model.task == "binary" else h.argmax(axis=1)


@_compiled
def _predict_proba(model: Model, params: Params, X: Array) -> Array:
    h = model.response(model.scores(params, X))
    return jnp.stack([1 - h, h], axis=1) if model.task == "binary" else h
