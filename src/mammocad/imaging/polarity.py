"""Exports that were left inverted, with a white background."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.arrays import Mask
from mammocad.imaging.background import otsu_level, thumbnail
from mammocad.imaging.mask import depth_in, largest_part
from mammocad.imaging.picture import Grey


def has_white_background(pixels: Grey) -> bool:
    """Whether the bright part is the smoother one: tissue has texture, and air has none."""
    step = max(1, min(max(pixels.shape) // 400, min(pixels.shape) // 8))
    small: NDArray[Any] = cv2.blur(thumbnail(pixels, step, step), (3, 3))
    bright = small >= otsu_level(small)
    if bright.all() or not bright.any():
        return False
    texture = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))

    def roughness(part: Mask) -> float:
        # The core leaves out flat borders. A low quantile leaves out the steep rim, most of a full film's dark part.
        depth = depth_in(part)
        return float(np.quantile(texture[largest_part(depth > depth.max() / 3)], 0.1))

    return roughness(bright) < roughness(~bright)
