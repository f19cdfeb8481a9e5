"""The breast's outline on a grid of about 1 mm."""

import cv2
import numpy as np

from mammocad.core.arrays import Mask
from mammocad.core.errors import UserError
from mammocad.imaging.breast.levels import Levels, body, clear_film, measure_levels, near_solid, widest_levels
from mammocad.imaging.breast.mask_check import has_second_breast, leaves_out_dark_tissue
from mammocad.imaging.breast.regions import distance_to, filled, largest_part
from mammocad.imaging.breast.thumbnail import Small

NO_BREAST = "shows no breast against a plain background"
NIPPLE_MM = 5
BORDER_MM = 12
MAX_BREAST_SHARE = 0.998


def checked_breast(small: Small, cell_mm: float) -> tuple[Mask, Levels]:
    """The breast in a thumbnail with cells of `cell_mm`, and the levels that give it.

    A mask that leaves tissue out is widened. Raises `UserError` if that does not help, or if there is no breast.
    """
    if not (levels := measure_levels(small, cell_mm)):
        raise UserError(NO_BREAST)
    breast = find_breast(small, levels, cell_mm)
    if leaves_out_dark_tissue(small, breast, levels, cell_mm):
        levels = widest_levels(small, levels.tissue)
        breast = find_breast(small, levels, cell_mm)
        if leaves_out_dark_tissue(small, breast, levels, cell_mm):
            raise UserError("shows tissue that is too dark to tell from the background; export it with a wider window")
    if breast.mean() > MAX_BREAST_SHARE:
        raise UserError(NO_BREAST)
    if has_second_breast(small, breast, levels, cell_mm):
        raise UserError("shows two separate regions of tissue; save each view as a picture of its own")
    return breast, levels


def find_breast(small: Small, levels: Levels, cell_mm: float) -> Mask:
    """The largest region above the skin's level, less fog and all that is thin apart from the nipple."""
    bright = small > levels.skin
    clear = bright & near_solid(small, levels.fog, cell_mm) if levels.fog > levels.skin else bright
    rounded = filled(body(clear, cell_mm))
    if not rounded.any():
        raise UserError(NO_BREAST)
    return filled(largest_part(rounded | bright & (distance_to(rounded) * cell_mm <= NIPPLE_MM)))


def without_borders(small: Small, cell_mm: float) -> tuple[slice, slice]:
    """The rows and columns inside any lines near the edge that are clear film from end to end."""
    clear, step = clear_film(small), 0.1 * np.ptp(small)
    depth = min(round(BORDER_MM / cell_mm), min(small.shape) // 8)

    def width(is_clear: Mask, grey: Small) -> int:
        lines = np.flatnonzero(is_clear[:depth])
        # A bright breast can fill whole lines too, but only a border ends in a step.
        return lines[-1] + 2 if lines.size and grey[lines[-1]] - grey[lines[-1] + 3] > step else 0

    def inside(axis: int) -> slice:
        is_clear, grey = clear.mean(axis) > 0.8, small.mean(axis)
        after = width(is_clear[::-1], grey[::-1])
        return slice(width(is_clear, grey), len(grey) - after if after else None)

    return inside(1), inside(0)


def chest_wall_is_right(small: Small, breast: Mask, levels: Levels, cell_mm: float) -> bool:
    """The breast is tall at the chest wall. If it fills its film and is tall at both ends, the muscle tells."""
    solid = breast & near_solid(small, levels.at(0.25), cell_mm)
    if solid.sum() > 0.7 * breast.sum():  # so that a film holder which the nipple touches is no end of the breast
        breast = solid
    thickness = np.clip((small - levels.air) / max(levels.tissue - levels.air, 1), 0, 1)
    x, y, width, height = cv2.boundingRect(breast.view(np.uint8))
    thickness = (thickness * breast)[y : y + height, x : x + width]
    reach = width // 10 + 1
    ends = thickness[:, :reach], thickness[:, -reach:]
    left, right = (np.minimum(2 * end, 1).sum() for end in ends)
    if max(left, right) < 1.5 * min(left, right):
        left, right = (end[: height // 3 + 1].sum() for end in ends)
    return bool(right > left)
