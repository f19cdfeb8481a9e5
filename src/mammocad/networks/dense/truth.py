"""What one image teaches one scale, pixel by pixel, whatever its marks."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Sample
from mammocad.core.records import FindingKind
from mammocad.networks.labels import SEEN_BY, is_malignant, is_target, may_hide_cancer
from mammocad.networks.sampling import outline_mm, paint

NO, YES, UNKNOWN = 0, 1, 2
LOOSE_CORE = 0.75
"""A circle or a box encloses its lesion loosely: this much of it is taken as lesion, and the rim as unknown."""
CLUSTER_RIM_MM = 2.0


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """Labels are pairs: (a lesion of the scale's kind, malignant)."""

    background: tuple[int, int]
    marks: tuple[tuple[Floats, tuple[int, int]], ...]
    """Outlines in mm, in the order of painting."""
    unexplained: bool
    """The breast is positive, no mark says where, and this scale may be the one to see it."""

    def painted(self, patch_map: Floats, size: int, stride: int) -> NDArray[np.uint8]:
        canvases = np.empty((2, size // stride, size // stride), np.uint8)
        canvases[0], canvases[1] = self.background
        for outline, labels in self.marks:
            for canvas, label in zip(canvases, labels, strict=True):
                paint(canvas, outline, patch_map, stride, label)
        return canvases


def mark_cluster(canvases: NDArray[np.uint8], hull: Floats, cell_mm: float) -> None:
    """A synthetic cluster is a malignant lesion with a rim of doubt. `hull` is in the canvases' pixels."""
    points = [hull.astype(np.int32)]
    for canvas in canvases:
        cv2.polylines(canvas, points, True, (UNKNOWN,), round(2 * CLUSTER_RIM_MM / cell_mm))
        cv2.fillPoly(canvas, points, (YES,))


def truth_for(sample: Sample, kind: FindingKind) -> Truth:
    case = sample.case
    rims, cores = [], []
    for lesion in case.lesions:
        if lesion.kind in SEEN_BY[kind]:
            outline = outline_mm(lesion, sample)
            labels = (YES if lesion.kind == kind else UNKNOWN, int(is_malignant(lesion, case)))
            if not is_target(lesion):
                rims.append((outline.mean(0) + 3 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]), (UNKNOWN, UNKNOWN)))
                continue
            if lesion.shape != "outline":
                rims.append((outline, (UNKNOWN, UNKNOWN)))
                outline = outline.mean(0) + LOOSE_CORE * (outline - outline.mean(0))
            cores.append((outline, labels))
    may_hide = may_hide_cancer(case, kind)
    unexplained = case.malignant and not any(is_malignant(lesion, case) for lesion in case.lesions)
    # The cause may also be of a kind that this scale sees and the data set does not mark, such as a distortion.
    doubtful = may_hide or (unexplained and not all(map(case.is_marked, SEEN_BY[kind])))
    background = (NO if case.is_marked(kind) else UNKNOWN, UNKNOWN if doubtful else NO)
    return Truth(background, (*rims, *cores), may_hide and unexplained)
