"""A picture as a table, with a row for each pixel and its red, green and blue from 0 to 1."""

import io
import warnings
from typing import Any

import numpy as np

from jaxml.data.table import Table
from jaxml.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg")
CHANNELS = ("red", "green", "blue")
MAX_PIXELS = 25_000_000


def read_picture(source: str, data: Any) -> Table:
    """Any transparency is ignored, and a photograph is turned upright."""
    from PIL import Image, ImageOps

    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG"])
    if image.width * image.height > MAX_PIXELS:
        raise InputError(f"{source} has {image.width * image.height:,} pixels, and the limit is {MAX_PIXELS:,}.")
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):  # 16 bits of grey, which a conversion would clip
        return table_of_pixels(source, np.repeat(np.asarray(upright)[..., None] / 65535, 3, axis=2))
    return table_of_pixels(source, np.asarray(upright.convert("RGBA"))[..., :3])


def table_of_pixels(source: str, pixels: np.ndarray) -> Table:
    """From a (height, width, 3) array of whole numbers up to 255, or of fractions."""
    channels = pixels.reshape(-1, 3).T / (1.0 if pixels.dtype.kind == "f" else 255.0)
    columns = dict(zip(CHANNELS, np.ascontiguousarray(channels, np.float64), strict=True))
    return Table(source, dict(columns), has_header=True, picture=(pixels.shape[0], pixels.shape[1]))
