"""A file in, an answer out. A copy of this module, and of all that it imports, is logged with each model."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.exam import Exam, labelled
from mammocad.core.mammogram import Mammogram
from mammocad.core.model import ExamModel, Model, predict_views
from mammocad.core.records import Prediction, ReadHints
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.storage import read_json
from mammocad.experiments.card import WEIGHTS
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.geometry import scaled_frame
from mammocad.imaging.read import read_with_picture
from mammocad.metrics.calibration import Calibration
from mammocad.scoring.answer import Result, ScoredFinding, as_answer, completed
from mammocad.scoring.bundle import CALIBRATION, MANIFEST, Answer, Manifest, Request


class Scorer:
    """The model whose manifest, calibration and weights lie in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.manifest = read_json(folder / MANIFEST, Manifest)
        self.prepare = PrepareSettings.model_validate(self.manifest.prepare)
        self.calibration = read_json(folder / CALIBRATION, Calibration)
        self.model: Model | ExamModel = resolve_name(f"{self.manifest.package}.{self.manifest.loader}")(
            folder / WEIGHTS
        )
        # If the model already uses every core, other threads decode while one predicts.
        self.turn = threading.Lock() if self.manifest.uses_all_cores else nullcontext()

    @property
    def sees_exams(self) -> bool:
        """Whether the model looks at an exam's views together, so that `score_views` must be given them all."""
        return isinstance(self.model, ExamModel)

    def score(self, source: Path | bytes, options: dict[str, Any]) -> Answer:
        """One image. Never raises for a bad one, and may be called from several threads.

        Options, none required: `file` (a label), `pixel_mm`, `hints` (the fields of `ReadHints`); `side` and `view`,
        for a model that sees exams; `raw`, for scores as out-of-fold predictions hold them, not calibrated and with
        every finding; `heat_map`, to add that array, of shape (the file's rows, its columns), or shrunk so that its
        longer side is `heat_map_side`; `picture`, to add the file's decoded pixels paired with `Mammogram.box`.
        """
        return self.score_views([(source, options)])[0]

    def score_views(self, views: Sequence[Request]) -> list[Answer]:
        """As `score`, for the images of one exam. A model that sees exams is shown those that can be read.

        Only such a model's answers have `breast_score` and `exam_score`. `scoring.exams.fused` fills in the rest.
        """
        if len(views) > 1 and not self.sees_exams:
            return [self.score(*view) for view in views]
        answers, readable, pictures = {}, {}, {}
        for index, (source, options) in enumerate(views):
            try:
                mammogram, pictures[index] = self._read(source, options)
                readable[index] = mammogram, options
            except Exception as error:
                answers[index] = self._failure(options.get("file"), error)
        try:
            answers |= zip(readable, self._answers(list(readable.values())) if readable else [], strict=True)
            answers |= {index: answers[index] | pictures[index] for index in readable}
        except Exception as error:
            answers |= {index: self._failure(options.get("file"), error) for index, (_, options) in readable.items()}
        return [answers[index] for index in range(len(views))]

    def refusal(self, name: str | None, message: str, kind: str = "refused") -> Answer:
        """The answer for an image that was not scored."""
        return completed(self._labels(name) | {"error": message, "error_kind": kind})

    def _labels(self, name: str | None) -> dict[str, Any]:
        return {
            "file": name,
            "model": f"{self.manifest.model}-{self.manifest.content_hash[:8]}",
            "synthetic": self.manifest.synthetic,
            "warning": self.manifest.warning,
        }

    def _failure(self, name: str | None, error: Exception) -> Answer:
        if isinstance(error, UserError):
            return self.refusal(name, str(error), "not_an_image" if isinstance(error, NotAnImage) else "refused")
        # Its text could quote the header, so only its type is told.
        return self.refusal(name, f"{name or 'image'}: the model failed ({type(error).__name__})", "model_failed")

    def _read(self, source: Path | bytes, options: dict[str, Any]) -> tuple[Mammogram, dict[str, Any]]:
        """The mammogram, and what the `picture` option adds to its answer."""
        known = ReadHints.__dataclass_fields__
        hints = ReadHints(**{key: value for key, value in options.get("hints", {}).items() if key in known})
        mammogram, picture = read_with_picture(
            source, self.prepare, hints, pixel_mm=options.get("pixel_mm"), name=options.get("file")
        )
        return mammogram, {"picture": (picture, mammogram.box)} if options.get("picture") else {}

    def _answers(self, views: Sequence[tuple[Mammogram, dict[str, Any]]]) -> list[Answer]:
        with self.turn:
            if isinstance(self.model, ExamModel):
                images = (
                    labelled(image, options.get("side", image.acquisition.laterality), options.get("view"))
                    for image, options in views
                )
                predicted = [
                    (prediction, {"breast_score": breast, "exam_score": exam})
                    for prediction, breast, exam in predict_views(self.model, Exam(tuple(images)))
                ]
            else:
                predicted = [(self.model.predict(image), {}) for image, _ in views]
            maps = [
                {"heat_map": _over_file(self.model.heat_map(image), image, options.get("heat_map_side"))}
                if options.get("heat_map")
                else {}
                for image, options in views
            ]
        return [self._answer(*view, *own) | heat for view, own, heat in zip(views, predicted, maps, strict=True)]

    def _answer(
        self, mammogram: Mammogram, options: dict[str, Any], prediction: Prediction, scores: dict[str, float]
    ) -> Answer:
        raw, calibration = options.get("raw", False), self.calibration
        if not raw:
            prediction = calibration.apply(prediction)
            scores = {name: calibration.breast_probability(score) for name, score in scores.items()}
        findings = tuple(
            ScoredFinding(
                finding.kind,
                float(finding.score),
                tuple((float(x), float(y)) for x, y in finding.outline),
                marked=not raw and bool(self.calibration.is_marked(finding)),
                malignancy=finding.malignancy,
            )
            for finding in prediction.findings
        )
        described = self._labels(options.get("file")) | asdict(mammogram.acquisition)
        described["pixel_mm"] = float(mammogram.acquisition.pixel_mm)
        described["breast_threshold"] = None if raw else calibration.breast_threshold
        return as_answer(Result(score=float(prediction.score), findings=findings, **described)) | scores


def _over_file(heat: NDArray[np.float32], mammogram: Mammogram, side: int | None) -> NDArray[np.float32]:
    """A map that covers the prepared picture, on the pixels of the file as given or on at most `side` of them."""
    rows, columns = mammogram.pixels.shape
    frame = scaled_frame(mammogram.frame, columns / heat.shape[1], rows / heat.shape[0])
    whole = np.array([frame.file_columns, frame.file_rows])
    size = np.ceil(whole * min(1, (side or np.inf) / whole.max())).astype(int)
    to_file = np.array([[frame.step_x, 0, frame.origin_x + 0.5], [0, frame.step_y, frame.origin_y + 0.5]])
    to_map = to_file * (size / whole)[:, None] - [0, 0, 0.5]
    return np.asarray(cv2.warpAffine(heat, to_map, size.tolist()), np.float32)
