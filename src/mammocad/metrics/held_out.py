"""Which calibration each patient is judged under: never one that she helped to fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mammocad.core.records import Outcome, PatientKey
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.calibration import Calibration, CalibrationGoal
from mammocad.metrics.cohort import Cohort, breast_score, picture_key
from mammocad.metrics.fitting import calibration_of

HOLD_OUT_PARTS = 5


@dataclass(frozen=True, slots=True)
class HeldOutCalibrations:
    """A model's frozen calibration for new patients, and a cross-fitted one for each patient who set it."""

    frozen: Calibration
    by_picture: Mapping[str, Calibration] = field(default_factory=dict)

    @classmethod
    def cross_fitted(
        cls, outcomes: Sequence[Outcome], settings: EvaluateSettings, goal: CalibrationGoal | None = None
    ) -> "HeldOutCalibrations":
        """Fit on all these outcomes, and for each fold on the other folds. A single fold is cut up by patient."""
        cohort = Cohort(outcomes, settings.min_dice)
        has_folds = len({outcome.fold for outcome in outcomes}) > 1

        def part(outcome: Outcome) -> int:
            return outcome.fold if has_folds else cohort.patient(outcome) % HOLD_OUT_PARTS

        def without(held_out: int) -> Calibration:
            return calibration_of(cohort.subset(lambda outcome: part(outcome) != held_out), settings, goal)

        fitted = {held_out: without(held_out) for held_out in set(map(part, outcomes))}
        by_picture = {picture_key(outcome.case): fitted[part(outcome)] for outcome in outcomes}
        return cls(calibration_of(cohort, settings, goal), by_picture)

    def by_patient(self, outcomes: Sequence[Outcome]) -> dict[PatientKey, Calibration]:
        """For each patient of these outcomes. She is known by any one of her pictures, whatever her id now is."""
        cases = [outcome.case for outcome in outcomes]
        known = {case.patient_key: own for case in cases if (own := self.by_picture.get(picture_key(case)))}
        return {case.patient_key: known.get(case.patient_key, self.frozen) for case in cases}


def is_flagged(views: Sequence[Outcome], calibration: Calibration) -> bool | None:
    """Whether the breast that these outcomes show is above the cancer threshold, if there is one."""
    threshold = calibration.breast_threshold
    return None if threshold is None else breast_score(views, calibration.probability) > threshold
