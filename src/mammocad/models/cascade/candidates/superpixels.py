"""SLIC superpixels (Achanta et al. 2012) of a grey image, and the pruning of dark ones."""

import numpy as np
from numba import njit
from skimage import measure

from mammocad.core.arrays import Floats, Integers, Mask

ITERATIONS = 10
SMALLEST = 0.15
"""Fragments below this part of a seed's square are no candidates."""


def slic(image: Floats, step: float, compactness: float) -> Integers:
    """Each pixel's cluster by k-means on distance² = (Δvalue / compactness)² + (Δposition / step)².

    About 8 times as fast as `skimage.segmentation.slic`.

    Parameters
    ----------
    image : (rows, columns)
    step : float
        The distance between seeds, in pixels.

    Returns
    -------
    (rows, columns) array
        Cluster numbers from 0. A cluster need not be connected.
    """
    ys, xs = (np.arange(min(step, side) / 2, side, step).astype(np.int64) for side in image.shape)
    y, x = (grid.ravel() for grid in np.meshgrid(ys, xs, indexing="ij"))
    values = (image * (step / compactness)).astype(np.float32)
    return _cluster(values, np.column_stack([y, x, values[y, x]]).astype(np.float32), round(2 * step))


def bright_regions(clusters: Integers, inside: Mask, sifted: Floats, step: float, least_sum: float) -> Integers:
    """The clusters' connected parts inside the breast, numbered from 1, with 0 for those too small or too dark."""
    parts = measure.label(np.where(inside, clusters, np.int32(-1)), background=-1, connectivity=1)
    flat = parts.ravel()
    kept = (np.bincount(flat) >= SMALLEST * step**2) & (np.bincount(flat, sifted.ravel()) > least_sum)
    kept[0] = False
    return (np.cumsum(kept) * kept).astype(np.int32)[parts]


@njit(cache=True, nogil=True)
def _cluster(values: Floats, centres: Floats, reach: int) -> Integers:
    rows, columns = values.shape
    labels = np.zeros((rows, columns), np.int32)
    nearest = np.empty((rows, columns), np.float32)
    across = np.empty(columns, np.float32)
    for _ in range(ITERATIONS):
        nearest[:] = np.inf
        for k in range(len(centres)):
            centre_y, centre_x, centre_value = centres[k, 0], centres[k, 1], centres[k, 2]
            left, right = max(int(centre_x) - reach, 0), min(int(centre_x) + reach + 1, columns)
            for x in range(right - left):
                across[x] = (left + x - centre_x) ** 2
            for y in range(max(int(centre_y) - reach, 0), min(int(centre_y) + reach + 1, rows)):
                down = np.float32((y - centre_y) ** 2)
                value, best, label = values[y, left:right], nearest[y, left:right], labels[y, left:right]
                for x in range(right - left):
                    difference = value[x] - centre_value
                    distance = difference * difference + across[x] + down
                    label[x] = k if distance < best[x] else label[x]
                    best[x] = min(distance, best[x])
        sums = np.zeros((len(centres), 4))
        for y in range(rows):
            x = 0
            while x < columns:
                k, start, run = labels[y, x], x, 0.0
                while x < columns and labels[y, x] == k:
                    run += values[y, x]
                    x += 1
                sums[k, 0] += y * (x - start)
                sums[k, 1] += (start + x - 1) * (x - start) / 2
                sums[k, 2] += run
                sums[k, 3] += x - start
        for k in range(len(centres)):
            if sums[k, 3]:
                for axis in range(3):
                    centres[k, axis] = sums[k, axis] / sums[k, 3]
    return labels
