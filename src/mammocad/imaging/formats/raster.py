"""PNG, TIFF, JPEG and PGM files."""

import cv2
import numpy as np
from PIL import Image

from mammocad.core.errors import UserError
from mammocad.imaging.decoded import Grey, Header, as_grey
from mammocad.imaging.errors import failing_as
from mammocad.imaging.formats.colour import without_colour
from mammocad.imaging.formats.source import Source
from mammocad.imaging.limits import MAX_PIXELS, check_size

DAMAGED = "is damaged or cut short"


def raster_header(source: Source) -> Header:
    """The header of a PNG, TIFF, JPEG or PGM file, whose size is held to the limits."""
    with failing_as(DAMAGED), source.open() as file:
        try:
            image = Image.open(file, formats=("PNG", "TIFF", "JPEG", "PPM"))
        except Image.DecompressionBombError:
            raise UserError(f"has more pixels than the limit of {MAX_PIXELS // 10**6} million") from None
        check_size(image.height, image.width)
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise UserError("is a TIFF of several pages; save each mammogram as a file of its own")
        return Header(image.height, image.width)


def decode_raster(source: Source) -> Grey:
    """OpenCV decodes, because Pillow cuts 16-bit RGB to 8 bits."""
    with failing_as(DAMAGED), source.open() as file:
        Image.open(file).verify()  # libpng would print its own complaint.
        pixels = cv2.imdecode(np.frombuffer(source.content(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise UserError(DAMAGED)
    return as_grey(without_colour(pixels) if pixels.ndim == 3 else pixels)
