"""An image's two files beside the review page: a JPEG, and a script with all that is drawn on it.

It is a script because a page that was opened from the file system may load scripts, but may not fetch data.
"""

import io
import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mammocad.core.records import Box, Side
from mammocad.core.storage import atomic
from mammocad.reporting.review.page import PAGE_FILES

HEAT_SIDE = 384
HEAT_LEVELS = 64


@dataclass(frozen=True, slots=True, eq=False)
class ViewPicture:
    """An image as the page shows it. Coordinates are pixels of the file as given."""

    screen: NDArray[np.uint8]
    """The whole file, made smaller by the factor `shrink`."""
    shrink: int
    box: Box
    """As `Mammogram.box`."""
    pixel_mm: float
    findings: Sequence[Mapping[str, Any]]
    """As in `score --json`."""
    lesions: Sequence[Mapping[str, Any]] = ()
    """The truth: each has a `label` and an `outline`."""
    heat: NDArray[np.float32] | None = None
    """From 0 to 1, at any resolution, covering the whole file."""
    upside_down: bool = False


def is_upside_down(orientation: Sequence[str] | None, side: Side | None, view: str | None) -> bool:
    """Whether a file with this PatientOrientation has the armpit at the bottom. Radiologists hang it at the top."""
    downwards = orientation[1][0] if orientation else ""
    return downwards == "H" or (downwards == side and "CC" in (view or ""))


def write_picture(folder: Path, name: str, picture: ViewPicture) -> None:
    """`folder` is that of the page, and `name` a `digest`."""
    drawn = {
        "size": [side * picture.shrink for side in picture.screen.shape[::-1]],
        "box": picture.box,
        "pixel_mm": picture.pixel_mm,
        "upside_down": picture.upside_down,
        "findings": picture.findings,
        "lesions": picture.lesions,
        "heat": None if picture.heat is None else _heat_url(picture.heat),
    }
    contents = {
        "jpg": cv2.imencode(".jpg", picture.screen, (cv2.IMWRITE_JPEG_QUALITY, 88))[1].tobytes(),
        "js": f"document.currentScript.drawn = {json.dumps(drawn, separators=(',', ':'))};\n".encode(),
    }
    for ending, content in contents.items():
        with atomic(folder / PAGE_FILES / f"{name}.{ending}") as partial:
            partial.write_bytes(content)


def _heat_url(heat: NDArray[np.float32]) -> str:
    """A PNG that is clear near 0, and runs through red to yellow at 1."""
    scale = min(1, HEAT_SIDE / max(heat.shape))
    small = cv2.resize(heat, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    levels = np.linspace(0, 1, HEAT_LEVELS)
    colours = cv2.applyColorMap((90 + 150 * levels).astype(np.uint8), cv2.COLORMAP_INFERNO).reshape(-1, 3)[:, ::-1]
    image = Image.fromarray(np.rint(np.clip(small, 0, 1) * (HEAT_LEVELS - 1)).astype(np.uint8))
    image.putpalette(colours.tobytes())
    image.save(
        png := io.BytesIO(), "PNG", transparency=(170 * np.clip((levels - 0.05) / 0.7, 0, 1)).astype(np.uint8).tobytes()
    )
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
