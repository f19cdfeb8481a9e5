"""Patches as another scanner might show them, drawn on the host and made on the device."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from mammocad.core.records import FindingKind
from mammocad.networks.pictures import BRIGHT, DETAIL_ZERO

REACH = (0.4, 0.25, 0.08, 0.7)
"""Of log gamma, log gain, offset and sharpening, which blurs below 0."""


def draw_looks(count: int, generator: np.random.Generator) -> NDArray[np.float32]:
    return (generator.uniform(-1, 1, (count, len(REACH))) * REACH).astype(np.float32)


def restyle(patches: torch.Tensor, looks: torch.Tensor, kind: FindingKind) -> torch.Tensor:
    """The background stays black."""
    gamma, gain, offset, sharpening = looks.T[..., None, None, None]
    if kind == "mass":
        changed = BRIGHT * (patches.clamp(min=1e-4) / BRIGHT) ** gamma.exp() * gain.exp() + offset
    else:
        blurred = functional.interpolate(functional.avg_pool2d(patches, 2), patches.shape[2:], mode="bilinear")
        changed = DETAIL_ZERO + (patches + sharpening * (patches - blurred) - DETAIL_ZERO) * gain.exp()
    return changed.clamp(0, 1) * (patches > 0)
