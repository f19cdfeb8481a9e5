"""A registered model's predictions beside the truth: those it was logged with, and new ones."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress
from mammocad.core.records import Case, Outcome, Prediction
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import read_json
from mammocad.core.tables import read_records
from mammocad.experiments.card import OUTCOMES
from mammocad.metrics.calibration import Calibration
from mammocad.metrics.held_out import HeldOutCalibrations
from mammocad.scoring.batch import in_parallel, start
from mammocad.scoring.bundle import CALIBRATION, TRAINING_PATIENTS, LoggedModel
from mammocad.scoring.training_patients import TrainingPatients

CALIBRATION_OUTCOMES, CALIBRATION_PATIENTS = "calibration-outcomes.parquet", "calibration-patients.json"
"""Only a model that was calibrated on local data has these."""


def logged_outcomes(model: LoggedModel) -> list[Outcome]:
    """The model's out-of-fold predictions, under pseudonyms. `starter` and exported models have none."""
    return _outcomes(model.files / OUTCOMES)


def calibration_outcomes(model: LoggedModel) -> list[Outcome]:
    """Its predictions for the local patients that it was calibrated on, under pseudonyms."""
    return _outcomes(model.files / CALIBRATION_OUTCOMES)


def training_patients_of(model: LoggedModel) -> TrainingPatients | None:
    """Whom the model trained on, as it was logged. An exported model does not say."""
    return _patients(model.files / TRAINING_PATIENTS)


def calibration_patients_of(model: LoggedModel) -> TrainingPatients | None:
    """The local patients that it was calibrated on, if any."""
    return _patients(model.files / CALIBRATION_PATIENTS)


def frozen_calibration(model: LoggedModel) -> Calibration:
    """The one that its answers go through."""
    return read_json(model.files / CALIBRATION, Calibration)


def held_out_calibrations(model: LoggedModel, settings: EvaluateSettings) -> HeldOutCalibrations:
    """Its frozen calibration, with a cross-fitted one for each patient who set that."""
    frozen, logged, local = frozen_calibration(model), logged_outcomes(model), calibration_outcomes(model)
    settings = settings.model_copy(update={"operating_fpi": frozen.operating_fpi})
    fitted = HeldOutCalibrations.cross_fitted(local or logged, settings, frozen.goal, frozen if local else None)
    fitted = replace(fitted, frozen=frozen)
    return fitted.beside(logged, local, settings) if local else fitted


def _outcomes(path: Path) -> list[Outcome]:
    return read_records(path, Outcome) if path.exists() else []


def _patients(path: Path) -> TrainingPatients | None:
    return read_json(path, TrainingPatients) if path.exists() else None


def predict_cases(
    model: LoggedModel, cases: Sequence[tuple[Case, Path]], progress: Progress
) -> tuple[list[Outcome], list[str]]:
    """Run the model's own code on each case's file. A model that sees exams is given the cases of each together.

    Returns
    -------
    outcomes : list of Outcome
        On the scale of the logged ones, in the order of `cases`.
    errors : list of str
        One for each file that has no outcome.
    """
    if not cases:
        return [], []
    runtime, adapter = start(model), TypeAdapter(Prediction)

    def predict(batch: list[tuple[int, tuple[Case, Path]]]) -> dict[int, Outcome | str]:
        answers = runtime.score_views([(path, _options(case, path)) for _, (case, path) in batch])
        return {
            index: answer["error"]
            or Outcome(
                case,
                adapter.validate_python(answer),
                answer["pixel_mm"],
                breast_score=answer["breast_score"],
                exam_score=answer["exam_score"],
            )
            for (index, (case, _)), answer in zip(batch, answers, strict=True)
        }

    batches = grouped(enumerate(cases), lambda row: row[1][0].exam_key if runtime.sees_exams else row[0])
    done = in_parallel(predict, list(batches.values()), f"Predicting with {model.manifest.model}", progress)
    results = [row for _, row in sorted(pair for batch in done for pair in batch.items())]
    return [row for row in results if isinstance(row, Outcome)], [row for row in results if isinstance(row, str)]


def _options(case: Case, path: Path) -> dict[str, Any]:
    return {"file": str(path), "hints": asdict(case.hints), "side": case.laterality, "view": case.view, "raw": True}
