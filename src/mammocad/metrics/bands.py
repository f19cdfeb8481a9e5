"""What plots show: whole curves with pointwise 95% bands, and how well scores agree with the truth."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.records import FindingKind
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bootstrap import PatientWeights, interval, observed, resampled
from mammocad.metrics.cohort import Cohort
from mammocad.metrics.summary import FPIS

FPR_GRID = np.linspace(0, 1, 201).round(3).tolist()
FPI_GRID = sorted({*np.geomspace(0.02, FPIS[-1], 120).round(4).tolist(), *FPIS})
MAX_BINS, IMAGES_PER_BIN = 10, 30


@dataclass(frozen=True, slots=True, eq=False)
class ConfidenceBand:
    """The true positive rate, and its interval, at each limit of false positives."""

    limits: list[float]
    rates: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Reliability:
    """The mean score and the share of positives in bins of about equal size, and the Brier score."""

    predicted: Floats
    observed: Floats
    brier: float
    constant_brier: float
    """That of giving every image the share of positives."""
    beats_constant: bool
    """Whether the 95% interval of the gain over that constant lies above zero."""


def bands_of(cohort: Cohort, kinds: Collection[FindingKind], settings: EvaluateSettings) -> dict[str, ConfidenceBand]:
    """Those that apply of the ROC by "breast", and the FROC of "mass", "calcification" and "cancer" (of masses)."""
    curves = {"breast": (cohort.breast_roc(), FPR_GRID)}
    curves |= {kind: (cohort.froc(kind), FPI_GRID) for kind in kinds}
    if "mass" in kinds:
        curves["cancer"] = cohort.cancers().froc("mass"), FPI_GRID
    statistics = {name: partial(curve.rates, limits=grid) for name, (curve, grid) in curves.items() if curve.exists}
    samples = resampled(list(statistics.values()), cohort.patients, settings.resamples, settings.seed)
    return {
        name: ConfidenceBand(curves[name][1], observed(statistic, cohort.patients), *interval(values))
        for (name, statistic), values in zip(statistics.items(), samples, strict=True)
    }


def reliability_of(cohort: Cohort, probabilities: Sequence[float], settings: EvaluateSettings) -> Reliability:
    """`probabilities` are those of cancer in each of `cohort.outcomes`."""
    scores, labels = np.array([probabilities, [outcome.case.malignant for outcome in cohort.outcomes]], float)
    count = min(MAX_BINS, max(2, len(scores) // IMAGES_PER_BIN))
    edges = np.quantile(scores, np.arange(1, count) / count)
    _, bins, sizes = np.unique(np.searchsorted(edges, scores), return_inverse=True, return_counts=True)
    errors, constant = (scores - labels) ** 2, (labels.mean() - labels) ** 2
    gains = np.bincount([cohort.patient(outcome) for outcome in cohort.outcomes], constant - errors)

    def gain(weights: PatientWeights) -> Floats:
        return weights.astype(float) @ gains

    low, _ = interval(*resampled([gain], cohort.patients, settings.resamples, settings.seed))
    means = np.bincount(bins, scores) / sizes, np.bincount(bins, labels) / sizes
    return Reliability(*means, float(errors.mean()), float(constant.mean()), bool(low > 0))
