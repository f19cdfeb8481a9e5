"""Evidence against a breast mask. Masks are made from grey levels and shape, and these checks go by texture."""

import cv2
import numpy as np

from mammocad.core.arrays import Mask
from mammocad.imaging.breast.levels import Levels, body, neck_radius
from mammocad.imaging.breast.regions import box_share, convexity, distance_to, filled, interior, thick_parts
from mammocad.imaging.breast.thumbnail import Small, texture

LEAST_TEXTURE, MOST_TEXTURE = 0.3, 3
"""Tissue's texture as a multiple of the breast's. Air has less, and lettering more."""
MAX_DARK_TISSUE = 0.15
MAX_SEPARATE_TISSUE = 0.6
"""Both as a share of the mask's area. A fold of the abdomen, which is rightly left out, reaches about 0.3."""


def leaves_out_dark_tissue(small: Small, breast: Mask, levels: Levels, cell_mm: float) -> bool:
    """Whether a large, textured region that is darker than the breast continues it."""
    contrast, distance = texture(small), distance_to(breast)
    is_textured = contrast > LEAST_TEXTURE * np.median(contrast[interior(breast)])
    textured = (cv2.blur(is_textured.astype(np.float32), (5, 5)) > 0.5) & (distance > 2)  # clear of the skin line
    if textured.sum() <= MAX_DARK_TISSUE * breast.sum():
        return False
    dark = body(textured & ~thick_parts(small > max(levels.skin, levels.fog), neck_radius(cell_mm)), cell_mm)
    if dark.sum() <= MAX_DARK_TISSUE * breast.sum() or distance[dark].min() > 4:
        return False
    # A film's grain lies all over it, whereas fat and breast together have a breast's shape.
    return convexity(filled(distance_to(breast | dark) <= 2)) > 0.9 and box_share(breast | dark) < 0.88


def has_second_breast(small: Small, breast: Mask, levels: Levels, cell_mm: float) -> bool:
    """Whether a region apart from the breast is nearly as large, and has its texture."""
    other = body((small > max(levels.skin, levels.fog)) & ~breast, cell_mm)
    if other.sum() <= MAX_SEPARATE_TISSUE * breast.sum():
        return False
    contrast = texture(small)
    own = np.median(contrast[interior(breast)])
    return bool(LEAST_TEXTURE * own < np.median(contrast[interior(other)]) < MOST_TEXTURE * own)
