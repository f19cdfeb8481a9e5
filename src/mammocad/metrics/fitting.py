"""Fitting the sigmoids and the thresholds of a calibration."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import special
from scipy.optimize import minimize

from mammocad.core.arrays import Floats
from mammocad.core.grouping import grouped
from mammocad.core.records import FINDING_KINDS, Finding, FindingKind, Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.calibration import NEVER_MARKED, Calibration, CalibrationGoal, logit
from mammocad.metrics.cohort import Cohort, breast_score, is_positive
from mammocad.metrics.curves import ROUNDING, Curve, Ranking

SLOPES = (0.01, 100.0)
"""A useless model gets a nearly flat map, never one that turns its order round."""
FLOOR_FPI = 4.0
TIE = 1e-12
"""The means of two and of three equal scores can differ by a rounding error."""


def calibration_of(
    cohort: Cohort, settings: EvaluateSettings, goal: CalibrationGoal | None = None, before: Calibration | None = None
) -> Calibration:
    """As `metrics.calibration.fit_calibration`, for a cohort whose matches may be known already.

    A kind of finding of which the cohort has no marks keeps the operating point that it had `before`, if any.
    """
    goal = goal or CalibrationGoal(settings.operating_specificity)
    shift = _prior_shift(cohort, goal.prevalence)

    def line(labelled: Iterable[tuple[float, bool]]) -> tuple[float, float]:
        slope, intercept = fit_sigmoid((logit(score), label) for score, label in labelled)
        return slope, intercept + shift

    points, floors, malignancy = {}, {}, {}
    for kind in FINDING_KINDS:
        points[kind], floors[kind] = _thresholds(cohort, kind, (settings.operating_fpi, FLOOR_FPI))
        if not cohort.has_lesions(kind):
            points[kind] = before.operating_points[kind] if before else NEVER_MARKED
            floors[kind] = before.floors[kind] if before else floors[kind]
        if shown := [
            (finding.malignancy, is_cancer)
            for finding, is_cancer in _cancer_labels(cohort, kind)
            if finding.malignancy is not None and finding.score > floors[kind]
        ]:
            malignancy[kind] = line(shown)
    own = [(breast_score(views), is_positive(views)) for views in cohort.breasts if views[0].breast_score is not None]
    fitted = Calibration(
        *line((outcome.prediction.score, outcome.case.malignant) for outcome in cohort.outcomes),
        operating_fpi=settings.operating_fpi,
        operating_points=points,
        floors=floors,
        goal=goal,
        malignancy=malignancy,
        breast_sigmoid=line(own) if own else None,
    )
    return replace(fitted, breast_threshold=_breast_threshold(cohort, fitted, goal))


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
        errors = special.expit(fitted) - targets
        return (np.logaddexp(0, fitted) - targets * fitted).sum(), np.array([errors @ centred, errors.sum()])

    slope, offset = minimize(loss, (1.0, 0.0), jac=True, method="L-BFGS-B", bounds=(SLOPES, (None, None))).x
    return float(slope), float(offset - slope * centre)


def thresholds(outcomes: Sequence[Outcome], kind: FindingKind, fpis: Sequence[float], min_dice: float) -> list[float]:
    """The scores above which findings of a kind give each number of false positives per image.

    Where no image has marks of this kind, every finding on a negative image is taken as false; without negative
    images, every finding.
    """
    return _thresholds(Cohort(outcomes, min_dice), kind, fpis)


def _thresholds(cohort: Cohort, kind: FindingKind, fpis: Sequence[float]) -> list[float]:
    curve, outcomes = cohort.froc(kind), cohort.outcomes
    if not len(curve.units):
        images = [one for one in outcomes if not one.case.malignant and kind not in one.case.unlocated] or outcomes
        false = Ranking.of((each.score, 0) for one in images for each in one.prediction.findings if each.kind == kind)
        curve = Curve(curve.hits, false, curve.targets, np.zeros(len(images), np.intp))
    return [curve.threshold(fpi) for fpi in fpis]


def _prior_shift(cohort: Cohort, prevalence: float | None) -> float:
    """By Bayes' rule, another prevalence adds the difference of the log odds to every logit."""
    positives = sum(map(is_positive, cohort.breasts))
    if prevalence is None or positives in (0, len(cohort.breasts)):
        return 0.0
    return float(special.logit(prevalence) - special.logit(positives / len(cohort.breasts)))


def _cancer_labels(cohort: Cohort, kind: FindingKind) -> Iterator[tuple[Finding, bool]]:
    """Each finding, and whether it is a cancer.

    Where no image has marks of this kind, the most malignant finding of a positive image is taken for its cancer.
    """
    for outcome, matches in cohort.matches(kind):
        yield from ((finding, False) for finding in matches.false_positives)
        yield from ((finding, outcome.case.is_cancer(target.malignant)) for target, finding in matches.pairs if finding)
    for outcome in () if cohort.matches(kind) else cohort.outcomes:
        findings = outcome.prediction.findings
        worst = max(findings, key=lambda finding: finding.malignancy or 0, default=None)
        yield from ((each, outcome.case.malignant and each is worst) for each in findings if each.kind == kind)


def _breast_threshold(cohort: Cohort, calibration: Calibration, goal: CalibrationGoal) -> float:
    """The lowest cut that meets the goal, halfway between two breasts' scores. Without negatives it is 0.5."""
    scores = np.array([breast_score(views, calibration) for views in cohort.breasts])
    positive = np.array([is_positive(views) for views in cohort.breasts], bool)
    if positive.all():
        return 0.5
    if goal.recall_rate is None:
        counted, weights, share = scores[~positive], np.ones((~positive).sum()), 1 - (goal.specificity or 0)
    else:
        exams = list(grouped(range(len(scores)), lambda breast: cohort.breasts[breast][0].case.exam_key).values())
        counted, share = np.array([scores[exam].max() for exam in exams]), goal.recall_rate
        cancers, breasts = np.array([(positive[exam].sum(), len(exam)) for exam in exams]).T
        weights = _exam_weights(cancers, breasts, goal.prevalence)
    order = np.argsort(-counted)
    flagged = np.searchsorted(weights[order].cumsum(), share * weights.sum() + ROUNDING, "right")
    cleared = counted[order][min(flagged, len(order) - 1)]
    return float((cleared + scores[scores > cleared + TIE].min(initial=1.0)) / 2)


def _exam_weights(cancers: Floats, breasts: Floats, prevalence: float | None) -> Floats:
    """Weights under which the share of breasts with cancer is `prevalence`, or as near as these exams allow."""
    ill = cancers > 0
    if prevalence is None or ill.all():
        return np.ones(len(ill))
    surplus = max(cancers.sum() - prevalence * breasts[ill].sum(), ROUNDING)
    return np.where(ill, prevalence * breasts[~ill].sum() / surplus, 1.0)
