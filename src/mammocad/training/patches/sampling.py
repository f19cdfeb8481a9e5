"""Positions drawn from the patch table in set proportions, and lesions drawn onto patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Sample
from mammocad.core.records import FindingKind, Lesion
from mammocad.imaging.geometry import SUBPIXEL_BITS


@dataclass(frozen=True, slots=True, eq=False)
class Positions:
    """(N,) image indices, and (N, 2) centres in mm."""

    images: NDArray[np.int64]
    centres: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Positions":
        return cls(rows["image"].to_numpy(np.int64), rows[["x", "y"]].to_numpy(np.float64))

    def __len__(self) -> int:
        return len(self.images)


def draw_positions(
    groups: Sequence[Positions], shares: Sequence[float], count: int, generator: np.random.Generator
) -> tuple[Positions, NDArray[np.int64]]:
    """`count` positions and the group of each, as near to the shares as whole numbers allow.

    An empty group's share goes to the others.
    """
    edges = np.cumsum([share if len(group) else 0 for group, share in zip(groups, shares, strict=True)])
    chosen = np.searchsorted(edges / edges[-1], (np.arange(count) + generator.random()) / count, side="right")
    sizes = np.bincount(chosen, minlength=len(groups))
    picks = [
        (group, generator.integers(len(group), size=size)) for group, size in zip(groups, sizes, strict=True) if size
    ]
    images = np.concatenate([group.images[rows] for group, rows in picks])
    return Positions(images, np.concatenate([group.centres[rows] for group, rows in picks])), chosen


def unmarked_note(kind: FindingKind, synthetic: bool) -> str:
    """The note for a scale that had no marks to learn from."""
    sources = "image labels" + " and synthetic clusters" * synthetic
    return f"No {kind} is marked, so that scale was trained from {sources}."


def outline_mm(lesion: Lesion, sample: Sample) -> Floats:
    """A lesion's outline as (K, 2) in mm from the prepared image's top left corner."""
    return (sample.frame.from_file(lesion.outline) + 0.5) * sample.pixel_mm


def fill_outline(canvas: NDArray[np.uint8], outline: Floats, affine: Floats, stride: float, value: int) -> None:
    """Fill an outline given in mm on a canvas that has one pixel for `stride` of the patch's."""
    (a, b, x), (c, d, y) = affine.tolist()
    in_patch = (outline - (x, y)) @ np.array([[d, -c], [-b, a]]) / (a * d - b * c)
    points = np.rint(((in_patch + 0.5) / stride - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [points], (value,), shift=SUBPIXEL_BITS)
