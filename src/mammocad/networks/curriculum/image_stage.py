"""The whole-image stage: both scales and the classifier, end to end, one image a step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

from mammocad.core.mammogram import Sample
from mammocad.core.progress import tracked
from mammocad.networks.curriculum.model import CurriculumModel
from mammocad.networks.curriculum.network import CurriculumNetwork
from mammocad.networks.curriculum.patch_stages import ScaleImages
from mammocad.networks.curriculum.schedule import Schedule
from mammocad.networks.curriculum.tiling import tile
from mammocad.networks.cutting import Arrays, Cutter, Tensors
from mammocad.networks.loop import Loop, Optimisation, Phase
from mammocad.networks.validation import BestWeights

RESCALING = (0.8, 1.2)
HEAD_PENALTY = 0.01
"""scikit-learn's C, on standardised features."""
GPU_TILE_MULTIPLE = 16
"""On a GPU, tiles of no weight pad a batch, so that few shapes need a captured graph."""


@dataclass
class ImageStage:
    network: CurriculumNetwork
    scales: Sequence[ScaleImages]
    cutters: Sequence[Cutter]
    schedule: Schedule
    loop: Loop

    @property
    def samples(self) -> Sequence[Sample]:
        return self.scales[0].samples

    def draw(self, generator: np.random.Generator) -> Arrays:
        image, mirrored = int(generator.integers(len(self.samples))), generator.random() < 0.5
        batch: Arrays = {"label": np.array(self.samples[image].case.malignant, np.float32)}
        for index, (images, cutter) in enumerate(zip(self.scales, self.cutters, strict=True)):
            factor = images.factors([image], RESCALING, generator)[0]
            tiling = tile(images.picture(image), images.sheets[image], factor, self.schedule.layout.tile, mirrored)
            spare = -len(tiling.maps) % GPU_TILE_MULTIPLE if self.loop.device.type == "cuda" else 0
            padding = ((0, spare), (0, 0), (0, 0))
            maps = np.pad(tiling.maps, padding, mode="edge")
            batch |= cutter.order(np.full(len(maps), image), maps)
            batch[f"weights_{index}"] = np.pad(tiling.weights, padding).astype(np.float32)
        return batch

    def loss(self, batch: Tensors) -> torch.Tensor:
        pooled = [
            self.network.pool(scale(cutter.deliver(batch)), batch[f"weights_{index}"])
            for index, (scale, cutter) in enumerate(zip(self.network.scales, self.cutters, strict=True))
        ]
        return functional.binary_cross_entropy_with_logits(self.network.classify(pooled), batch["label"])

    def _model(self) -> CurriculumModel:
        return CurriculumModel(self.network, self.schedule.layout).single_pass()

    def start_classifier(self) -> None:
        """Fit the classifier to frozen features, which a short schedule has too few steps to do."""
        order = self.loop.generator("classifier").permutation(len(self.samples))[: self.schedule.head_images]
        chosen = [self.samples[image] for image in order]
        labels = [sample.case.malignant for sample in chosen]
        if len(set(labels)) < 2:
            return
        model = self._model()
        scanned = (model.all_scans(s.load()) for s in tracked(chosen, "features", len(chosen), self.loop.progress))
        features = np.array([torch.cat([scan.pooled for (scan,) in scans]).tolist() for scans in scanned])
        mean, spread = features.mean(0), features.std(0) + 1e-4
        fit = LogisticRegression(C=HEAD_PENALTY, max_iter=1000).fit((features - mean) / spread, labels)
        weight = fit.coef_ / spread
        state = {"weight": torch.tensor(weight), "bias": torch.tensor(fit.intercept_ - weight @ mean)}
        self.network.classifier.load_state_dict(state)

    def run(self, validation: Sequence[Sample]) -> None:
        def score_all(samples: Sequence[Sample]) -> list[float]:
            model = self._model()
            return [model.score(model.all_scans(sample.load())) for sample in samples]

        best = BestWeights(self.network, validation, score_all, self.loop)
        if self.schedule.head_images:
            self.start_classifier()
            best.check()
        for number, (steps, rate) in enumerate(self.schedule.whole_image, 1):
            optimisation = Optimisation(self.schedule.method, steps, rate)
            # One image's tiles are no fair sample of tiles, so the patch stages' statistics stay.
            phase = Phase(f"whole_image_{number}", optimisation, self.draw, self.loss, freeze_statistics=True)
            best.train(phase, self.schedule.validations)
        best.restore()
