"""Scoring with the trained dense networks."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from scipy.special import expit
from torch import nn

from mammocad.core.mammogram import Mammogram
from mammocad.core.records import Finding, Prediction
from mammocad.core.storage import read_json, write_json
from mammocad.imaging.geometry import resample
from mammocad.networks.cutting import Picture, as_input
from mammocad.networks.dense.network import STRIDE, DenseNetwork
from mammocad.networks.dense.pictures import picture_for
from mammocad.networks.dense.recipe import Scale
from mammocad.networks.devices import best_device
from mammocad.networks.regions import findings_from
from mammocad.networks.weights import CONFIG_FILE, WEIGHTS_FILE, for_scoring, placed, save_tensors

FLIPS = ((), (2, 3), (2,), (3,))
HEAT_MM = 1.12
SIZE_MULTIPLE = 32
"""Sizes are rounded up to this, since each new shape costs the convolution library a plan."""
OUTSIDE = -30.0
OUTLINE_LEVEL = 0.4
TEMPERATURE = 4.0
"""Keeps scores off 0 and 1, so that a breast's mean score weighs both views."""


def scan(network: nn.Module, picture: Picture, flips: int) -> NDArray[np.float32]:
    """Rows/8 × columns/8 × 2 logits, averaged over flips, and very low outside the breast."""
    padding = [(0, -length % SIZE_MULTIPLE) for length in picture.pixels.shape[:2]]
    pixels = np.pad(picture.pixels, [*padding, (0, 0)])
    plain = as_input(torch.from_numpy(pixels)[None].to(next(network.parameters()).device))
    answers = network(torch.cat([plain.flip(axes) for axes in FLIPS[:flips]]))
    logits = torch.cat([each[None].flip(axes) for each, axes in zip(answers, FLIPS, strict=False)]).mean(0)
    inside = cv2.dilate(pixels[::2, ::2, 0], np.ones((4, 4), np.uint8))[2::4, 2::4] > 0
    return np.where(inside[..., None], logits.permute(1, 2, 0).cpu().numpy(), np.float32(OUTSIDE))


class DenseModel:
    def __init__(self, networks: nn.ModuleList, scales: Sequence[Scale]) -> None:
        self.networks, self.scales = networks, tuple(scales)
        self.scorers = for_scoring(networks)

    def logits(self, mammogram: Mammogram) -> list[NDArray[np.float32]]:
        pairs = zip(self.scorers, self.scales, strict=True)
        return [scan(scorer, picture_for(mammogram, scale), scale.flips) for scorer, scale in pairs]

    def predict(self, mammogram: Mammogram) -> Prediction:
        maps, grid = self.logits(mammogram), resample(mammogram, HEAT_MM)
        findings: list[Finding] = []
        for logits, scale in zip(maps, self.scales, strict=True):
            findings += findings_from(heat_on(grid, logits[..., 0], scale), grid.frame, scale.kind, OUTLINE_LEVEL)
        either = np.logaddexp.reduce([evidence(*pair) for pair in zip(maps, self.scales, strict=True)])
        return Prediction(
            float(expit(either / TEMPERATURE)), tuple(sorted(findings, key=lambda finding: -finding.score))
        )

    def heat_map(self, mammogram: Mammogram) -> NDArray[np.float32]:
        grid, pairs = resample(mammogram, HEAT_MM), zip(self.logits(mammogram), self.scales, strict=True)
        return np.max([heat_on(grid, logits[..., 0], scale) for logits, scale in pairs], axis=0)

    def save(self, folder: Path) -> None:
        save_tensors(self.networks.state_dict(), folder / WEIGHTS_FILE)
        write_json(folder / CONFIG_FILE, self.scales, tuple[Scale, ...])


def evidence(logits: NDArray[np.float32], scale: Scale) -> float:
    cells = max(1, round(scale.evidence_mm2 / (STRIDE * scale.pixel_mm) ** 2))
    return float(np.sort(logits[..., 1], axis=None)[-cells:].mean())


def heat_on(grid: Mammogram, logits: NDArray[np.float32], scale: Scale) -> NDArray[np.float32]:
    zoom = STRIDE * scale.pixel_mm / grid.pixel_mm
    to_grid = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]])
    enlarged = cv2.warpAffine(logits, to_grid, grid.pixels.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return expit(enlarged) * grid.mask


def load(folder: Path) -> DenseModel:
    scales = read_json(folder / CONFIG_FILE, tuple[Scale, ...])
    networks = nn.ModuleList(DenseNetwork(scale) for scale in scales)
    networks.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return DenseModel(placed(networks, best_device()), scales)
