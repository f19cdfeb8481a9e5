"""Resampling, and outlines to masks and back."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Frame, Mammogram
from mammocad.core.records import Polygon

SUBPIXEL_BITS = 4


def scaled_frame(frame: Frame, factor_x: float, factor_y: float) -> Frame:
    """The frame of the same picture when one new pixel spans `factor` old ones."""
    origin_x, origin_y = frame.to_file(((factor_x - 1) / 2, (factor_y - 1) / 2)).tolist()
    step_x, step_y = frame.step_x * factor_x, frame.step_y * factor_y
    return replace(frame, origin_x=origin_x, origin_y=origin_y, step_x=step_x, step_y=step_y)


def resample(mammogram: Mammogram, pixel_mm: float) -> Mammogram:
    """The same breast at another spacing: averaged when shrinking, interpolated when enlarging."""
    scale = mammogram.pixel_mm / pixel_mm
    if abs(scale - 1) < 1e-6:
        return mammogram
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    pixels = cv2.resize(mammogram.pixels, None, fx=scale, fy=scale, interpolation=method).astype(np.uint16, copy=False)
    frame = scaled_frame(mammogram.frame, 1 / scale, 1 / scale)
    return replace(mammogram, pixels=pixels, pixel_mm=pixel_mm, frame=frame)


def rasterise(outline: Polygon, frame: Frame, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The mask, on an array of this frame and shape, of an outline given in file pixels."""
    mask = np.zeros(shape, np.uint8)
    points = np.rint(frame.from_file(outline) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(mask, [points], (1,), shift=SUBPIXEL_BITS)
    return mask.view(np.bool_)


def trace(mask: NDArray[np.bool_], frame: Frame, offset: tuple[int, int] = (0, 0)) -> Polygon:
    """The outline, in file pixels, of a mask's largest part. `offset` is the (x, y) at which a cropped mask starts.

    It runs along the pixels' edges, so a region on a coarse grid keeps its area.
    """
    fine = 4
    enlarged = cv2.resize(mask.astype(np.uint8), None, fx=fine, fy=fine, interpolation=cv2.INTER_NEAREST)
    contours, _ = cv2.findContours(enlarged, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    contour = max(contours, key=cv2.contourArea)
    smooth = cv2.approxPolyDP(contour, min(0.75 * fine, 0.02 * cv2.arcLength(contour, True)), True)
    points = frame.to_file((smooth[:, 0] + 0.5) / fine - 0.5 + offset)
    inside = np.clip(points, 0, (frame.file_columns - 1, frame.file_rows - 1)).round(1)
    return tuple((x, y) for x, y in inside.tolist())
