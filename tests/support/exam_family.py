"""A model that looks at an exam's views together. Its scores tell how many it was shown."""

from mammocad.core.exam import ExamPrediction
from mammocad.core.model import Fitted
from mammocad.core.records import Prediction
from mammocad.core.settings.base import Section
from mammocad.models.family import Family


class ViewCounter:
    """Every image scores a half. A breast scores a tenth for each of its views, and an exam a tenth for each image."""

    def predict_exam(self, exam):
        breasts = tuple(len(views) / 10 for views in exam.breasts)
        return ExamPrediction((Prediction(0.5),) * len(exam.images), breasts, len(exam.images) / 10)

    def heat_map(self, mammogram):
        return mammogram.mask.astype("float32")

    def save(self, folder):
        (folder / "model.json").write_text("{}")


class Trainer:
    def __init__(self, settings, workspace):
        pass

    def fit(self, samples, seed, progress=None):
        return Fitted(ViewCounter())


def load(folder):
    return ViewCounter()


FAMILY = Family("Counts views.", Section, Trainer, load)
