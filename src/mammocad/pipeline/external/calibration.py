"""A model's calibration and thresholds, fitted anew on local data or for another goal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mammocad.core.errors import UserError
from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.datasets.splits import inner_split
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
from mammocad.scoring.training_patients import TrainingPatients

ENOUGH_CASES = 10
"""With fewer cancers, or fewer false alarms above the threshold, a calibration is rough."""
Metrics = dict[str, dict[str, float]]


@dataclass(frozen=True, slots=True)
class Recalibration:
    """The new model, and by data set what the old and the new thresholds do."""

    model: CalibratedModel
    before: Metrics
    after: Metrics
    """Cross-fitted on the patients who set the thresholds, and frozen on any who were held out."""
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class _LocalOutcomes:
    """`patients` recognises those of `fitted`; it is None if these were stored with the parent."""

    fitted: list[Outcome]
    held_out: Sequence[Outcome] = ()
    patients: TrainingPatients | None = None
    warnings: Sequence[str] = ()


def recalibrate(
    parent: LoggedModel,
    name: str,
    data: ExternalData | None,
    goal: CalibrationGoal,
    settings: EvaluateSettings,
    hold_out: float | None = None,
) -> Recalibration:
    """Fit a new calibration for the same weights.

    Parameters
    ----------
    name : str
        Of the new model.
    data : ExternalData or None
        Without it, the predictions that set the present calibration are used again, and nothing is scored.
    hold_out : float, optional
        The share of its patients who take no part in the fit, and on whom the result is checked.
    """
    if parent.manifest.format_version < 2:
        raise UserError(f"{parent.folder}: its code predates cancer thresholds; retrain it with `dvc repro` first")
    before, logged = frozen_calibration(parent), logged_outcomes(parent)
    settings = settings.model_copy(update={"operating_fpi": before.operating_fpi})
    local = _predicted(parent, data, hold_out, settings.seed) if data else _LocalOutcomes(calibration_outcomes(parent))
    if not (fitted_on := local.fitted or logged):
        raise UserError(f"{parent.manifest.model} carries no predictions to fit on; give --data")
    _require_both_classes([outcome.case.malignant for outcome in fitted_on])
    calibrations = HeldOutCalibrations.cross_fitted(fitted_on, settings, goal, before if local.fitted else None)

    def measured(outcomes: Sequence[Outcome], own: HeldOutCalibrations) -> Metrics:
        return measure(ModelOutcomes.of(outcomes, own), settings)

    shown = [*fitted_on, *local.held_out]
    old, new = measured(shown, held_out_calibrations(parent, settings)), measured(shown, calibrations)
    elsewhere = measured(logged, calibrations.beside(logged, local.fitted, settings)) if local.fitted else {}
    card = replace(card_of(parent), model=name)
    model = CalibratedModel.of(parent, card, calibrations.frozen, elsewhere | new, local.fitted, local.patients)
    return Recalibration(model, old, new, [*local.warnings, *_roughness(fitted_on, goal, settings)])


def _predicted(parent: LoggedModel, data: ExternalData, hold_out: float | None, seed: int) -> _LocalOutcomes:
    warnings = data.warnings + data.refuse_seen(parent, calibration=False)
    if data.info.synthetic and not parent.manifest.synthetic:
        warnings.append("Warning: a calibration on synthetic phantoms says nothing about real mammograms.")
    held = inner_split(data.cases, hold_out, seed)[1] if hold_out else set()
    chosen = [case for case in data.cases if case.patient_key not in held]
    _require_both_classes([case.malignant for case in chosen])
    outcomes, errors = data.predict(parent, data.cases)
    patients = data.patients(chosen)
    # Two sets under one name would be measured as one.
    is_taken = any(info.name == data.info.name for info in parent.manifest.datasets)
    dataset = f"{data.info.name}-local" if is_taken else data.info.name

    def side(is_held: bool, name: str) -> list[Outcome]:
        own = (one for one in outcomes if (one.case.patient_key in held) == is_held)
        return [replace(one, case=replace(patients.pseudonymised(one.case), dataset=name)) for one in own]

    return _LocalOutcomes(side(False, dataset), side(True, f"{dataset}-held-out"), patients, warnings + errors)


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
