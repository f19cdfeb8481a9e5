"""Scoring with the trained dense networks."""

import weakref
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from scipy.special import expit
from torch import nn

from mammocad.core.exam import Exam, ExamPrediction
from mammocad.core.mammogram import Mammogram
from mammocad.core.records import FindingKind, Prediction
from mammocad.core.storage import read_json, write_json
from mammocad.imaging.geometry import resample
from mammocad.models.dense.maps import Detection, logit_maps
from mammocad.models.dense.network import make_network, parts_of
from mammocad.models.dense.settings import DenseSettings
from mammocad.models.dense.views import combined
from mammocad.training.hardware.devices import best_device
from mammocad.training.inputs import Plane, normalised_input
from mammocad.training.patches.extraction import InputImage, as_input
from mammocad.training.regions import best_first
from mammocad.training.weights import CONFIG_FILE, WEIGHTS_FILE, for_scoring, placed, save_tensors


@dataclass(frozen=True, slots=True)
class Config:
    """What a model stores beside its tensors."""

    settings: DenseSettings
    """Resolved. `finds` names the detectors that were trained."""
    located: tuple[FindingKind, ...]
    """The kinds whose detectors have learnt from real marks, here or in a parent."""
    classifier_share: float
    """Of an image's logit."""


def detector_input(mammogram: Mammogram, kind: FindingKind, settings: DenseSettings) -> InputImage:
    return normalised_input(mammogram, kind, settings.pixel_mm_of(kind), settings.inputs)


def classifier_input(mammogram: Mammogram, settings: DenseSettings) -> InputImage:
    """The equalised breast, stretched to the classifier's rows and columns."""
    size = settings.classifier.columns, settings.classifier.rows
    pixel_mm = mammogram.pixel_mm * min(mammogram.pixels.shape[1] / size[0], mammogram.pixels.shape[0] / size[1])
    image = normalised_input(mammogram, "mass", max(pixel_mm, mammogram.pixel_mm), settings.inputs)
    pixels = cv2.resize(image.pixels, size, interpolation=cv2.INTER_AREA)
    return InputImage(np.asarray(pixels, np.uint16)[..., None], image.pixel_mm)


def classified(classifier: nn.Module, image: InputImage) -> float:
    """The classifier's mean logit for a breast upright and upside down."""
    upright = as_input(torch.from_numpy(image.pixels)[None].to(next(classifier.parameters()).device))
    return float(classifier(torch.cat([upright, upright.flip(2)])).mean())


class DenseModel:
    """A detector for each kind of finding, and a classifier of whole images, in the order of `parts_of`."""

    def __init__(self, networks: nn.ModuleList, config: Config) -> None:
        self.networks, self.config, self.settings = networks, config, config.settings
        self.scorers = for_scoring(networks)
        self._latest: dict[int, list[Detection]] = {}

    def detections(self, mammogram: Mammogram) -> list[Detection]:
        """Of each detector for which the image is fine enough."""
        settings, found = self.settings, []
        for kind, scorer in zip(settings.finds, self.scorers, strict=False):
            if mammogram.pixel_mm <= (own := settings.of(kind)).coarsest_mm:
                image, temperature = detector_input(mammogram, kind, settings), settings.scoring.pass_temperature
                logits = logit_maps(scorer, image, temperature, own.test_sizes, own.test_rotation)
                found.append(Detection(logits, kind, settings))
        return found

    def predict(self, mammogram: Mammogram) -> Prediction:
        """For one image alone."""
        settings, share = self.settings, self.config.classifier_share
        detections, grid = self.detections(mammogram), resample(mammogram, settings.scoring.heat_mm)
        # Kept while the pixels live, since a heat map is often asked for next.
        self._latest[key := id(mammogram.pixels)] = detections
        weakref.finalize(mammogram.pixels, self._latest.pop, key, None)
        evidence = [detection.evidence() for detection in detections] or [settings.prior_logit]
        logit = np.logaddexp.reduce(evidence) / settings.scoring.temperature
        if settings.classifier.use:
            logit += share * (classified(self.scorers[-1], classifier_input(mammogram, settings)) - logit)
        return Prediction(float(expit(logit)), best_first(one for each in detections for one in each.findings(grid)))

    def predict_exam(self, exam: Exam) -> ExamPrediction:
        return combined(exam, [self.predict(image) for image in exam.images], self.settings.exam)

    def heat_map(self, mammogram: Mammogram) -> Plane:
        grid = resample(mammogram, self.settings.scoring.heat_mm)
        detections = self._latest.pop(id(mammogram.pixels), None) or self.detections(mammogram)
        return np.max(
            [np.zeros(grid.pixels.shape, np.float32), *(each.on_grid(grid)[0] for each in detections)], axis=0
        )

    def save(self, folder: Path) -> None:
        """Training has rounded the tensors to 16 bits, so that they are stored in half the space without loss."""
        save_tensors({name: halved(value) for name, value in self.networks.state_dict().items()}, folder / WEIGHTS_FILE)
        write_json(folder / CONFIG_FILE, self.config, Config)


def halved(tensor: torch.Tensor) -> torch.Tensor:
    """A layer's weights in 16 bits. Biases and statistics, which are few and can be large, stay as they are."""
    return tensor.half() if tensor.ndim > 1 else tensor


def load(folder: Path) -> DenseModel:
    """The model that `DenseModel.save` wrote, on the best device."""
    config = read_json(folder / CONFIG_FILE, Config)
    settings = config.settings
    networks = nn.ModuleList(make_network(settings, part) for part in parts_of(settings.finds, settings.classifier.use))
    networks.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return DenseModel(placed(networks, best_device()), config)
