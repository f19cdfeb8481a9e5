"""The whole-image stage: both scales and the classifier, end to end, one image a step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

from mammocad.core.mammogram import Sample
from mammocad.core.progress import tracked
from mammocad.models.curriculum.model import CurriculumModel
from mammocad.models.curriculum.network import CurriculumNetwork
from mammocad.models.curriculum.patch_stages import ScaleImages
from mammocad.models.curriculum.schedule import image_phases
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.models.curriculum.tiling import pooled_area, tile
from mammocad.training.loop import Loop, Optimisation, Phase
from mammocad.training.patches.extraction import Arrays, Extractor, Tensors
from mammocad.training.validation import BestWeights, breast_auc

GPU_TILE_MULTIPLE = 16
"""On a GPU, tiles of no weight pad a batch, so that few shapes need a captured graph."""


@dataclass
class ImageStage:
    """`scales` and `extractors` have an entry for each of `SCALES`, and the extractors cut tiles."""

    network: CurriculumNetwork
    scales: Sequence[ScaleImages]
    extractors: Sequence[Extractor]
    settings: CurriculumSettings
    loop: Loop

    @property
    def samples(self) -> Sequence[Sample]:
        return self.scales[0].samples

    def draw(self, generator: np.random.Generator) -> Arrays:
        image, mirrored = int(generator.integers(len(self.samples))), generator.random() < 0.5
        batch: Arrays = {"label": np.array(self.samples[image].case.malignant, np.float32)}
        stage, area = self.settings.image_stage, pooled_area(self.settings, self.samples[image])
        for index, (images, extractor) in enumerate(zip(self.scales, self.extractors, strict=True)):
            factor = images.factors([image], (stage.min_zoom, stage.max_zoom), generator)[0]
            tiling = tile(images.input_image(image), factor, self.settings.tile, mirrored, area)
            spare = -len(tiling.affines) % GPU_TILE_MULTIPLE if self.loop.device.type == "cuda" else 0
            padding = ((0, spare), (0, 0), (0, 0))
            affines = np.pad(tiling.affines, padding, mode="edge")
            batch |= extractor.prepare(np.full(len(affines), image), affines)
            batch[f"weights_{index}"] = np.pad(tiling.weights, padding).astype(np.float32)
        return batch

    def loss(self, batch: Tensors) -> torch.Tensor:
        pooled = [
            self.network.pool(scale(extractor.extract(batch)), batch[f"weights_{index}"])
            for index, (scale, extractor) in enumerate(zip(self.network.scales, self.extractors, strict=True))
        ]
        return functional.binary_cross_entropy_with_logits(self.network.classify(pooled), batch["label"])

    def _model(self) -> CurriculumModel:
        return CurriculumModel(self.network, self.settings, single_pass=True)

    def start_classifier(self) -> None:
        """Fit the classifier to frozen features, which a short schedule has too few steps to do."""
        stage = self.settings.image_stage
        order = self.loop.generator("classifier").permutation(len(self.samples))[: stage.probe_images]
        chosen = [self.samples[image] for image in order]
        labels = [sample.case.malignant for sample in chosen]
        if len(set(labels)) < 2:
            return
        model = self._model()
        computed = (model.all_passes(s.load()) for s in tracked(chosen, "features", len(chosen), self.loop.progress))
        features = np.array([torch.cat([each.pooled for (each,) in passes]).tolist() for passes in computed])
        mean, spread = features.mean(0), features.std(0) + 1e-4
        fit = LogisticRegression(C=stage.probe_c, max_iter=1000).fit((features - mean) / spread, labels)
        weight = fit.coef_ / spread
        state = {"weight": torch.tensor(weight), "bias": torch.tensor(fit.intercept_ - weight @ mean)}
        self.network.classifier.load_state_dict(state)

    def run(self, validation: Sequence[Sample]) -> None:
        """Train, and leave the network with the weights that did best on `validation`."""

        def measure() -> dict[str, float]:
            model = self._model()
            scores = [model.score(model.all_passes(sample.load())) for sample in validation]
            return {"validation_auc": breast_auc(validation, scores)}

        best = BestWeights(self.network, measure, self.loop)
        settings, stage = self.settings, self.settings.image_stage
        if stage.probe_images:
            self.start_classifier()
            best.check(0)
        for number, (steps, rate) in enumerate(image_phases(settings), 1):
            optimisation = Optimisation(settings.optimiser, steps, rate, settings.warm_up)
            # One image's tiles are no fair sample of tiles, so the patch stages' statistics stay.
            phase = Phase(f"whole_image_{number}", optimisation, self.draw, self.loss, freeze_statistics=True)
            best.train(phase, stage.validations if settings.lesion_pretraining else max(4, stage.validations))
        best.restore()
