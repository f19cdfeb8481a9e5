"""Changes to patches, drawn on the host and made on the device."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from mammocad.networks.cutting import Floats
from mammocad.networks.dense.pictures import DETAIL_UNIT, DETAIL_ZERO

MOST_SPOTS = 40


def draw_looks(count: int, generator: np.random.Generator, sharpen: float) -> NDArray[np.float32]:
    """Rows of log gamma, log gain, offset, fine sharpening and coarse sharpening; sharpening below 0 blurs."""
    reach = np.array([0.4, 0.25, 0.08, 0.7 * sharpen, 0.5 * sharpen])
    return (generator.uniform(-1, 1, (count, 5)) * reach).astype(np.float32)


def _smooth(patches: torch.Tensor, shrink: int) -> torch.Tensor:
    return functional.interpolate(functional.avg_pool2d(patches, shrink), patches.shape[2:], mode="bilinear")


def restyle(patches: torch.Tensor, looks: torch.Tensor, is_detail: bool) -> torch.Tensor:
    """As if from another scanner. The background stays black."""
    gamma, gain, offset, fine, coarse = looks.T[..., None, None, None]
    changed = patches + fine * (patches - _smooth(patches, 2))
    if is_detail:
        changed = DETAIL_ZERO + (changed - DETAIL_ZERO) * gain.exp()
    else:
        changed = changed + coarse * (patches - _smooth(patches, 16))
        changed = 0.8 * (changed.clamp(min=1e-4) / 0.8) ** gamma.exp() * gain.exp() + offset
    return changed.clamp(0, 1) * (patches > 0)


def draw_cluster(size: int, pixel_mm: float, generator: np.random.Generator) -> tuple[NDArray[np.float32], Floats]:
    """A synthetic cluster of microcalcifications: rows of x, y and σ in patch pixels and of height in units of
    texture, and the points of the cluster that are in use."""
    count = int(np.exp(generator.uniform(np.log(5), np.log(MOST_SPOTS))))
    spread = generator.uniform(0.4, 1.0, 2) * np.sqrt(count) * generator.uniform(0.6, 1.4) / pixel_mm
    angle = generator.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points = generator.uniform(0.3, 0.7, 2) * size + (generator.normal(size=(count, 2)).clip(-2, 2) * spread) @ turn
    spots = np.tile(np.array([0, 0, 1, 0], np.float32), (MOST_SPOTS, 1))
    spots[:count, :2] = points
    spots[:count, 2] = generator.uniform(0.11, 0.24, count) / pixel_mm
    spots[:count, 3] = generator.uniform(4, 9) * generator.lognormal(0, 0.35, count)
    return spots, points


def add_spots(patches: torch.Tensor, spots: torch.Tensor) -> torch.Tensor:
    """Add N × spots × (x, y, σ, height) Gaussians to detail patches."""
    x, y, sigma, height = spots[..., None].unbind(2)
    steps = torch.arange(patches.shape[-1], device=patches.device)
    # The floor keeps denormal numbers, which are very slow, out of the product.
    across, down = ((-0.5 * ((steps - centre) / sigma) ** 2).clamp(min=-20).exp() for centre in (x, y))
    return patches + ((down * height).mT @ across)[:, None] * DETAIL_UNIT * (patches > 0)
