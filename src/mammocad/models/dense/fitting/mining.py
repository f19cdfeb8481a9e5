"""The places in whole images that the next patches should show."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.models.dense.fitting.targets import NO, Targets
from mammocad.models.dense.maps import OUTSIDE

AROUND = np.ones((5, 5), np.uint8)
Peak = tuple[float, float, float]
"""A logit, and its x and y in mm."""


def images_to_mine(targets: Sequence[Targets], limit: int, generator: np.random.Generator) -> list[int]:
    """A random choice of the images that can teach, with up to half kept for the unexplained positives."""
    shuffled = generator.permutation(len(targets)).tolist()
    first = [image for image in shuffled if targets[image].unexplained][: limit // 2]
    return (first + [image for image in shuffled if NO in targets[image].background and image not in first])[:limit]


def top_peaks(heat: NDArray[np.float32], cell_mm: float, count: int) -> list[Peak]:
    """The `count` highest local maxima of (rows, columns) logits, inside the breast."""
    rows, columns = np.nonzero((heat >= cv2.dilate(heat, AROUND)) & (heat > OUTSIDE))
    peaks = zip(heat[rows, columns].tolist(), (columns + 0.5) * cell_mm, (rows + 0.5) * cell_mm, strict=True)
    return sorted(peaks, reverse=True)[:count]


def false_peaks(logits: NDArray[np.float32], targets: Targets, cell_mm: float, count: int) -> list[Peak]:
    """The `count` highest peaks, in either map of (rows, columns, 2) logits, that the targets say are wrong."""
    rows, columns = logits.shape[:2]
    cells = np.array([[cell_mm, 0, cell_mm / 2], [0, cell_mm, cell_mm / 2]])
    labels = targets.rasterised(cells, max(rows, columns), 1)[:, :rows, :columns]
    doubtful = cv2.dilate((labels != NO).view(np.uint8).transpose(1, 2, 0), AROUND)
    return top_peaks(np.where(doubtful, np.float32(OUTSIDE), logits).max(2), cell_mm, count)
