"""A detector's training targets for one image, pixel by pixel, whatever its marks."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Sample
from mammocad.core.records import FindingKind
from mammocad.models.dense.settings import TargetSettings
from mammocad.training.patches.labels import SEEN_BY, is_malignant, is_target, may_hide_cancer
from mammocad.training.patches.sampling import fill_outline, outline_mm

NO, YES, UNKNOWN = 0, 1, 2


@dataclass(frozen=True, slots=True, eq=False)
class Targets:
    """Labels are pairs: (a lesion of the scale's kind, malignant)."""

    background: tuple[int, int]
    marks: tuple[tuple[Floats, tuple[int, int]], ...]
    """Outlines in mm, in the order of painting."""
    unexplained: bool
    """The breast is positive, no mark says where, and this scale may be the one to see it."""

    def rasterised(self, affine: Floats, size: int, stride: int) -> NDArray[np.uint8]:
        """The (2, size / stride, size / stride) labels of the patch under a (2, 3) affine."""
        canvases = np.empty((2, size // stride, size // stride), np.uint8)
        canvases[0], canvases[1] = self.background
        for outline, labels in self.marks:
            for canvas, label in zip(canvases, labels, strict=True):
                fill_outline(canvas, outline, affine, stride, label)
        return canvases


def mark_cluster(canvases: NDArray[np.uint8], hull: Floats, rim: float) -> None:
    """A synthetic cluster is a malignant lesion with a rim of doubt. `hull` and `rim` are in the canvases' pixels."""
    points = [hull.astype(np.int32)]
    for canvas in canvases:
        cv2.polylines(canvas, points, True, (UNKNOWN,), round(2 * rim) or 1)
        cv2.fillPoly(canvas, points, (YES,))


def targets_for(sample: Sample, kind: FindingKind, settings: TargetSettings) -> Targets:
    """What a sample's marks and label say to the detector of this kind. Circles and boxes enclose lesions loosely."""
    case = sample.case
    rims, cores = [], []
    for lesion in case.lesions:
        if lesion.kind in SEEN_BY[kind]:
            outline = outline_mm(lesion, sample)
            labels = (YES if lesion.kind == kind else UNKNOWN, int(is_malignant(lesion, case)))
            if not is_target(lesion):
                square = settings.point_mm * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
                rims.append((outline.mean(0) + square, (UNKNOWN, UNKNOWN)))
                continue
            if lesion.shape != "outline":
                rims.append((outline, (UNKNOWN, UNKNOWN)))
                outline = _ellipse_in(outline) if lesion.shape == "box" else outline
                outline = outline.mean(0) + settings.loose_core * (outline - outline.mean(0))
            cores.append((outline, labels))
    may_hide = may_hide_cancer(case, kind)
    unexplained = case.malignant and not any(is_malignant(lesion, case) for lesion in case.lesions)
    # The cause may also be of a kind that this scale sees and the data set does not mark, such as a distortion.
    doubtful = may_hide or (unexplained and not all(map(case.is_marked, SEEN_BY[kind])))
    background = (NO if case.is_marked(kind) else UNKNOWN, UNKNOWN if doubtful else NO)
    return Targets(background, (*rims, *cores), may_hide and unexplained)


def _ellipse_in(box: Floats) -> Floats:
    """A box's corners are seldom lesion."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return (box.min(0) + box.max(0) + np.ptp(box, 0) * np.stack([np.cos(angles), np.sin(angles)], 1)) / 2
