"""The same picture twice, also after it was re-encoded, resized, inverted or mirrored.

A signature is a thumbnail of the prepared breast (cropped, chest wall left, tissue bright) with its smooth part taken
away. Breasts have much the same shape, but the texture that remains belongs to one exposure. Signatures pick out
likely pairs, and `is_copy` settles each on its fine texture.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Mammogram
from mammocad.core.settings.prepare import PrepareSettings

Signature = NDArray[np.int8]
Plane = NDArray[Any]

COARSE = PrepareSettings(pixel_mm=0.5)
"""How images are prepared for comparing them."""
GRID = (32, 48)
FINE_GRID = (128, 192)
SAMPLED = (256, 384)
SIGNATURE_LENGTH = GRID[0] * GRID[1]
LIKELY = 0.5
"""The least correlation of two signatures that is worth a closer look. Different women reach about 0.4."""
CERTAIN = 0.4
"""The least correlation of two copies' fine texture. Different women reach about 0.1."""
BLOCK = 2048


def signature(mammogram: Mammogram) -> Signature:
    """The breast's coarse texture, of shape (SIGNATURE_LENGTH,)."""
    return np.rint(127 * _texture(*on_grid(mammogram, GRID), sigma=1)).astype(np.int8).ravel()


def likely_pairs(new: Signature, known: Signature) -> Iterator[tuple[int, int]]:
    """Pairs (i, j) of rows of `[*new, *known]` that are alike, where i < j and i is new.

    Blocks of matrix products keep the memory flat.
    """
    rows = np.concatenate([new, known])
    for top in range(0, len(new), BLOCK):
        block = _unit(new[top : top + BLOCK])
        for left in range(top, len(rows), BLOCK):
            alike = block @ _unit(rows[left : left + BLOCK]).T >= LIKELY
            for i, j in (np.argwhere(alike) + np.array([top, left])).tolist() if alike.any() else ():
                if i < j:
                    yield i, j


def is_copy(first: Mammogram, second: Mammogram) -> bool:
    """Whether both show one exposure."""
    return likeness(first, second) >= CERTAIN


def likeness(first: Mammogram, second: Mammogram) -> float:
    """The correlation of two breasts' texture at about a millimetre, once their coarser structures are aligned."""
    fixed, moving = on_grid(first, FINE_GRID), on_grid(second, FINE_GRID)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
    warp: Plane = np.eye(2, 3, dtype=np.float32)
    try:
        _, warp = cv2.findTransformECC(
            _texture(*fixed, sigma=4), _texture(*moving, sigma=4), warp, cv2.MOTION_AFFINE, stop
        )
    except cv2.error:  # nothing to align
        return 0
    moved = cv2.warpAffine(_texture(*moving, sigma=1), warp, FINE_GRID, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    # Second differences leave nothing of a shape or a slope that two breasts share.
    one, other = _unit(
        np.stack([cv2.Laplacian(plane, cv2.CV_32F).ravel() for plane in (_texture(*fixed, sigma=1), moved)])
    )
    return float(one @ other)


def on_grid(mammogram: Mammogram, grid: tuple[int, int]) -> tuple[Plane, Plane]:
    """The breast, and 1 where a cell is well inside it."""
    pixels = mammogram.pixels.astype(np.float32)
    # The grid follows the breast's centre and spread. Its box would jump with every change at the faint skin line.
    moments = cv2.moments(np.minimum(pixels, np.median(pixels[mammogram.mask])))
    x, y = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    spread_x, spread_y = (np.sqrt(moments[name] / moments["m00"]) for name in ("mu20", "mu02"))
    to_breast = np.array(
        [[3.6 * spread_x / SAMPLED[0], 0, x - 1.6 * spread_x], [0, 3.8 * spread_y / SAMPLED[1], y - 1.9 * spread_y]]
    )

    def resampled(plane: Plane) -> Plane:
        warped = cv2.warpAffine(plane, to_breast, SAMPLED, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
        return cv2.resize(warped, grid, interpolation=cv2.INTER_AREA)

    covered = resampled(mammogram.mask.astype(np.float32)) > 0.9
    inside: Plane = cv2.erode(covered.astype(np.float32), np.ones((3, 3), np.uint8), iterations=grid[0] // GRID[0])
    return resampled(pixels) * inside, inside


def _texture(thumbnail: Plane, inside: Plane, sigma: float) -> Plane:
    weight: Plane = cv2.GaussianBlur(inside, (0, 0), sigma)
    detail = (thumbnail - cv2.GaussianBlur(thumbnail, (0, 0), sigma) / np.maximum(weight, 1e-3)) * inside
    # Limiting each cell keeps one strong edge, such as the pectoral muscle's, from deciding a match.
    typical = np.abs(detail).sum() / max(inside.sum(), 1) + 1e-6
    return np.tanh(detail / typical).astype(np.float32)


def _unit(vectors: Plane) -> NDArray[np.float32]:
    rows = vectors.astype(np.float32)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
