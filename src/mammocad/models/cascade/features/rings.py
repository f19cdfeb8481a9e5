"""Mean values over each region's core, its rim and the ring around it (S1, S2 and S3 of Chu et al. 2015)."""

import numpy as np
from numba import njit

from mammocad.core.arrays import Floats, Integers, Mask


def zone_means(labels: Integers, inside: Mask, images: Floats, radius: float) -> tuple[Floats, ...]:
    """Whole, core, rim and ring, each as regions × images, for images stacked as rows × columns × images.

    The core is the region eroded by a disc, and the ring is what its dilation adds inside the breast. An empty zone
    takes the mean of the whole region. About 3 times as fast as eroding and dilating each region with OpenCV.
    """
    reach = int(radius)
    half_widths = np.sqrt(radius**2 - np.arange(-reach, reach + 1) ** 2).astype(np.int64)
    sums, areas = _zone_sums(labels, int(labels.max()), inside, images, half_widths)
    whole = sums[:2].sum(axis=0) / areas[:2].sum(axis=0)
    return whole, *np.where(areas > 0, sums / np.maximum(areas, 1), whole)


@njit(cache=True, nogil=True)
def _zone_sums(
    labels: Integers, count: int, inside: Mask, images: Floats, half_widths: Integers
) -> tuple[Floats, Floats]:
    rows, columns, depth = images.shape
    reach = len(half_widths) // 2
    sums, areas = np.zeros((3, count + 1, depth)), np.zeros((3, count + 1, 1))
    run_ends = np.full((rows, columns), columns, np.int32)
    for y in range(rows):
        for x in range(columns - 2, -1, -1):
            run_ends[y, x] = run_ends[y, x + 1] if labels[y, x] == labels[y, x + 1] else x + 1
    last_visitor, near = np.full(count + 1, -1), np.empty(count + 1, np.int64)
    for y in range(rows):
        for x in range(columns):
            if not inside[y, x]:
                continue
            found, visitor = 0, y * columns + x
            for row in range(max(y - reach, 0), min(y + reach + 1, rows)):
                half_width = half_widths[row - y + reach]
                column = max(x - half_width, 0)
                while column < min(x + half_width + 1, columns):
                    label = labels[row, column]
                    if last_visitor[label] != visitor:
                        last_visitor[label], near[found] = visitor, label
                        found += 1
                    column = run_ends[row, column]
            for index in range(found):
                label = near[index]
                if label:
                    zone = 2 if label != labels[y, x] else int(found > 1)
                    areas[zone, label, 0] += 1
                    for image in range(depth):
                        sums[zone, label, image] += images[y, x, image]
    return sums[:, 1:], areas[:, 1:]
