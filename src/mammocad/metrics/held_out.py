"""Rates at a model's own thresholds. No patient is judged under a calibration that she helped to fit."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.grouping import grouped
from mammocad.core.records import FINDING_KINDS, FindingKind, Outcome, PatientKey
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bootstrap import PatientWeights, Statistic, ratio
from mammocad.metrics.calibration import NEVER_MARKED, Calibration, CalibrationGoal
from mammocad.metrics.cohort import Cohort, breast_score, counted_kinds, is_positive, picture_key
from mammocad.metrics.fitting import calibration_of

HOLD_OUT_PARTS = 5
BREAST_RATES = ("sensitivity", "specificity", "ppv", "npv", "recall_rate")


@dataclass(frozen=True, slots=True)
class HeldOutCalibrations:
    """A model's frozen calibration for new patients, and a cross-fitted one for each patient who set it."""

    frozen: Calibration
    by_picture: Mapping[str, Calibration] = field(default_factory=dict)

    @classmethod
    def cross_fitted(
        cls,
        outcomes: Sequence[Outcome],
        settings: EvaluateSettings,
        goal: CalibrationGoal | None = None,
        before: Calibration | None = None,
    ) -> Self:
        """Fit on all these outcomes, and for each fold on the other folds. A single fold is cut up by patient.

        `goal` and `before` are those of `metrics.fitting.calibration_of`.
        """
        cohort = Cohort(outcomes, settings.min_dice)
        has_folds = len({outcome.fold for outcome in outcomes}) > 1

        def part(outcome: Outcome) -> int:
            return outcome.fold if has_folds else cohort.patient(outcome) % HOLD_OUT_PARTS

        def without(held_out: int) -> Calibration:
            return calibration_of(cohort.subset(lambda outcome: part(outcome) != held_out), settings, goal, before)

        fitted = {held_out: without(held_out) for held_out in set(map(part, outcomes))}
        by_picture = {picture_key(outcome.case): fitted[part(outcome)] for outcome in cohort.outcomes}
        return cls(calibration_of(cohort, settings, goal, before), by_picture)

    def beside(self, earlier: Sequence[Outcome], local: Sequence[Outcome], settings: EvaluateSettings) -> Self:
        """For calibrations fitted on `local` outcomes: the same, ready for the out-of-fold `earlier` ones too.

        Those set the operating points that the local data had no marks to replace, so these are cross-fitted on them.
        """
        cohort = Cohort(local, settings.min_dice)
        refitted = {kind: self.frozen.operating_points[kind] for kind in FINDING_KINDS if cohort.has_lesions(kind)}
        added = {
            picture: replace(self.frozen, operating_points=own.operating_points | refitted)
            for picture, own in self.cross_fitted(earlier, settings).by_picture.items()
        }
        return replace(self, by_picture={**added, **self.by_picture})

    def by_patient(self, outcomes: Sequence[Outcome]) -> dict[PatientKey, Calibration]:
        """For each patient of these outcomes. She is known by any one of her pictures, whatever her id now is."""
        cases = [outcome.case for outcome in outcomes]
        known = {case.patient_key: own for case in cases if (own := self.by_picture.get(picture_key(case)))}
        return {case.patient_key: known.get(case.patient_key, self.frozen) for case in cases}


@dataclass(frozen=True, slots=True)
class ModelOutcomes:
    """One model's raw outcomes, the kinds of findings that it is judged on, and its thresholds if it has any."""

    outcomes: Sequence[Outcome]
    kinds: Sequence[FindingKind]
    calibrations: HeldOutCalibrations | None = None

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], calibrations: HeldOutCalibrations | None = None) -> Self:
        """Of a model that is judged on masses, and on calcifications if it reports any."""
        return cls(outcomes, counted_kinds(outcomes), calibrations)

    @classmethod
    def out_of_fold(cls, outcomes: Sequence[Outcome], settings: EvaluateSettings) -> Self:
        """Of a model whose calibration is fitted on these very outcomes."""
        return cls.of(outcomes, HeldOutCalibrations.cross_fitted(outcomes, settings))


def is_flagged(views: Sequence[Outcome], calibration: Calibration) -> bool | None:
    """Whether the breast that these outcomes show is above the cancer threshold, if there is one."""
    threshold = calibration.breast_threshold
    return None if threshold is None else breast_score(views, calibration) > threshold


def threshold_rates(
    cohort: Cohort, kinds: Collection[FindingKind], calibrations: HeldOutCalibrations
) -> dict[tuple[str, ...], Statistic]:
    """BREAST_RATES at the cancer threshold, and KIND_sensitivity and KIND_fpi at each kind's operating point.

    The decisions stay as they are in every resample, so an interval is that of a threshold which has been fixed.
    """
    own, frozen = calibrations.by_patient(cohort.outcomes), calibrations.frozen
    statistics = {BREAST_RATES: _breast_rates(cohort, own)} if frozen.breast_threshold is not None else {}
    return statistics | {
        (f"{kind}_sensitivity", f"{kind}_fpi"): _lesion_rates(cohort, kind, own)
        for kind in kinds
        if frozen.operating_points[kind] != NEVER_MARKED
    }


def _breast_rates(cohort: Cohort, calibrations: Mapping[PatientKey, Calibration]) -> Statistic:
    rows = []
    for breasts in grouped(cohort.breasts, lambda views: views[0].case.exam_key).values():
        first = breasts[0][0]
        calls = [(is_positive(views), is_flagged(views, calibrations[first.case.patient_key])) for views in breasts]
        tp, fn, fp, tn = (calls.count((truth, flag)) for truth in (True, False) for flag in (True, False))
        rows.append((cohort.patient(first), (tp, tn, tp, tn, tp + fp > 0), (tp + fn, tn + fp, tp + fp, tn + fn, 1)))
    return _ratios(cohort.patients, len(BREAST_RATES), rows)


def _lesion_rates(cohort: Cohort, kind: FindingKind, calibrations: Mapping[PatientKey, Calibration]) -> Statistic:
    rows = []
    for outcome, matches in cohort.matches(kind):
        is_marked = calibrations[outcome.case.patient_key].is_marked
        found = sum(is_marked(finding) for _, finding in matches.pairs if finding)
        false = sum(map(is_marked, matches.false_positives))
        rows.append((cohort.patient(outcome), (found, false), (len(matches.pairs), 1)))
    return _ratios(cohort.patients, 2, rows)


def _ratios(patients: int, rates: int, rows: Iterable[tuple[int, Sequence[int], Sequence[int]]]) -> Statistic:
    """From rows of a patient, and what she adds to each rate's numerator and to its denominator."""
    parts, wholes = np.zeros((2, patients, rates))
    for patient, part, whole in rows:
        parts[patient] += part
        wholes[patient] += whole

    def statistic(weights: PatientWeights) -> Floats:
        return ratio(weights @ parts, weights @ wholes)

    return statistic
