"""A file in, an answer out. A copy of this module, and of all that it imports, is logged with each model."""

import threading
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram
from mammocad.core.model import Model
from mammocad.core.records import ReadHints
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.storage import read_json
from mammocad.experiments.card import WEIGHTS
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.geometry import scaled_frame
from mammocad.imaging.read import read_mammogram
from mammocad.metrics.calibration import Calibration
from mammocad.scoring.answer import Result, ScoredFinding, as_answer, completed
from mammocad.scoring.bundle import CALIBRATION, MANIFEST, Answer, Manifest


class Scorer:
    def __init__(self, folder: Path) -> None:
        self.manifest = read_json(folder / MANIFEST, Manifest)
        self.prepare = PrepareSettings.model_validate(self.manifest.prepare)
        self.calibration = read_json(folder / CALIBRATION, Calibration)
        self.model: Model = resolve_name(f"{self.manifest.package}.{self.manifest.loader}")(folder / WEIGHTS)
        # If the model already uses every core, other threads decode while one predicts.
        self.turn = threading.Lock() if self.manifest.uses_all_cores else nullcontext()

    def score(self, source: Path | bytes, options: dict[str, Any]) -> Answer:
        """Never raises for a bad image, and may be called from several threads.

        Options, none required: `file` (a label), `pixel_mm`, `hints` (the fields of `ReadHints`); `raw`, for scores
        as out-of-fold predictions hold them, not calibrated and with every finding; `heat_map`, to add that array.
        """
        name = options.get("file")
        try:
            return self._result(source, options)
        except NotAnImage as error:
            return self.refusal(name, str(error), "not_an_image")
        except UserError as error:
            return self.refusal(name, str(error))
        except Exception as error:
            # Its text could quote the header, so only its type is told.
            return self.refusal(name, f"{name or 'image'}: the model failed ({type(error).__name__})", "model_failed")

    def refusal(self, name: str | None, message: str, kind: str = "refused") -> Answer:
        return completed(self._labels(name) | {"error": message, "error_kind": kind})

    def _labels(self, name: str | None) -> dict[str, Any]:
        return {
            "file": name,
            "model": f"{self.manifest.model}-{self.manifest.content_hash[:8]}",
            "synthetic": self.manifest.synthetic,
            "warning": self.manifest.warning,
        }

    def _result(self, source: Path | bytes, options: dict[str, Any]) -> Answer:
        known = ReadHints.__dataclass_fields__
        hints = ReadHints(**{key: value for key, value in options.get("hints", {}).items() if key in known})
        mammogram = read_mammogram(
            source, self.prepare, hints, pixel_mm=options.get("pixel_mm"), name=options.get("file")
        )
        with self.turn:
            prediction = self.model.predict(mammogram)
            heat = (
                {"heat_map": _over_file(self.model.heat_map(mammogram), mammogram)} if options.get("heat_map") else {}
            )
        raw = options.get("raw", False)
        if not raw:
            prediction = self.calibration.apply(prediction)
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
        return as_answer(Result(score=float(prediction.score), findings=findings, **described)) | heat


def _over_file(heat: NDArray[np.float32], mammogram: Mammogram) -> NDArray[np.float32]:
    """A map that covers the prepared picture, on the pixels of the file as given."""
    rows, columns = mammogram.pixels.shape
    frame = scaled_frame(mammogram.frame, columns / heat.shape[1], rows / heat.shape[0])
    to_file = np.array([[frame.step_x, 0, frame.origin_x], [0, frame.step_y, frame.origin_y]])
    return np.asarray(cv2.warpAffine(heat, to_file, (frame.file_columns, frame.file_rows)), np.float32)
