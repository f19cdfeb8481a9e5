"""The breast's outline on a grid of about 1 mm."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammocad.core.arrays import Mask
from mammocad.core.errors import UserError
from mammocad.imaging.background import Small, commonest_dark_level, exposed_area, otsu_level

NO_BREAST = "shows no breast against a plain background"

# Shares of the step from the background up to the breast's median.
BODY_LEVEL = 0.2
SKIN_LEVEL = 0.025

NECK_MM = 12
"""Tape, lettering and film borders are narrower than this, or hang on by less."""
RIM_MM = 14
"""How far the faint, fatty rim may reach beyond the body."""
NIPPLE_MM = 5
BORDER_MM = 12
SATURATED = 0.9


@dataclass(frozen=True, slots=True)
class Levels:
    background: float
    noise: float
    tissue: float

    def at(self, share: float) -> float:
        return self.background + max(share * (self.tissue - self.background), 3 * self.noise)


def measure_levels(small: Small, cell_mm: float) -> Levels:
    """The background is measured just outside the breast: padding, and patches that hide names, are darker."""
    exposed = exposed_area(small)
    values = small[exposed]
    first = Levels(commonest_dark_level(values), 0, float(np.median(values[values >= otsu_level(values)])))
    body = find_body(small > first.at(BODY_LEVEL), cell_mm)
    distance = distance_to(body) * cell_mm
    around = small[exposed & (distance > RIM_MM / 2) & (distance < 2 * RIM_MM)]
    tissue = float(np.median(small[body]))
    if around.size < 50:
        return Levels(first.background, 0, tissue)
    background = float(np.quantile(around, 0.5, method="lower"))
    return Levels(background, 1.48 * float(np.median(np.abs(around - background))), tissue)


def without_borders(small: Small, levels: Levels, cell_mm: float) -> tuple[slice, slice]:
    """The rows and columns inside any lines near the edge that are clear film from end to end."""
    clear = small > levels.background + SATURATED * (small.max() - levels.background)
    depth = min(round(BORDER_MM / cell_mm), min(small.shape) // 8)

    def inside(is_border: Mask) -> slice:
        before, after = (np.flatnonzero(lines[:depth]) for lines in (is_border, is_border[::-1]))
        return slice(before[-1] + 2 if before.size else 0, len(is_border) - after[-1] - 2 if after.size else None)

    return inside(clear.mean(1) > 0.8), inside(clear.mean(0) > 0.8)


def find_body(bright: Mask, cell_mm: float) -> Mask:
    """The largest bright region, less all that is thin."""
    radius = NECK_MM / 2 / cell_mm
    core = largest_part(depth_in(bright) > radius)
    return filled(distance_to(core) <= radius)


def find_breast(small: Small, levels: Levels, cell_mm: float) -> Mask:
    body = find_body(small > levels.at(BODY_LEVEL), cell_mm)
    faint = small > Levels(levels.background, levels.noise, float(np.median(small[body]))).at(SKIN_LEVEL)
    rounded = find_body(body | faint & (distance_to(body) * cell_mm <= RIM_MM), cell_mm)
    return filled(largest_part(rounded | faint & (distance_to(rounded) * cell_mm <= NIPPLE_MM)))


def chest_wall_is_right(small: Small, breast: Mask, levels: Levels) -> bool:
    """The breast is tall and thick at the chest wall. On a film that it fills, only the thickness tells."""
    thickness = np.clip((small - levels.background) / max(levels.tissue - levels.background, 1), 0, 1)
    bulk = (breast * thickness**2).sum(0)[breast.any(0)]
    reach = len(bulk) // 10 + 1
    return bool(bulk[-reach:].sum() > bulk[:reach].sum())


def distance_to(mask: Mask) -> Small:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5), np.float32)


def depth_in(mask: Mask) -> Small:
    """Beyond the array counts as outside, so that a black margin changes nothing."""
    return distance_to(~np.pad(mask, 1))[1:-1, 1:-1]


def interior(mask: Mask) -> Mask:
    """The cells that the outline does not touch."""
    depth = depth_in(mask)
    return depth > min(2, depth.max() / 2)


def largest_part(mask: Mask) -> Mask:
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    if count < 2:
        raise UserError(NO_BREAST)
    return labels == 1 + np.bincount(labels[mask])[1:].argmax()


def filled(mask: Mask) -> Mask:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, (1,), cv2.FILLED).view(np.bool_)
