"""mammocad for notebooks and scripts: read an image, load a model, score."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.mammogram import Mammogram
from mammocad.core.progress import silent
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.imaging.read import read_mammogram
from mammocad.registry.locate import locate
from mammocad.registry.store import open_store, study_root
from mammocad.scoring.answer import RESULT, BreastResult, ExamResult, Result, ScoredFinding
from mammocad.scoring.batch import in_parallel, start
from mammocad.scoring.bundle import Answer, LoggedModel
from mammocad.scoring.exams import score_images
from mammocad.scoring.grouping import ImageInput

__all__ = [
    "BreastResult",
    "ExamResult",
    "ImageInput",
    "Model",
    "Result",
    "ScoredFinding",
    "UserError",
    "load_model",
    "read_image",
]

Image = str | PathLike[str] | bytes | ImageInput
"""A file's path, its bytes, or either in an `ImageInput` that also gives its exam, side or name."""


class Model:
    """A registered model, running the code that it was logged with. It can be shared between threads."""

    def __init__(self, logged: LoggedModel) -> None:
        self.name: str = logged.manifest.model
        self.synthetic: bool = logged.manifest.synthetic
        self.metrics: dict[str, dict[str, float]] = logged.manifest.metrics
        self.warning: str | None = logged.manifest.warning
        self._runtime = start(logged, lambda text: warnings.warn(text, stacklevel=5))

    def score(self, image: Image, *, pixel_mm: float | None = None) -> Result:
        """Score one image, as an exam of its own.

        Parameters
        ----------
        image : path, bytes or ImageInput
        pixel_mm : float, optional
            The size of a pixel, in place of the file's own. An `ImageInput`'s own comes first.

        Raises
        ------
        UserError
            If the file is no readable mammogram.
        """
        (answer,) = score_images(self._runtime, [_input(image, pixel_mm)])
        return RESULT.validate_python(_checked(answer))

    def score_all(self, images: Iterable[Image], *, pixel_mm: float | None = None) -> Iterator[Result | UserError]:
        """Score any number of exams' images on several cores, grouping their views as `mammocad score` does.

        Parameters
        ----------
        images : iterable of path, bytes or ImageInput
        pixel_mm : float, optional
            As in `score`.

        Yields
        ------
        Result or UserError
            One for each image, in order. A bad image yields its error, so it does not cost the others.
        """
        answers = self._answers([_input(image, pixel_mm) for image in images])
        return (UserError(one["error"]) if one["error"] else RESULT.validate_python(one) for one in answers)

    def score_exam(self, images: Iterable[Image], *, pixel_mm: float | None = None) -> ExamResult:
        """Score these images as one exam, whatever their headers and names say of whose they are.

        Parameters
        ----------
        images : iterable of path, bytes or ImageInput
            Any of one woman's views. An image whose side is unknown is a breast of its own.
        pixel_mm : float, optional
            As in `score`.

        Raises
        ------
        UserError
            If there is no image, or if one cannot be scored.

        Examples
        --------
        >>> exam = model.score_exam(["L_CC.dcm", "L_MLO.dcm", "R_CC.dcm", "R_MLO.dcm"])
        >>> [breast.side for breast in exam.breasts]
        ['L', 'R']
        """
        given = [images] if isinstance(images, str | bytes | PathLike | ImageInput) else images
        answers = list(self._answers([replace(_input(image, pixel_mm), exam="one") for image in given]))
        if not answers:
            raise UserError("an exam needs at least one image")
        results = [(answer, RESULT.validate_python(_checked(answer))) for answer in answers]
        breasts = (
            BreastResult(views[0][0]["breast_side"], views[0][0]["breast_score"], tuple(result for _, result in views))
            for views in grouped(results, lambda view: view[1].breast).values()
        )
        return ExamResult(answers[0]["exam_score"], tuple(breasts), tuple(result for _, result in results))

    def heat_map(self, image: Image, *, pixel_mm: float | None = None) -> NDArray[np.float32]:
        """Suspicion from 0 to 1 for each pixel of the file as given, of shape (rows, columns)."""
        given = _input(image, pixel_mm)
        options = {"file": given.label, "pixel_mm": given.pixel_mm, "heat_map": True}
        return _checked(self._runtime.score(given.source, options))["heat_map"]

    def _answers(self, images: list[ImageInput]) -> Iterator[Answer]:
        return score_images(self._runtime, images, partial(in_parallel, task="Scoring", progress=silent))


def load_model(model: str | None = None, *, study: str | PathLike[str] | None = None) -> Model:
    """`model` is what `mammocad score --model` takes. The study is by default the one around the current folder."""
    return Model(locate(open_store(study_root() if study is None else Path(study)), model))


def read_image(image: Image, *, pixel_mm: float | None = None) -> Mammogram:
    """The breast as models see it under the default settings: cropped, masked, with the chest wall on the left."""
    given = _input(image, pixel_mm)
    return read_mammogram(given.source, PrepareSettings(), pixel_mm=given.pixel_mm, name=given.file)


def _input(image: Image, pixel_mm: float | None) -> ImageInput:
    """An `ImageInput`'s own pixel size comes first."""
    given = image if isinstance(image, ImageInput) else ImageInput(image)
    return replace(given, pixel_mm=pixel_mm) if given.pixel_mm is None else given


def _checked(answer: Answer) -> Answer:
    if answer["error"]:
        raise UserError(answer["error"])
    return answer
