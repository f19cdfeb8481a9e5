"""mammocad for notebooks and scripts: read an image, load a model, score."""

import warnings
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram
from mammocad.core.progress import silent
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.imaging.read import read_mammogram
from mammocad.registry.locate import locate
from mammocad.registry.store import open_store, study_root
from mammocad.scoring.answer import RESULT, Result, ScoredFinding
from mammocad.scoring.batch import in_parallel, start
from mammocad.scoring.bundle import Answer, LoggedModel

__all__ = ["Model", "Result", "ScoredFinding", "UserError", "load_model", "read_image"]

Image = str | PathLike[str] | bytes
"""A file's path, or its bytes."""


class Model:
    """A registered model, running the code that it was logged with. It can be shared between threads."""

    def __init__(self, logged: LoggedModel) -> None:
        self.name: str = logged.manifest.model
        self.synthetic: bool = logged.manifest.synthetic
        self.metrics: dict[str, dict[str, float]] = logged.manifest.metrics
        self.warning: str | None = logged.manifest.warning
        self._runtime = start(logged, lambda text: warnings.warn(text, stacklevel=5))

    def score(self, image: Image, *, pixel_mm: float | None = None) -> Result:
        """Raises `UserError` for a file that is no readable mammogram."""
        return RESULT.validate_python(self._answer(image, pixel_mm=pixel_mm))

    def score_all(self, images: Iterable[Image], *, pixel_mm: float | None = None) -> Iterator[Result | UserError]:
        """In order, on several cores. A bad image yields its error, so it does not cost the others."""

        def attempt(image: Image) -> Result | UserError:
            try:
                return self.score(image, pixel_mm=pixel_mm)
            except UserError as error:
                return error

        return in_parallel(attempt, list(images), "Scoring", silent)

    def heat_map(self, image: Image, *, pixel_mm: float | None = None) -> NDArray[np.float32]:
        """Suspicion from 0 to 1 for each pixel of the file as given."""
        return self._answer(image, pixel_mm=pixel_mm, heat_map=True)["heat_map"]

    def _answer(self, image: Image, **options: Any) -> Answer:
        source = _source(image)
        answer = self._runtime.score(source, options | {"file": None if isinstance(source, bytes) else str(source)})
        if answer["error"]:
            raise UserError(answer["error"])
        return answer


def load_model(model: str | None = None, *, study: str | PathLike[str] | None = None) -> Model:
    """`model` is what `mammocad score --model` takes. The study is by default the one around the current folder."""
    return Model(locate(open_store(study_root() if study is None else Path(study)), model))


def read_image(image: Image, *, pixel_mm: float | None = None) -> Mammogram:
    """The breast as models see it under the default settings: cropped, masked, with the chest wall on the left."""
    return read_mammogram(_source(image), PrepareSettings(), pixel_mm=pixel_mm)


def _source(image: Image) -> Path | bytes:
    return image if isinstance(image, bytes) else Path(image)
