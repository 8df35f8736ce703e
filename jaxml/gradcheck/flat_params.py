"""A pytree of parameters as one float64 vector, and the names of places in it."""

from math import prod
from numbers import Real
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxml.arrays import as_numbers, require_finite
from jaxml.errors import InputError
from jaxml.models.parts import Params


class ShapeError(Exception):
    """A gradient is not laid out as the parameters are."""

    def __init__(self, message: str, place: str = "params", transposed: bool = False) -> None:
        super().__init__(message)
        self.place, self.transposed = place, transposed


class Block(NamedTuple):
    """One array of the parameters."""

    name: str
    shape: tuple[int, ...]
    span: slice


class FlatParams:
    """Where each array of some parameters lies in the flat vector `theta`."""

    def __init__(self, params: Params, name: str = "params") -> None:
        self.name = name
        self._structure: Any
        leaves, self._structure = jax.tree.flatten_with_path(params, is_leaf=_is_written_out)
        self.blocks: list[Block] = []
        pieces, self.size = [], 0
        for path, leaf in leaves:
            name = self.name + jax.tree_util.keystr(path)
            array = as_numbers(leaf, name)
            require_finite(array, name)
            self.blocks.append(Block(name, array.shape, slice(self.size, self.size + array.size)))
            pieces.append(array.ravel())
            self.size += array.size
        if not self.size:
            raise InputError("params holds no numbers. Pass the point at which to check the gradient.")
        self.theta = np.concatenate(pieces, dtype=np.float64)

    def unflatten(self, vector: np.ndarray) -> Params:
        """Fresh arrays, so that a function that writes to its parameters does no harm."""
        return self._structure.unflatten(vector[block.span].reshape(block.shape).copy() for block in self.blocks)

    def arrays(self, gradient: Any) -> list[np.ndarray]:
        """A gradient's arrays, one for each block and of its shape."""
        arrays = []
        for block, leaf in zip(self.blocks, self._leaves(gradient), strict=True):
            if leaf is None:
                raise ShapeError(f"The formula gives None for {block.name}. Is a `return` missing?", block.name)
            try:
                array = np.asarray(leaf)
            except ValueError:
                raise ShapeError(
                    f"The formula gives several arrays where {block.name} is one. If it returns (J, gradient), "
                    "pass it as the cost, with None for the gradient.",
                    block.name,
                ) from None
            if array.dtype.kind not in "biuf":
                raise ShapeError(f"The formula gives {array.dtype} for {block.name}, not real numbers.", block.name)
            if array.shape != block.shape:
                raise _misshapen(block, array.shape)
            arrays.append(array)
        return arrays

    def _leaves(self, gradient: Any) -> list[Any]:
        try:
            return self._structure.flatten_up_to(gradient)
        except TypeError, ValueError:
            leaves, structure = jax.tree.flatten_with_path(gradient)
        if [self.name + jax.tree_util.keystr(path) for path, _ in leaves] != [block.name for block in self.blocks]:
            raise ShapeError(f"The formula gives {structure}, but the parameters are {self._structure}.")
        return [leaf for _, leaf in leaves]  # a tuple for a list, or the other way round

    @property
    def biases(self) -> np.ndarray:
        """A mask of where the course keeps its biases: entry 0 of a vector and column 0 of a matrix."""
        mask = np.zeros(self.size, bool)
        for _, shape, span in self.blocks:
            mask[span][:: next((length for length in reversed(shape) if length > 1), 1)] = True
        return mask

    def blocks_in(self, mask: np.ndarray) -> list[Block]:
        return [block for block in self.blocks if mask[block.span].any()]

    def entry(self, index: int) -> str:
        """
        >>> FlatParams({"W": np.eye(2), "b": 0.0}).entry(2)
        "params['W'][1, 0]"
        """
        name, shape, span = next(block for block in self.blocks if index < block.span.stop)
        return f"{name}[{', '.join(map(str, np.unravel_index(index - span.start, shape)))}]" if shape else name

    def place(self, mask: np.ndarray) -> str:
        """The shortest name for the entries of a mask: a few entries, a row, a column, or their arrays."""
        blocks = self.blocks_in(mask)
        if len(blocks) > 3:
            return f"{blocks[0].name} and {len(blocks) - 1} other arrays"
        return ", ".join(self._part(block, np.flatnonzero(mask[block.span])) for block in blocks)

    def _part(self, block: Block, offsets: np.ndarray) -> str:
        if len(offsets) == prod(block.shape):
            return block.name
        if len(offsets) > 1 and len(block.shape) == 2 and 1 not in block.shape:
            rows, columns = np.unravel_index(offsets, block.shape)
            if np.ptp(rows) == 0:
                return f"{block.name}[{rows[0]}, :]"
            if np.ptp(columns) == 0:
                return f"{block.name}[:, {columns[0]}]"
        if len(offsets) > 1 and len(block.shape) == 1 and np.ptp(offsets) == len(offsets) - 1:
            return f"{block.name}[{offsets[0]}:{offsets[-1] + 1}]"
        if len(offsets) <= 2:
            return ", ".join(self.entry(block.span.start + offset) for offset in offsets)
        return block.name


def _is_written_out(node: Any) -> bool:
    """Whether a node is one array written as lists of numbers, such as [0, 0] or [[1, 2], [3, 4]]."""
    if type(node) not in (list, tuple) or not node:
        return False
    if all(isinstance(item, Real) for item in node):
        return True
    return all(map(_is_written_out, node)) and len(set(map(np.shape, node))) == 1


def _misshapen(block: Block, shape: tuple[int, ...]) -> ShapeError:
    size, needed = prod(shape), prod(block.shape)
    transposed = shape == block.shape[::-1]
    if transposed:
        advice = "Transpose it."
    elif size == needed:
        advice = "Reshape it, or the update θ − α·∇J may broadcast."
    elif size < needed:
        advice = "Is the intercept or bias left out, or a sum taken over the wrong axis?"
    else:
        advice = "Is a sum over the rows missing, or has a column broadcast against a flat vector?"
    return ShapeError(
        f"The formula gives shape {shape} for {block.name}, which has shape {block.shape}. {advice}",
        block.name,
        transposed,
    )
