"""The trained models, as the stages after training find them."""

from dataclasses import dataclass
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.records import Outcome
from mammocad.core.storage import read_json
from mammocad.core.tables import read_records
from mammocad.experiments.card import CARD, OUTCOMES, ModelCard
from mammocad.pipeline.study import LEFT_OUT, Study

Metrics = dict[str, dict[str, dict[str, float]]]
"""By model, data set and metric."""


@dataclass(frozen=True, slots=True)
class ModelFolder:
    """`models/NAME/`, as the train stage wrote it."""

    name: str
    folder: Path

    def card(self) -> ModelCard:
        return read_json(self.folder / CARD, ModelCard)

    def outcomes(self) -> list[Outcome]:
        return read_records(self.folder / OUTCOMES, Outcome)


def trained_models(study: Study) -> list[ModelFolder]:
    """The listed models, less those that were left out. Raises `UserError` if one is not trained yet."""
    models = [ModelFolder(name, study.model_folder(name)) for name in study.params.models]
    for model in models:
        if not model.folder.exists():
            raise UserError(f"{model.folder}: not trained yet; run `dvc repro`")
    return [model for model in models if not (model.folder / LEFT_OUT).exists()]


def absences(study: Study) -> list[str]:
    """Why a listed model has no results."""
    paths = (study.model_folder(name) / LEFT_OUT for name in study.params.models)
    return [path.read_text() for path in paths if path.exists()]
