"""Training the three stages, each on what the one before lets through."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from mammocad.core.arrays import Floats, Integers, Mask
from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.model import CurvePoint, Fitted
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Prediction
from mammocad.models.cascade.ensemble import Ensemble
from mammocad.models.cascade.findings import form_findings
from mammocad.models.cascade.images import CachedImage, cached_image
from mammocad.models.cascade.labels import COVERED_DICE
from mammocad.models.cascade.model import FIRST_PASSES, SECOND_PASSES, Cascade, last_features, survivors
from mammocad.models.cascade.settings import CandidateSettings, CascadeSettings, SvmSettings, TrainingSettings
from mammocad.models.cascade.svm import Examples, fit_stage
from mammocad.models.family import Workspace

REMEMBERED_FITS = 16
TASK = "Training the cascade"


@dataclass(frozen=True, slots=True)
class CascadeTrainer:
    """Fits are remembered within the process, so a search pays only for the stages whose settings it changes."""

    candidates: CandidateSettings
    settings: CascadeSettings
    cache_folder: Path

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[Cascade]:
        settings = self.settings
        chosen = _training_samples(samples, settings.training.max_images, seed)
        pools = [_all_candidates(tuple(map(self._image, chosen)), settings.training, seed)]
        progress(TASK, 0, 3)
        first, pool = _fit_first(pools[0], settings.first)
        pools.append(pool)
        progress(TASK, 1, 3)
        second, pool = _fit_second(pool, settings.second)
        pools.append(pool)
        progress(TASK, 2, 3)
        last = _fit_last(pool, settings.last)
        progress(TASK, 3, 3)

        curves = [CurvePoint("survivors", step, pool.size) for step, pool in enumerate(pools)]
        curves += [CurvePoint("mass_survivors", step, pool.masses) for step, pool in enumerate(pools)]
        curves += [CurvePoint("svms", step, len(stage.bias)) for step, stage in enumerate((first, second, last), 1)]
        notes = [
            f"{covered} of {masses} training masses in {dataset} have a candidate of Dice above {COVERED_DICE}."
            for dataset, (covered, masses) in self.coverage(chosen).items()
        ]
        if left_out := len(samples) - len(chosen):
            notes.append(f"The cascade left out {left_out} images: their masses are unmarked, or over max_images.")
        return Fitted(Cascade(self.candidates, settings, first, second, last), tuple(curves), tuple(notes))

    def predict(self, model: Cascade, sample: Sample) -> Prediction:
        if model.candidates != self.candidates:
            return model.predict(sample.load())
        image = self._image(sample)
        scored = model.classify(image.features, image.probabilities(model.first), image.regions)
        return form_findings(*scored, model.settings.findings)

    def coverage(self, samples: Sequence[Sample]) -> dict[str, tuple[int, int]]:
        """By data set: the masses that have a candidate of Dice above 0.45, and all masses."""
        covered: dict[str, list[bool]] = {}
        for sample in samples:
            if sample.case.lesions_of("mass"):
                covered.setdefault(sample.case.dataset, []).extend(self._image(sample).overlaps.covered.tolist())
        return {dataset: (sum(masses), len(masses)) for dataset, masses in covered.items()}

    def _image(self, sample: Sample) -> CachedImage:
        return cached_image(sample, self.candidates, self.cache_folder)


@dataclass(frozen=True, slots=True, eq=False)
class Pool:
    """The training candidates that enter a stage, as positions in each image."""

    images: tuple[CachedImage, ...]
    found: tuple[Mask, ...]
    """Each image's candidates × masses: whether it is a positive example of it."""
    indices: tuple[Integers, ...]
    settings: TrainingSettings
    seed: int

    @property
    def size(self) -> int:
        return sum(map(len, self.indices))

    @property
    def masses(self) -> int:
        return sum(int(found[rows].any(axis=0).sum()) for found, rows in zip(self.found, self.indices, strict=True))

    def passing(self, probabilities: Sequence[Floats], limits: tuple[int, int]) -> "Pool":
        kept = [survivors(values, self.settings.threshold, limits) for values in probabilities]
        indices = tuple(rows[positions] for rows, positions in zip(self.indices, kept, strict=True))
        return Pool(self.images, self.found, indices, self.settings, self.seed)

    def examples(self, *, refined: bool) -> Examples:
        """Its positives and negatives. Should the stages before have left none of a kind, all of that kind return."""
        kinds: list[list[Mask]] = [
            [found.sum(axis=1) > 0 for found in self.found],
            [image.overlaps.clear for image in self.images],
        ]
        patients: dict[tuple[str, str], int] = {}
        features, positive, groups = [], [], []
        for is_mass, masks in zip((True, False), kinds, strict=True):
            chosen = [rows[mask[rows]] for rows, mask in zip(self.indices, masks, strict=True)]
            if not any(map(len, chosen)):
                chosen = [np.flatnonzero(mask)[: SECOND_PASSES[1]] for mask in masks]
            for image, rows in zip(self.images, chosen, strict=True):
                if len(rows):
                    plain = image.features[rows]
                    features.append(last_features(plain, image.regions(rows)) if refined else plain)
                    positive.append(np.full(len(rows), is_mass))
                    groups.append(np.full(len(rows), patients.setdefault(image.sample.case.split_key, len(patients))))
        return Examples(np.vstack(features), np.concatenate(positive), np.concatenate(groups))


def _training_samples(samples: Sequence[Sample], limit: int, seed: int) -> list[Sample]:
    marked = [sample for sample in samples if sample.case.is_marked("mass")]
    has_mass = np.array([bool(sample.case.lesions_of("mass")) for sample in marked], bool)
    if not has_mass.any():
        raise UserError("The cascade learns from marked masses, and its training images have none: add masks or boxes")
    order = np.random.default_rng(seed).permutation(len(marked))
    turn = np.where(has_mass[order], np.cumsum(has_mass[order]), np.cumsum(~has_mass[order]))
    return [marked[index] for index in np.sort(order[np.argsort(turn, kind="stable")[:limit]])]


@lru_cache(REMEMBERED_FITS)
def _all_candidates(images: tuple[CachedImage, ...], settings: TrainingSettings, seed: int) -> Pool:
    found = tuple(image.overlaps.masses_found(settings.positive_dice) for image in images)
    if not any(masses.any() for masses in found):
        raise UserError(
            "No candidate matches a marked mass: check the marks and the pixel size with `mammocad preview`"
        )
    if not any(image.overlaps.clear.any() for image in images):
        raise UserError("Every candidate touches a marked mass, so the cascade has no normal tissue to learn from")
    return Pool(images, found, tuple(np.arange(len(image.features)) for image in images), settings, seed)


@lru_cache(REMEMBERED_FITS)
def _fit_first(pool: Pool, settings: SvmSettings) -> tuple[Ensemble, Pool]:
    stage = fit_stage(pool.examples(refined=False), settings, pool.settings.negatives_per_positive, pool.seed)
    return stage, pool.passing([image.probabilities(stage) for image in pool.images], FIRST_PASSES)


@lru_cache(REMEMBERED_FITS)
def _fit_second(pool: Pool, settings: SvmSettings) -> tuple[Ensemble, Pool]:
    stage = fit_stage(pool.examples(refined=False), settings, pool.settings.negatives_per_positive, pool.seed)
    entering = zip(pool.images, pool.indices, strict=True)
    return stage, pool.passing([stage.probabilities(image.features[rows]) for image, rows in entering], SECOND_PASSES)


@lru_cache(REMEMBERED_FITS)
def _fit_last(pool: Pool, settings: SvmSettings) -> Ensemble:
    return fit_stage(pool.examples(refined=True), settings, None, pool.seed)


def trainer(settings: CascadeSettings, workspace: Workspace) -> CascadeTrainer:
    return CascadeTrainer(workspace.cache_settings, settings, workspace.cache)
