"""Exports that were left inverted, with a white background."""

import math

import cv2
import numpy as np

from mammocad.core.arrays import Mask
from mammocad.imaging.breast.regions import convexity, depth_in, largest_part
from mammocad.imaging.breast.thumbnail import Small, otsu_level, texture, thumbnail
from mammocad.imaging.decoded import Grey

CELLS = 160
DOUBT = 1.1
"""Black backgrounds are the rule, so the evidence for a white one must exceed this."""


def has_white_background(pixels: Grey) -> bool:
    """Weighs three signs of air: it lies plain along the edges, it is smoother than tissue, and it is hollow.

    Each fails somewhere alone: on a film's clear margins, on an implant, and on a muscle.
    """
    step = max(1, min(round(max(pixels.shape) / CELLS / 2), min(pixels.shape) // 8))
    small = thumbnail(pixels, step, step)
    low, high = np.percentile(small, (1, 99)).tolist()
    if high == low:
        return False
    grey = (small - low) / (high - low)
    bright = grey >= otsu_level(grey)
    if bright.all() or not bright.any():
        return False
    edges = _plain_edges(grey)
    evidence = (
        math.log((edges[grey > 0.75].sum() + 1) / (edges[grey < 0.25].sum() + 1))
        + math.log(_roughness(grey, ~bright) / _roughness(grey, bright))
        + 3 * (convexity(largest_part(~bright)) - convexity(largest_part(bright)))
    )
    return bool(evidence > DOUBT)


def _plain_edges(grey: Small) -> Small:
    """From 0 to 1: how plain each cell is, times how near it is to the picture's edge."""
    contrast = texture(grey)
    typical = np.median(contrast[contrast >= contrast.mean() / 2])  # of what is not air, however much air there is
    rows, columns = (np.abs(np.linspace(-1, 1, side)) for side in grey.shape)
    return np.exp(-contrast / (0.05 * typical + 1e-9)) * np.maximum.outer(rows, columns) ** 4


def _roughness(grey: Small, part: Mask) -> float:
    # The core leaves out flat borders. A low quantile leaves out the steep rim, most of a full film's dark part.
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    depth = depth_in(part)
    return float(np.quantile(spread[largest_part(depth > depth.max() / 3)], 0.1)) + 0.002
