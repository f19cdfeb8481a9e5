"""Circles, boxes and chains of pixels as polygons."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mammocad.core.records import Polygon

CIRCLE_CORNERS = 48
SPECK_MM = 3.0
"""A calcification mark narrower than this is a single speck, not a cluster."""


def polygon(points: ArrayLike) -> Polygon:
    """Points of shape (n, 2) or (2 n,), as x and y to a hundredth of a pixel."""
    return tuple((x, y) for x, y in np.asarray(points, np.float64).reshape(-1, 2).round(2).tolist())


def circle(x: float, y: float, radius: float) -> Polygon:
    """A circle around (x, y), as a regular polygon."""
    angles = np.linspace(0, 2 * np.pi, CIRCLE_CORNERS, endpoint=False)
    return polygon(np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)]))


def box(x0: float, y0: float, x1: float, y1: float) -> Polygon:
    """The four corners, clockwise from the top left."""
    return (x0, y0), (x1, y0), (x1, y1), (x0, y1)


def simplified(chain: ArrayLike) -> Polygon:
    """A closed chain of neighbouring pixels with fewer corners, none of it moved by more than half a pixel."""
    return polygon(cv2.approxPolyDP(np.asarray(chain, np.float32), 0.5, closed=True))


def rescaled(outline: Polygon, factor_x: float, factor_y: float) -> Polygon:
    """The outline on a copy of its picture that is `factor` times as large."""
    return polygon((np.asarray(outline) + 0.5) * (factor_x, factor_y) - 0.5)
