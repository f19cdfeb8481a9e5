"""A registered model's predictions beside the truth: those it was logged with, and new ones."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress
from mammocad.core.records import Case, Outcome, Prediction
from mammocad.core.storage import read_json
from mammocad.core.tables import read_records
from mammocad.experiments.card import OUTCOMES
from mammocad.scoring.batch import in_parallel, start
from mammocad.scoring.bundle import ROSTER, LoggedModel
from mammocad.scoring.roster import Roster


def logged_outcomes(model: LoggedModel) -> list[Outcome]:
    return read_records(model.files / OUTCOMES, Outcome)


def roster_of(model: LoggedModel) -> Roster:
    return read_json(model.files / ROSTER, Roster)


def predict_cases(
    model: LoggedModel, cases: Sequence[tuple[Case, Path]], progress: Progress
) -> tuple[list[Outcome], list[str]]:
    """Run the model's own code on each case's file. Returns outcomes on the scale of the logged ones, and errors."""
    if not cases:
        return [], []
    runtime, adapter = start(model), TypeAdapter(Prediction)

    def predict(located: tuple[Case, Path]) -> Outcome | UserError:
        case, path = located
        answer = runtime.score(path, {"file": str(path), "hints": asdict(case.hints), "raw": True})
        if answer["error"]:
            return UserError(answer["error"])
        return Outcome(case, adapter.validate_python(answer), answer["pixel_mm"])

    results = list(in_parallel(predict, cases, f"Predicting with {model.manifest.model}", progress))
    return [row for row in results if isinstance(row, Outcome)], [
        str(row) for row in results if isinstance(row, UserError)
    ]
