"""The two matrix products of a step with linear scores, in the forms that a CPU is quickest at.

XLA writes a matrix times one vector out as vectorized code, at any size. Its library is quicker only for many vectors,
and a loop that calls the library cannot become a single native function.
"""

from math import prod

import jax.numpy as jnp
from jax import Array, lax

FEW_VECTORS = 6  # the library rearranges the matrix before it multiplies, which so few vectors do not repay
SMALL_BYTES = 150_000  # of all the multiplications: they are done about as soon as the library has been called
NARROW = 8  # a matrix of so few rows leaves the library little to gain, even with up to NARROW_VECTORS
NARROW_VECTORS = 16
SHORT = 128  # the longest side of a product that XLA writes out itself


def plainly(vectors: Array, matrix: Array, transposed: bool = False) -> Array:
    """vectors @ matrix, or with `transposed`, vectors @ matrixᵀ."""
    return vectors @ (matrix.T if transposed else matrix)


def by_shape(vectors: Array, matrix: Array, transposed: bool = False) -> Array:
    """The same without the library, where that is quicker."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    if not is_inline(len(flat), matrix.shape, matrix.dtype.itemsize):
        return plainly(vectors, matrix, transposed)
    if len(matrix) == 1 or (is_tiny(matrix.shape) and len(flat) > FEW_VECTORS):
        return multiplied_and_summed(vectors, matrix) if transposed else vectors @ matrix
    each = lax.map(lambda vector: matrix @ vector if transposed else vector @ matrix, flat)
    return each.reshape(*vectors.shape[:-1], -1)


def is_inline(vectors: int, shape: tuple[int, ...], itemsize: int) -> bool:
    """Whether so many vectors are multiplied by a matrix of this shape without the library."""
    is_few = vectors <= (NARROW_VECTORS if shape[0] <= NARROW else FEW_VECTORS)
    return is_few or is_tiny(shape) or vectors * prod(shape) * itemsize < SMALL_BYTES


def is_tiny(shape: tuple[int, ...]) -> bool:
    """Whether a matrix is too little work for one vector at a time, so that many vectors take it together."""
    return shape[0] <= NARROW and shape[1] <= SHORT


def multiplied_and_summed(vectors: Array, matrix: Array) -> Array:
    """vectors @ matrixᵀ, in operations that fuse with those that make the vectors."""
    return jnp.sum(vectors[..., None, :] * jnp.expand_dims(matrix, range(vectors.ndim - 1)), -1)
