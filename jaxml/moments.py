"""Weighted means and sums of squares, gathered a block of rows at a time without losing digits to a large mean."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """The statistics of some rows. Each column's mean is origin + offset, and `squares` are summed about it."""

    weight: float
    origin: np.ndarray
    offset: np.ndarray
    squares: np.ndarray  # one sum for each column, or the matrix of products of every pair of columns

    @classmethod
    def of(cls, block: np.ndarray, weights: np.ndarray | None) -> Moments:
        """Of a (columns, rows) block, which is overwritten. Measuring from a real row makes a constant exactly 0."""
        origin = block[:, 0].copy()
        block -= origin[:, None]
        each = np.ones(block.shape[1]) if weights is None else weights
        weight = each.sum()
        offset = np.einsum("ij,j", block, each) / weight  # einsum wakes no threads
        block -= offset[:, None]
        if weights is not None:
            block *= np.sqrt(weights)
        return cls(weight, origin, offset, np.einsum("ij,ij->i", block, block))

    @classmethod
    def merged(cls, parts: Sequence[Moments]) -> Moments:
        """Of all the rows in some blocks."""
        if len(parts) == 1:
            return parts[0]
        origin, weights = parts[0].origin, np.array([part.weight for part in parts], float)
        means = np.array([part.origin - origin + part.offset for part in parts])
        offset = weights @ means / weights.sum()
        apart = (means - offset) * np.sqrt(weights)[:, None]
        between = apart.T @ apart if parts[0].squares.ndim == 2 else (apart**2).sum(axis=0)
        return cls(float(weights.sum()), origin, offset, sum((part.squares for part in parts), between))

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.offset
