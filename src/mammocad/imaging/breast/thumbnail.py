"""A small copy of a picture, and how textured each of its cells is."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.imaging.decoded import Grey

Small = NDArray[np.float32]


def thumbnail(pixels: Grey, step_x: int, step_y: int) -> Small:
    """One value for each cell of 2 step_x × 2 step_y pixels: the mean of four of them, so that few are read."""
    sample = pixels[step_y // 2 :: step_y, step_x // 2 :: step_x].astype(np.float32)
    rows, columns = (max(1, side // 2) for side in sample.shape)
    small: NDArray[Any] = cv2.resize(sample[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return small


def texture(small: Small) -> Small:
    """The contrast of structures a few cells wide. Tissue has it; grain, an even slope and air do not."""
    return np.abs(cv2.Laplacian(cv2.GaussianBlur(small, (5, 5), 1), cv2.CV_32F, ksize=3)).astype(np.float32)


def otsu_level(values: Small) -> float:
    """The least value of the bright class. The extremes are cut first, as a label may be far brighter than tissue."""
    low, high = np.percentile(values, (2, 98)).tolist()
    levels = ((np.clip(values, low, high) - low) * (255 / (high - low or 1))).astype(np.uint8)
    return min(high, low + (cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] + 1) * (high - low) / 255)
