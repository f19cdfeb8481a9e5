"""Where a model's out-of-fold predictions and the labels disagree, as the lists of the review page."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.stats import mannwhitneyu

from mammocad.core.records import Outcome
from mammocad.metrics.calibration import Calibration
from mammocad.metrics.cohort import Cohort, breast_score, by_dataset, counted_kinds


@dataclass(frozen=True, slots=True)
class Disagreement:
    """A breast, or one image of it, that is worth a look."""

    views: Sequence[Outcome]
    score: float
    """The breast's, calibrated."""
    reason: str


@dataclass(frozen=True, slots=True)
class ErrorList:
    """`found` is in order of interest."""

    name: str
    note: str
    found: list[Disagreement]


@dataclass(frozen=True, slots=True)
class _Breast:
    views: Sequence[Outcome]
    cancer: bool
    score: float
    beaten: float
    """The share of its data set's breasts with the other label that it is ranked on the wrong side of."""
    looks_mislabelled: bool

    def disagreement(self) -> Disagreement:
        where = f"cancer, below {self.beaten:.0%} of negatives"
        if not self.cancer:
            where = f"negative, above {self.beaten:.0%} of cancers"
        return Disagreement(self.views, self.score, where)


def error_lists(outcomes: Sequence[Outcome], calibration: Calibration, min_dice: float) -> list[ErrorList]:
    """Likely wrong labels, the lowest-scoring cancers, the highest-scoring negatives, and the missed lesions.

    A label is taken as likely wrong by the rule of confident learning: its breast scores beyond the mean of the breasts
    with the other label. Each data set has its own means, since scores shift from scanner to scanner.

    References
    ----------
    Northcutt, Jiang and Chuang, "Confident learning: estimating uncertainty in dataset labels", JAIR 2021.
    """
    datasets = {name: _breasts(Cohort(rows, min_dice), calibration) for name, rows in by_dataset(outcomes).items()}
    breasts = [breast for each in datasets.values() for breast in each]
    weak = " and ".join(name for name, each in datasets.items() if not _beats_chance(each))
    caveat = f" On {weak} the model is not clearly better than chance, so this list says little." if weak else ""
    rising = sorted(breasts, key=lambda breast: breast.score)
    mislabelled = sorted((breast for breast in breasts if breast.looks_mislabelled), key=lambda breast: -breast.beaten)
    return [
        ErrorList(
            "Likely wrong labels",
            "Breasts that score beyond the average breast with the other label. Most are merely hard: check each "
            f"against your records.{caveat}",
            [breast.disagreement() for breast in mislabelled],
        ),
        ErrorList(
            "Lowest-scoring cancers",
            "Breasts labelled cancer, the lowest score first.",
            [breast.disagreement() for breast in rising if breast.cancer],
        ),
        ErrorList(
            "Highest-scoring negatives",
            "Breasts labelled negative, the highest score first.",
            [breast.disagreement() for breast in reversed(rising) if not breast.cancer],
        ),
        ErrorList(
            "Missed lesions",
            "Labelled lesions that no marked finding hits: cancers first, and the largest first.",
            _missed(Cohort(outcomes, min_dice), calibration),
        ),
    ]


def _breasts(cohort: Cohort, calibration: Calibration) -> list[_Breast]:
    scores = np.array([breast_score(views, calibration) for views in cohort.breasts])
    labels = np.array([any(view.case.malignant for view in views) for views in cohort.breasts])
    negatives, cancers = np.sort(scores[~labels]), np.sort(scores[labels])
    if not (len(negatives) and len(cancers)):
        beaten, beyond = np.zeros(len(scores)), np.zeros(len(scores), np.bool_)
    else:
        below = 1 - np.searchsorted(negatives, scores, "right") / len(negatives)
        beaten = np.where(labels, below, np.searchsorted(cancers, scores) / len(cancers))
        low, high = fmean(negatives), fmean(cancers)
        # A model that scores cancers no higher than negatives is evidence against no label.
        beyond = np.where(labels, scores <= low, scores >= high) & (high > low)
    rows = zip(cohort.breasts, labels.tolist(), scores.tolist(), beaten.tolist(), beyond.tolist(), strict=True)
    return [_Breast(*row) for row in rows]


def _beats_chance(breasts: Sequence[_Breast]) -> bool:
    cancers, negatives = ([breast.score for breast in breasts if breast.cancer == label] for label in (True, False))
    return bool(cancers and negatives and mannwhitneyu(cancers, negatives, alternative="greater").pvalue < 0.025)


def _missed(cohort: Cohort, calibration: Calibration) -> list[Disagreement]:
    scores = {views[0].case.breast_key: breast_score(views, calibration) for views in cohort.breasts}
    missed = []
    for kind in counted_kinds(cohort.outcomes):
        for outcome, matches in cohort.matches(kind):
            for target, finding in matches.pairs:
                if finding is None or not calibration.is_marked(finding):
                    size = target.diameter_mm(outcome.pixel_mm)
                    cancer = outcome.case.malignant if target.malignant is None else target.malignant
                    found = f"found only at {finding.score:.2f}" if finding else "not found"
                    reason = f"{size:.0f} mm {lesion_name(kind, target.malignant)}, {found}"
                    missed.append(((cancer, size), Disagreement([outcome], scores[outcome.case.breast_key], reason)))
    return [each for _, each in sorted(missed, key=lambda pair: pair[0], reverse=True)]


def lesion_name(kind: str, malignant: bool | None) -> str:
    return {True: f"malignant {kind}", False: f"benign {kind}", None: kind}[malignant]
