"""What a network is shown of a breast, made alike across scanners."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Mammogram
from mammocad.core.records import FindingKind
from mammocad.imaging.geometry import resample
from mammocad.networks.cutting import FULL_SCALE, Picture

Plane = NDArray[np.float32]
BRIGHT = 0.8
"""The level of the breast's 99.8th percentile, with room above it."""
BANDS = {0.6: 0.011, 2.0: 0.017, 6.0: 0.025, 18.0: 0.03}
"""The Gaussian σ in mm at which each band of detail ends, and the median size that the band is given."""
TISSUE_LEVEL, SHADING = 0.33, 0.5
"""In an equalised picture: the level of median tissue, and the share that is kept of what is coarser than the bands."""
DETAIL_ZERO, DETAIL_UNIT = 0.25, 1 / 40
"""In a detail picture: the level of flat tissue, and the step of one unit of local texture."""


def local_mean(plane: Plane, mask: NDArray[np.bool_], sigma: float) -> Plane:
    """A Gaussian mean over the breast alone, worked out on a coarser grid. `plane` is 0 outside the mask."""
    shrink = max(1, int(sigma / 1.5))
    size = (max(1, plane.shape[1] // shrink), max(1, plane.shape[0] // shrink))
    total, area = (
        cv2.GaussianBlur(cv2.resize(part, size, interpolation=cv2.INTER_AREA), (0, 0), sigma / shrink)
        for part in (plane, mask.astype(np.float32))
    )
    return np.asarray(cv2.resize(total / np.maximum(area, 1e-3), plane.shape[::-1]), np.float32)


def without_skin(mammogram: Mammogram, width_mm: float) -> NDArray[np.bool_]:
    square = np.ones((max(1, round(width_mm / mammogram.pixel_mm)),) * 2, np.uint8)
    return cv2.erode(mammogram.mask.view(np.uint8), square).view(np.bool_)


def equalised(mammogram: Mammogram) -> Plane:
    """Each band of detail at a set contrast. Film has a third of the fine contrast of a processed digital image."""
    mask, inner = mammogram.mask, without_skin(mammogram, 9.5)
    probes = np.flatnonzero(inner if inner.any() else mask)[::3]
    low, high = np.percentile(mammogram.pixels[mask][::3], (2, 99.8))
    plane = mammogram.pixels * np.float32(BRIGHT / max(high - low, 1))
    plane = (plane - np.median(plane.take(probes))) * mask
    levels = [plane, *(local_mean(plane, mask, sigma / mammogram.pixel_mm) for sigma in BANDS)]
    picture = TISSUE_LEVEL + SHADING * levels[-1]
    for (finer, coarser), wanted in zip(pairwise(levels), BANDS.values(), strict=True):
        band = finer - coarser
        picture += band * (wanted / (np.median(np.abs(band.take(probes))) + 1e-4))
    return np.maximum(picture, 0.01, dtype=np.float32)


def detail(mammogram: Mammogram) -> Plane:
    """What is finer than a millimetre, in units of the texture around it."""
    plane, inner, per_mm = mammogram.pixels.astype(np.float32), without_skin(mammogram, 3), 1 / mammogram.pixel_mm
    fine = (plane - cv2.blur(plane, (round(per_mm) * 2 + 1,) * 2)) * inner
    size = np.abs(fine)
    typical = float(np.median(size[::4, ::4][inner[::4, ::4]])) + 1 if inner[::4, ::4].any() else 1.0
    # Capped, so that a cluster does not raise the texture it is measured against.
    texture = local_mean(np.minimum(size, 4 * typical), inner, 4 * per_mm)
    return np.asarray(DETAIL_ZERO + DETAIL_UNIT * fine / np.maximum(texture, 0.7 * typical), np.float32)


def picture_for(mammogram: Mammogram, kind: FindingKind, pixel_mm: float) -> Picture:
    resampled = resample(mammogram, pixel_mm)
    plane = (equalised if kind == "mass" else detail)(resampled) * resampled.mask
    return Picture((plane.clip(0, 1) * FULL_SCALE).astype(np.uint16)[..., None], pixel_mm)
