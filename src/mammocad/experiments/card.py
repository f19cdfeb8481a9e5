"""What is known of a trained model, kept beside its weights and registered with it.

A model's folder holds `weights/` (from `Model.save`), `card.json`, `outcomes.parquet` (out-of-fold `Outcome`s) and
`training_cases.parquet` (the `Case`s that the weights learnt from). A fine-tuned model adds
`parent_patients.json`, its parent's list of training patients.
"""

from dataclasses import dataclass

from pydantic import JsonValue

from mammocad.core.model import CurvePoint
from mammocad.core.records import DatasetInfo
from mammocad.core.settings.prepare import PrepareSettings

WEIGHTS, CARD, OUTCOMES, TRAINING_CASES = "weights", "card.json", "outcomes.parquet", "training_cases.parquet"
PARENT_PATIENTS = "parent_patients.json"


@dataclass(frozen=True, slots=True)
class Trial:
    """One finished or pruned trial of a search. `search` names its patients: "fold-0", ..., or "refit"."""

    search: str
    number: int
    settings: dict[str, JsonValue]
    value: float | None
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class ModelCard:
    """How a model was trained. It is stored beside the weights as card.json."""

    model: str
    settings: dict[str, JsonValue]
    """The sections of params.yaml that the refit used, after tuning."""
    prepare: PrepareSettings
    datasets: tuple[DatasetInfo, ...]
    data_hash: str
    split: str
    """In words: "5-fold by patient, seed 0"."""
    curves: dict[str, tuple[CurvePoint, ...]]
    """By fit: "fold-0", ..., "refit"."""
    trials: tuple[Trial, ...] = ()
    notes: tuple[str, ...] = ()
    family: str = ""
    """Empty if the model has its family's name."""

    @property
    def synthetic(self) -> bool:
        return all(dataset.synthetic for dataset in self.datasets)
