"""A trained cascade: it scores a mammogram, and is stored as arrays and JSON."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from mammocad.core.arrays import Floats, Integers
from mammocad.core.mammogram import Mammogram
from mammocad.core.records import Prediction
from mammocad.core.storage import atomic, read_json, write_json
from mammocad.models.cascade.candidates.enhancement import Breast, working_breast
from mammocad.models.cascade.candidates.search import find_candidates
from mammocad.models.cascade.ensemble import Ensemble, sigmoid
from mammocad.models.cascade.features.refinement import HEAT_SHRINK, Region, refine
from mammocad.models.cascade.findings import form_findings, sum_over_scales
from mammocad.models.cascade.settings import CandidateSettings, CascadeSettings

STAGES = ("first", "second", "last")
ARRAYS, CANDIDATES, SETTINGS = "stages.safetensors", "candidates.json", "cascade.json"
FIRST_PASSES = (30, 200)
SECOND_PASSES = (12, 24)
"""The fewest and most candidates of an image that pass a stage: enough for 4 false positives, and a bounded cost."""


def survivors(probabilities: Floats, threshold: float, limits: tuple[int, int]) -> Integers:
    """The positions of the candidates that pass, best first."""
    count = min(max(int(np.count_nonzero(probabilities > threshold)), limits[0]), limits[1])
    return np.argsort(-probabilities, kind="stable")[:count]


def last_features(features: Floats, regions: list[Region]) -> Floats:
    """Candidates × features for the last stage: the light ones, then those of refinement."""
    return np.hstack([features, [region.features for region in regions]])


@dataclass(frozen=True, slots=True, eq=False)
class Cascade:
    """Three stages of SVMs, with the settings that find and score their candidates."""

    candidates: CandidateSettings
    settings: CascadeSettings
    first: Ensemble
    second: Ensemble
    last: Ensemble

    def predict(self, mammogram: Mammogram) -> Prediction:
        breast = working_breast(mammogram, self.candidates.pixel_mm)
        return form_findings(*self._examine(breast), self.settings.findings)

    def heat_map(self, mammogram: Mammogram) -> NDArray[np.float32]:
        """The last stage's probabilities summed over the scales, divided by their number to run from 0 to 1."""
        breast = working_breast(mammogram, self.candidates.pixel_mm)
        heat = sum_over_scales(*self._examine(breast), breast.plain.levels[HEAT_SHRINK].shape)
        rows, columns = (max(round(side * mammogram.pixel_mm / breast.pixel_mm), 1) for side in mammogram.pixels.shape)
        working = heat.repeat(HEAT_SHRINK, axis=0).repeat(HEAT_SHRINK, axis=1)[:rows, :columns]
        return (working / len(self.candidates.shrink)).astype(np.float32)

    def classify(
        self, features: Floats, first: Floats, regions_of: Callable[[Integers], list[Region]]
    ) -> tuple[list[Region], Floats]:
        """Take one image's candidates on from their first stage's probabilities. Only the last stage's are refined."""
        passed = survivors(first, self.settings.thresholds.first, FIRST_PASSES)
        second = self.second.probabilities(features[passed])
        kept = survivors(second, self.settings.thresholds.second, SECOND_PASSES)
        if not len(kept):
            return [], second
        regions = regions_of(passed[kept])
        last = self.last.probabilities(last_features(features[passed[kept]], regions))
        weight = self.settings.findings.early_weight
        return regions, sigmoid(weight * _log_odds(second[kept]) + (1 - weight) * _log_odds(last))

    def save(self, folder: Path) -> None:
        write_json(folder / CANDIDATES, self.candidates, CandidateSettings)
        write_json(folder / SETTINGS, self.settings, CascadeSettings)
        arrays = {
            f"{stage}.{field.name}": np.ascontiguousarray(getattr(getattr(self, stage), field.name))
            for stage in STAGES
            for field in fields(Ensemble)
        }
        with atomic(folder / ARRAYS) as path:
            path.write_bytes(save(arrays))

    def _examine(self, breast: Breast) -> tuple[list[Region], Floats]:
        superpixels, features = find_candidates(breast, self.candidates)
        first = self.first.probabilities(features)
        return self.classify(features, first, lambda indices: refine(breast, superpixels, indices, self.candidates))


def load(folder: Path) -> Cascade:
    """The cascade that `Cascade.save` wrote."""
    arrays = load_file(folder / ARRAYS)
    stages = [Ensemble(*(arrays[f"{stage}.{field.name}"] for field in fields(Ensemble))) for stage in STAGES]
    settings = read_json(folder / SETTINGS, CascadeSettings)
    return Cascade(read_json(folder / CANDIDATES, CandidateSettings), settings, *stages)


def _log_odds(probabilities: Floats) -> Floats:
    bounded = np.clip(probabilities.astype(np.float64), 1e-9, 1 - 1e-7)
    return np.log(bounded / (1 - bounded))
