"""What every model offers, so that evaluation, scoring and serving are written once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.exam import Exam, ExamPrediction
from mammocad.core.mammogram import Mammogram, Sample
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Prediction

MODEL_NAME = r"[a-z][a-z0-9_-]{0,39}"
"""A model's name becomes a folder, a DVC stage and a registered name."""
STARTER = "starter"
"""The name of the trained model inside the package."""


class _AnyModel(Protocol):
    def heat_map(self, mammogram: Mammogram) -> NDArray[np.float32]:
        """Suspicion from 0 to 1, at any resolution, covering `mammogram.pixels` exactly."""

    def save(self, folder: Path) -> None:
        """Write all that the family's `load(folder)` needs, as JSON and safetensors."""


class Model(_AnyModel, Protocol):
    """Sees one image at a time. Its breasts and exams are scored by the default fusion in `core.exam`."""

    def predict(self, mammogram: Mammogram) -> Prediction:
        """Deterministic, and safe to call from several threads."""


@runtime_checkable
class ExamModel(_AnyModel, Protocol):
    """Looks at an exam's views together. Its own breast scores are the ones that are measured and returned."""

    def predict_exam(self, exam: Exam) -> ExamPrediction:
        """For any subset of views, one image included. Deterministic, and safe to call from several threads."""


def predict_views(model: ExamModel, exam: Exam) -> list[tuple[Prediction, float, float]]:
    """For each of `exam.images`: its prediction, its breast's score and the exam's score."""
    answer, breasts = model.predict_exam(exam), exam.breasts
    if (len(answer.images), len(answer.breasts)) != (len(exam.images), len(breasts)):
        raise UserError(
            f"{type(model).__name__}.predict_exam answered for {len(answer.images)} images and {len(answer.breasts)} "
            f"breasts, but the exam has {len(exam.images)} and {len(breasts)}"
        )
    scores = {
        position: float(score) for views, score in zip(breasts, answer.breasts, strict=True) for position in views
    }
    return [(prediction, scores[position], float(answer.score)) for position, prediction in enumerate(answer.images)]


M = TypeVar("M", bound=Model | ExamModel)


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """One value of a learning curve, such as ("mass_loss", 200, 0.31) or ("survivors", 2, 5400)."""

    name: str
    step: int
    value: float


@dataclass(frozen=True, slots=True)
class Fitted(Generic[M]):
    """What `Trainer.fit` returns: a model and its learning curves."""

    model: M
    curves: tuple[CurvePoint, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences that the run must show its user, such as a scale that had no marks to learn from."""


class Trainer(Protocol[M]):
    """A model's settings and caches. It can be pickled, so folds can run in workers."""

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[M]:
        """Learn from these samples alone; any validation split is made inside them, by patient."""

    def predict(self, model: M, sample: Sample) -> Prediction:
        """Equals `model.predict(sample.load())`, but may use the caches. Never called for an `ExamModel`."""
