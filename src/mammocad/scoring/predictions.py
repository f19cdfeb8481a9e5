"""A registered model's predictions beside the truth: those it was logged with, and new ones."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress
from mammocad.core.records import Case, Outcome, Prediction
from mammocad.core.storage import read_json
from mammocad.core.tables import read_records
from mammocad.experiments.card import OUTCOMES
from mammocad.scoring.batch import in_parallel, start
from mammocad.scoring.bundle import TRAINING_PATIENTS, LoggedModel
from mammocad.scoring.training_patients import TrainingPatients


def logged_outcomes(model: LoggedModel) -> list[Outcome]:
    """The model's out-of-fold predictions, under pseudonyms."""
    return read_records(model.files / OUTCOMES, Outcome)


def training_patients_of(model: LoggedModel) -> TrainingPatients:
    """Whom the model trained on, as it was logged."""
    return read_json(model.files / TRAINING_PATIENTS, TrainingPatients)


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
