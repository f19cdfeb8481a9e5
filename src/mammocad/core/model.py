"""What every model offers, so that evaluation, scoring and serving are written once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from mammocad.core.mammogram import Mammogram, Sample
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Prediction

MODEL_NAME = r"[a-z][a-z0-9_-]{0,39}"
"""A model's name becomes a folder, a DVC stage and a registered name."""


class Model(Protocol):
    def predict(self, mammogram: Mammogram) -> Prediction:
        """Deterministic, and safe to call from several threads."""

    def heat_map(self, mammogram: Mammogram) -> NDArray[np.float32]:
        """Suspicion from 0 to 1, at any resolution, covering `mammogram.pixels` exactly."""

    def save(self, folder: Path) -> None:
        """Write all that the family's `load(folder)` needs, as JSON and safetensors."""


M = TypeVar("M", bound=Model)


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """One value of a learning curve, such as ("mass_loss", 200, 0.31) or ("survivors", 2, 5400)."""

    name: str
    step: int
    value: float


@dataclass(frozen=True, slots=True)
class Fitted(Generic[M]):
    model: M
    curves: tuple[CurvePoint, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences that the run must show its user, such as a scale that had no marks to learn from."""


class Trainer(Protocol[M]):
    """A model's settings and caches. It can be pickled, so folds can run in workers."""

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[M]:
        """Learn from these samples alone; any validation split is made inside them, by patient."""

    def predict(self, model: M, sample: Sample) -> Prediction:
        """Equals `model.predict(sample.load())`, but may use the caches."""
