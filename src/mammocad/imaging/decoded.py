"""What a file says of itself, and its decoded pixels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammocad.core.records import Side

Grey = NDArray[Any]
"""A 2-D array of uint8 or uint16."""


@dataclass(frozen=True, slots=True)
class Spacing:
    """Millimetres between columns (x) and between rows (y), and where the figures come from."""

    x: float
    y: float
    source: str

    @property
    def mm(self) -> float:
        """The side of a square pixel of the same area."""
        return self.x if self.x == self.y else (self.x * self.y) ** 0.5


@dataclass(frozen=True, slots=True)
class Header:
    """What a file says of itself before it is decoded. None means that it does not say."""

    rows: int
    columns: int
    laterality: Side | None = None
    view: str | None = None
    """CC, MLO, ML and so on, followed by any modifiers, such as "spot" or "implant displaced"."""
    spacing: Spacing | None = None
    series_uid: str | None = None
    implant: bool | None = None
    synthetic_2d: bool | None = None
    magnification: float = 1
    """Above 1 for a view taken on a magnification stand. `spacing` already allows for it."""
    from_ddsm: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class DecodedImage:
    """The whole file in its own coordinates, dense tissue bright. The grey levels have no fixed range."""

    pixels: Grey
    header: Header


def stretched(values: NDArray[Any], low: float, high: float) -> NDArray[np.uint16]:
    """`low` to `high` spread over all 16 bits."""
    return np.rint(np.clip((values - low) / ((high - low) or 1), 0, 1) * 65535).astype(np.uint16)


def as_grey(pixels: NDArray[Any]) -> Grey:
    """Floats and wide or signed integers, brought into 16 bits."""
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    values = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0)
    return stretched(values, values.min(), values.max())
