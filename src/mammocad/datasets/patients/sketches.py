"""What a model keeps of a training picture, to know it again where the picture itself is not at hand.

A sketch says of each cell of a coarse grid only whether it is brighter or darker than its neighbours. It holds no
grey level, header or name. It has two grids. One spans the file's own frame, so a change to the breast mask moves no
cell. The other follows the breast, so it also fits a copy whose margins were cut off or padded.

Registered models hold sketches: a change to the grids or to the filter needs the old ones kept beside it.
"""

import base64
import zlib
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Mammogram
from mammocad.datasets.patients.duplicates import BLOCK, Plane, on_grid

FRAME_GRID, BREAST_GRID = (72, 72), (40, 60)
OVERSAMPLED = 4
ALIKE = 0.4
"""The least correlation of two copies' cells."""
BEYOND_CHANCE = 13
"""The least correlation times the root of the cells' number, as few agree more easily. Different women reach 10."""


def sketch(mammogram: Mammogram) -> str:
    """About a kilobyte of text, the same for a copy that was re-encoded, resized, inverted or mirrored."""
    cells = [_signs(*planes).ravel() for planes in (_on_frame(mammogram), on_grid(mammogram, BREAST_GRID))]
    return base64.b64encode(zlib.compress(np.concatenate(cells).tobytes(), 9)).decode()


def recognised(sketches: Sequence[str], known: Sequence[str]) -> set[int]:
    """The positions of those `sketches` that show one of the `known` pictures."""
    found: set[int] = set()
    for top in range(0, len(sketches), BLOCK):
        block = cells_of(sketches[top : top + BLOCK])
        for left in range(0, len(known), BLOCK):
            for correlation, cells in _compared(block, cells_of(known[left : left + BLOCK])):
                same = (correlation >= ALIKE) & (correlation * np.sqrt(cells) >= BEYOND_CHANCE)
                found.update((top + np.flatnonzero(same.any(axis=1))).tolist())
    return found


def cells_of(sketches: Sequence[str]) -> list[NDArray[np.float32]]:
    """For each grid, an array of (sketches, cells)."""
    rows = [np.frombuffer(zlib.decompress(base64.b64decode(text)), np.int8) for text in sketches]
    return np.split(np.array(rows, np.float32), [FRAME_GRID[0] * FRAME_GRID[1]], axis=1)


def mirrored(on_frame: Plane) -> Plane:
    """The (sketches, cells) of the first grid, as a mirrored file would give them."""
    return on_frame.reshape(-1, *FRAME_GRID)[..., ::-1].reshape(on_frame.shape)


def _compared(new: Sequence[Plane], known: Sequence[Plane]) -> Iterator[tuple[Plane, Plane]]:
    """For each grid, the correlations over the cells that both have, and their number; each (new, known)."""
    for ours, theirs in (new[0], known[0]), (mirrored(new[0]), known[0]), (new[1], known[1]):
        cells = np.abs(ours) @ np.abs(theirs).T
        yield ours @ theirs.T / np.maximum(cells, 1), cells


def _on_frame(mammogram: Mammogram) -> tuple[Plane, Plane]:
    """The breast where it lies in its file, and 1 where a cell is inside it."""
    frame, fine = mammogram.frame, FRAME_GRID[0] * OVERSAMPLED
    rows, columns = mammogram.pixels.shape
    scale = np.array([fine / frame.file_columns, fine / frame.file_rows])
    steps = scale * (frame.step_x, frame.step_y)
    # Averaging comes first, as a warp alone would skip pixels.
    size = np.maximum(np.rint((columns, rows) * np.minimum(2 * np.abs(steps), 1)), 1).astype(int)
    shrink = (columns, rows) / size
    origin = (frame.to_file((shrink - 1) / 2) + 0.5) * scale - 0.5
    to_frame = np.column_stack([np.diag(steps * shrink), origin])

    def resampled(plane: Plane) -> Plane:
        small = cv2.resize(plane.astype(np.float32), size.tolist(), interpolation=cv2.INTER_AREA)
        return cv2.resize(cv2.warpAffine(small, to_frame, (fine, fine)), FRAME_GRID, interpolation=cv2.INTER_AREA)

    return resampled(mammogram.pixels), (resampled(mammogram.mask) > 0.95).astype(np.float32)


def _signs(thumbnail: Plane, inside: Plane) -> NDArray[np.int8]:
    """Fourth differences leave nothing of the slopes and curves that all breasts share."""
    detail = cv2.Laplacian(cv2.Laplacian(cv2.GaussianBlur(thumbnail, (3, 3), 0), cv2.CV_32F), cv2.CV_32F)
    signs: NDArray[np.int8] = (np.sign(detail) * cv2.erode(inside, np.ones((5, 5), np.uint8))).astype(np.int8)
    return signs
