"""How well calibrated scores agree with the truth, judged on patients that the calibration did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.records import Outcome
from mammocad.metrics.calibration import logit, sigmoid
from mammocad.metrics.cohort import Cohort
from mammocad.metrics.fitting import fit_sigmoid

HOLD_OUT_PARTS = 5
MAX_BINS, IMAGES_PER_BIN = 10, 30


@dataclass(frozen=True, slots=True, eq=False)
class Reliability:
    """The mean score and the share of positives in bins of about equal size, and the Brier score."""

    predicted: Floats
    observed: Floats
    brier: float


def cross_fitted(cohort: Cohort) -> list[tuple[Outcome, float]]:
    """Each image with its score under the calibration of the other folds. A single fold is cut up by patient."""
    outcomes = cohort.outcomes
    folds = [outcome.fold for outcome in outcomes]
    if len(set(folds)) == 1:
        folds = [cohort.patient(outcome) % HOLD_OUT_PARTS for outcome in outcomes]
    labelled = [(logit(outcome.prediction.score), outcome.case.malignant) for outcome in outcomes]
    lines = {
        held_out: fit_sigmoid(pair for pair, fold in zip(labelled, folds, strict=True) if fold != held_out)
        for held_out in set(folds)
    }
    return [
        (outcome, sigmoid(outcome.prediction.score, *lines[fold]))
        for outcome, fold in zip(outcomes, folds, strict=True)
    ]


def reliability_of(scored: Sequence[tuple[Outcome, float]]) -> Reliability:
    scores, labels = np.array([(score, outcome.case.malignant) for outcome, score in scored]).T
    count = min(MAX_BINS, max(2, len(scores) // IMAGES_PER_BIN))
    edges = np.quantile(scores, np.arange(1, count) / count)
    _, bins, sizes = np.unique(np.searchsorted(edges, scores), return_inverse=True, return_counts=True)
    brier = float(np.mean((scores - labels) ** 2))
    return Reliability(np.bincount(bins, scores) / sizes, np.bincount(bins, labels) / sizes, brier)
