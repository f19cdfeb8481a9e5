"""The paper's histogram and grey-level co-occurrence (GLCM) features, for all regions of a label image."""

import numpy as np
from numba import njit

from mammocad.core.arrays import Floats, Integers

LEVELS = 32
TINY = 1e-6


def quantise(image: Floats) -> Integers:
    """An image from 0 to 1 as `LEVELS` grey levels."""
    return np.minimum(image * LEVELS, LEVELS - 1).astype(np.uint8)


def histogram_features(labels: Integers, image: Floats) -> dict[str, Floats]:
    """Of an image from 0 to 1. Smoothness is 1 − 1 / (1 + variance) in grey levels, and uniformity is Σp²."""
    sums, counts = _histograms(labels, int(labels.max()), image, quantise(image))
    area = counts.sum(axis=1)
    mean, square, cube, fourth = (sums / area[:, None]).T
    variance = np.maximum(square - mean**2, TINY)
    shares = counts / area[:, None]
    return {
        "mean": mean,
        "smoothness": 1 - 1 / (1 + variance * LEVELS**2),
        "skew": (cube - 3 * mean * square + 2 * mean**3) / variance**1.5,
        "kurtosis": (fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4) / variance**2,
        "uniformity": (shares**2).sum(axis=1),
        "entropy": -(shares * np.log2(np.maximum(shares, TINY))).sum(axis=1),
    }


def glcm_features(labels: Integers, image: Floats, distance: int) -> dict[str, Floats]:
    """By name, a value for each region 1, 2, ..., from the symmetric matrix of its horizontal and vertical pairs.

    `labels` and `image` are (rows, columns), and `distance` is in pixels. About 70 times as fast as
    `skimage.feature.graycomatrix` and `graycoprops` on each region.
    """
    sums = _cooccurrence(labels, int(labels.max()), quantise(image), distance)
    pairs = np.maximum(sums[:, 0], 1)
    mean, square, contrast, dissimilarity, homogeneity, squared_counts = (sums[:, 1:] / pairs[:, None]).T
    variance = square - mean**2
    return {
        "glcm_variance": variance,
        "contrast": contrast,
        "correlation": 1 - contrast / (2 * np.maximum(variance, TINY)),
        "dissimilarity": dissimilarity,
        "homogeneity": homogeneity,
        "angular_moment": squared_counts / pairs,
        "energy": np.sqrt(squared_counts / pairs),
    }


@njit(cache=True, nogil=True)
def _histograms(labels: Integers, count: int, image: Floats, levels: Integers) -> tuple[Floats, Floats]:
    """Each region's sums of four powers, and its histogram; about 12 times as fast as `np.bincount`."""
    sums, counts = np.zeros((count, 4)), np.zeros((count, LEVELS))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            k = labels[y, x] - 1
            if k >= 0:
                counts[k, levels[y, x]] += 1
                power = 1.0
                for order in range(4):
                    power *= image[y, x]
                    sums[k, order] += power
    return sums, counts


@njit(cache=True, nogil=True)
def _cooccurrence(labels: Integers, count: int, levels: Integers, distance: int) -> Floats:
    """Sums over each matrix of n times 1, i, i², (i − j)², |i − j|, 1 / (1 + (i − j)²) and n."""
    rows, columns = labels.shape
    matrices = np.zeros((count, LEVELS, LEVELS), np.int32)
    for y in range(rows):
        for x in range(columns):
            label = labels[y, x]
            if label and x + distance < columns and labels[y, x + distance] == label:
                matrices[label - 1, levels[y, x], levels[y, x + distance]] += 1
            if label and y + distance < rows and labels[y + distance, x] == label:
                matrices[label - 1, levels[y, x], levels[y + distance, x]] += 1
    sums = np.zeros((count, 7))
    for k in range(count):
        for i in range(LEVELS):
            for j in range(LEVELS):
                n, gap = float(matrices[k, i, j] + matrices[k, j, i]), float(abs(i - j))
                if n:
                    for column, value in enumerate((1.0, i * 1.0, i * i * 1.0, gap**2, gap, 1 / (1 + gap**2), n)):
                        sums[k, column] += n * value
    return sums
