"""A model that only its own direct solver can fit, because its cost is not the usual mean loss plus λ/m·penalty.

The SVM, k-means, PCA, the anomaly detector and the recommender are such models. The shapes of their parameters may
depend on the rows: there is a landmark for each support vector, and a vector for each user.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxml import arrays
from jaxml.compiling.compiler import Compiler
from jaxml.compiling.identity import describe
from jaxml.cores import by_blocks
from jaxml.errors import InputError
from jaxml.models.model import Model
from jaxml.models.params import as_params, shapes
from jaxml.models.parts import Hyper, Params, identity
from jaxml.models.structure import DIRECT, declared_by
from jaxml.settings import Setting

NO_L2 = Setting("l2", 0.0, wanted="0 for a model that has no such penalty", section="model", symbol="λ")
ROWS_AT_ONCE = 1024  # so that a row's distances to every landmark or centroid fit in memory
NUMBERS_AT_ONCE = 2**17  # a model with few parameters takes more rows, as long as they stay in the cache


def library_of(X: Any) -> Any:
    """jax.numpy or NumPy, whichever X belongs to. One formula then serves autodiff, and predicts without compiling."""
    return jnp if isinstance(X, Array) else np


@dataclass(frozen=True, repr=False, kw_only=True)
class DirectModel(Model):
    """Each function gets those of `hyper`, `options` and l2 that it names as keywords, and y only if the task has one.

    formula:     (params, X, y, w) → J, in jax.numpy.
    by_hand:     (params, X, y) → ∇J by the parameters that are `learned`, derived on paper.
    scores:      (params, X) → the model's answers for some rows, as its task describes them.
    row_errors:  (params, X) → how badly each row is explained, where the answers do not tell.
    example:     (rng, X, y) → random parameters that fit these rows, at which a gradient can be checked.
    candidates:  (X, y, w) → for some settings, the values that held-out rows may choose from, the plain one first.
    learned:     the keys of the parameters over which J is minimized. None stands for all of them.
    by_feature:  params → the array whose last axis has an entry for each feature.
    options:     the values of the settings that change its formulas, such as the kernel.
    """

    loss: Any = None
    formula: Callable[..., Array]
    example: Callable[..., Params]
    row_errors: Callable[..., Any] | None = None
    candidates: Callable[..., dict[str, np.ndarray]] | None = None
    learned: tuple[str, ...] | None = None
    by_feature: Callable[[Params], Any] | None = field(default=None, compare=False)
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    parts: ClassVar = ("formula", "by_hand", "scores", "row_errors", "example", "candidates")

    def __post_init__(self) -> None:
        for setting in self.settings[1:]:
            setting.checked(setting.default)

    @cached_property
    def structure(self) -> frozenset[str]:
        return declared_by(self.formula) | declared_by(self.scores) | {DIRECT}

    @cached_property
    def settings(self) -> tuple[Setting, ...]:
        known = {setting.name: setting for setting in self.declared}
        return known.get("l2", NO_L2), *(replace(known[name], default=value) for name, value in self.hyper.items())

    @cached_property
    def description(self) -> str:
        return describe([self.formula, self.by_hand, sorted(self.options.items())])

    @property
    def offered(self) -> list[str]:
        return [*self.hyper, *self.options, "l2"]

    def part(self, name: str, hyper: Hyper, *args: Any) -> Any:
        return super().part(name, {**self.hyper, **self.options, **hyper}, *args)

    def objective(self, params: Params, hyper: Hyper, rows: Any, m: Array, key: Array | None = None) -> Array:
        raise InputError(f"This is for a model that is trained by descent, and the {self.name} model is not.")

    def with_y(self, X: Any, y: Any) -> tuple:
        """The rows as its functions take them."""
        return (X, y) if self.rules.needs_y else (X,)

    # For users

    def initial_params(
        self, features: Any, classes: int | None = None, seed: int = 0, targets: int | None = None
    ) -> Params:
        """Parameters in the model's layout. Where their shapes depend on the rows, those are of a few made-up ones."""
        y = np.arange(classes or 2, dtype=float)
        return self.part("example", {}, np.random.default_rng(seed), *self.with_y(np.zeros((len(y), features)), y))

    def cost(self, params: Params, X: Any, y: Any = None, l2: ArrayLike = 0.0, weights: Any = None) -> Any:
        """J at these parameters."""
        return self._computed(_cost, params, X, y, l2, weights)

    def gradient(self, params: Params, X: Any, y: Any = None, l2: ArrayLike = 0.0, weights: Any = None) -> Params:
        """∇J from jax.grad, by the parameters that are learned."""
        return self._computed(_gradient, params, X, y, l2, weights)

    def gradient_by_hand(self, params: Params, X: Any, y: Any = None, l2: ArrayLike = 0.0) -> Params:
        """The same from the formula derived on paper."""
        return self._computed(_gradient_by_hand, params, X, y, l2, None)

    def predict(self, params: Params, X: Any) -> Any:
        return self._for_new_rows(lambda answers: self.rules.decide(answers, self.rules.threshold), params, X)

    def answers(self, params: Params, X: Any) -> Any:
        return self._for_new_rows(identity, params, X)

    def held_out_errors(self, params: Params, X: Any, y: np.ndarray) -> np.ndarray:
        if self.row_errors is not None:
            return self._by_blocks("row_errors", identity, params, X)
        return self._by_blocks("scores", self.rules.errors, params, X, y)

    def fitting(self, params: Params, features: int) -> Params:
        """The parameters as arrays, once they are known to fit rows of so many features."""
        params = as_params(params, self._layout)
        if arrays.is_traced(params):
            return params
        try:
            if self.by_feature and self.by_feature(params).shape[-1:] != (features,):
                raise ValueError("one feature would be broadcast against several")
            with np.errstate(all="ignore"):
                self.part("scores", {}, params, np.zeros((1, features)))
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(
                f"Parameters of shape {shapes(params)} do not fit the {self.name} model on {features} features."
            ) from error
        return params

    @cached_property
    def _layout(self) -> Params:
        return self.initial_params(2, classes=3)

    def _for_new_rows(self, then: Callable, params: Params, X: Any) -> Any:
        X = arrays.as_examples(X, self.has_linear_scores)
        return self._by_blocks("scores", then, self.fitting(params, X.shape[1]), X)

    def _by_blocks(self, name: str, then: Callable, params: Params, X: Any, *y: np.ndarray) -> Any:
        """then(part(params, X), *y). Only one block's distances to every centroid are held at a time."""
        if arrays.is_traced(params, X):
            return then(self.part(name, {}, *jax.tree.map(jnp.asarray, (params, X))), *y)
        params = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), params)
        (m, n), size = X.shape, sum(leaf.size for leaf in jax.tree.leaves(params))
        length = m if arrays.is_sparse(X) else max(ROWS_AT_ONCE, NUMBERS_AT_ONCE // (n + size // max(n, 1) + 1))

        def of_block(X: Any, *y: np.ndarray) -> np.ndarray:
            return then(self.part(name, {}, params, X.astype(np.float64, copy=False)), *y)

        return by_blocks(of_block, length, m * size, X, *y)

    def _computed(self, function: Callable, params: Params, X: Any, y: Any, l2: Any, weights: Any) -> Any:
        X, l2 = arrays.as_matrix(X), arrays.as_numbers(l2, "l2")
        if self.rules.needs_y and y is None:
            raise InputError(f"The {self.name} model needs y, with a value for each row of X.")
        y = arrays.one_per_row(arrays.as_numbers(y, "y"), len(X), "y") if self.rules.needs_y else None
        hyper = {name: np.float64(value) for name, value in self.hyper.items()} | {"l2": l2}
        args = self.fitting(params, X.shape[1]), hyper, X, y, arrays.as_weights(weights, len(X))
        if arrays.is_traced(args):
            return function(self, *jax.tree.map(jnp.asarray, args))
        found = Compiler().call(function, (self,), *jax.tree.map(partial(np.asarray, dtype=np.float64), args))
        return jax.tree.map(lambda leaf: np.array(leaf)[()], found)


def _cost(model: DirectModel, params: Params, hyper: Hyper, X: Array, y: Array, w: Array) -> Array:
    return model.part("formula", hyper, params, *model.with_y(X, y), w)


def _gradient(model: DirectModel, params: Params, hyper: Hyper, X: Array, y: Array, w: Array) -> Params:
    gradient = jax.grad(_cost, argnums=1)(model, params, hyper, X, y, w)
    return gradient if model.learned is None else {name: gradient[name] for name in model.learned}


def _gradient_by_hand(model: DirectModel, params: Params, hyper: Hyper, X: Array, y: Array, w: Array) -> Params:
    return model.part("by_hand", hyper, params, *model.with_y(X, y))
