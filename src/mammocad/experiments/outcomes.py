"""A fitted model's predictions for prepared images, beside their truth."""

from collections.abc import Sequence
from typing import Any

from mammocad.core.exam import Exam, exams_of
from mammocad.core.mammogram import Sample
from mammocad.core.model import ExamModel, Model, Trainer, predict_views
from mammocad.core.progress import Progress, silent, tracked
from mammocad.core.records import Outcome


def predict_samples(
    trainer: Trainer[Any], model: Model | ExamModel, samples: Sequence[Sample], progress: Progress = silent
) -> list[Outcome]:
    """An outcome for each sample, in order. An `ExamModel` is given whole exams, and its own scores are kept."""
    if not isinstance(model, ExamModel):
        return [
            Outcome(sample.case, trainer.predict(model, sample), sample.acquisition.pixel_mm)
            for sample in tracked(samples, "predicting", len(samples), progress)
        ]
    exams, outcomes = exams_of(samples), {}
    for views in tracked(exams, "predicting", len(exams), progress):
        for sample, (prediction, breast, exam) in zip(views, predict_views(model, Exam.of(views)), strict=True):
            pixel_mm = sample.acquisition.pixel_mm
            outcomes[id(sample)] = Outcome(sample.case, prediction, pixel_mm, breast_score=breast, exam_score=exam)
    return [outcomes[id(sample)] for sample in samples]
