"""The paper's resize range, and the fewest tiles that cover a breast."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Frame, Mammogram
from mammocad.imaging.geometry import resample
from mammocad.networks.curriculum.network import STRIDE
from mammocad.networks.curriculum.schedule import Scale
from mammocad.networks.cutting import Picture, patch_maps
from mammocad.networks.pictures import picture_for

GLANCE = 8


@dataclass(frozen=True, slots=True)
class Sheet:
    """The whole file, of which a mammogram is a crop."""

    frame: Frame
    crop_mm: float

    @property
    def size_mm(self) -> tuple[float, float]:
        frame = self.frame
        return frame.file_rows * self.crop_mm / abs(frame.step_y), frame.file_columns * self.crop_mm / abs(frame.step_x)

    def factors(self, scale: Scale) -> tuple[float, float]:
        return scale.factors(self.size_mm)


def picture_at(mammogram: Mammogram, scale: Scale) -> Picture:
    """Shrunk to the middle of the resize range first, so that patches cut from it do not alias."""
    middle_mm = 2 / sum(Sheet(mammogram.frame, mammogram.pixel_mm).factors(scale))
    if scale.evened:
        return picture_for(mammogram, scale.kind, max(middle_mm, mammogram.pixel_mm))
    shrunk = resample(mammogram, middle_mm) if middle_mm > 1.25 * mammogram.pixel_mm else mammogram
    return Picture(shrunk.pixels[:, :, None], shrunk.pixel_mm)


def tile_starts(length: int, size: int) -> NDArray[np.int64]:
    """The fewest tiles that cover `length` from inside, spread evenly."""
    return np.linspace(0, max(0, length - size), math.ceil(length / size)).round().astype(np.int64)


def cell_lengths(starts: NDArray[np.int64], size: int, cells: int) -> Floats:
    """Tiles × cells: the pixels under each cell, one that lies in n tiles counting 1/n."""
    pixels = starts[:, None] + np.arange(size)
    share = 1 / np.bincount(pixels.ravel())[pixels]
    return np.add.reduceat(share, np.arange(cells) * STRIDE, axis=1)


@dataclass(frozen=True, slots=True, eq=False)
class Tiling:
    """Tiles that hold breast, and then one blank tile that stands for all the rest of the file."""

    maps: Floats
    weights: Floats
    """Tiles × cells × cells, summing to 1, such that each pixel of the file weighs the same."""


def tile(picture: Picture, sheet: Sheet, factor: float, size: int, mirrored: bool) -> Tiling:
    rows, columns = (max(1, round(length * picture.pixel_mm * factor)) for length in picture.pixels.shape[:2])
    tops, lefts = tile_starts(rows, size), tile_starts(columns, size)
    cells = math.ceil(size / 3) // (STRIDE // 3)
    down = cell_lengths(tops, size, cells)
    # A mirrored picture is tiled from its other edge.
    across = cell_lengths(lefts, size, cells)
    if mirrored:
        lefts = columns - size - lefts
    breast = picture.pixels[::GLANCE, ::GLANCE, 0] > 0
    per_glance = GLANCE * picture.pixel_mm * factor

    def span(start: int) -> slice:
        return slice(max(0, int(start / per_glance)), math.ceil((start + size) / per_glance))

    kept = [(i, j) for i, top in enumerate(tops) for j, left in enumerate(lefts) if breast[span(top), span(left)].any()]
    corners = np.array([*((lefts[j], tops[i]) for i, j in kept), (-2 * size, -2 * size)])
    areas = np.array([np.outer(down[i], across[j]) for i, j in kept]).reshape(-1, cells, cells)
    blank = max(0.0, math.prod(sheet.size_mm) * factor**2 - areas.sum())
    weights = np.concatenate([areas, np.full((1, cells, cells), blank / cells**2)])
    return Tiling(patch_maps((corners + size / 2) / factor, 1 / factor, size, 0.0, mirrored), weights / weights.sum())
