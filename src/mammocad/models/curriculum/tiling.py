"""Each scale's resize range, and the fewest tiles that cover a breast."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Mammogram, Sample
from mammocad.core.records import FindingKind
from mammocad.imaging.geometry import resample
from mammocad.models.curriculum.network import STRIDE
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.training.inputs import normalised_input
from mammocad.training.patches.extraction import InputImage, patch_affines

MASK_STEP = 8
"""Whether a tile holds breast is read from every so many pixels."""


def file_size_mm(image: Mammogram | Sample) -> tuple[float, float]:
    """The height and width of the whole file, of which a mammogram is a crop."""
    frame, pixel_mm = image.frame, image.pixel_mm
    return frame.file_rows * pixel_mm / abs(frame.step_y), frame.file_columns * pixel_mm / abs(frame.step_x)


def resize_range(settings: CurriculumSettings, kind: FindingKind, file_mm: tuple[float, float]) -> tuple[float, float]:
    """A scale's least and greatest resize factor, in network pixels per mm, for a file of this height and width.

    Under the paper's sizing by file, one factor meets the target's rows and the other its columns.
    """
    scale = settings.of(kind)
    if settings.sizing == "millimetres":
        return 1 / scale.max_pixel_mm, 1 / scale.min_pixel_mm
    low, high = sorted((scale.target_rows / file_mm[0], scale.target_columns / file_mm[1]))
    return low, high


def pooled_area(settings: CurriculumSettings, image: Mammogram | Sample) -> tuple[float, float] | None:
    """The `file_mm` for `tile`: black margins count in a mean only under the paper's sizing."""
    return file_size_mm(image) if settings.sizing == "file" else None


def pixel_count(settings: CurriculumSettings, kind: FindingKind) -> float:
    """The pixels of a typical file at one scale."""
    return math.prod(resize_range(settings, kind, settings.typical_file_mm)) * math.prod(settings.typical_file_mm)


def scale_input(mammogram: Mammogram, settings: CurriculumSettings, kind: FindingKind) -> InputImage:
    """A scale's input image, shrunk to the middle of the resize range so that patches cut from it do not alias."""
    middle_mm = 2 / sum(resize_range(settings, kind, file_size_mm(mammogram)))
    if settings.normalise:
        return normalised_input(mammogram, kind, max(middle_mm, mammogram.pixel_mm), settings.inputs)
    shrunk = resample(mammogram, middle_mm) if middle_mm > 1.25 * mammogram.pixel_mm else mammogram
    return InputImage(shrunk.pixels[:, :, None], shrunk.pixel_mm)


def cell_count(size: int) -> int:
    """The side of the last feature map of a patch or tile of `size` pixels."""
    return math.ceil(size / 3) // (STRIDE // 3)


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

    affines: Floats
    """Tiles × 2 × 3, as from `patch_affines`."""
    weights: Floats
    """Tiles × cells × cells, summing to 1, such that each pixel of the file weighs the same."""


def tile(image: InputImage, factor: float, size: int, mirrored: bool, file_mm: tuple[float, float] | None) -> Tiling:
    """Cover a breast with the fewest tiles.

    Parameters
    ----------
    factor : float
        Tile pixels per mm.
    size : int
        A tile's side in pixels.
    file_mm : (height, width) or None
        The file whose black remainder the blank tile stands for. With None that tile weighs nothing.
    """
    rows, columns = (max(1, round(length * image.pixel_mm * factor)) for length in image.pixels.shape[:2])
    tops, lefts = tile_starts(rows, size), tile_starts(columns, size)
    cells = cell_count(size)
    down = cell_lengths(tops, size, cells)
    # A mirrored image is tiled from its other edge.
    across = cell_lengths(lefts, size, cells)
    if mirrored:
        lefts = columns - size - lefts
    breast = image.pixels[::MASK_STEP, ::MASK_STEP, 0] > 0
    per_step = MASK_STEP * image.pixel_mm * factor

    def span(start: int) -> slice:
        return slice(max(0, int(start / per_step)), math.ceil((start + size) / per_step))

    kept = [(i, j) for i, top in enumerate(tops) for j, left in enumerate(lefts) if breast[span(top), span(left)].any()]
    corners = np.array([*((lefts[j], tops[i]) for i, j in kept), (-2 * size, -2 * size)])
    areas = np.array([np.outer(down[i], across[j]) for i, j in kept]).reshape(-1, cells, cells)
    blank = max(0.0, math.prod(file_mm) * factor**2 - areas.sum()) if file_mm else 0.0
    weights = np.concatenate([areas, np.full((1, cells, cells), blank / cells**2)])
    return Tiling(
        patch_affines((corners + size / 2) / factor, 1 / factor, size, 0.0, mirrored), weights / weights.sum()
    )
