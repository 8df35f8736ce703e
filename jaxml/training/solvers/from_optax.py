"""Optimizers from optax. Each is made anew at every step from its traced settings, so new values never recompile."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxml.compiling.identity import fingerprint
from jaxml.errors import InputError
from jaxml.models.parts import Hyper, Params
from jaxml.settings import Setting, fraction, strength
from jaxml.training.solver import BATCH_SIZE, Context, Descent, Evaluation, SteppingSolver, Update

MOMENTUM = fraction("momentum", 0.9)
B1, B2 = fraction("b1", 0.9, symbol="β₁", noun="Adam's"), fraction("b2", 0.999, symbol="β₂", noun="Adam's")
WEIGHT_DECAY = strength("weight_decay")


class Optax(Descent):
    def transformation(self, hyper: Hyper) -> Any:
        raise NotImplementedError

    def init(self, like: Evaluation, hyper: Hyper) -> Any:
        return self.transformation(hyper).init(like.params)

    def update(self, here: Evaluation, state: Any, hyper: Hyper, context: Context) -> Update:
        import optax

        extras = {"value": here.cost, "grad": here.gradient, "value_fn": _cost_of_one_run(context, hyper)}
        transformation = optax.with_extra_args_support(self.transformation(hyper))
        change, changed = transformation.update(here.gradient, state, here.params, **extras)
        changed = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), changed, state)
        return Update(here, optax.apply_updates(here.params, change), changed)


def _cost_of_one_run(context: Context, hyper: Hyper) -> Callable[[Params], Array]:
    """For an optimizer with a line search. Its gradient comes from the backend too, which sums the rows in blocks."""

    def cost_and_gradient(params: Params) -> tuple[Array, Params]:
        return jax.tree.map(lambda a: a[0], context.objective(*jax.tree.map(lambda a: a[None], (params, hyper))))

    cost: Any = jax.custom_vjp(lambda params: cost_and_gradient(params)[0])
    cost.defvjp(cost_and_gradient, lambda gradient, scale: (jax.tree.map(lambda a: scale * a, gradient),))
    return cost


@dataclass(frozen=True)
class Named(Optax):
    """optax.<function>(learning_rate, ...). Weight decay takes α·weight_decay·θ off each step, as AdamW does."""

    name: str
    function: str
    keywords: tuple[Setting, ...] = ()
    decay: Setting | None = None

    def __post_init__(self) -> None:
        declare = partial(object.__setattr__, self)
        declare("settings", (*Descent.settings, *self.keywords, *filter(None, [self.decay])))
        declare("step_grows_with_gradient", self.function == "sgd")
        declare("entry_by_entry", self.function == "sgd" and self.decay is None)

    @property
    def description(self) -> str:
        return f"optax.{self.function}{[setting.name for setting in self.settings]}"

    def transformation(self, hyper: Hyper) -> Any:
        import optax

        rate = hyper["learning_rate"]
        plain = getattr(optax, self.function)(rate, **{setting.name: hyper[setting.name] for setting in self.keywords})
        if self.decay is None:
            return plain
        return optax.chain(plain, optax.add_decayed_weights(-rate * hyper["weight_decay"]))


_PLAIN = [Named("momentum", "sgd", (MOMENTUM,)), Named("adam", "adam", (B1, B2)), Named("rmsprop", "rmsprop")]
SOLVERS = [
    *_PLAIN,
    *(replace(solver, decay=WEIGHT_DECAY) for solver in (Named("gd", "sgd"), *_PLAIN)),
    Named("adamw", "adam", (B1, B2), replace(WEIGHT_DECAY, default=1e-4)),
]


@dataclass(frozen=True)
class Own(Optax):
    """A user's function from a rate and some keywords to an optax optimizer, or a finished optimizer."""

    name: str
    optimizer: Any
    settings: tuple[Setting, ...]
    description: str | None = None
    evaluates_cost = True

    def transformation(self, hyper: Hyper) -> Any:
        if not callable(self.optimizer):
            return self.optimizer
        keywords = self.settings[len(Descent.settings) :]
        return self.optimizer(hyper["learning_rate"], **{setting.name: hyper[setting.name] for setting in keywords})

    def pinned(self, like: Evaluation, hyper: Hyper) -> SteppingSolver:
        def one_step(like: Evaluation, hyper: Hyper) -> Any:
            def objective(params: Params, hyper: Hyper) -> tuple[Array, Params]:
                return like.cost[None], params

            state = self.init(like, hyper)
            return state, self.update(like, state, hyper, Context(jnp.int32(0), None, objective, like.cost))

        try:
            return replace(self, description=fingerprint(one_step, like, hyper))
        except jax.errors.ConcretizationTypeError as error:
            raise InputError(
                f"The {self.name} optimizer needs one of its settings as a plain Python value, but the rate and hyper "
                "are traced. Fix that setting with functools.partial, and pass a list of such optimizers to sweep it."
            ) from error


def own(optimizer: Any, stated: Mapping[str, Any]) -> Own:
    """Its settings are the stated ones that it has keywords for. The rest of its keywords keep their own defaults."""
    if not callable(optimizer):
        return Own("optax", optimizer, (BATCH_SIZE,))
    known = {setting.name: setting for setting in (MOMENTUM, B1, B2, WEIGHT_DECAY)}
    _, *parameters = inspect.signature(optimizer).parameters.values()
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    taken = {parameter.name for parameter in parameters}
    names = [name for name in stated if (takes_any or name in taken) and not Descent().takes(name)]
    settings = (*Descent.settings, *(known.get(name) or Setting(name, None) for name in names))
    return Own(getattr(optimizer, "__name__", "optax"), optimizer, settings)
