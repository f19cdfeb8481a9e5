"""Outlines on greyscale pictures. Colours are in OpenCV's order: blue, green, red."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocad.imaging.geometry import SUBPIXEL_BITS

Colour = tuple[int, int, int]
TRUTH: Colour = (255, 200, 60)
MARKED: Colour = (40, 140, 255)
UNMARKED: Colour = (230, 130, 200)


def drawable(pixels: NDArray[np.integer | np.floating], low: float, high: float) -> NDArray[np.uint8]:
    """Three channels of 8 bits, black at `low` and white at `high`."""
    gain = 255 / (high - low) if high > low else 0.0
    grey = cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR).astype(np.uint8, copy=False)


def draw_outline(picture: NDArray[np.uint8], points: ArrayLike, colour: Colour, thickness: int) -> None:
    fine = np.rint(np.asarray(points) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(picture, [fine], True, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
