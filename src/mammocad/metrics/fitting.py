"""Fitting the sigmoid and the thresholds of a calibration."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from mammocad.core.arrays import Floats
from mammocad.core.records import FindingKind, Outcome
from mammocad.metrics.cohort import Cohort
from mammocad.metrics.curves import Curve, Ranking

SLOPES = (0.01, 100.0)
"""A useless model gets a nearly flat map, never one that turns its order round."""


def fit_sigmoid(labelled: Iterable[tuple[float, bool]]) -> tuple[float, float]:
    """Platt's slope and intercept for pairs of logit and label; with one class there is nothing to fit.

    His softened targets, (n + 1) / (n + 2), keep a few well separated cases from giving certainty.
    """
    logits, labels = np.array(sorted(labelled), np.float64).reshape(-1, 2).T
    positives, negatives = labels.sum(), (1 - labels).sum()
    if not positives or not negatives:
        return 1.0, 0.0
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre = logits.mean()
    centred = logits - centre

    def loss(line: Floats) -> tuple[float, Floats]:
        fitted = line[0] * centred + line[1]
        errors = expit(fitted) - targets
        return (np.logaddexp(0, fitted) - targets * fitted).sum(), np.array([errors @ centred, errors.sum()])

    slope, offset = minimize(loss, (1.0, 0.0), jac=True, method="L-BFGS-B", bounds=(SLOPES, (None, None))).x
    return float(slope), float(offset - slope * centre)


def thresholds(outcomes: Sequence[Outcome], kind: FindingKind, fpis: Sequence[float], min_dice: float) -> list[float]:
    """The scores above which findings of a kind give each number of false positives per image.

    Where no image has marks of this kind, every finding on a negative image is taken as false; without negative
    images, every finding.
    """
    curve = Cohort(outcomes, min_dice).froc(kind)
    if not len(curve.units):
        images = [one for one in outcomes if not one.case.malignant and kind not in one.case.unlocated] or outcomes
        false = Ranking.of((each.score, 0) for one in images for each in one.prediction.findings if each.kind == kind)
        curve = Curve(curve.hits, false, curve.targets, np.zeros(len(images), np.intp))
    return [curve.threshold(fpi) for fpi in fpis]
