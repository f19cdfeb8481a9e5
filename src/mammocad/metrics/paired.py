"""Two models on the same images: a bootstrap on the same resamples of their patients, and DeLong's test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bootstrap import interval
from mammocad.metrics.cohort import Cohort, breast_score, by_dataset, is_positive, picture_key
from mammocad.metrics.held_out import ModelOutcomes
from mammocad.metrics.summary import rates_of


@dataclass(frozen=True, slots=True)
class Difference:
    """One rate of both models, the 95% interval of challenger − baseline, and two-sided p-values for no difference."""

    challenger: float
    baseline: float
    low: float
    high: float
    bootstrap_p: float
    delong_p: float | None = None
    """Only for the breast AUC and the image AUC."""

    @property
    def difference(self) -> float:
        return self.challenger - self.baseline


def paired_differences(
    challenger: ModelOutcomes, baseline: ModelOutcomes, settings: EvaluateSettings
) -> dict[str, dict[str, Difference]]:
    """Compare two models on the images that both predicted.

    Parameters
    ----------
    challenger : ModelOutcomes
        Both models are judged on its truth, patients and data set names, so a corrected label moves both alike.
    baseline : ModelOutcomes
        Images pair by `Case.content`.
    settings : EvaluateSettings
        The hit rule and the bootstrap.

    Returns
    -------
    dict
        By data set and then by name, the rates that both models have.
    """
    by_picture = {picture_key(outcome.case): outcome for outcome in baseline.outcomes}
    # A set may list one picture twice, and a predictions file may give each a score of its own.
    by_name = {(picture_key(outcome.case), outcome.case.image): outcome for outcome in baseline.outcomes}

    def counterpart(outcome: Outcome) -> Outcome:
        key = picture_key(outcome.case)
        other = by_name.get((key, outcome.case.image), by_picture[key])
        return replace(other, case=outcome.case, pixel_mm=outcome.pixel_mm)

    shared = (outcome for outcome in challenger.outcomes if picture_key(outcome.case) in by_picture)
    differences: dict[str, dict[str, Difference]] = {}
    for dataset, outcomes in by_dataset(shared).items():
        cohorts = Cohort(outcomes, settings.min_dice), Cohort(map(counterpart, outcomes), settings.min_dice)
        new = rates_of(cohorts[0], challenger.kinds, settings, challenger.calibrations)
        old = rates_of(cohorts[1], baseline.kinds, settings, baseline.calibrations)
        new_samples, old_samples, old_values = new.resampled(settings), old.resampled(settings), old.observed()
        delong, differences[dataset] = _delong_ps(*cohorts), {}
        for name, value in new.observed().items():
            if name in old_values:
                samples = new_samples[name] - old_samples[name]
                low, high = interval(samples).tolist()
                both = value, old_values[name]
                differences[dataset][name] = Difference(*both, low, high, _bootstrap_p(samples), delong.get(name))
    return differences


def delong_p(labels: Sequence[bool], first: Sequence[float], second: Sequence[float]) -> float | None:
    """DeLong's two-sided test that two sets of scores for the same cases have the same AUC.

    It takes the cases for independent, which two breasts or views of one woman are not quite. With fewer than two
    cases of either class there is no test.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson, Biometrics 44, 837-845 (1988).
    """
    positive = np.array(labels, bool)
    if min(positive.sum(), (~positive).sum()) < 2:
        return None
    one, other = np.array(first), np.array(second)
    of_positives, of_negatives = (
        _placements(one[own], one[~own]) - _placements(other[own], other[~own]) for own in (positive, ~positive)
    )
    variance = of_positives.var(ddof=1) / len(of_positives) + of_negatives.var(ddof=1) / len(of_negatives)
    if not variance:
        return float(not of_positives.mean())
    return math.erfc(abs(of_positives.mean()) / math.sqrt(2 * variance))


def _placements(scores: Floats, others: Floats) -> Floats:
    """The share of `others` that each score outranks, a tie counting half."""
    others = np.sort(others)
    return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / (2 * len(others))


def _delong_ps(new: Cohort, old: Cohort) -> dict[str, float | None]:
    breasts = ([breast_score(views) for views in cohort.breasts] for cohort in (new, old))
    images = ([outcome.prediction.score for outcome in cohort.outcomes] for cohort in (new, old))
    return {
        "breast_auc": delong_p([is_positive(views) for views in new.breasts], *breasts),
        "image_auc": delong_p([outcome.case.malignant for outcome in new.outcomes], *images),
    }


def _bootstrap_p(differences: Floats) -> float:
    """Twice the share of resamples on the rarer side of zero. Counting one more keeps it above 0."""
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    return min(1.0, float(2 * (rarer + 1) / (np.isfinite(differences).sum() + 1)))
