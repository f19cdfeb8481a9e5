"""Mammograms as a screen shows them, and outlines on them. Colours are in OpenCV's order: blue, green, red."""

import math
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocad.core.records import Box
from mammocad.imaging.decoded import Grey
from mammocad.imaging.geometry import SUBPIXEL_BITS

Colour = tuple[int, int, int]
TRUTH: Colour = (255, 200, 60)
MARKED: Colour = (40, 140, 255)
UNMARKED: Colour = (230, 130, 200)
SCREEN_SIDE = 2048


def windowed(pixels: NDArray[np.integer | np.floating], low: float, high: float) -> NDArray[np.uint8]:
    """8 bits, black at `low` and white at `high`."""
    gain = 255 / (high - low) if high > low else 0.0
    return cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U).astype(np.uint8, copy=False)


def drawable(pixels: NDArray[np.integer | np.floating], low: float, high: float) -> NDArray[np.uint8]:
    """As `windowed`, in three channels."""
    return cv2.cvtColor(windowed(pixels, low, high), cv2.COLOR_GRAY2BGR).astype(np.uint8, copy=False)


def tissue_window(tissue: NDArray[np.integer | np.floating]) -> tuple[float, float]:
    """Black and white for these grey levels, with room for the skin below them and for calcifications above."""
    low, high = np.percentile(tissue, (1, 99.9)).tolist() if tissue.size else (0, 1)
    return low - 0.15 * (high - low), high + 0.1 * (high - low)


def displayed(picture: Grey, mammogram_box: Box) -> NDArray[np.uint8]:
    """A whole file in 8 bits, windowed to its breast, so that every maker's grey scale looks alike."""
    wall, top, front, bottom = (max(round(edge), 0) for edge in mammogram_box)
    step = max(1, max(picture.shape) // 256)
    sample = picture[top : bottom + 1 : step, min(wall, front) : max(wall, front) + 1 : step]
    air, bright = np.percentile(sample, (2, 99)).tolist()
    low, high = tissue_window(sample[sample > air + 0.2 * (bright - air)])
    return windowed(picture, max(low, float(sample.min())), high)


def for_screen(picture: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], int]:
    """Shrunk by a whole factor to at most `SCREEN_SIDE` pixels, and that factor."""
    factor = math.ceil(max(picture.shape) / SCREEN_SIDE)
    small = cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return small.astype(np.uint8, copy=False), factor


def encode_png(picture: NDArray[np.uint8]) -> bytes:
    """Grey or colour. On a full-size mammogram libpng takes three times as long as zlib-ng, and longer than scoring."""
    rows, columns = picture.shape[:2]
    is_colour = picture.ndim == 3
    pixels = cv2.cvtColor(picture, cv2.COLOR_BGR2RGB) if is_colour else picture
    lines = cv2.copyMakeBorder(pixels.reshape(rows, -1), 0, 0, 1, 0, cv2.BORDER_CONSTANT)  # Filter 0 opens each line.
    chunks = (
        b"IHDR" + struct.pack(">2I5B", columns, rows, 8, 2 if is_colour else 0, 0, 0, 0),
        b"IDAT" + imagecodecs.zlibng_encode(lines, level=1),  # type: ignore[arg-type]
        b"IEND",
    )
    framed = ((struct.pack(">I", len(chunk) - 4), chunk, struct.pack(">I", zlib.crc32(chunk))) for chunk in chunks)
    return b"".join([b"\x89PNG\r\n\x1a\n", *(part for chunk in framed for part in chunk)])


def draw_outline(picture: NDArray[np.uint8], points: ArrayLike, colour: Colour, thickness: int) -> None:
    fine = np.rint(np.asarray(points) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(picture, [fine], True, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
