"""The picture that models see, and a prepared image on disk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mammocad.core.records import Box, Case, Side


@dataclass(frozen=True, slots=True)
class Frame:
    """Maps an array's pixel centres to the file's: file = origin + step × array. A mirrored file has step_x < 0."""

    origin_x: float
    origin_y: float
    step_x: float
    step_y: float
    file_columns: int
    file_rows: int

    def to_file(self, points: ArrayLike) -> NDArray[np.float64]:
        """From the array's pixels to the file's. Points are (x, y), in an array of shape (2,) or (n, 2)."""
        return np.asarray(points, np.float64) * (self.step_x, self.step_y) + (self.origin_x, self.origin_y)

    def from_file(self, points: ArrayLike) -> NDArray[np.float64]:
        """From the file's pixels to the array's: the inverse of `to_file`."""
        return (np.asarray(points, np.float64) - (self.origin_x, self.origin_y)) / (self.step_x, self.step_y)


@dataclass(frozen=True, slots=True)
class Acquisition:
    """What is known of the file as given."""

    pixel_mm: float
    pixel_mm_source: str
    laterality: Side | None = None
    view: str | None = None
    """CC, MLO and so on, followed by any modifiers."""
    implant: bool | None = None
    """None if the header does not say."""
    synthetic_2d: bool | None = None
    """Whether the image was computed from tomosynthesis; None without a DICOM header."""


@dataclass(frozen=True, slots=True, eq=False)
class Mammogram:
    """A breast cropped to its box, chest wall on the left, dense tissue bright, square pixels of `pixel_mm`.

    `pixels` is 0 outside the breast and 1 to 65535 inside, so it carries its own mask.
    """

    pixels: NDArray[np.uint16]
    pixel_mm: float
    frame: Frame
    acquisition: Acquisition

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self.pixels > 0

    @property
    def box(self) -> Box:
        """In the file's pixels: x of the chest wall, top, x beyond the nipple, bottom."""
        rows, columns = self.pixels.shape
        (wall, top), (front, bottom) = self.frame.to_file([(0, 0), (columns - 1, rows - 1)]).tolist()
        return wall, top, front, bottom


@dataclass(frozen=True, slots=True)
class Sample:
    """A case whose prepared pixels lie in a .npy file. Cheap to hold and to send to a worker."""

    case: Case
    pixels_path: Path
    pixel_mm: float
    frame: Frame
    acquisition: Acquisition

    @property
    def key(self) -> str:
        """Names the pixels: it changes with the file's content, the preparation's settings and its code."""
        return self.pixels_path.stem

    def load(self) -> Mammogram:
        """The prepared image, with its pixels memory-mapped and read-only."""
        return Mammogram(np.load(self.pixels_path, mmap_mode="r"), self.pixel_mm, self.frame, self.acquisition)
