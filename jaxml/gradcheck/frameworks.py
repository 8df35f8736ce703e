"""Bring PyTorch's tensors and Equinox's modules to the checker as plain arrays, and hand them back in their own form.

Neither library is imported here. If the caller has not imported one, no argument can come from it.
"""

import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxml.models.parts import Params


def to_arrays(params: Params) -> tuple[Params, Callable[[Params], Params]]:
    """The numbers to vary, and a function that puts other numbers in their place."""
    equinox, torch = sys.modules.get("equinox"), sys.modules.get("torch")
    if torch and any(map(torch.is_tensor, jax.tree.leaves(params))):

        def as_tensor(like: Any, array: Any) -> Any:
            return torch.tensor(array, device=like.device, requires_grad=like.requires_grad)

        def restore(like: Any, array: Any) -> Any:
            return as_tensor(like, array) if torch.is_tensor(like) else array

        return without_tensors(params), lambda arrays: jax.tree.map(restore, params, arrays)
    if equinox:

        def is_module(node: Any) -> bool:
            return isinstance(node, equinox.Module)

        if any(map(is_module, jax.tree.leaves(params, is_leaf=is_module))):
            numbers, rest = equinox.partition(params, equinox.is_inexact_array)
            return numbers, lambda arrays: equinox.combine(jax.tree.map(jnp.asarray, arrays), rest)
    return params, lambda arrays: arrays


def without_tensors(tree: Any) -> Any:
    """A tree with NumPy arrays in place of PyTorch's tensors."""
    torch = sys.modules.get("torch")
    if not torch:
        return tree
    return jax.tree.map(lambda leaf: leaf.numpy(force=True) if torch.is_tensor(leaf) else leaf, tree)


def widen_tensor(leaf: Any) -> Any:
    """A tensor of real numbers in float64; anything else as it is."""
    torch = sys.modules.get("torch")
    return leaf.double() if torch and torch.is_tensor(leaf) and leaf.is_floating_point() else leaf
