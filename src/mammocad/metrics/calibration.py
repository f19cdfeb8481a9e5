"""What turns a model's raw answer into the one that users see. Applying it needs the standard library alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mammocad.core.records import Finding, FindingKind, Outcome, Prediction
from mammocad.core.settings.evaluate import EvaluateSettings

MARGIN = 1e-4
"""Scores are squeezed this far inside 0 and 1, so that an image without findings has a finite logit."""
NEVER_MARKED = 1.0


def logit(score: float) -> float:
    squeezed = MARGIN + (1 - 2 * MARGIN) * score
    return math.log(squeezed / (1 - squeezed))


def sigmoid(score: float, slope: float, intercept: float) -> float:
    """1 / (1 + exp(−(slope × logit(score) + intercept))), in a form that cannot overflow."""
    return (1 + math.tanh((slope * logit(score) + intercept) / 2)) / 2


@dataclass(frozen=True, slots=True)
class CalibrationGoal:
    """What a calibration is fitted for. Exactly one of `specificity` and `recall_rate` sets the threshold."""

    specificity: float | None = None
    """The share of negative breasts that are not flagged."""
    recall_rate: float | None = None
    """The share of exams with a flagged breast."""
    prevalence: float | None = None
    """The share of breasts with cancer where the model is used; None for that of the data."""

    def __str__(self) -> str:
        shares = (self.specificity, "specificity"), (self.recall_rate, "recall rate"), (self.prevalence, "prevalence")
        return " at ".join(f"{100 * share:g}% {name}" for share, name in shares if share is not None)


@dataclass(frozen=True, slots=True)
class Calibration:
    """The image's score, and each finding's malignancy, go through a rising `sigmoid`. Findings keep their own scores.

    A finding is marked above its kind's `operating_points` and dropped unless above its `floors`. A kind whose
    operating point no real marks could set has NEVER_MARKED.
    """

    slope: float
    intercept: float
    operating_fpi: float
    operating_points: dict[FindingKind, float]
    floors: dict[FindingKind, float]
    breast_threshold: float | None = None
    """A breast is flagged if its calibrated score lies above this. Models of format 1 have none."""
    goal: CalibrationGoal | None = None
    malignancy: dict[FindingKind, tuple[float, float]] = field(default_factory=dict)
    """The slope and intercept for each kind of finding whose malignancy the model gives."""
    breast_sigmoid: tuple[float, float] | None = None
    """The slope and intercept for the breast and exam scores of a model that gives its own."""

    def probability(self, score: float) -> float:
        """Of cancer, from an image's raw score."""
        return sigmoid(score, self.slope, self.intercept)

    def breast_probability(self, score: float) -> float:
        """Of cancer, from a model's own raw score for a breast or an exam."""
        return sigmoid(score, *(self.breast_sigmoid or (self.slope, self.intercept)))

    def apply(self, prediction: Prediction) -> Prediction:
        kept = (finding for finding in prediction.findings if finding.score > self.floors[finding.kind])
        return Prediction(self.probability(prediction.score), tuple(map(self._with_malignancy, kept)))

    def is_marked(self, finding: Finding) -> bool:
        return finding.score > self.operating_points[finding.kind]

    def _with_malignancy(self, finding: Finding) -> Finding:
        if finding.malignancy is None or finding.kind not in self.malignancy:
            return finding
        return replace(finding, malignancy=sigmoid(finding.malignancy, *self.malignancy[finding.kind]))


def fit_calibration(
    outcomes: Sequence[Outcome], settings: EvaluateSettings, goal: CalibrationGoal | None = None
) -> Calibration:
    """Fit a calibration and its thresholds, with all data sets pooled.

    Parameters
    ----------
    outcomes : sequence of Outcome
        Raw predictions for patients that the weights never saw, such as out-of-fold ones.
    settings : EvaluateSettings
        The hit rule and the operating points.
    goal : CalibrationGoal, optional
        In place of `settings.operating_specificity`.
    """
    from mammocad.metrics.cohort import Cohort
    from mammocad.metrics.fitting import calibration_of

    return calibration_of(Cohort(outcomes, settings.min_dice), settings, goal)
