"""The paper's point of comparison: InceptionV3 on the whole image, shrunk to 299 × 299, with flips."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from mammocad.core.mammogram import Mammogram, Sample
from mammocad.core.model import Fitted
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Prediction
from mammocad.core.workspace import Workspace
from mammocad.models.curriculum.schedule import multiply_adds, scaled_to
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.training.backbones import create_backbone
from mammocad.training.hardware.devices import best_device, mixed_precision
from mammocad.training.input_cache import InputCache
from mammocad.training.loop import Loop, Optimisation, Phase
from mammocad.training.patches.extraction import Arrays, InputImage, Tensors, as_input
from mammocad.training.validation import BestWeights, breast_auc, hold_out
from mammocad.training.weights import WEIGHTS_FILE, placed, save_tensors

BACKBONE = "inception_v3.tv_in1k"
SIDE = 299
LEARNING_RATE = 2e-4
INCEPTION_MULTIPLY_ADDS = 5.7e9
CHECKS = 4


def squeezed(mammogram: Mammogram) -> NDArray[np.uint16]:
    """The breast as (299, 299, 1), whatever its shape."""
    return np.asarray(cv2.resize(mammogram.pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint16)[..., None]


@dataclass(frozen=True)
class InceptionModel:
    network: nn.Module

    def logits(self, inputs: torch.Tensor) -> torch.Tensor:
        with mixed_precision(inputs.device):
            return self.network(as_input(inputs) * 4 - 2).float()[:, 0]

    @torch.no_grad()
    def predict(self, mammogram: Mammogram) -> Prediction:
        pixels = squeezed(mammogram)
        both = torch.from_numpy(np.stack([pixels, pixels[:, ::-1]])).to(best_device())
        return Prediction(float(self.logits(both).double().sigmoid().mean()))

    def heat_map(self, mammogram: Mammogram) -> NDArray[np.float32]:
        """One cell: this model does not say where."""
        return np.full((1, 1), self.predict(mammogram).score, np.float32)

    def save(self, folder: Path) -> None:
        save_tensors(self.network.state_dict(), folder / WEIGHTS_FILE)


@dataclass(frozen=True)
class InceptionTrainer:
    """Trains for as many multiply-adds as the curriculum would with these settings."""

    settings: CurriculumSettings
    weights: str
    workspace: Workspace

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[InceptionModel]:
        settings = scaled_to(self.settings.resolved(samples), len(samples))
        batch_size = settings.patch_stages.batch
        training, validation = hold_out(samples, settings.image_stage.validation_share, seed)
        loop = Loop.begin(seed, self.workspace, progress)
        model = InceptionModel(placed(create_backbone(BACKBONE, self.weights, in_chans=1, num_classes=1), loop.device))
        resized = InputCache(training, lambda image: InputImage(squeezed(image), 0), BACKBONE, self.workspace.scratch)

        def draw(generator: np.random.Generator) -> Arrays:
            images = generator.integers(len(training), size=batch_size).tolist()
            inputs = [resized(image).pixels[:, :: generator.choice([1, -1])] for image in images]
            return {
                "inputs": np.stack(inputs),
                "labels": np.array([training[i].case.malignant for i in images], np.float32),
            }

        def loss(batch: Tensors) -> torch.Tensor:
            return functional.binary_cross_entropy_with_logits(model.logits(batch["inputs"]), batch["labels"])

        def measure() -> dict[str, float]:
            return {"validation_auc": breast_auc(validation, [self.predict(model, one).score for one in validation])}

        steps = max(1, round(multiply_adds(settings) / INCEPTION_MULTIPLY_ADDS / batch_size))
        best = BestWeights(model.network, measure, loop)
        optimisation = Optimisation(settings.optimiser, steps, LEARNING_RATE, settings.warm_up)
        best.train(Phase("whole_image", optimisation, draw, loss), CHECKS)
        best.restore()
        return Fitted(model, tuple(loop.curves))

    def predict(self, model: InceptionModel, sample: Sample) -> Prediction:
        return model.predict(sample.load())
