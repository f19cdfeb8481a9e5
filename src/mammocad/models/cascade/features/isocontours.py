"""How iso-intensity contours nest around a region (after Hong and Sohn 2010).

A mass is a hill: many contours enclose it alone, close together, before they spill into other tissue.
"""

import cv2
import numpy as np

from mammocad.core.arrays import Floats, Mask

DROPS = np.geomspace(0.01, 0.6, 14)
"""The contours' levels below the region's summit, in units of the breast's range."""
SIZES = np.array([0.25, 0.5, 1, 1.5, 2.5])
"""Areas, as multiples of the region's, at which the depth of nesting is read."""


def contour_areas(image: Floats, summit: tuple[int, int]) -> Floats:
    """The area inside the contour around the summit (x, y) at each drop; infinite once it leaves the image."""
    rows, columns = image.shape
    areas = np.full(len(DROPS), np.inf)
    flags = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
    for index, drop in enumerate(DROPS.tolist()):
        filled = np.zeros((rows + 2, columns + 2), np.uint8)
        area, _, _, (left, top, width, height) = cv2.floodFill(image, filled, summit, (0,), (drop,), (9,), flags)
        if min(left, top) == 0 or left + width == columns or top + height == rows:
            break
        areas[index] = area
    return areas


def isocontour_features(image: Floats, region: Mask) -> dict[str, float]:
    """The depth at which contours around the region's summit reach each of `SIZES`. Both arrays have one shape."""
    x, y = cv2.minMaxLoc(image, region.view(np.uint8))[3]
    areas = contour_areas(image, (x, y)) / np.count_nonzero(region)
    closed = np.isfinite(areas)
    sizes = np.log(np.where(closed, areas, 8) + 0.01)
    depths = np.sqrt(np.interp(np.log(SIZES), sizes, DROPS))
    return {f"isocontour_depth_{size:g}": depth for size, depth in zip(SIZES, depths, strict=True)} | {
        "isocontour_nesting": float(closed.sum()),
        "isocontour_crowding": depths[3] - depths[1],
    }
