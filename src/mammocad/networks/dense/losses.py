"""What a batch of logit maps is held to."""

import torch
from torch.nn import functional

from mammocad.networks.dense.truth import NO, UNKNOWN, YES

PEAK_WEIGHT = 0.2
OUT_OF_REACH = 99.0
"""Taken from logits that a maximum must pass over."""


def dense_loss(coarse: torch.Tensor, targets: torch.Tensor, is_witness: torch.Tensor) -> torch.Tensor:
    """`coarse` is the network's N × 2 × h × w; `targets` holds NO, YES or UNKNOWN on a finer grid."""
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

    witnessed = functional.softplus(-coarse[:, 1].amax((1, 2))) * is_witness
    return 2 * entropy + dice.mean() + PEAK_WEIGHT * (missed + false).mean() + witnessed.mean()
