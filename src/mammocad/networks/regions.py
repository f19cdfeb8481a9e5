"""A heat map to outlined findings."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Frame
from mammocad.core.records import Finding, FindingKind
from mammocad.imaging.geometry import trace

MOST_FINDINGS = 12
MOST_PEAKS = 60


def findings_from(heat: NDArray[np.float32], frame: Frame, kind: FindingKind, level: float) -> list[Finding]:
    """Each peak's region above `level` times its height, best first. A peak whose region meets a better one's is
    that one's shoulder, and no finding."""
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
            findings.append(Finding(kind, float(heat[y, x]), trace(region, frame, (left, top))))
        taken[box] |= region
        if len(findings) == MOST_FINDINGS:
            break
    return findings
