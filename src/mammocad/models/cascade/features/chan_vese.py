"""Chan-Vese refinement of a region, by threshold dynamics (Esedoglu and Tsai 2006)."""

import cv2
import numpy as np

from mammocad.core.arrays import Floats, Mask

ITERATIONS = 8
FIDELITY = 0.6
"""The pull of the grey values against that of a short contour."""


def chan_vese(image: Floats, start: Mask, domain: Mask) -> Mask:
    """The bright region, grown or shrunk from `start`, that best splits `domain` into two flat parts.

    Blurring a mask and cutting it at one half moves its contour by its curvature. Before each cut, every pixel is
    pushed towards the part whose mean is nearer to its value.
    """
    region, within = start.view(np.uint8), domain.view(np.uint8)
    values = image.astype(np.float32, copy=False)
    for _ in range(ITERATIONS):
        inner, outer = cv2.mean(values, region)[0], cv2.mean(values, cv2.subtract(within, region))[0]
        if inner <= outer:
            break
        push = np.clip((values - (inner + outer) / 2) * (FIDELITY / (inner - outer)), -0.45, 0.45)
        moved = (cv2.GaussianBlur(region.astype(np.float32), (9, 9), 2.0) + push > 0.5) & domain
        if np.count_nonzero(moved & start) < np.count_nonzero(start) / 5:
            break
        region = moved.view(np.uint8)
    _, parts = cv2.connectedComponents(region, connectivity=4)
    return parts == np.bincount(parts[start])[1:].argmax() + 1
