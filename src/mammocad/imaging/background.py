"""A small copy of a picture, and the grey level of what surrounds the breast."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.arrays import Mask
from mammocad.imaging.picture import Grey

Small = NDArray[np.float32]


def thumbnail(pixels: Grey, step_x: int, step_y: int) -> Small:
    """One value for each cell of 2 step_x × 2 step_y pixels: the mean of four of them, so that few are read."""
    sample = pixels[step_y // 2 :: step_y, step_x // 2 :: step_x].astype(np.float32)
    rows, columns = (max(1, side // 2) for side in sample.shape)
    small: NDArray[Any] = cv2.resize(sample[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return small


def exposed_area(small: Small) -> Mask:
    """All but the rows and columns of one flat value, with which a film may have been padded."""
    rows, columns = ((np.diff(small, axis=axis) != 0).mean(axis) > 0.04 for axis in (1, 0))
    area = np.outer(rows, columns)
    return area if area.any() else ~area


def otsu_level(values: Small) -> float:
    """The least value of the bright class. The extremes are cut first, as a label may be far brighter than tissue."""
    low, high = np.percentile(values, (2, 98)).tolist()
    levels = ((np.clip(values, low, high) - low) * (255 / (high - low or 1))).astype(np.uint8)
    return min(high, low + (cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] + 1) * (high - low) / 255)


def commonest_dark_level(values: Small) -> float:
    """The middle of the narrowest range that holds a quarter of the dark values."""
    dark = np.sort(values[values <= otsu_level(values)])
    count = len(dark) // 4
    start = int(np.argmin(dark[count:] - dark[: len(dark) - count]))
    return float(dark[start + count // 2])
