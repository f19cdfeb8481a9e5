"""Synthetic clusters of microcalcifications set into real tissue, since few data sets mark real ones."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from mammocad.core.arrays import Floats
from mammocad.networks.pictures import DETAIL_UNIT

FEWEST_SPOTS, MOST_SPOTS = 5, 40
SIGMA_MM = (0.11, 0.24)
HEIGHT = (4, 9)
"""A cluster's typical spot, in units of the local texture."""


def no_spots(patches: int) -> NDArray[np.float32]:
    """Patches × spots × (x, y, σ, height), with lengths in patch pixels."""
    return np.tile(np.array([0, 0, 1, 0], np.float32), (patches, MOST_SPOTS, 1))


def draw_cluster(spots: NDArray[np.float32], size: int, pixel_mm: float, generator: np.random.Generator) -> Floats:
    """Fill in one patch's spots, and return their hull in its pixels."""
    count = int(np.exp(generator.uniform(np.log(FEWEST_SPOTS), np.log(MOST_SPOTS))))
    spread = generator.uniform(0.4, 1.0, 2) * np.sqrt(count) * generator.uniform(0.6, 1.4) / pixel_mm
    angle = generator.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points = generator.uniform(0.3, 0.7, 2) * size + (generator.normal(size=(count, 2)).clip(-2, 2) * spread) @ turn
    spots[:count, :2] = points
    spots[:count, 2] = generator.uniform(*SIGMA_MM, count) / pixel_mm
    spots[:count, 3] = generator.uniform(*HEIGHT) * generator.lognormal(0, 0.35, count)
    return cv2.convexHull(points.astype(np.float32))[:, 0]


def add_spots(patches: torch.Tensor, spots: torch.Tensor) -> torch.Tensor:
    x, y, sigma, height = spots[..., None].unbind(2)
    steps = torch.arange(patches.shape[-1], device=patches.device)
    # The floor keeps denormal numbers, which are very slow, out of the product.
    across, down = ((-0.5 * ((steps - centre) / sigma) ** 2).clamp(min=-20).exp() for centre in (x, y))
    return patches + ((down * height).mT @ across)[:, None] * DETAIL_UNIT * (patches > 0)
