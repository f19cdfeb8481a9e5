"""An image's cached candidates, with what training works out about them remembered for later folds and trials."""

from functools import cached_property, lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from mammocad.core.arrays import Floats, Integers
from mammocad.core.mammogram import Sample
from mammocad.imaging.geometry import resample
from mammocad.models.cascade.candidates.cache import cache_path, read_features, read_superpixels
from mammocad.models.cascade.candidates.enhancement import working_breast
from mammocad.models.cascade.ensemble import Ensemble
from mammocad.models.cascade.features.refinement import Region, refine
from mammocad.models.cascade.labels import Overlaps, measure_overlaps
from mammocad.models.cascade.settings import CandidateSettings

REMEMBERED_IMAGES = 2048


class CachedImage:
    def __init__(self, sample: Sample, settings: CandidateSettings, path: Path) -> None:
        self.sample, self.settings, self.path = sample, settings, path
        self.features = read_features(path)
        self._regions: dict[int, Region] = {}
        self._probabilities: WeakKeyDictionary[Ensemble, Floats] = WeakKeyDictionary()

    @cached_property
    def overlaps(self) -> Overlaps:
        masses = self.sample.case.lesions_of("mass")
        if not masses:
            nothing = np.empty((len(self.features), 0))
            return Overlaps(nothing, nothing)
        frame = resample(self.sample.load(), self.settings.pixel_mm).frame
        return measure_overlaps(read_superpixels(self.path), self.settings.shrink, frame, masses)

    def probabilities(self, first: Ensemble) -> Floats:
        """Of all candidates, remembered for as long as the ensemble lives."""
        if first not in self._probabilities:
            self._probabilities[first] = first.probabilities(self.features)
        return self._probabilities[first]

    def regions(self, indices: Integers) -> list[Region]:
        if new := [index for index in indices.tolist() if index not in self._regions]:
            breast = working_breast(self.sample.load(), self.settings.pixel_mm)
            regions = refine(breast, read_superpixels(self.path), np.array(new), self.settings)
            self._regions.update(zip(new, regions, strict=True))
        return [self._regions[index] for index in indices.tolist()]


@lru_cache(REMEMBERED_IMAGES)
def cached_image(sample: Sample, settings: CandidateSettings, folder: Path) -> CachedImage:
    return CachedImage(sample, settings, cache_path(sample, settings, folder))
