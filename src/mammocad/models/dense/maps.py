"""One detector on a whole image: its maps of logits, its findings, and its evidence of cancer."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import nn
from torch.nn import functional

from mammocad.core.mammogram import Mammogram
from mammocad.core.records import Finding, FindingKind
from mammocad.models.dense.network import STRIDE
from mammocad.models.dense.settings import DenseSettings
from mammocad.training.inputs import Plane
from mammocad.training.patches.extraction import InputImage, as_input
from mammocad.training.regions import findings_from, within_skin

SIZE_MULTIPLE = 32
"""Sizes are rounded up to this, since each new shape costs the convolution library a plan."""
OUTSIDE = -30.0


def logit_maps(
    network: nn.Module, image: InputImage, temperature: float, sizes: int = 1, rotated: bool = False
) -> Plane:
    """Run a detector over a whole image.

    Parameters
    ----------
    temperature : float
        Of the soft maximum that joins the passes.
    sizes : int
        The image is scored at its own size, at half of it, and so on.
    rotated : bool
        Whether each size is also scored upside down.

    Returns
    -------
    (rows / 8, columns / 8, 2) array
        The logits of a lesion and of malignancy; `OUTSIDE` beyond the breast.
    """
    padding = [(0, max(-length % SIZE_MULTIPLE, 2 * SIZE_MULTIPLE - length)) for length in image.pixels.shape[:2]]
    pixels = np.pad(image.pixels, [*padding, (0, 0)])
    plain = as_input(torch.from_numpy(pixels)[None].to(next(network.parameters()).device))
    batch = torch.cat([plain, plain.flip(2, 3)]) if rotated else plain
    passes = []
    for shrink in (2**level for level in range(sizes)):
        answers = network(functional.avg_pool2d(batch, shrink))
        upright, *others = functional.interpolate(answers, scale_factor=shrink, mode="bilinear")
        passes += [upright, *(other.flip(1, 2) for other in others)]
    logits = temperature * ((torch.stack(passes) / temperature).logsumexp(0) - np.log(len(passes)))
    inside = cv2.dilate(pixels[::2, ::2, 0], np.ones((4, 4), np.uint8))[2::4, 2::4] > 0
    return np.where(inside[..., None], logits.permute(1, 2, 0).cpu().numpy(), np.float32(OUTSIDE))


@dataclass(frozen=True, slots=True, eq=False)
class Detection:
    """The `logit_maps` of the detector for `kind`, under resolved settings."""

    logits: Plane
    kind: FindingKind
    settings: DenseSettings

    @property
    def cell_mm(self) -> float:
        return STRIDE * self.settings.pixel_mm_of(self.kind)

    def evidence(self) -> float:
        """The mean logit of malignancy over the most suspicious tissue."""
        cells = max(1, round(self.settings.of(self.kind).evidence_mm2 / self.cell_mm**2))
        return float(np.sort(self.logits[..., 1], axis=None)[-cells:].mean())

    def on_grid(self, grid: Mammogram) -> tuple[Plane, Plane]:
        """The probability of a lesion, which is 0 outside the breast, and the logits of malignancy."""
        zoom = self.cell_mm / grid.pixel_mm
        to_grid = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]])
        enlarged = cv2.warpAffine(self.logits, to_grid, grid.pixels.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        return expit(enlarged[..., 0]) * within_skin(grid), np.asarray(enlarged[..., 1], np.float32)

    def findings(self, grid: Mammogram) -> list[Finding]:
        """`grid` is the image at `scoring.heat_mm`."""
        (heat, malignancy), scoring = self.on_grid(grid), self.settings.scoring
        return findings_from(heat, grid.frame, self.kind, scoring.outline_level, scoring.findings, malignancy)
