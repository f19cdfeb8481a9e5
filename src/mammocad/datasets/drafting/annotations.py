"""Marks as annotation tools export them."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocad.core.records import Box, Polygon, bounding_box
from mammocad.datasets.dataset import Problem
from mammocad.datasets.marks import shapes

MOST_CORNERS = 500
"""A spreadsheet's cell holds 32,767 characters."""


@dataclass(frozen=True, slots=True)
class Annotation:
    """A class, and where it is in the file's pixels. Without a box it is about the whole image."""

    class_name: str
    box: Box | None = None
    polygon: Polygon = ()
    """Empty for a plain box."""

    @classmethod
    def around(cls, class_name: str, points: ArrayLike) -> "Annotation":
        """From the two corners of a box, or the corners of a polygon: x and y in turn, of any shape."""
        corners: NDArray[Any] = np.asarray(points, np.float32).reshape(-1, 2)
        if not np.isfinite(corners).all():
            raise ValueError
        tolerance = 0.5
        while len(corners) > MOST_CORNERS:
            corners, tolerance = cv2.approxPolyDP(corners, tolerance, closed=True).reshape(-1, 2), 2 * tolerance
        polygon = shapes.polygon(corners)
        x0, y0, x1, y1 = bounding_box(polygon)
        is_box = set(polygon) <= set(shapes.box(x0, y0, x1, y1)) and len(set(polygon)) != 3
        if min(x1 - x0, y1 - y0) < 2:  # a click, such as on one calcification
            return cls(class_name, (x0, y0, max(x1, round(x0 + 2, 2)), max(y1, round(y0 + 2, 2))))
        return cls(class_name, (x0, y0, x1, y1), () if is_box else polygon)


@dataclass(slots=True)
class Annotations:
    """What a tool's files say of a folder's images."""

    format: str
    by_image: dict[PurePosixPath, list[Annotation]] = field(default_factory=dict)
    """An image that was looked at and has no mark has an empty list."""
    classes: set[str] = field(default_factory=set)
    faults: dict[PurePosixPath, str] = field(default_factory=dict)
    """Why an image's marks are not known."""
    problems: list[Problem] = field(default_factory=list)
