"""Scoring with a trained curriculum network."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Mammogram
from mammocad.core.records import Prediction
from mammocad.core.storage import read_json, write_json
from mammocad.imaging.geometry import resample
from mammocad.networks.curriculum.network import STRIDE, CurriculumNetwork
from mammocad.networks.curriculum.schedule import Layout
from mammocad.networks.curriculum.tiling import Sheet, Tiling, picture_at, tile
from mammocad.networks.cutting import as_input, cut
from mammocad.networks.devices import best_device
from mammocad.networks.regions import best_first, findings_from
from mammocad.networks.weights import CONFIG_FILE, WEIGHTS_FILE, for_scoring, placed, save_tensors

HEAT_MM = 2.0
TILES_AT_ONCE = 8
"""On a CPU; more fall out of its cache."""


@dataclass(frozen=True, slots=True, eq=False)
class Scan:
    """One scale's pass over a breast, at one size and flip."""

    tiling: Tiling
    features: torch.Tensor
    pooled: torch.Tensor


class CurriculumModel:
    def __init__(self, network: CurriculumNetwork, layout: Layout) -> None:
        self.network, self.layout = network, layout
        self.scorer = for_scoring(network)
        self.device = next(network.parameters()).device

    def single_pass(self) -> "CurriculumModel":
        return CurriculumModel(self.network, replace(self.layout, test_sizes=1, test_flips=False))

    def scans(self, mammogram: Mammogram, index: int) -> Iterator[Scan]:
        """A scale's passes: sizes spread evenly over the resize range, each plain and mirrored."""
        layout, scale = self.layout, self.layout.scales[index]
        picture, sheet = picture_at(mammogram, scale), Sheet(mammogram.frame, mammogram.pixel_mm)
        low, high = sheet.factors(scale)
        for factor in np.linspace(low, high, layout.test_sizes) if layout.test_sizes > 1 else [(low + high) / 2]:
            for mirrored in (False, True)[: 1 + layout.test_flips]:
                tiling = tile(picture, sheet, factor, layout.tile, mirrored)
                tiles = torch.from_numpy(np.stack([cut(picture, each, layout.tile) for each in tiling.maps]))
                batches = tiles.to(self.device).split(TILES_AT_ONCE if self.device.type == "cpu" else len(tiles))
                features = torch.cat([self.scorer.scales[index](as_input(batch)) for batch in batches])
                yield Scan(tiling, features, self.scorer.pool(features, torch.from_numpy(tiling.weights).to(features)))

    def all_scans(self, mammogram: Mammogram) -> list[list[Scan]]:
        return [list(self.scans(mammogram, index)) for index in range(len(self.layout.scales))]

    def score(self, scans: list[list[Scan]]) -> float:
        logits = [self.scorer.classify([scan.pooled for scan in passes]) for passes in zip(*scans, strict=True)]
        return float(torch.stack(logits).double().sigmoid().mean())

    def predict(self, mammogram: Mammogram) -> Prediction:
        scans, grid = self.all_scans(mammogram), resample(mammogram, HEAT_MM)
        findings = [
            finding
            for index, scale in enumerate(self.layout.scales)
            for finding in findings_from(self._heat(scans[index], index, grid), grid.frame, scale.kind, level=0.7)
        ]
        return Prediction(self.score(scans), best_first(findings))

    def heat_map(self, mammogram: Mammogram) -> NDArray[np.float32]:
        grid = resample(mammogram, HEAT_MM)
        return np.max([self._heat(scans, index, grid) for index, scans in enumerate(self.all_scans(mammogram))], axis=0)

    def _heat(self, scans: list[Scan], index: int, grid: Mammogram) -> NDArray[np.float32]:
        """The lesion head's answer for each cell, laid back on the breast and averaged over tiles and passes."""
        total = np.zeros((*grid.pixels.shape, 2), np.float32)
        for scan in scans:
            cells = self.scorer.lesion_heads[index](scan.features)[:-1, 0].sigmoid().cpu().numpy()
            for values, tile_map in zip(cells, scan.tiling.maps, strict=False):
                with_count = np.dstack([values, np.ones_like(values)])
                total += cv2.warpAffine(with_count, cells_to_grid(tile_map), grid.pixels.shape[::-1])
        return (total[..., 0] / np.maximum(total[..., 1], 1e-3) * grid.mask).clip(0, 1).astype(np.float32)

    def save(self, folder: Path) -> None:
        save_tensors(self.network.state_dict(), folder / WEIGHTS_FILE)
        write_json(folder / CONFIG_FILE, self.layout, Layout)


def cells_to_grid(tile_map: Floats) -> Floats:
    centre = (STRIDE - 3) / 2
    return tile_map @ [[STRIDE, 0, centre], [0, STRIDE, centre], [0, 0, 1]] / HEAT_MM - [[0, 0, 0.5], [0, 0, 0.5]]


def load(folder: Path) -> CurriculumModel:
    layout = read_json(folder / CONFIG_FILE, Layout)
    network = CurriculumNetwork(layout)
    network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return CurriculumModel(placed(network, best_device()), layout)
