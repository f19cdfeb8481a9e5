"""What each scale's network is shown, made alike across scanners."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Mammogram
from mammocad.imaging.geometry import resample
from mammocad.networks.cutting import FULL_SCALE, Picture
from mammocad.networks.dense.recipe import Scale

Plane = NDArray[np.float32]
BRIGHT = 0.8
"""The level of the breast's 99.8th percentile, with room above it."""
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


def brightness(mammogram: Mammogram) -> Plane:
    low, high = np.percentile(mammogram.pixels[mammogram.mask], (2, 99.8))
    return (BRIGHT * (mammogram.pixels - low) / max(high - low, 1)).astype(np.float32)


def detail(mammogram: Mammogram) -> Plane:
    """What is finer than a millimetre, in units of the texture around it."""
    plane, mask, per_mm = mammogram.pixels.astype(np.float32), mammogram.mask, 1 / mammogram.pixel_mm
    inner = cv2.erode(mask.view(np.uint8), np.ones((round(3 * per_mm),) * 2, np.uint8)).view(np.bool_)
    fine = (plane - cv2.blur(plane, (round(per_mm) * 2 + 1,) * 2)) * inner
    size = np.abs(fine)
    typical = float(np.median(size[::4, ::4][inner[::4, ::4]])) + 1 if inner[::4, ::4].any() else 1.0
    # Capped, so that a cluster does not raise the texture it is measured against.
    texture = local_mean(np.minimum(size, 4 * typical), inner, 4 * per_mm)
    return np.asarray(DETAIL_ZERO + DETAIL_UNIT * fine / np.maximum(texture, 0.7 * typical), np.float32)


def picture_for(mammogram: Mammogram, scale: Scale) -> Picture:
    resampled = resample(mammogram, scale.pixel_mm)
    plane = (brightness if scale.kind == "mass" else detail)(resampled) * resampled.mask
    return Picture((plane.clip(0, 1) * FULL_SCALE).astype(np.uint16)[..., None], scale.pixel_mm)
