"""Scoring with a trained curriculum network."""

from collections.abc import Iterator
from dataclasses import dataclass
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
from mammocad.models.curriculum.network import STRIDE, CurriculumNetwork
from mammocad.models.curriculum.settings import SCALES, CurriculumSettings
from mammocad.models.curriculum.tiling import Tiling, file_size_mm, pooled_area, resize_range, scale_input, tile
from mammocad.training.hardware.devices import best_device
from mammocad.training.patches.extraction import as_input, extract_patch
from mammocad.training.regions import best_first, findings_from, within_skin
from mammocad.training.weights import CONFIG_FILE, WEIGHTS_FILE, for_scoring, placed, save_tensors

TILES_AT_ONCE = 8
"""On a CPU; more fall out of its cache."""


@dataclass(frozen=True, slots=True, eq=False)
class ForwardPass:
    """One scale's pass over a breast, at one size and flip."""

    tiling: Tiling
    features: torch.Tensor
    pooled: torch.Tensor


class CurriculumModel:
    """A network with its resolved settings. `single_pass` scores one size, unmirrored, as training's checks do."""

    def __init__(self, network: CurriculumNetwork, settings: CurriculumSettings, *, single_pass: bool = False) -> None:
        self.network, self.settings = network, settings
        self.scorer = for_scoring(network)
        self.device = next(network.parameters()).device
        self.sizes = settings.scoring.test_sizes if settings.size_augmentation and not single_pass else 1
        self.flips = (False, True) if settings.scoring.test_flips and not single_pass else (False,)

    def passes(self, mammogram: Mammogram, index: int) -> Iterator[ForwardPass]:
        """The passes of `SCALES[index]`: sizes spread evenly over the resize range, each plain and mirrored."""
        settings, kind = self.settings, SCALES[index]
        image = scale_input(mammogram, settings, kind)
        low, high = resize_range(settings, kind, file_size_mm(mammogram))
        for factor in np.linspace(low, high, self.sizes) if self.sizes > 1 else [(low + high) / 2]:
            for mirrored in self.flips:
                tiling = tile(image, factor, settings.tile, mirrored, pooled_area(settings, mammogram))
                tiles = torch.from_numpy(
                    np.stack([extract_patch(image, each, settings.tile) for each in tiling.affines])
                )
                batches = tiles.to(self.device).split(TILES_AT_ONCE if self.device.type == "cpu" else len(tiles))
                features = torch.cat([self.scorer.scales[index](as_input(batch)) for batch in batches])
                pooled = self.scorer.pool(features, torch.from_numpy(tiling.weights).to(features))
                yield ForwardPass(tiling, features, pooled)

    def all_passes(self, mammogram: Mammogram) -> list[list[ForwardPass]]:
        return [list(self.passes(mammogram, index)) for index in range(len(SCALES))]

    def score(self, passes: list[list[ForwardPass]]) -> float:
        """The mean probability of cancer over the passes, which are given by scale."""
        logits = [self.scorer.classify([each.pooled for each in alike]) for alike in zip(*passes, strict=True)]
        return float(torch.stack(logits).double().sigmoid().mean())

    def predict(self, mammogram: Mammogram) -> Prediction:
        passes, grid = self.all_passes(mammogram), resample(mammogram, self.settings.scoring.heat_mm)
        level, limit = self.settings.scoring.outline_level, self.settings.scoring.findings
        findings = [
            finding
            for index, kind in enumerate(SCALES)
            for finding in findings_from(self._heat(passes[index], index, grid), grid.frame, kind, level, limit)
        ]
        return Prediction(self.score(passes), best_first(findings))

    def heat_map(self, mammogram: Mammogram) -> NDArray[np.float32]:
        grid = resample(mammogram, self.settings.scoring.heat_mm)
        by_scale = enumerate(self.all_passes(mammogram))
        return np.max([self._heat(passes, index, grid) for index, passes in by_scale], axis=0)

    def _heat(self, passes: list[ForwardPass], index: int, grid: Mammogram) -> NDArray[np.float32]:
        """The lesion head's answer for each cell, laid back on the breast and averaged over tiles and passes."""
        total = np.zeros((*grid.pixels.shape, 2), np.float32)
        for each in passes:
            cells = self.scorer.lesion_heads[index](each.features)[:-1, 0].sigmoid().cpu().numpy()
            for values, affine in zip(cells, each.tiling.affines, strict=False):
                with_count = np.dstack([values, np.ones_like(values)])
                total += cv2.warpAffine(with_count, cells_to_grid(affine, grid.pixel_mm), grid.pixels.shape[::-1])
        return (total[..., 0] / np.maximum(total[..., 1], 1e-3) * within_skin(grid)).clip(0, 1).astype(np.float32)

    def save(self, folder: Path) -> None:
        save_tensors(self.network.state_dict(), folder / WEIGHTS_FILE)
        write_json(folder / CONFIG_FILE, self.settings, CurriculumSettings)


def cells_to_grid(affine: Floats, grid_mm: float) -> Floats:
    """From a tile's (2, 3) affine, the one that takes its cells to the pixels of a grid."""
    centre = (STRIDE - 3) / 2
    return affine @ [[STRIDE, 0, centre], [0, STRIDE, centre], [0, 0, 1]] / grid_mm - [[0, 0, 0.5], [0, 0, 0.5]]


def load(folder: Path) -> CurriculumModel:
    """The model that `CurriculumModel.save` wrote, on the best device."""
    settings = read_json(folder / CONFIG_FILE, CurriculumSettings)
    network = CurriculumNetwork(settings)
    network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return CurriculumModel(placed(network, best_device()), settings)
