"""Morphological sifting: keep what is wider than a short line and narrower than a long one, in every direction.

    sifted = mean over θ of open(f − open(f, line(long, θ)), line(short, θ))

The image is sheared so that the lines of one direction become columns, which OpenCV opens as a separable filter.
"""

import math

import cv2
import numpy as np

from mammocad.core.arrays import Floats, Integers

WHITE = 65535


def sift(image: Floats, short: float, long: float, angles: int) -> tuple[Floats, Floats]:
    """Sift an image with pairs of lines.

    Parameters
    ----------
    image : (rows, columns)
        From 0 to 1.
    short, long : float
        The lines' lengths in pixels.
    angles : int
        Directions, spread over half a turn.

    Returns
    -------
    mean, least : (rows, columns)
        The response over the directions. A round mass answers in every one and a vessel in few, which `least` shows.
    """
    levels = np.rint(image * WHITE).astype(np.uint16)
    totals, leasts = [], []
    for transposed, source in enumerate((levels, np.ascontiguousarray(levels.T))):
        total, least = np.zeros(source.shape, np.uint32), np.full(source.shape, WHITE, np.uint16)
        for turn in range(angles):
            across, down = math.cos(math.pi * turn / angles), math.sin(math.pi * turn / angles)
            if (abs(across) > abs(down)) != transposed:
                continue
            if transposed:
                across, down = down, across
            shifts = np.rint(np.arange(len(source)) * -across / down).astype(np.int64)
            short_reach, long_reach = (round((length - 1) / 2 * abs(down)) for length in (short, long))
            response = _sift_direction(source, shifts - shifts.min(), short_reach, long_reach)
            total += response
            np.minimum(least, response, out=least)
        totals.append(total)
        leasts.append(least)
    mean = (totals[0] + totals[1].T).astype(np.float32) / np.float32(WHITE * angles)
    return mean, np.minimum(leasts[0], leasts[1].T).astype(np.float32) / np.float32(WHITE)


def _sift_direction(image: Integers, shifts: Integers, short_reach: int, long_reach: int) -> Integers:
    """The response along the columns of the image with each row moved right by its shift."""
    rows, columns = image.shape
    shape = (rows, columns + int(shifts.max()))
    starts = np.arange(rows) * shape[1] + shifts
    # Zero outside the image and WHITE inside it, so that no border stops a line.
    sheared, inside = np.zeros(shape, np.uint16), np.zeros(shape, np.uint16)
    _runs(sheared, columns)[starts] = image
    _runs(inside, columns)[starts] = WHITE
    outside = ~inside

    def opened(values: Integers, reach: int) -> Integers:
        line = np.ones((2 * reach + 1, 1), np.uint8)
        return np.asarray(cv2.dilate(cv2.erode(values | outside, line) & inside, line), np.uint16)

    return _runs(opened(sheared - opened(sheared, long_reach), short_reach), columns)[starts]


def _runs(array: Integers, length: int) -> Integers:
    """A view whose row i holds the `length` values from flat position i on."""
    return np.lib.stride_tricks.sliding_window_view(array.reshape(-1), length, writeable=True)
