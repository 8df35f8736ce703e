"""Collaborative filtering: user u rates item i at h = μ + aᵢ + bᵤ + xᵢ·θᵤ. Over the ratings that there are,

    J = ½·Σ(h − y)² + (λ/2)·(‖X‖² + ‖Θ‖²) + (λ_b/2)·(‖a‖² + ‖b‖²).

There is no 1/m. In the course μ + aᵢ is the item's mean rating, b is zero, and neither is learned or penalised.

The rows are (user, item) pairs of numbers from 0, so nothing here grows with users × items. The parameters are "X"
(items, factors), "Theta" (users, factors), "mean", "item_bias", "user_bias", and the "range" of the training ratings.
"""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.errors import InputError
from jaxml.models.direct_model import DirectModel, library_of
from jaxml.models.parts import Numbers, Params
from jaxml.models.penalty import L2
from jaxml.models.structure import FLEXIBLE, declares, takes
from jaxml.settings import ChosenBy, Setting, one_of, strength

BASELINE = one_of("baseline", "biases", "item means", "none")
FACTORS = Setting("factors", 10, chosen_by=ChosenBy.HELD_OUT_LOSS, counts=range(201), section="model", shown=True)
BIAS_L2 = strength("bias_l2", 5.0, section="model", noun="penalty on biases")


def _of_each(table: Numbers, numbers: Numbers) -> Numbers:
    """A row of the table for each number, and zeros for a user or an item that it does not have."""
    is_known = (numbers >= 0) & (numbers < len(table))
    found = table[library_of(numbers).where(is_known, numbers, 0).astype(np.int32)]
    return found * (is_known if table.ndim == 1 else is_known[:, None])


def hypothesis(params: Params, pairs: Numbers) -> Numbers:
    """h for each pair. An unseen user gets μ + aᵢ, and an unseen item μ + bᵤ."""
    users, items = pairs.T
    tastes = (_of_each(params["X"], items) * _of_each(params["Theta"], users)).sum(axis=1)
    return params["mean"] + _of_each(params["item_bias"], items) + _of_each(params["user_bias"], users) + tastes


def predicted_ratings(params: Params, pairs: Numbers) -> Numbers:
    """h, kept within the range of the ratings."""
    return library_of(pairs).clip(hypothesis(params, pairs), *params["range"])


@declares(FLEXIBLE)
def cost(params: Params, pairs: Array, y: Array, w: Array, l2: Array, bias_l2: Any = 0.0) -> Array:
    def squares(*names: str) -> Array:
        return sum(jnp.sum(params[name] ** 2) for name in names)  # type: ignore[return-value]

    errors = hypothesis(params, pairs) - y
    return (w @ errors**2 + l2 * squares("X", "Theta") + bias_l2 * squares("item_bias", "user_bias")) / 2


def gradient_by_hand(params: Params, pairs: Array, y: Array, l2: Array, baseline: str, bias_l2: Any = 0.0) -> Params:
    """With e = h − y: ∂xᵢ = Σ e·θᵤ + λxᵢ over the item's ratings, and ∂θᵤ = Σ e·xᵢ + λθᵤ over the user's."""
    (users, items), e = pairs.T.astype(np.int32), hypothesis(params, pairs) - y
    X, Theta = params["X"], params["Theta"]
    gradient = {
        "X": (l2 * X).at[items].add(e[:, None] * Theta[users]),
        "Theta": (l2 * Theta).at[users].add(e[:, None] * X[items]),
    }
    if baseline == "biases":
        gradient["item_bias"] = (bias_l2 * params["item_bias"]).at[items].add(e)
        gradient["user_bias"] = (bias_l2 * params["user_bias"]).at[users].add(e)
    return gradient


def count_users_and_items(pairs: np.ndarray) -> tuple[int, int]:
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not ((pairs >= 0) & (pairs == pairs.round())).all():
        raise InputError(
            "The recommender's X has two columns, the user and the item, as whole numbers from 0. "
            "jaxml.run takes a table of ratings with any identifiers, or the course's Y and R."
        )
    users, items = (int(most) + 1 for most in pairs.max(axis=0))
    if users + items > 1_000_000 + 4 * len(pairs):
        raise InputError(
            f"Users and items are numbered up to {max(users, items) - 1:,}, for only {len(pairs):,} ratings. "
            "Number them from 0 without gaps, as np.unique(ids, return_inverse=True)[1] does."
        )
    return users, items


def example(rng: np.random.Generator, pairs: np.ndarray, y: np.ndarray) -> Params:
    users, items = count_users_and_items(pairs)
    shapes = {"X": (items, 3), "Theta": (users, 3), "item_bias": (items,), "user_bias": (users,)}
    fixed = {"mean": np.array(y.mean()), "range": np.array([y.min(), y.max()])}
    return {name: rng.normal(size=shape) for name, shape in shapes.items()} | fixed


def candidates(pairs: np.ndarray, y: np.ndarray, w: np.ndarray) -> dict[str, np.ndarray]:
    """Down from the λ that would silence ratings of pure noise, which is about their matrix's top singular value."""
    deviation = np.sqrt(np.average((y - np.average(y, weights=w)) ** 2, weights=w)) or 1
    # The mean is over the ratings, so a user or an item counts for as many as it has.
    typical = (np.average(np.bincount(side, w)[side], weights=w) for side in pairs.T.astype(int))
    return {"l2": deviation * sum(map(np.sqrt, typical)) * 0.5 ** np.array([0, 0.6, 1, 1.4, 1.8, 2.3, 3, 4, 6])}


@takes(BASELINE, FACTORS, BIAS_L2)
def recommender(factors: int = 10, baseline: str = "biases", bias_l2: float = 5.0) -> DirectModel:
    """X has a (user, item) pair for each rating in y. `train` can sweep factors, bias_l2 and l2, which is 10 if unset.

    baseline:  "biases" learns a and b; "item means" is the course's mean normalization; "none" fits the raw ratings.
    """
    has_biases = BASELINE.checked(baseline) == "biases"
    return DirectModel(
        formula=cost,
        by_hand=gradient_by_hand,
        scores=predicted_ratings,
        example=example,
        candidates=candidates,
        learned=("X", "Theta", "item_bias", "user_bias") if has_biases else ("X", "Theta"),
        task="ratings",
        options={"baseline": baseline},
        hyper={"factors": factors, "bias_l2": bias_l2} if has_biases else {"factors": factors},
        declared=(replace(L2, default=10.0), FACTORS, BIAS_L2),
        solver="als",
        name="recommender",
    )
