"""The second stage: whole images against their labels, after the lesions (Lotter et al. 2017)."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Sample
from mammocad.models.dense.fitting.augment import apply_jitter, draw_jitter
from mammocad.models.dense.fitting.context import Context
from mammocad.models.dense.model import classified, classifier_input
from mammocad.models.dense.network import CLASSIFIER, DenseNetwork
from mammocad.models.dense.settings import DenseSettings
from mammocad.training.averaging import Validated
from mammocad.training.input_cache import InputCache
from mammocad.training.loop import Phase
from mammocad.training.patches.extraction import Arrays, Tensors, as_input
from mammocad.training.validation import breast_auc

EPOCH_OF_RARER = 6
"""The most images in an epoch for each one of the rarer label."""
MOST_REPEATS = 25
"""On average, no image of a rare label is drawn more often than this many times its plain share."""


def label_weights(samples: Sequence[Sample]) -> Floats:
    """Each image's chance of being drawn, so that every data set shows both labels about equally often.

    Screening's few cancers then fill much of a batch, and no set's look says anything about the label. A set with
    one label alone cannot be balanced, and keeps its plain share.
    """
    keys = [(sample.case.dataset, sample.case.malignant) for sample in samples]
    by_label, by_set = Counter(keys), Counter(dataset for dataset, _ in keys)
    labels = Counter(dataset for dataset, _ in by_label)
    weights = np.array([min(by_set[key[0]] / labels[key[0]] / by_label[key], MOST_REPEATS) for key in keys])
    return weights / weights.sum()


def image_stage_steps(context: Context) -> int:
    """An epoch ends with the rarer label: where 2% have cancer, passes over all images would learn those by heart."""
    positives = sum(sample.case.malignant for sample in context.training)
    rarer = min(positives, len(context.training) - positives)
    return context.steps(context.settings.classifier, min(len(context.training), EPOCH_OF_RARER * rarer))


def image_stage_cost(context: Context) -> float:
    """In pixels passed forward through a network."""
    own = context.settings.classifier
    return 3 * image_stage_steps(context) * own.batch * own.rows * own.columns * (own.deepest_stride / 16) ** 0.3


def train_classifier(network: DenseNetwork, context: Context) -> list[str]:
    """Train `network` in place on all the training images' labels, and return notes for the user."""
    settings, samples, loop = context.settings, context.training, context.loop
    own, chances = settings.classifier, label_weights(samples)
    key = f"{CLASSIFIER} {own.rows} {own.columns} {settings.inputs.model_dump_json()}"
    inputs, validation_inputs = (
        InputCache(some, partial(classifier_input, settings=settings), key, context.workspace.scratch)
        for some in (samples, context.validation)
    )
    inputs.fill(loop.threads, loop.progress)
    labels = np.array([sample.case.malignant for sample in samples], np.float32)

    def draw(generator: np.random.Generator) -> Arrays:
        chosen = generator.choice(len(samples), own.batch, p=chances)
        images = np.stack([_moved(inputs(image).pixels, settings, generator) for image in chosen.tolist()])
        jitter = draw_jitter(own.batch, settings.augmentation, generator)
        return {"images": images, "labels": labels[chosen], "jitter": jitter}

    def loss(batch: Tensors) -> torch.Tensor:
        logits = network(apply_jitter(as_input(batch["images"]), batch["jitter"], "mass"))
        return functional.binary_cross_entropy_with_logits(logits, batch["labels"])

    def measure(frozen: DenseNetwork) -> dict[str, float]:
        scores = [classified(frozen, validation_inputs(image)) for image in range(len(context.validation))]
        return {"auc": breast_auc(context.validation, scores)}

    optimisation = context.optimisation(network, image_stage_steps(context), own.learning_rate_factor)
    phase = Phase(CLASSIFIER, optimisation, draw, loss)
    return Validated(loop, context.validation, settings.validation).train(network, phase, measure)


def _moved(pixels: NDArray[np.uint16], settings: DenseSettings, generator: np.random.Generator) -> NDArray[np.uint16]:
    """A (rows, columns, 1) image turned, zoomed and shifted at random, and half of the time upside down."""
    own, (rows, columns) = settings.classifier, pixels.shape[:2]
    angle, log_zoom, x, y = generator.uniform(-1, 1, 4) * (own.rotation, own.log_zoom, own.shift, own.shift)
    affine = cv2.getRotationMatrix2D((columns / 2, rows / 2), angle, np.exp(log_zoom))
    affine[:, 2] += x * columns, y * rows
    moved = np.asarray(cv2.warpAffine(pixels, affine, (columns, rows)), np.uint16)
    return (moved[::-1] if generator.random() < 0.5 else moved)[..., None]
