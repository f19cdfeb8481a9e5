"""Morphological sifting: keep what is wider than a short line and narrower than a long one, in every direction.

    sifted = mean over θ of open(f − open(f, line(long, θ)), line(short, θ))

The image is sheared so that the lines of one direction become columns, where van Herk's running minimum costs three
comparisons a pixel whatever the length, and whole rows go through the processor's vector unit at once.
"""

import math

import numpy as np
from numba import njit

from mammocad.core.arrays import Floats, Integers

WHITE = 65535


def sift(image: Floats, short: float, long: float, angles: int) -> tuple[Floats, Floats]:
    """The mean and the least response over the directions, for an image from 0 to 1 and lengths in its pixels.

    A round mass answers in every direction and a vessel in few, which the least response tells apart.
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
            _sift_direction(source, shifts - shifts.min(), short_reach, long_reach, total, least)
        totals.append(total)
        leasts.append(least)
    mean = (totals[0] + totals[1].T).astype(np.float32) / np.float32(WHITE * angles)
    return mean, np.minimum(leasts[0], leasts[1].T).astype(np.float32) / np.float32(WHITE)


@njit(cache=True, nogil=True)
def _sift_direction(
    image: Integers, shifts: Integers, short_reach: int, long_reach: int, total: Integers, least: Integers
) -> None:
    rows, columns = image.shape
    # Rows of white above and below let every line run past the border, where nothing stops it.
    buffers = np.empty((3, rows + 2 * long_reach, columns + max(shifts[0], shifts[-1])), np.uint16)
    sheared, forward, backward = buffers[0], buffers[1], buffers[2]
    sheared[:] = WHITE
    line = np.empty(columns, np.uint16)
    # A dilation is an erosion of the negative, so the two openings are four erosions with a change in between.
    for step in range(5):
        reach = long_reach if step < 3 else short_reach
        if step:
            _running_minima(sheared, 2 * reach + 1, forward, backward)
        for y in range(rows):
            row, start = y + long_reach, shifts[y]
            source, target = image[y], sheared[row, start : start + columns]
            above, below = backward[row - reach, start : start + columns], forward[row + reach, start : start + columns]
            if step == 0:
                for x in range(columns):
                    target[x] = source[x]
                continue
            for x in range(columns):
                line[x] = WHITE - min(above[x], below[x])
            if step == 2:
                for x in range(columns):
                    target[x] = source[x] - line[x]
            elif step == 4:
                sums, lows = total[y], least[y]
                for x in range(columns):
                    sums[x] += line[x]
                    lows[x] = min(lows[x], line[x])
            else:
                for x in range(columns):
                    target[x] = line[x]


@njit(cache=True, nogil=True)
def _running_minima(image: Integers, block: int, forward: Integers, backward: Integers) -> None:
    """Down each column, the minimum since the start of the block of rows, and until its end."""
    rows, columns = image.shape
    for y in range(rows):
        source, target = image[y], forward[y]
        before = forward[y - 1] if y % block else source
        for x in range(columns):
            target[x] = min(source[x], before[x])
    for y in range(rows - 1, -1, -1):
        source, target = image[y], backward[y]
        after = backward[y + 1] if (y + 1) % block and y + 1 < rows else source
        for x in range(columns):
            target[x] = min(source[x], after[x])
