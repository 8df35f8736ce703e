"""Convolutions in the forms that XLA's CPU libraries take.

They take one order of axes, and XLA brings a convolution into it only outside loops. Inside one, such as the training
loop, any other order gets plain nested loops that are ten times slower. The convolutions of a gradient always have
another order, and so do all of Equinox's. In float64 the libraries have only matrix products.
"""

from functools import partial
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core.primitives import conv_general_dilated_p as CONVOLUTION


def convolve(images: Array, kernel: Array, dimension_numbers: lax.ConvDimensionNumbers, **settings: Any) -> Array:
    """With the images as (batch, ..., channels) and the kernel as (..., inputs, outputs).

    Without the barriers, XLA would fold the transpositions back into the convolution.
    """
    (batch, channels, *pixels), (outputs, inputs, *window), (first, second, *rest) = dimension_numbers
    operands = images.transpose(batch, *pixels, channels), kernel.transpose(*window, inputs, outputs)
    images, kernel = lax.optimization_barrier(operands)
    last = images.ndim - 1
    of_images = (0, last, *range(1, last))
    numbers = lax.ConvDimensionNumbers(of_images, (last, last - 1, *range(last - 1)), of_images)
    by_xla = partial(CONVOLUTION.bind, dimension_numbers=numbers, **settings)
    like = jax.eval_shape(by_xla, images, kernel)
    has_groups = settings["feature_group_count"] * settings["batch_group_count"] > 1
    if images.dtype == like.dtype == np.float64 and like.size and kernel.size and not has_groups:
        found = _as_products(images, kernel, like.shape, **settings)
    else:
        found = by_xla(images, kernel)
    return lax.optimization_barrier(found).transpose(np.argsort([first, *rest, second]))


class _Lattice(NamedTuple):
    """Evenly spaced pixels, with an entry for each axis of an image."""

    counts: tuple[int, ...]
    gaps: tuple[int, ...]


def _as_products(images: Array, kernel: Array, shape: tuple[int, ...], **settings: Any) -> Array:
    """Output pixel p is Σ images[p·stride + q·dilation] @ kernel[q]. The loop is over p or q, whichever are fewer."""
    edges = [(*edge, gap - 1) for edge, gap in zip(settings["padding"], settings["lhs_dilation"], strict=True)]
    images = lax.pad(images, np.float64(0), [(0, 0, 0), *edges, (0, 0, 0)])
    outputs = _Lattice(shape[1:-1], settings["window_strides"])
    window = _Lattice(kernel.shape[:-2], settings["rhs_dilation"])

    def shifted(taken: _Lattice, by: _Lattice, pixel: Array) -> Array:
        starts = [index * gap for index, gap in zip(jnp.unravel_index(pixel, by.counts), by.gaps, strict=True)]
        span = [(count - 1) * gap + 1 for count, gap in zip(*taken, strict=True)]
        some = lax.dynamic_slice(images, [0, *starts, 0], [len(images), *span, images.shape[-1]])
        return lax.slice(some, [0] * some.ndim, some.shape, [1, *taken.gaps, 1])

    def with_term(q: Array, total: Array) -> Array:
        return total + shifted(outputs, window, q) @ kernel.reshape(-1, *kernel.shape[-2:])[q]

    def output_pixel(p: Array) -> Array:
        return jnp.tensordot(shifted(window, outputs, p), kernel, kernel.ndim - 1)

    if prod(window.counts) <= prod(outputs.counts):
        return lax.fori_loop(0, prod(window.counts), with_term, jnp.zeros(shape, np.float64))
    return lax.map(output_pixel, jnp.arange(prod(outputs.counts))).swapaxes(0, 1).reshape(shape)
