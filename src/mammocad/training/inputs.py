"""The networks' input images: a breast normalised so that it looks alike from any scanner."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Mammogram
from mammocad.core.records import FindingKind
from mammocad.imaging.geometry import resample
from mammocad.training.patches.extraction import FULL_SCALE, InputImage
from mammocad.training.settings import InputSettings

Plane = NDArray[np.float32]
BRIGHT = 0.8
"""The level of the breast's 99.8th percentile, with room above it."""
DETAIL_ZERO, DETAIL_UNIT = 0.25, 1 / 40
"""In a detail image: the level of flat tissue, and the step of one unit of local texture."""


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
    """The breast's mask, eroded by a square of this side."""
    square = np.ones((max(1, round(width_mm / mammogram.pixel_mm)),) * 2, np.uint8)
    return cv2.erode(mammogram.mask.view(np.uint8), square).view(np.bool_)


def equalised(mammogram: Mammogram, settings: InputSettings) -> Plane:
    """Each band of detail at a set contrast. Film has a third of the fine contrast of a processed digital image."""
    mask, inner = mammogram.mask, without_skin(mammogram, settings.skin_mm)
    probes = np.flatnonzero(inner if inner.any() else mask)[::3]
    low, high = np.percentile(mammogram.pixels[mask][::3], (2, 99.8))
    plane = mammogram.pixels * np.float32(BRIGHT / max(high - low, 1))
    plane = (plane - np.median(plane.take(probes))) * mask
    levels = [plane, *(local_mean(plane, mask, sigma / mammogram.pixel_mm) for sigma in settings.band_mm)]
    result = settings.tissue_level + settings.shading * levels[-1]
    for (finer, coarser), wanted in zip(pairwise(levels), settings.band_contrast, strict=True):
        band = finer - coarser
        result += band * (wanted / (np.median(np.abs(band.take(probes))) + 1e-4))
    return np.maximum(result, 0.01, dtype=np.float32)


def detail(mammogram: Mammogram, settings: InputSettings) -> Plane:
    """What is finer than `detail_mm`, in units of the texture around it."""
    plane, per_mm = mammogram.pixels.astype(np.float32), 1 / mammogram.pixel_mm
    inner = without_skin(mammogram, settings.detail_skin_mm)
    fine = (plane - cv2.blur(plane, (round(settings.detail_mm * per_mm) * 2 + 1,) * 2)) * inner
    size = np.abs(fine)
    typical = float(np.median(size[::4, ::4][inner[::4, ::4]])) + 1 if inner[::4, ::4].any() else 1.0
    # Capped, so that a cluster does not raise the texture it is measured against.
    texture = local_mean(np.minimum(size, settings.max_texture * typical), inner, settings.texture_mm * per_mm)
    texture = np.maximum(texture, settings.min_texture * typical)
    return np.asarray(DETAIL_ZERO + DETAIL_UNIT * fine / texture, np.float32)


def normalised_input(mammogram: Mammogram, kind: FindingKind, pixel_mm: float, settings: InputSettings) -> InputImage:
    """A breast at `pixel_mm`, as `equalised` shows it for masses or `detail` for calcifications; 0 outside it."""
    resampled = resample(mammogram, pixel_mm)
    plane = (equalised if kind == "mass" else detail)(resampled, settings) * resampled.mask
    return InputImage((plane.clip(0, 1) * FULL_SCALE).astype(np.uint16)[..., None], pixel_mm)
