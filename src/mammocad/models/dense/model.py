"""Scoring with the trained dense networks."""

from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from scipy.special import expit
from torch import nn
from torch.nn import functional

from mammocad.core.mammogram import Mammogram
from mammocad.core.records import FINDING_KINDS, Finding, FindingKind, Prediction
from mammocad.core.storage import read_json, write_json
from mammocad.imaging.geometry import resample
from mammocad.models.dense.network import STRIDE, DenseNetwork
from mammocad.models.dense.settings import DenseSettings
from mammocad.training.devices import best_device
from mammocad.training.inputs import Plane, normalised_input
from mammocad.training.patches.extraction import InputImage, as_input
from mammocad.training.regions import best_first, findings_from
from mammocad.training.weights import CONFIG_FILE, WEIGHTS_FILE, for_scoring, placed, save_tensors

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
    padding = [(0, -length % SIZE_MULTIPLE) for length in image.pixels.shape[:2]]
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


class DenseModel:
    """A detector for each of `FINDING_KINDS`, with the resolved settings that they were trained with."""

    def __init__(self, networks: nn.ModuleList, settings: DenseSettings) -> None:
        self.networks, self.settings = networks, settings
        self.scorers = for_scoring(networks)

    def logits(self, mammogram: Mammogram) -> dict[FindingKind, Plane]:
        """Each detector's `logit_maps`."""
        settings, maps = self.settings, {}
        for kind, scorer in zip(FINDING_KINDS, self.scorers, strict=True):
            image = normalised_input(mammogram, kind, settings.pixel_mm_of(kind), settings.inputs)
            passes = settings.of(kind).test_sizes, settings.of(kind).test_rotation
            maps[kind] = logit_maps(scorer, image, settings.scoring.pass_temperature, *passes)
        return maps

    def predict(self, mammogram: Mammogram) -> Prediction:
        scoring = self.settings.scoring
        maps, grid = self.logits(mammogram), resample(mammogram, scoring.heat_mm)
        findings: list[Finding] = []
        for kind, logits in maps.items():
            heat, malignancy = self._on_grid(kind, logits, grid)
            findings += findings_from(heat, grid.frame, kind, scoring.outline_level, scoring.findings, malignancy)
        either = np.logaddexp.reduce([self._evidence(*pair) for pair in maps.items()])
        return Prediction(float(expit(either / scoring.temperature)), best_first(findings))

    def heat_map(self, mammogram: Mammogram) -> Plane:
        grid = resample(mammogram, self.settings.scoring.heat_mm)
        return np.max([self._on_grid(*pair, grid)[0] for pair in self.logits(mammogram).items()], axis=0)

    def save(self, folder: Path) -> None:
        save_tensors(self.networks.state_dict(), folder / WEIGHTS_FILE)
        write_json(folder / CONFIG_FILE, self.settings, DenseSettings)

    def _evidence(self, kind: FindingKind, logits: Plane) -> float:
        cells = max(1, round(self.settings.of(kind).evidence_mm2 / (STRIDE * self.settings.pixel_mm_of(kind)) ** 2))
        return float(np.sort(logits[..., 1], axis=None)[-cells:].mean())

    def _on_grid(self, kind: FindingKind, logits: Plane, grid: Mammogram) -> tuple[Plane, Plane]:
        """The probability of a lesion, and the logits of malignancy."""
        zoom = STRIDE * self.settings.pixel_mm_of(kind) / grid.pixel_mm
        to_grid = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]])
        enlarged = cv2.warpAffine(logits, to_grid, grid.pixels.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        return expit(enlarged[..., 0]) * grid.mask, np.asarray(enlarged[..., 1], np.float32)


def load(folder: Path) -> DenseModel:
    """The model that `DenseModel.save` wrote, on the best device."""
    settings = read_json(folder / CONFIG_FILE, DenseSettings)
    networks = nn.ModuleList(DenseNetwork(settings, kind) for kind in FINDING_KINDS)
    networks.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return DenseModel(placed(networks, best_device()), settings)
