"""Scoring with the trained dense networks."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from scipy.special import expit
from torch import nn
from torch.nn import functional

from mammocad.core.mammogram import Mammogram
from mammocad.core.records import Finding, Prediction
from mammocad.core.storage import read_json, write_json
from mammocad.imaging.geometry import resample
from mammocad.networks.cutting import Picture, as_input
from mammocad.networks.dense.network import STRIDE, DenseNetwork
from mammocad.networks.dense.recipe import Scale
from mammocad.networks.devices import best_device
from mammocad.networks.pictures import Plane, picture_for
from mammocad.networks.regions import best_first, findings_from
from mammocad.networks.weights import CONFIG_FILE, WEIGHTS_FILE, for_scoring, placed, save_tensors

HEAT_MM = 1.12
SIZE_MULTIPLE = 32
"""Sizes are rounded up to this, since each new shape costs the convolution library a plan."""
OUTSIDE = -30.0
OUTLINE_LEVEL = 0.4
SOFTNESS = 2.0
"""In logits. Nearer a maximum than a mean, since a mass may show at one size only."""
TEMPERATURE = 4.0
"""Keeps scores off 0 and 1, so that a breast's mean score weighs both views."""


def scan(network: nn.Module, picture: Picture, shrinks: Sequence[int] = (1,), turned: bool = False) -> Plane:
    """Rows/8 × columns/8 × 2 logits: the soft maximum over the passes, and very low outside the breast."""
    padding = [(0, -length % SIZE_MULTIPLE) for length in picture.pixels.shape[:2]]
    pixels = np.pad(picture.pixels, [*padding, (0, 0)])
    plain = as_input(torch.from_numpy(pixels)[None].to(next(network.parameters()).device))
    batch = torch.cat([plain, plain.flip(2, 3)]) if turned else plain
    passes = []
    for shrink in shrinks:
        answers = network(functional.avg_pool2d(batch, shrink))
        upright, *others = functional.interpolate(answers, scale_factor=shrink, mode="bilinear")
        passes += [upright, *(other.flip(1, 2) for other in others)]
    logits = SOFTNESS * ((torch.stack(passes) / SOFTNESS).logsumexp(0) - np.log(len(passes)))
    inside = cv2.dilate(pixels[::2, ::2, 0], np.ones((4, 4), np.uint8))[2::4, 2::4] > 0
    return np.where(inside[..., None], logits.permute(1, 2, 0).cpu().numpy(), np.float32(OUTSIDE))


class DenseModel:
    def __init__(self, networks: nn.ModuleList, scales: Sequence[Scale]) -> None:
        self.networks, self.scales = networks, tuple(scales)
        self.scorers = for_scoring(networks)

    def logits(self, mammogram: Mammogram) -> list[tuple[Plane, Scale]]:
        return [
            (scan(scorer, picture_for(mammogram, scale.kind, scale.pixel_mm), scale.shrinks, scale.turned), scale)
            for scorer, scale in zip(self.scorers, self.scales, strict=True)
        ]

    def predict(self, mammogram: Mammogram) -> Prediction:
        maps, grid = self.logits(mammogram), resample(mammogram, HEAT_MM)
        findings: list[Finding] = []
        for logits, scale in maps:
            heat, malignancy = on_grid(grid, logits, scale)
            findings += findings_from(heat, grid.frame, scale.kind, OUTLINE_LEVEL, malignancy)
        either = np.logaddexp.reduce([evidence(*pair) for pair in maps])
        return Prediction(float(expit(either / TEMPERATURE)), best_first(findings))

    def heat_map(self, mammogram: Mammogram) -> Plane:
        grid = resample(mammogram, HEAT_MM)
        return np.max([on_grid(grid, *pair)[0] for pair in self.logits(mammogram)], axis=0)

    def save(self, folder: Path) -> None:
        save_tensors(self.networks.state_dict(), folder / WEIGHTS_FILE)
        write_json(folder / CONFIG_FILE, self.scales, tuple[Scale, ...])


def evidence(logits: Plane, scale: Scale) -> float:
    cells = max(1, round(scale.evidence_mm2 / (STRIDE * scale.pixel_mm) ** 2))
    return float(np.sort(logits[..., 1], axis=None)[-cells:].mean())


def on_grid(grid: Mammogram, logits: Plane, scale: Scale) -> tuple[Plane, Plane]:
    """The chance of a lesion, and the logits of malignancy."""
    zoom = STRIDE * scale.pixel_mm / grid.pixel_mm
    to_grid = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]])
    enlarged = cv2.warpAffine(logits, to_grid, grid.pixels.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return expit(enlarged[..., 0]) * grid.mask, np.asarray(enlarged[..., 1], np.float32)


def load(folder: Path) -> DenseModel:
    scales = read_json(folder / CONFIG_FILE, tuple[Scale, ...])
    networks = nn.ModuleList(DenseNetwork(scale) for scale in scales)
    networks.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return DenseModel(placed(networks, best_device()), scales)
