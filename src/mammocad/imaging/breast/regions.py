"""Operations on masks of a few hundred cells a side."""

import cv2
import numpy as np

from mammocad.core.arrays import Mask
from mammocad.imaging.breast.thumbnail import Small


def distance_to(mask: Mask) -> Small:
    """Each cell's Euclidean distance to the mask, in cells."""
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5), np.float32)


def depth_in(mask: Mask) -> Small:
    """Beyond the array counts as outside, so that a black margin changes nothing."""
    return distance_to(~np.pad(mask, 1))[1:-1, 1:-1]


def interior(mask: Mask) -> Mask:
    """The cells that the outline does not touch."""
    depth = depth_in(mask)
    return depth > min(2, depth.max() / 2)


def largest_part(mask: Mask) -> Mask:
    """The mask's largest 4-connected part."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return mask if count < 3 else labels == 1 + np.bincount(labels[mask])[1:].argmax()


def filled(mask: Mask) -> Mask:
    """The mask without its holes."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, (1,), cv2.FILLED).view(np.bool_)


def thick_parts(mask: Mask, radius: float) -> Mask:
    """All that a disc of this radius can sweep without leaving the mask."""
    return distance_to(depth_in(mask) > radius) <= radius


def largest_thick_part(mask: Mask, radius: float) -> Mask:
    """The largest area that such a disc can sweep in one piece; empty if the disc does not fit."""
    return distance_to(largest_part(depth_in(mask) > radius)) <= radius


def box_share(mask: Mask) -> float:
    """How much of its bounding box the mask's convex hull covers: 1 for a rectangle, 0.79 for half an ellipse."""
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    return _hull_area(mask) / max((width - 1) * (height - 1), 1)


def convexity(mask: Mask) -> float:
    """How much of its convex hull the mask covers."""
    return np.count_nonzero(mask) / (_hull_area(mask) + 1)


def _hull_area(mask: Mask) -> float:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.contourArea(cv2.convexHull(np.concatenate(contours)))
