"""A PNG of what the models see."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.storage import atomic
from mammocad.imaging.read import read_mammogram

OUTLINE_BGR = (80, 220, 80)


def breast_outlines(mammogram: Mammogram) -> list[NDArray[Any]]:
    """The edge of the breast mask in the prepared picture's pixels: each of shape (n, 2), as x and y."""
    outlines, _ = cv2.findContours(mammogram.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [outline[:, 0] for outline in outlines]


def write_preview(source: Path, out: Path, settings: PrepareSettings, pixel_mm: float | None = None) -> Mammogram:
    """Write the prepared pixels with the breast's outline, and return what was read."""
    mammogram = read_mammogram(source, settings, pixel_mm=pixel_mm)
    if out.exists() and out.samefile(source):
        raise UserError(f"{out}: is the image itself; choose another name for the preview")
    picture: NDArray[Any] = cv2.cvtColor((mammogram.pixels >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    cv2.drawContours(picture, breast_outlines(mammogram), -1, OUTLINE_BGR, max(1, len(picture) // 600))
    try:
        with atomic(out) as partial:
            partial.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
    except OSError as error:
        raise UserError(f"{out}: cannot be written ({error.strerror})") from None
    return mammogram
