"""A heat map to outlined findings."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.special import expit

from mammocad.core.arrays import Floats, Mask
from mammocad.core.mammogram import Frame, Mammogram
from mammocad.core.records import Finding, FindingKind
from mammocad.imaging.geometry import trace

MOST_PEAKS = 60


def best_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: -finding.score))


def within_skin(grid: Mammogram) -> Mask:
    """The cells of a coarse image that lie wholly in the breast. Its own mask has those that the skin line crosses."""
    inside = cv2.erode(grid.mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    inside[[0, -1]] = inside[:, -1] = False  # The skin touches the crop on every side but the chest wall.
    return inside


def findings_from(
    heat: Floats, frame: Frame, kind: FindingKind, level: float, limit: int, malignancy: Floats | None = None
) -> list[Finding]:
    """Outline a heat map's peaks, best first.

    A peak whose region meets a better one's is that one's shoulder, and no finding.

    Parameters
    ----------
    heat : (rows, columns)
        From 0 to 1. `frame` maps it to the file.
    level : float
        A region is what lies around its peak above this share of its height.
    limit : int
        The most findings.
    malignancy : (rows, columns), optional
        Logits, which each region averages.
    """
    rows, columns = np.nonzero((heat >= cv2.dilate(heat, np.ones((3, 3), np.uint8))) & (heat > 0))
    taken = np.zeros(heat.shape, np.bool_)
    findings: list[Finding] = []
    for peak in np.argsort(-heat[rows, columns], kind="stable")[:MOST_PEAKS]:
        x, y = int(columns[peak]), int(rows[peak])
        if taken[y, x]:
            continue
        above = (heat >= level * heat[y, x]).astype(np.uint8)
        left, top, width, height = cv2.floodFill(above, None, (x, y), (2,))[3]
        box = np.s_[top : top + height, left : left + width]
        region = above[box] == 2
        if not taken[box][region].any():
            malignant = None if malignancy is None else float(expit(malignancy[box][region].mean()))
            outline = trace(region, frame, (left, top))
            findings.append(Finding(kind, float(heat[y, x]), outline, malignancy=malignant))
        taken[box] |= region
        if len(findings) == limit:
            break
    return findings
