"""What turns a model's raw answer into the one that users see. Applying it needs the standard library alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mammocad.core.records import FINDING_KINDS, Finding, FindingKind, Outcome, Prediction
from mammocad.core.settings.evaluate import EvaluateSettings

FLOOR_FPI = 4.0
MARGIN = 1e-4
"""Scores are squeezed this far inside 0 and 1, so that an image without findings has a finite logit."""


def logit(score: float) -> float:
    squeezed = MARGIN + (1 - 2 * MARGIN) * score
    return math.log(squeezed / (1 - squeezed))


def sigmoid(score: float, slope: float, intercept: float) -> float:
    """1 / (1 + exp(−(slope × logit(score) + intercept))), in a form that cannot overflow."""
    return (1 + math.tanh((slope * logit(score) + intercept) / 2)) / 2


@dataclass(frozen=True, slots=True)
class Calibration:
    """The image's score goes through a rising `sigmoid`. Findings keep their own scores.

    A finding is marked above its kind's `operating_points` and dropped unless above its `floors`.
    """

    slope: float
    intercept: float
    operating_fpi: float
    operating_points: dict[FindingKind, float]
    floors: dict[FindingKind, float]

    def apply(self, prediction: Prediction) -> Prediction:
        kept = tuple(finding for finding in prediction.findings if finding.score > self.floors[finding.kind])
        return Prediction(sigmoid(prediction.score, self.slope, self.intercept), kept)

    def is_marked(self, finding: Finding) -> bool:
        return finding.score > self.operating_points[finding.kind]


def fit_calibration(outcomes: Sequence[Outcome], settings: EvaluateSettings) -> Calibration:
    """From out-of-fold outcomes, all data sets pooled."""
    from mammocad.metrics.fitting import fit_sigmoid, thresholds

    slope, intercept = fit_sigmoid([(logit(one.prediction.score), one.case.malignant) for one in outcomes])
    operating_points, floors = {}, {}
    for kind in FINDING_KINDS:
        limits = settings.operating_fpi, FLOOR_FPI
        operating_points[kind], floors[kind] = thresholds(outcomes, kind, limits, settings.min_dice)
    return Calibration(slope, intercept, settings.operating_fpi, operating_points, floors)
