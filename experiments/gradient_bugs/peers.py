"""The other checkers, each in float64 and with its default settings, on the same cost, gradient and point."""

from typing import Any

import jax
import numpy as np
import scipy.optimize
from jax.test_util import check_grads

from experiments.gradient_bugs.cases import Case, flatten, unflatten


def flat_functions(case: Case) -> tuple[Any, Any, np.ndarray]:
    def cost(theta: np.ndarray) -> np.ndarray:
        return np.asarray(case.cost(unflatten(theta, case.params), *case.args))

    def gradient(theta: np.ndarray) -> np.ndarray:
        return flatten(case.gradient(unflatten(theta, case.params), *case.args))

    return cost, gradient, flatten(case.params)


def jax_rejects(case: Case) -> bool:
    cost, gradient, theta = flat_functions(case)
    function = jax.custom_vjp(cost)
    function.defvjp(lambda theta: (cost(theta), theta), lambda theta, cotangent: (cotangent * gradient(theta),))
    try:
        with jax.enable_x64(True):
            check_grads(function, (theta,), order=1, modes=["rev"])
    except AssertionError, ValueError:  # the second for a wrong shape
        return True
    return False


def torch_rejects(case: Case) -> bool:
    import torch

    cost, gradient, theta = flat_functions(case)

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, theta: torch.Tensor) -> torch.Tensor:
            context.theta = theta.detach().numpy().copy()
            return torch.tensor(cost(context.theta))

        @staticmethod
        def backward(context: Any, cotangent: torch.Tensor) -> torch.Tensor:
            return cotangent * torch.tensor(gradient(context.theta))

    try:
        return not torch.autograd.gradcheck(Function.apply, torch.tensor(theta, requires_grad=True))
    except RuntimeError:
        return True


def scipy_errors(case: Case) -> tuple[float, float]:
    """check_grad's number, and the same divided by the gradient's norm. It gives no verdict of its own."""
    cost, gradient, theta = flat_functions(case)
    try:
        error = scipy.optimize.check_grad(cost, gradient, theta)
    except ValueError:  # a wrong shape
        return np.inf, np.inf
    with np.errstate(all="ignore"):
        return tuple(np.nan_to_num([error, error / np.linalg.norm(gradient(theta))], nan=np.inf, posinf=np.inf))


def with_best_threshold(errors: np.ndarray, is_bug: np.ndarray) -> np.ndarray:
    """Which cases are rejected at the threshold that, in hindsight, makes the fewest mistakes."""
    return min((errors >= threshold for threshold in errors), key=lambda rejected: (rejected != is_bug).sum())
