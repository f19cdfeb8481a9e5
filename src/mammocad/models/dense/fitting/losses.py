"""What a batch of logit maps is held to."""

import torch
from torch.nn import functional

from mammocad.models.dense.fitting.targets import NO, UNKNOWN, YES
from mammocad.models.dense.settings import LossSettings, TeacherSettings

OUT_OF_REACH = 99.0
"""Taken from logits that a maximum must pass over."""


def dense_loss(
    coarse: torch.Tensor, targets: torch.Tensor, is_top_instance: torch.Tensor, weights: LossSettings
) -> torch.Tensor:
    """Cross-entropy and soft Dice on the known pixels, and terms on each patch's peaks.

    Parameters
    ----------
    coarse : (N, 2, h, w)
        The network's logits: a lesion is here, and it is malignant.
    targets : (N, 2, 4h, 4w)
        NO, YES or UNKNOWN.
    is_top_instance : (N,) bool
        The patches that are taken to hold cancer somewhere.
    """
    logits = functional.interpolate(coarse.contiguous(), targets.shape[2:], mode="bilinear")
    known, wanted = (targets != UNKNOWN).float(), (targets == YES).float()
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, known)
    heat = logits.sigmoid() * known
    dice = 1 - (2 * (heat * wanted).sum((0, 2, 3)) + 1) / ((heat + wanted).sum((0, 2, 3)) + 1)

    # FROC counts peaks: a small lesion weighs as much as a large one, and so does a small false alarm.
    missed = functional.softplus(-(logits - OUT_OF_REACH * (1 - wanted)).amax((2, 3))) * wanted.amax((2, 3))
    near = functional.max_pool2d(
        functional.max_pool2d((targets != NO).float(), targets.shape[2] // coarse.shape[2]), 3, 1, 1
    )
    false = functional.softplus((coarse - OUT_OF_REACH * near).amax((2, 3)))

    lesion = wanted[:, 0] * known[:, 1]
    area = lesion.sum((1, 2))
    suspicion, label = ((each[:, 1] * lesion).sum((1, 2)) / area.clamp(min=1) for each in (logits, wanted))
    malignancy = functional.binary_cross_entropy_with_logits(suspicion, label, (area > 0).float())

    instances = functional.softplus(-coarse[:, 1].amax((1, 2))) * is_top_instance
    on_pixels = weights.cross_entropy * entropy + weights.dice * dice.mean()
    on_lesions = weights.peaks * (missed + false).mean() + weights.malignancy * malignancy
    return on_pixels + on_lesions + weights.top_instances * instances.mean()


def distillation_loss(logits: torch.Tensor, taught: torch.Tensor, teacher: TeacherSettings) -> torch.Tensor:
    """The mean Kullback-Leibler divergence of each cell from the teacher's, both softened, and weighted."""
    wanted = (taught / teacher.temperature).sigmoid()
    own, least = (
        functional.binary_cross_entropy_with_logits(each / teacher.temperature, wanted) for each in (logits, taught)
    )
    return teacher.weight * (own - least)
