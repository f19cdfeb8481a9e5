"""The same picture twice, also after it was re-encoded, resized, inverted or mirrored.

A signature is a thumbnail of the prepared breast (cropped, chest wall left, tissue bright) with its smooth part taken
away. All breasts have much the same shape, but the texture that remains belongs to one exposure.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Mammogram

Signature = NDArray[np.int8]

GRID = (32, 48)
OVERSAMPLING = 8
SIGNATURE_LENGTH = GRID[0] * GRID[1]
SAME_PICTURE = 0.7
"""The least correlation between the signatures of two copies. Different women reach about 0.4."""
BLOCK = 2048


def signature(mammogram: Mammogram) -> Signature:
    pixels = mammogram.pixels.astype(np.float32)
    # The grid follows the breast's centre and spread. Its box would jump with every change at the faint skin line.
    moments = cv2.moments(np.minimum(pixels, np.median(pixels[mammogram.mask])))
    x, y = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    spread_x, spread_y = (np.sqrt(moments[name] / moments["m00"]) for name in ("mu20", "mu02"))
    fine = (OVERSAMPLING * GRID[0], OVERSAMPLING * GRID[1])
    to_breast = np.array(
        [[3.6 * spread_x / fine[0], 0, x - 1.6 * spread_x], [0, 3.8 * spread_y / fine[1], y - 1.9 * spread_y]]
    )

    def on_grid(plane: NDArray[np.float32]) -> NDArray[np.float32]:
        warped = cv2.warpAffine(plane, to_breast, fine, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
        return np.asarray(cv2.resize(warped, GRID, interpolation=cv2.INTER_AREA), np.float32)

    covered = on_grid(mammogram.mask.astype(np.float32)) > 0.9
    inside = np.asarray(cv2.erode(covered.astype(np.float32), np.ones((3, 3), np.uint8)), np.float32)
    thumbnail = on_grid(pixels) * inside
    surroundings = cv2.GaussianBlur(thumbnail, (0, 0), 1) / np.maximum(cv2.GaussianBlur(inside, (0, 0), 1), 1e-3)
    detail = (thumbnail - surroundings) * inside
    # Limiting each cell keeps one strong edge, such as the pectoral muscle's, from deciding a match.
    typical = np.abs(detail).sum() / max(inside.sum(), 1) + 1e-6
    return np.rint(127 * np.tanh(detail / typical)).astype(np.int8).ravel()


def matches(new: Signature, known: Signature) -> Iterator[tuple[int, int]]:
    """Pairs (i, j) of rows of `[*new, *known]` that show one picture, where i < j and i is new.

    Blocks of matrix products keep the memory flat.
    """
    rows = np.concatenate([new, known])
    for top in range(0, len(new), BLOCK):
        block = _unit(new[top : top + BLOCK])
        for left in range(top, len(rows), BLOCK):
            hits = np.flatnonzero(block @ _unit(rows[left : left + BLOCK]).T >= SAME_PICTURE)
            for i, j in zip(*np.divmod(hits, min(BLOCK, len(rows) - left)), strict=True):
                if top + i < left + j:
                    yield int(top + i), int(left + j)


def _unit(signatures: Signature) -> NDArray[np.float32]:
    rows = signatures.astype(np.float32)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
