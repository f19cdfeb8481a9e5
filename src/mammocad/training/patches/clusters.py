"""Synthetic clusters of microcalcifications set into real tissue, since few data sets mark real ones."""

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from mammocad.core.arrays import Floats, Mask
from mammocad.training.inputs import DETAIL_UNIT
from mammocad.training.settings import ClusterSettings


def draw_clusters(
    chosen: Mask, size: int, pixel_mm: ArrayLike, settings: ClusterSettings, generator: np.random.Generator
) -> tuple[NDArray[np.float32], dict[int, Floats]]:
    """Draw a cluster for some of a batch's patches.

    Parameters
    ----------
    chosen : (N,) bool
        The patches that get one.
    size : int
        A patch's side in pixels.
    pixel_mm : float or (N,)
        The patches' spacing.

    Returns
    -------
    spots : (N, max_spots, 4)
        x, y and σ in patch pixels, and the contrast, which is 0 for an unused spot.
    hulls : dict
        By chosen patch, the cluster's convex hull as (K, 2) in patch pixels.
    """
    spots = np.tile(np.array([0, 0, 1, 0], np.float32), (len(chosen), settings.max_spots, 1))
    spacings = np.broadcast_to(pixel_mm, len(chosen))
    hulls = {
        index: _draw_cluster(spots[index], size, spacings[index], settings, generator)
        for index in np.flatnonzero(chosen).tolist()
    }
    return spots, hulls


def _draw_cluster(
    spots: NDArray[np.float32], size: int, pixel_mm: float, settings: ClusterSettings, generator: np.random.Generator
) -> Floats:
    count = int(np.exp(generator.uniform(np.log(settings.min_spots), np.log(settings.max_spots))))
    axes = generator.uniform(settings.min_spread_mm, settings.max_spread_mm, 2)
    spread = axes * np.sqrt(count) * generator.uniform(0.6, 1.4) / pixel_mm
    angle = generator.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points = generator.uniform(0.3, 0.7, 2) * size + (generator.normal(size=(count, 2)).clip(-2, 2) * spread) @ turn
    spots[:count, :2] = points
    spots[:count, 2] = generator.uniform(settings.min_sigma_mm, settings.max_sigma_mm, count) / pixel_mm
    typical = generator.uniform(settings.min_contrast, settings.max_contrast)
    spots[:count, 3] = typical * generator.lognormal(0, settings.contrast_spread, count)
    return cv2.convexHull(points.astype(np.float32))[:, 0]


def add_spots(patches: torch.Tensor, spots: torch.Tensor) -> torch.Tensor:
    """Render the spots of `draw_clusters` onto (N, 1, size, size) patches, inside the breast only."""
    x, y, sigma, contrast = spots[..., None].unbind(2)
    steps = torch.arange(patches.shape[-1], device=patches.device)
    # The floor keeps denormal numbers, which are very slow, out of the product.
    across, down = ((-0.5 * ((steps - centre) / sigma) ** 2).clamp(min=-20).exp() for centre in (x, y))
    return patches + ((down * contrast).mT @ across)[:, None] * DETAIL_UNIT * (patches > 0)
