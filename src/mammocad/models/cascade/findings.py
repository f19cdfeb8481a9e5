"""From the last stage's probabilities to a heat map and outlined findings."""

from collections.abc import Sequence

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.records import Finding, Prediction
from mammocad.models.cascade.features.refinement import Region
from mammocad.models.cascade.settings import FindingSettings

FULL_HEAT = 3
"""The heat that counts as certain: a mass seldom suits more scales than this."""


def sum_over_scales(regions: Sequence[Region], probabilities: Floats, shape: tuple[int, ...]) -> Floats:
    """Each pixel's sum, over the scales, of the best probability among the regions that hold it."""
    heat = np.zeros(shape, np.float32)
    for scale in sorted({region.scale for region in regions}):
        layer = np.zeros(shape, np.float32)
        for region, probability in zip(regions, probabilities.tolist(), strict=True):
            if region.scale == scale:
                window = layer[region.window]
                np.maximum(window, probability, out=window, where=region.mask)
        heat += layer
    return heat


def form_findings(regions: Sequence[Region], probabilities: Floats, settings: FindingSettings) -> Prediction:
    """Score each region by its own probability and the heat under it, and keep the best of those that overlap."""
    if not regions:
        return Prediction(0.0)
    shape = tuple(max(region.window[axis].stop for region in regions) for axis in (0, 1))
    heat = sum_over_scales(regions, probabilities, shape)
    mean_heat = np.array([heat[region.window][region.mask].mean() for region in regions])
    scores = (1 - settings.heat_weight) * probabilities + settings.heat_weight * np.minimum(mean_heat / FULL_HEAT, 1)

    owners, areas, findings = np.zeros(shape, np.uint8), [1], []
    for index in np.argsort(-scores, kind="stable").tolist():
        region = regions[index]
        under = owners[region.window][region.mask]
        shared = np.bincount(under, minlength=len(areas)) / np.minimum(areas, len(under))
        if shared[1:].max(initial=0) <= settings.max_overlap:
            owners[region.window][region.mask] = np.where(under, under, len(areas))
            areas.append(len(under))
            findings.append(Finding("mass", float(scores[index]), region.outline))
    return Prediction(findings[0].score, tuple(findings))
