"""A whole picture to the breast alone: turned, cropped, resampled and scaled.

A first look finds the breast roughly. All else happens on a grid that is fixed to the breast, not to the file, so
mirroring, margins and labels leave the result as it is.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.arrays import Mask
from mammocad.core.mammogram import Frame
from mammocad.imaging.breast.levels import Levels
from mammocad.imaging.breast.mask import checked_breast, chest_wall_is_right, find_breast, without_borders
from mammocad.imaging.breast.regions import distance_to, interior
from mammocad.imaging.breast.thumbnail import thumbnail
from mammocad.imaging.decoded import Grey, Spacing
from mammocad.imaging.geometry import scaled_frame

ROUGH_CELL_MM = 1.1
MASK_CELL_MM = 0.8
BLOCK_CELLS = 4
"""The crop grows in blocks of this many mask cells, so that a slightly different outline seldom moves it."""
ANCHOR_MM = 15

PERCENTILES = (0.5, 99.8)
LEVELS = (0.04 * 65535, 0.85 * 65535)
"""Where those percentiles of the breast go. The room above is for calcifications."""


@dataclass(frozen=True, slots=True, eq=False)
class RoughMask:
    """A rough mask in cells of `cell_x` × `cell_y` pixels, and the part of the picture within the film's borders."""

    breast: Mask
    levels: Levels
    edge: float
    """The grey level at which the grid is fixed to the outline."""
    cell_x: int
    cell_y: int
    rows: slice
    columns: slice
    chest_wall_is_right: bool


def extract_breast(pixels: Grey, spacing: Spacing, pixel_mm: float) -> tuple[NDArray[np.uint16], Frame]:
    """Find the breast, turn its chest wall to the left, and crop and resample it.

    Parameters
    ----------
    pixels : ndarray of uint8 or uint16, shape (rows, columns)
        The whole file, dense tissue bright.
    spacing : Spacing
        Of `pixels`.
    pixel_mm : float
        The side of the result's square pixels.

    Returns
    -------
    breast : ndarray of uint16, shape (height, width)
        0 outside the breast, and 1 to 65535 inside.
    frame : Frame
        The way back to the file's pixels.
    """
    rows, columns = pixels.shape
    frame = Frame(0, 0, 1, 1, columns, rows)
    rough = _rough_mask(pixels, spacing)
    if rough.chest_wall_is_right:
        pixels, frame = pixels[:, ::-1], replace(frame, origin_x=columns - 1, step_x=-1)
        rough = _rough_mask(pixels, spacing)

    factor_x, factor_y = pixel_mm / spacing.x, pixel_mm / spacing.y
    cell = max(1, min(round(MASK_CELL_MM / pixel_mm), int(max(rows / factor_y, columns / factor_x) / 100)))
    block = BLOCK_CELLS * cell
    left, top, width, height = _window(pixels, rough, spacing, block * factor_x, block * factor_y)
    size = block * width, block * height
    span_x, span_y = round(size[0] * factor_x), round(size[1] * factor_y)
    window, levels = _cut(pixels, rough, left, top, span_x, span_y)
    working = cv2.resize(window, size, interpolation=cv2.INTER_AREA)
    breast = _masked_and_scaled(working, levels, cell, max(cell * pixel_mm, MASK_CELL_MM / 2))

    x, y, width, height = cv2.boundingRect((breast > 0).view(np.uint8))
    right, bottom = (block * math.ceil(end / block) for end in (x + width, y + height))
    x, y = x - x % block, y - y % block
    frame = scaled_frame(_moved(frame, left, top), span_x / size[0], span_y / size[1])
    return np.ascontiguousarray(breast[y:bottom, x:right]), _moved(frame, x, y)


def _moved(frame: Frame, x: int, y: int) -> Frame:
    origin_x, origin_y = frame.to_file((x, y)).tolist()
    return replace(frame, origin_x=origin_x, origin_y=origin_y)


def _rough_mask(pixels: Grey, spacing: Spacing) -> RoughMask:
    step_x, step_y = (
        max(1, min(round(ROUGH_CELL_MM / 2 / mm), max(pixels.shape) // 200, min(pixels.shape) // 8))
        for mm in (spacing.x, spacing.y)
    )
    cell_mm = max(2 * step_x * spacing.x, ROUGH_CELL_MM / 2)
    small = thumbnail(pixels, step_x, step_y)
    rows, columns = without_borders(small, cell_mm)
    breast = np.zeros(small.shape, np.bool_)
    breast[rows, columns], levels = checked_breast(small[rows, columns], cell_mm)
    rows, columns = _in_pixels(rows, 2 * step_y), _in_pixels(columns, 2 * step_x)
    # Just below the darkest tissue, so that where the skin line is sharp the background's grey has no say.
    dark, median = np.percentile(small[interior(breast)], (10, 50)).tolist()
    edge = max(levels.at(0.25), dark - 0.6 * (median - dark))
    is_right = chest_wall_is_right(small, breast, levels, cell_mm)
    return RoughMask(breast, levels, edge, 2 * step_x, 2 * step_y, rows, columns, is_right)


def _in_pixels(cells: slice, cell: int) -> slice:
    return slice(cells.start * cell, cells.stop and cells.stop * cell)


def _window(
    pixels: Grey, rough: RoughMask, spacing: Spacing, block_x: float, block_y: float
) -> tuple[int, int, int, int]:
    """Left and top in pixels, width and height in blocks, of a window that starts at the chest wall."""
    near = distance_to(rough.breast) <= 2
    cells = rough.cell_y, rough.cell_x
    anchor_y = _first_line(pixels, near, cells, rough.edge, ANCHOR_MM / spacing.x)
    left = _first_line(pixels.T, near.T, cells[::-1], rough.edge, ANCHOR_MM / spacing.y)
    x, y, width, height = cv2.boundingRect(near.view(np.uint8))
    left = max(rough.columns.start, left if left < (x + 6) * rough.cell_x else x * rough.cell_x)
    top = anchor_y - round(block_y * math.ceil((anchor_y - y * rough.cell_y) / block_y))
    right, bottom = (x + width + 1) * rough.cell_x, (y + height + 1) * rough.cell_y
    return left, top, max(1, math.ceil((right - left) / block_x)), math.ceil((bottom - top) / block_y)


def _first_line(pixels: Grey, near: Mask, cell: tuple[int, int], level: float, length: float) -> int:
    """The first row in which `length` pixels of the breast exceed `level`: exact, however the cells fall."""
    counts = near.sum(1) * cell[1]
    length = min(length, counts.max() / 4)
    first = int(np.argmax(counts >= length))
    for index in range(first, len(near)):
        columns = np.flatnonzero(near[index].repeat(cell[1])[: pixels.shape[1]])
        band = pixels[index * cell[0] : (index + 1) * cell[0]][:, columns]
        if (enough := (band > level).sum(1) >= length).any():
            return index * cell[0] + int(enough.argmax())
    return first * cell[0]


def _cut(pixels: Grey, rough: RoughMask, left: int, top: int, width: int, height: int) -> tuple[Grey, Levels]:
    """The window in 16 bits above the background; beyond the film it is black."""
    first = max(top, rough.rows.start)
    part = pixels[: rough.rows.stop, : rough.columns.stop][first : top + height, left : left + width]
    window = np.zeros((height, width), np.uint16)
    target = window[first - top :][: part.shape[0], : part.shape[1]]
    # OpenCV mirrors many times faster than NumPy copies a mirrored view.
    target[:] = cv2.flip(part[:, ::-1], 1) if part.strides[1] < 0 else part
    background, gain = math.floor(rough.levels.air), 256 if pixels.dtype == np.uint8 else 1
    if background:
        cv2.subtract(window, np.full((4, 1), float(background)), window)
    if gain > 1:
        window *= np.uint16(gain)
    return window, rough.levels.rescaled(background, gain)


def _masked_and_scaled(working: NDArray[Any], levels: Levels, cell: int, cell_mm: float) -> NDArray[np.uint16]:
    small: NDArray[Any] = cv2.resize(working, None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA)
    small = small.astype(np.float32)
    # The rough mask's cells fall anywhere, so the breast's grey is measured again on these.
    rough = find_breast(small, replace(levels, highest=levels.lowest), cell_mm)
    levels = replace(levels, tissue=float(np.median(small[rough])))
    breast = find_breast(small, levels, cell_mm)
    inner = interior(breast)
    low, median, high = np.percentile(small[inner], (PERCENTILES[0], 50, PERCENTILES[1])).tolist()
    high = max(high, low + 0.01 * median, low + 1)  # A breast of one grey has no range of its own.

    # Between the inner mask and its surroundings the pixels decide. A sharp skin line is cut half way up its step,
    # clear of compression's ringing.
    skin = max(levels.skin, (levels.air + low) / 2)
    outer = cv2.dilate(breast.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    least = np.where(inner, 0, np.where(outer, min(skin + 1, 65535), 65535)).astype(np.uint16)
    mask: NDArray[Any] = cv2.compare(working, least.repeat(cell, 1).repeat(cell, 0), cv2.CMP_GE)
    mask &= (outer.view(np.uint8) * np.uint8(255)).repeat(cell, 1).repeat(cell, 0)
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    mask = cv2.drawContours(np.zeros_like(mask), [outline], 0, (1,), cv2.FILLED)

    gain = (LEVELS[1] - LEVELS[0]) / (high - low)
    scaled: NDArray[Any] = cv2.addWeighted(working, gain, working, 0, LEVELS[0] - gain * low)
    np.maximum(scaled, 1, out=scaled)
    scaled *= mask
    return scaled
