"""Lesions given as mask pictures."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom.pixels.utils import pixel_array

from mammocad.core.errors import UserError
from mammocad.core.records import LesionKind, Polygon
from mammocad.datasets.marks import shapes
from mammocad.datasets.marks.mask_parts import mask_contours
from mammocad.imaging.errors import failing_as, naming
from mammocad.imaging.formats.source import Source
from mammocad.imaging.header import read_header

Size = tuple[int, int]

ASPECT_TOLERANCE = 0.01
SLIP = 1 / 400
"""This share of a mammogram's length is about 0.6 mm. A narrower mark beside a real one is a slip of the pen."""


def image_size(path: Path) -> Size:
    """Rows and columns."""
    header = read_header(path)
    return header.rows, header.columns


def same_shape(size: Size, other: Size) -> bool:
    """Whether one could be a scaled copy of the other."""
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) <= ASPECT_TOLERANCE


def mask_outlines(path: Path, size: Size, kind: LesionKind = "mass") -> list[Polygon]:
    """An outline for each lesion of a mask, largest first, on an image of `size`. The mask may be a scaled copy."""
    rows, columns = image_size(path)
    with naming(str(path)):
        if not same_shape((rows, columns), size):
            raise UserError(f"a mask of {columns} × {rows} pixels does not fit its image of {size[1]} × {size[0]}")
        pixels, lossy = _stored_values(path)
        parts = sorted(mask_contours(np.atleast_3d(pixels), lossy), key=cv2.contourArea, reverse=True)
    if kind != "calcification":
        least = max(2, SLIP * max(rows, columns))
        parts = [part for part in parts if max(cv2.boundingRect(part)[2:]) >= least] or parts
    return [shapes.rescaled(shapes.simplified(part), size[1] / columns, size[0] / rows) for part in parts]


def _stored_values(path: Path) -> tuple[NDArray[Any], bool]:
    """Every channel, with no window and no guess at polarity, and whether it is a JPEG."""
    with failing_as("cannot be decoded"):
        if Source(path).format() == "dicom":
            return pixel_array(path), False
        with Image.open(path) as image:
            if image.mode == "P":
                return _from_palette(image), False
            if image.mode == "LA":
                return np.asarray(image.convert("RGBA")), False
            image.verify()
        # Pillow cuts 16-bit colour to 8 bits.
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise ValueError
        return pixels, image.format == "JPEG"


def _from_palette(image: Image.Image) -> NDArray[Any]:
    """The colours, unless they fail to tell the palette's entries apart: numbered masks often have any palette."""
    coloured = image.convert("RGBA")
    told_apart = len(coloured.getcolors() or ()) == len(image.getcolors() or ())
    return np.asarray(coloured if told_apart else image)
