"""A neural network of any depth: z⁽ˡ⁺¹⁾ = Θ⁽ˡ⁾a⁽ˡ⁾ and a⁽ˡ⁺¹⁾ = g(z⁽ˡ⁺¹⁾), with backpropagation by hand beside it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from math import prod
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, nn

from jaxml.errors import InputError, suggestion
from jaxml.models import one_vs_all_classifiers, softmax_regression, tasks
from jaxml.models.model import Model
from jaxml.models.parts import affine, identity, one_hot, squared_error, with_ones, without_bias
from jaxml.models.structure import FLEXIBLE, LAYERED, declares, takes
from jaxml.settings import ChosenBy, Setting, fraction

MAX_WEIGHTS = 125_000_000
DROPOUT = fraction("dropout", 0.0, chosen_by=ChosenBy.HELD_OUT_LOSS, section="model")
HIDDEN = Setting("hidden", [25], traced=False, chosen_by=ChosenBy.HELD_OUT_LOSS, section="model", noun="hidden layers")
ACTIVATION = Setting("activation", "sigmoid", traced=False, chosen_by=ChosenBy.HELD_OUT_LOSS, section="model")
OUTPUT = Setting("output", "sigmoid", traced=False, chosen_by=ChosenBy.HELD_OUT_PREDICTIONS, section="model")


class Activation(NamedTuple):
    g: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # g′(z) in terms of a = g(z), for backpropagation by hand


class Output(NamedTuple):
    g: Callable[[Array], Array]
    loss: Callable[[Array, Array], Array]
    response: Callable[[Array], Array]
    task: tasks.TaskName


ACTIVATIONS = {
    "sigmoid": Activation(nn.sigmoid, lambda a: a * (1 - a)),
    "tanh": Activation(jnp.tanh, lambda a: 1 - a**2),
    "relu": Activation(nn.relu, lambda a: (a > 0).astype(a.dtype)),
}
OUTPUTS = {
    "sigmoid": Output(
        nn.sigmoid, one_vs_all_classifiers.summed_cross_entropy, one_vs_all_classifiers.shares, "multiclass"
    ),
    "softmax": Output(nn.softmax, softmax_regression.negative_log_likelihood, tasks.softmax, "multiclass"),
    "linear": Output(identity, squared_error, identity, "regression"),
}


class Architecture(NamedTuple):
    hidden: tuple[int, ...]
    activation: str
    output: str


@declares(LAYERED, FLEXIBLE)
def forward(net: Architecture, layers: Sequence[Array], X: Array, dropout: Any = 0, key: Array | None = None) -> Array:
    """Forward propagation up to the last layer's z: (m, K), or (m,) for a regression with one target.

    Given a key, each hidden unit is dropped with probability `dropout`, and the rest are scaled up to make up for it.
    """
    a = X.reshape(len(X), -1).T  # an example to a column, as in the course
    for number, Theta in enumerate(layers[:-1]):
        a = ACTIVATIONS[net.activation].g(affine(Theta, a))
        if key is not None:
            kept = jax.random.uniform(jax.random.fold_in(key, number), a.shape, np.float32) >= dropout
            a = jnp.where(kept, a / (1 - dropout), 0)
    z = affine(layers[-1], a)
    return z[0] if net.output == "linear" and len(z) == 1 else z.T


def backpropagate(net: Architecture, layers: Sequence[Array], X: Array, y: Array, l2: Array) -> list[Array]:
    """δ⁽ᴸ⁾ = h − y, δ⁽ˡ⁾ = Θ⁽ˡ⁾ᵀδ⁽ˡ⁺¹⁾ ∘ g′(z⁽ˡ⁾), and ∂J/∂Θ⁽ˡ⁾ = (δ⁽ˡ⁺¹⁾a⁽ˡ⁾ᵀ + λΘ⁽ˡ⁾) / m."""
    g, slope = ACTIVATIONS[net.activation]
    activations = [with_ones(X.reshape(len(X), -1))]
    for Theta in layers[:-1]:
        activations.append(with_ones(g(activations[-1] @ Theta.T)))
    h = OUTPUTS[net.output].g(activations[-1] @ layers[-1].T)
    delta = h - (y.reshape(h.shape) if net.output == "linear" else one_hot(y, h.shape[1]).T)
    gradients = []
    for Theta, a in zip(reversed(layers), reversed(activations), strict=True):
        gradients.append((delta.T @ a + l2 * without_bias(Theta)) / len(y))
        delta = (delta @ Theta * slope(a))[:, 1:]
    return gradients[::-1]


def random_start(net: Architecture, rng: np.random.Generator, n: Any, outputs: int | None) -> list[np.ndarray]:
    """Each layer uniform in ±√(6 / (inputs + outputs)): the course's ±0.12 for 400 inputs and 25 units."""
    sizes = list(pairwise([prod(np.atleast_1d(n).tolist()), *net.hidden, outputs or 1]))
    if (count := sum((inputs + 1) * outputs for inputs, outputs in sizes)) > MAX_WEIGHTS:
        raise InputError(f"This network has {count:,} weights, and the limit is {MAX_WEIGHTS:,}. Use smaller layers.")
    return [rng.uniform(-1, 1, (outputs, inputs + 1)) * np.sqrt(6 / (inputs + outputs)) for inputs, outputs in sizes]


def rescale_output(layers: Sequence[np.ndarray], mean: np.ndarray, deviation: np.ndarray) -> list[np.ndarray]:
    """The layers of the regression network that gives mean + deviation·h, with an entry of those for each target.

    The layers may have a leading axis of runs.
    """
    last = np.asarray(layers[-1], np.float64) * deviation[:, None]
    last[..., 0] += mean
    return [*layers[:-1], last]


class _Bound(partial):
    """A partial that compares by value, so that equal networks are equal models."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bound) and (self.func, self.args) == (other.func, other.args)

    def __hash__(self) -> int:
        return hash((self.func, self.args))


@takes(HIDDEN, ACTIVATION, OUTPUT, DROPOUT)
def network(
    hidden: int | Sequence[int] = (25,), activation: str = "sigmoid", output: str = "sigmoid", dropout: float = 0.0
) -> Model:
    """A network whose parameters are a list of layers, each (outputs, inputs+1).

    hidden:     the units in each hidden layer.
    activation: "sigmoid", "tanh" or "relu".
    output:     "sigmoid" for the course's K separate outputs, "softmax", or "linear" for regression.
    dropout:    the share of hidden units that each update leaves out. `train` can sweep it.
    """
    sizes: tuple[Any, ...] = tuple(np.atleast_1d(np.asarray(hidden, object)))
    if not all(isinstance(units, Integral) and int(units) > 0 for units in sizes):
        raise InputError(
            f"hidden must list a positive whole number of units for each layer, such as [25]: {hidden!r}. "
            "To compare several networks, give jaxml.run a list of such lists as model.hidden."
        )
    for name, value, choices in (("activation", activation, ACTIVATIONS), ("output", output, OUTPUTS)):
        if value not in choices:
            raise InputError(f"Unknown {name} {value!r}. {suggestion(str(value), choices)}")
    net = Architecture(tuple(map(int, sizes)), activation, output)
    return Model(
        OUTPUTS[output].loss,
        scores=_Bound(forward, net),
        init=_Bound(random_start, net),
        response=OUTPUTS[output].response,
        by_hand=_Bound(backpropagate, net),
        task=OUTPUTS[output].task,
        hyper={"dropout": dropout},
        declared=(DROPOUT,),
        name="network",
    )
