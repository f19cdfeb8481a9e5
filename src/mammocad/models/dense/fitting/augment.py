"""Intensity augmentation: patches as another scanner might show them, drawn on the host and made on the device."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from mammocad.core.records import FindingKind
from mammocad.models.dense.settings import AugmentationSettings
from mammocad.training.inputs import BRIGHT, DETAIL_ZERO


def draw_jitter(count: int, settings: AugmentationSettings, generator: np.random.Generator) -> NDArray[np.float32]:
    """(count, 4): each patch's log gamma, log gain, offset and sharpening."""
    limits = (settings.log_gamma, settings.log_gain, settings.offset, settings.sharpening)
    return (generator.uniform(-1, 1, (count, len(limits))) * limits).astype(np.float32)


def apply_jitter(patches: torch.Tensor, jitter: torch.Tensor, kind: FindingKind) -> torch.Tensor:
    """Change (N, 1, size, size) patches as `draw_jitter` says. The background stays black."""
    gamma, gain, offset, sharpening = jitter.T[..., None, None, None]
    blurred = functional.interpolate(functional.avg_pool2d(patches, 2), patches.shape[2:], mode="bilinear")
    sharpened = patches + sharpening * (patches - blurred)
    if kind == "mass":
        changed = BRIGHT * (sharpened.clamp(min=1e-4) / BRIGHT) ** gamma.exp() * gain.exp() + offset
    else:
        changed = DETAIL_ZERO + (sharpened - DETAIL_ZERO) * gain.exp()
    return changed.clamp(0, 1) * (patches > 0)
