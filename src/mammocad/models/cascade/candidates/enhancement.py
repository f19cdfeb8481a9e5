"""A mammogram at working size: its breast on a common intensity scale, and after CLAHE."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Frame, Mammogram
from mammocad.imaging.geometry import resample, scaled_frame
from mammocad.models.cascade.settings import CandidateSettings

COARSEST = 8
"""Sides are padded to a multiple of this, so that the grids of all scales nest."""
PERCENTILES = (2, 99.8)
HEADROOM = 1.15


@dataclass(frozen=True, slots=True, eq=False)
class Pyramid:
    """Images by how many working pixels (1, 2, 4 or 8) one of theirs spans."""

    levels: dict[int, Floats]

    @classmethod
    def of(cls, image: Floats) -> "Pyramid":
        levels = {1: image}
        while (shrink := max(levels)) < COARSEST:
            levels[2 * shrink] = np.asarray(cv2.resize(levels[shrink], None, None, 0.5, 0.5, cv2.INTER_AREA))
        return cls(levels)


@dataclass(frozen=True, slots=True, eq=False)
class Breast:
    plain: Pyramid
    """0 at the breast's 2nd percentile and outside it, 1 at its 99.8th."""
    cover: Pyramid
    """The part of each pixel that lies inside the breast."""
    frame: Frame
    pixel_mm: float

    def frame_at(self, shrink: int) -> Frame:
        return scaled_frame(self.frame, shrink, shrink)


def working_breast(mammogram: Mammogram, pixel_mm: float) -> Breast:
    """The breast at `pixel_mm`, scaled by its own percentiles and padded so that the pyramid's grids nest."""
    small = resample(mammogram, pixel_mm)
    rows, columns = small.pixels.shape
    pixels = cv2.copyMakeBorder(small.pixels, 0, -rows % COARSEST, 0, -columns % COARSEST, cv2.BORDER_REPLICATE)
    inside = pixels > 0
    tissue = pixels[inside]
    low, high = np.percentile(tissue[::7], PERCENTILES).tolist() if tissue.size else (0, 1)
    plain = (pixels.astype(np.float32) - low) / max(high - low, 1)
    np.clip(plain, 0, 2, out=plain)
    return Breast(Pyramid.of(plain), Pyramid.of(inside.astype(np.float32)), small.frame, pixel_mm)


def equalise(breast: Breast, settings: CandidateSettings) -> Pyramid:
    """CLAHE, from 0 to 1 and masked.

    It runs on 8 bits: with 65,536 bins OpenCV's limit rounds to one count a bin whatever is asked for, and the result
    follows the file's bit depth.
    """
    levels = cv2.convertScaleAbs(breast.plain.levels[1], alpha=255 / HEADROOM)
    clahe = cv2.createCLAHE(settings.clahe_clip, (settings.clahe_tiles, settings.clahe_tiles))
    return Pyramid.of(clahe.apply(levels).astype(np.float32) * breast.cover.levels[1] / np.float32(255))
