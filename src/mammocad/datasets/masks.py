"""Lesions given as mask pictures."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom.pixels.utils import pixel_array

from mammocad.core.errors import UserError
from mammocad.core.records import Polygon
from mammocad.datasets import shapes
from mammocad.imaging.errors import failing_as, naming
from mammocad.imaging.header import read_header
from mammocad.imaging.picture import Grey, as_grey
from mammocad.imaging.raster import decode_raster
from mammocad.imaging.source import Source

ASPECT_TOLERANCE = 0.01
MOST_LABELS = 16
MOST_MID_GREY = 0.02
SPECK = 0.01
"""A part with less than this share of the largest part's area is a slip of the pen."""


def image_size(path: Path) -> tuple[int, int]:
    """Rows and columns."""
    header = read_header(path)
    return header.rows, header.columns


def mask_outlines(path: Path, size: tuple[int, int]) -> list[Polygon]:
    """An outline for each part of a mask, largest first, on an image of `size`. The mask may be a scaled copy."""
    rows, columns = image_size(path)
    factor_y, factor_x = size[0] / rows, size[1] / columns
    with naming(str(path)):
        if abs(factor_x / factor_y - 1) > ASPECT_TOLERANCE:
            raise UserError(f"a mask of {columns} × {rows} pixels does not fit its image of {size[1]} × {size[0]}")
        marked = _marked(_stored_values(path), lossy=path.suffix.lower() in (".jpg", ".jpeg"))
    contours, _ = cv2.findContours(marked.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    parts = sorted(contours, key=cv2.contourArea, reverse=True)
    return [
        shapes.rescaled(shapes.simplified(part), factor_x, factor_y)
        for part in parts
        if cv2.contourArea(part) >= SPECK * cv2.contourArea(parts[0])
    ]


def _stored_values(path: Path) -> Grey:
    """No window and no guess at polarity: those are for pictures of tissue."""
    if Source(path).format() != "dicom":
        return decode_raster(Source(path))
    with failing_as("cannot be decoded"):
        pixels = pixel_array(path)
        return as_grey(pixels.reshape(*pixels.shape[:2], -1)[..., 0])


def _marked(pixels: Grey, lossy: bool) -> NDArray[np.bool_]:
    """Whatever differs from the commonest value: 0 and 1, numbered lesions, black on white, or a JPEG's near two."""
    counts = np.bincount(pixels[::4, ::4].ravel())
    background, low, high = int(counts.argmax()), int(pixels.min()), int(pixels.max())
    if not lossy and np.count_nonzero(counts) <= MOST_LABELS:
        return pixels != background
    quarter = (high - low) // 4
    if counts[low + quarter : high - quarter].sum() > MOST_MID_GREY * counts.sum():
        raise UserError("is a picture in shades of grey, not a mask")
    middle = (low + high) // 2
    return pixels > middle if background <= middle else pixels <= middle
