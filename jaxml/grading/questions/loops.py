"""Gradient descent as the course has it, and as it is often written by mistake. Each loop gives θ after some steps."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

FlatGradient = Callable[[np.ndarray], np.ndarray]
Loop = Callable[[FlatGradient, np.ndarray, float, int], np.ndarray]

MOST_ENTRIES = 100  # beyond this, nobody updates θ entry by entry


class WrongLoop(NamedTuple):
    kind: str
    text: str
    run: Loop


def descend(gradient: FlatGradient, theta: np.ndarray, alpha: float, steps: int) -> np.ndarray:
    """θ := θ − α∇J, in all entries at once."""
    for _ in range(steps):
        theta = theta - alpha * gradient(theta)
    return theta


def wrong_loops(size: int, m: int) -> Iterator[WrongLoop]:
    yield WrongLoop(
        "return inside the loop",
        "It takes one step however many are asked for. Is the return inside the loop, or the new θ never kept?",
        lambda gradient, theta, alpha, steps: descend(gradient, theta, alpha, 1),
    )
    yield WrongLoop(
        "one step too few",
        "It takes one step too few. Does the loop start at 1, or return the θ from before the last update?",
        lambda gradient, theta, alpha, steps: descend(gradient, theta, alpha, steps - 1),
    )
    yield WrongLoop(
        "one step too many",
        "It takes one step too many. Look at where the loop starts and ends.",
        lambda gradient, theta, alpha, steps: descend(gradient, theta, alpha, steps + 1),
    )
    yield WrongLoop(
        "error outside the loop",
        "Every step uses the gradient of the first θ. Compute h and the error inside the loop.",
        lambda gradient, theta, alpha, steps: descend(gradient, theta, alpha * steps, 1),
    )
    for share in (1, 1 / m):
        text = "Each step's gradient is added to the last one's. Set the sums to zero inside the loop."
        yield WrongLoop("gradient not reset", text, partial(_accumulating, share))
    advice = "Compute the whole gradient first, and then update every entry."
    orders = {
        "The intercept is updated before the other gradients are computed.": [slice(1), slice(1, None)],
        "The weights are updated before the intercept's gradient is computed.": [slice(1, None), slice(1)],
    }
    if size <= MOST_ENTRIES:
        orders["Each entry of θ is updated before the next one's gradient is computed."] = [
            slice(index, index + 1) for index in range(size)
        ]
    for text, groups in orders.items():
        yield WrongLoop("update not simultaneous", f"{text} {advice}", partial(_in_turn, groups, 0))
        yield WrongLoop(
            "update not simultaneous",
            f"{text} That starts with the second step, because `theta = temp` makes the two one array. Copy it.",
            partial(_in_turn, groups, 1),
        )


def _in_turn(
    groups: Sequence[slice], right_steps: int, gradient: FlatGradient, theta: np.ndarray, alpha: float, steps: int
) -> np.ndarray:
    theta = descend(gradient, theta, alpha, min(steps, right_steps)).copy()
    for _ in range(steps - right_steps):
        for group in groups:
            theta[group] -= alpha * gradient(theta)[group]
    return theta


def _accumulating(share: float, gradient: FlatGradient, theta: np.ndarray, alpha: float, steps: int) -> np.ndarray:
    total = np.zeros_like(theta)
    for _ in range(steps):
        total = share * total + gradient(theta)
        theta = theta - alpha * total
    return theta
