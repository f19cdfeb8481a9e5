"""Findings drawn on the picture as it was given."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.reporting.drawing import MARKED, UNMARKED, Colour, draw_outline

FONT = cv2.FONT_HERSHEY_SIMPLEX
WHITE: Colour = (255, 255, 255)
SCREEN_PIXELS = 1000
"""Lines and letters are sized for a picture shrunk to this height."""


def overlay(grey: NDArray[np.uint8], result: Mapping[str, Any], note: str = "", shrink: int = 1) -> NDArray[np.uint8]:
    """The picture in colour, with its findings and a caption.

    Parameters
    ----------
    grey : (rows, columns) array
        The whole file, made smaller by the factor `shrink`.
    result : dict
        An object of `score --json`.
    note : str
        Printed under the score.
    """
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR).astype(np.uint8, copy=False)
    zoom = max(grey.shape) / SCREEN_PIXELS
    for finding in reversed(result["findings"]):
        colour, width = (MARKED, 3) if finding["marked"] else (UNMARKED, 1)
        outline = (np.array(finding["outline"]) + 0.5) / shrink - 0.5
        draw_outline(picture, outline, colour, max(width, round(width * zoom)))
        x0, y0 = outline.min(axis=0)
        _draw_text(picture, f"{finding['kind']} {finding['score']:.2f}", (x0, y0 - 6 * zoom), colour, zoom)
    caption = [
        (f"score {result['score']:.2f}", WHITE),
        (note, WHITE),
        ("thick: marked", MARKED),
        ("thin: below the operating point" * any(not each["marked"] for each in result["findings"]), UNMARKED),
        ("Research software, not a medical device", WHITE),
    ]
    for line, (text, colour) in enumerate(reversed([entry for entry in caption if entry[0]])):
        _draw_text(picture, text, (10 * zoom, len(picture) - (12 + 22 * line) * zoom), colour, zoom)
    return picture


def _draw_text(picture: NDArray[np.uint8], text: str, at: tuple[float, float], colour: Colour, zoom: float) -> None:
    """On black, to be legible over dense tissue, and moved inside the picture if need be."""
    scale, thickness = max(0.3, 0.5 * zoom), max(1, round(zoom))
    (width, height), depth = cv2.getTextSize(text, FONT, scale, thickness)
    x, y = max(0, min(round(at[0]), picture.shape[1] - width)), max(height, round(at[1]) - depth)
    cv2.rectangle(picture, (x, y - height), (x + width, y + depth), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), FONT, scale, colour, thickness, cv2.LINE_AA)
