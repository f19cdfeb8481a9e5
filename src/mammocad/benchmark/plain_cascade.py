"""The cascade's candidates the plain way: OpenCV's openings and scikit-image's regions, every scale at working size.

Rings, SVMs and outlines are left out, which favours this side.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.draw import line
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops
from skimage.segmentation import slic

from mammocad.models.cascade.settings import CandidateSettings

Plane = NDArray[Any]

PAPER = CandidateSettings()
GREY_LEVELS = 32
TEXTURES = ("contrast", "correlation", "energy", "homogeneity", "dissimilarity")


def plain_features(pixels: Plane, pixel_mm: float) -> list[list[float]]:
    """Shape and texture of each bright superpixel of a whole file's pixels."""
    factor = pixel_mm / PAPER.pixel_mm
    working = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    left, top, width, height = cv2.boundingRect((working > 0).view(np.uint8))
    breast = (working[top : top + height, left : left + width] * (65535 / int(working.max()))).astype(np.uint16)
    equalised = cv2.createCLAHE(PAPER.clahe_clip, (PAPER.clahe_tiles,) * 2).apply(breast)
    grey = (breast // (65536 // GREY_LEVELS)).astype(np.uint8)

    rows = []
    for scale, step_mm in enumerate(PAPER.superpixel_mm):
        sifted = _sifted(equalised, *PAPER.line_mm[scale : scale + 2])
        count = max(4, int(sifted.size * (PAPER.pixel_mm / step_mm) ** 2))
        sigma = PAPER.smoothing_mm[scale] / PAPER.pixel_mm
        for region in regionprops(
            slic(sifted, count, PAPER.compactness[scale], sigma=sigma, channel_axis=None), sifted
        ):
            if region.intensity_mean * region.area * PAPER.pixel_mm**2 >= PAPER.prune_mm2[scale]:
                rows.append([region.perimeter, region.solidity, region.eccentricity, *_texture(grey, region)])
    return rows


def _sifted(image: Plane, short_mm: float, long_mm: float) -> Plane:
    total = np.zeros(image.shape, np.float32)
    for angle in np.linspace(0, np.pi, PAPER.angles, endpoint=False):
        narrow = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, _line(long_mm, angle))
        total += cv2.morphologyEx(narrow, cv2.MORPH_OPEN, _line(short_mm, angle))
    return total / max(float(total.max()), 1)


def _line(length_mm: float, angle: float) -> Plane:
    reach = np.rint(length_mm / PAPER.pixel_mm // 2 * np.array([np.sin(angle), np.cos(angle)])).astype(int)
    centre = np.abs(reach)
    element = np.zeros(2 * centre + 1, np.uint8)
    element[line(*(centre - reach), *(centre + reach))] = 1
    return element


def _texture(grey: Plane, region: Any) -> list[float]:
    distance = round(PAPER.texture_mm / PAPER.pixel_mm)
    pairs = graycomatrix(grey[region.slice] * region.image, [distance], [0, np.pi / 2], GREY_LEVELS, symmetric=True)
    return [value for name in TEXTURES for value in graycoprops(pairs, name)[0]]
