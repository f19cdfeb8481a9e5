"""The paper's shape features, for all regions of a label image."""

import cv2
import numpy as np
from numba import njit

from mammocad.core.arrays import Floats, Integers


def shape_features(labels: Integers, pixel_mm: float) -> dict[str, Floats]:
    """By name, a value for each region 1, 2, ... of a (rows, columns) label image.

    Sizes are logarithms of millimetres, since they span two decades.
    """
    sums, boxes = _moments(labels, int(labels.max()))
    area = sums[:, 0]
    x, y, xx, yy, xy = (sums[:, 1:] / area[:, None]).T
    spread, stretch = xx - x * x + yy - y * y, np.hypot(xx - x * x - yy + y * y, 2 * (xy - x * y))
    outlines = np.empty((len(area), 3))
    for index, (left, top, right, bottom) in enumerate(boxes.tolist()):
        mask = (labels[top:bottom, left:right] == index + 1).view(np.uint8)
        contour = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
        hull = cv2.convexHull(contour)
        # Contours run through the border pixels' centres; Pick's theorem adds the half pixel beyond them.
        hull_area = cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1
        outlines[index] = cv2.arcLength(contour, True) + np.pi, hull_area, cv2.minEnclosingCircle(hull)[1] + 0.5
    perimeter, hull_areas, radius = outlines.T
    return {
        "area": np.log(area * pixel_mm**2),
        "perimeter": np.log(perimeter * pixel_mm),
        "radius": np.log(radius * pixel_mm),
        "circularity": 4 * np.pi * area / perimeter**2,
        "solidity": area / hull_areas,
        "extent": area / np.prod(boxes[:, 2:] - boxes[:, :2], axis=1),
        "eccentricity": np.sqrt(2 * stretch / (spread + stretch + 1e-9)),
    }


@njit(cache=True, nogil=True)
def _moments(labels: Integers, count: int) -> tuple[Floats, Integers]:
    """Sums of 1, x, y, x², y² and xy, and boxes as left, top, right, bottom.

    About 100 times as fast as `skimage.measure.regionprops`.
    """
    sums, boxes = np.zeros((count, 6)), np.zeros((count, 4), np.int64)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            k = labels[y, x] - 1
            if k < 0:
                continue
            if not sums[k, 0]:
                boxes[k, 0], boxes[k, 1] = x, y
            boxes[k, 0], boxes[k, 2], boxes[k, 3] = min(boxes[k, 0], x), max(boxes[k, 2], x + 1), y + 1
            for column, value in enumerate((1, x, y, x * x, y * y, x * y)):
                sums[k, column] += value
    return sums, boxes
