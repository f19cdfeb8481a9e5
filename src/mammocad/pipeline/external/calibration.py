"""A model's calibration and thresholds, fitted anew on local data or for another goal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mammocad.core.errors import UserError
from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.calibration import CalibrationGoal
from mammocad.metrics.cohort import Cohort, is_positive
from mammocad.metrics.held_out import HeldOutCalibrations, ModelOutcomes
from mammocad.metrics.summary import measure
from mammocad.pipeline.external.data import ExternalData
from mammocad.registry.calibrated import CalibratedModel
from mammocad.registry.identity import card_of
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.predictions import (
    calibration_outcomes,
    frozen_calibration,
    held_out_calibrations,
    logged_outcomes,
)

ENOUGH_CASES = 10
"""With fewer cancers, or fewer false alarms above the threshold, a calibration is rough."""
Metrics = dict[str, dict[str, float]]


@dataclass(frozen=True, slots=True)
class Recalibration:
    """The new model, and by data set what the old and the new thresholds do on the patients that it was fitted on."""

    model: CalibratedModel
    before: Metrics
    after: Metrics
    """Cross-fitted."""
    warnings: list[str]


def recalibrate(
    parent: LoggedModel, name: str, data: ExternalData | None, goal: CalibrationGoal, settings: EvaluateSettings
) -> Recalibration:
    """Fit a new calibration for the same weights, as a model called `name`.

    Without `data` it is fitted on the predictions that set the present one, and nothing is scored.
    """
    if parent.manifest.format_version < 2:
        raise UserError(f"{parent.folder}: its code predates cancer thresholds; retrain it with `dvc repro` first")
    before = frozen_calibration(parent)
    settings = settings.model_copy(update={"operating_fpi": before.operating_fpi})
    logged, local, patients, warnings = logged_outcomes(parent), calibration_outcomes(parent), None, []
    if data:
        warnings = data.warnings + data.refuse_seen(parent, calibration=False)
        _require_both_classes([case.malignant for case in data.cases])
        outcomes, errors = data.predict(parent, data.cases)
        patients, warnings = data.patients(), warnings + errors
        # Two sets under one name would be measured as one.
        is_taken = any(info.name == data.info.name for info in parent.manifest.datasets)
        dataset = f"{data.info.name}-local" if is_taken else data.info.name
        local = [replace(one, case=replace(patients.pseudonymised(one.case), dataset=dataset)) for one in outcomes]
        if data.info.synthetic and not parent.manifest.synthetic:
            warnings.append("Warning: a calibration on synthetic phantoms says nothing about real mammograms.")
    if not (fitted_on := local or logged):
        raise UserError(f"{parent.manifest.model} carries no predictions to fit on; give --data")
    _require_both_classes([outcome.case.malignant for outcome in fitted_on])
    calibrations = HeldOutCalibrations.cross_fitted(fitted_on, settings, goal, before if local else None)

    def measured(outcomes: Sequence[Outcome], own: HeldOutCalibrations) -> Metrics:
        return measure(ModelOutcomes.of(outcomes, own), settings)

    after = measured(fitted_on, calibrations)
    elsewhere = measured(logged, calibrations.beside(logged, local, settings)) if local else {}
    model = CalibratedModel.of(
        parent, replace(card_of(parent), model=name), calibrations.frozen, elsewhere | after, local, patients
    )
    old = measured(fitted_on, held_out_calibrations(parent, settings))
    return Recalibration(model, old, after, warnings + _roughness(fitted_on, goal, settings))


def _require_both_classes(labels: Sequence[bool]) -> None:
    if len(set(labels)) < 2:
        raise UserError(f"all {len(labels)} images have one label; calibration needs breasts with and without cancer")


def _roughness(outcomes: Sequence[Outcome], goal: CalibrationGoal, settings: EvaluateSettings) -> list[str]:
    labels = [is_positive(views) for views in Cohort(outcomes, settings.min_dice).breasts]
    cancers, negatives = sum(labels), len(labels) - sum(labels)
    if min(cancers, negatives * (goal.recall_rate or 1 - (goal.specificity or 0))) >= ENOUGH_CASES:
        return []
    return [
        f"Warning: the threshold is rough: {cancers} breasts with cancer and {negatives} without are few for {goal}."
    ]
