"""A file in, an answer out. A copy of this module, and of all that it imports, is logged with each model."""

import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram
from mammocad.core.records import Finding, ReadHints
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.storage import read_json
from mammocad.experiments.card import WEIGHTS
from mammocad.experiments.loading import load_model
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.geometry import scaled_frame
from mammocad.imaging.read import read_mammogram
from mammocad.metrics.calibration import Calibration
from mammocad.registry.bundle import CALIBRATION, MANIFEST, SYNTHETIC_WARNING, Answer, Manifest

RESULT_FIELDS = ("score", "laterality", "view", "pixel_mm", "pixel_mm_source")


class Scorer:
    def __init__(self, folder: Path) -> None:
        self.manifest = read_json(folder / MANIFEST, Manifest)
        self.prepare = PrepareSettings.model_validate(self.manifest.prepare)
        self.calibration = read_json(folder / CALIBRATION, Calibration)
        self.model = load_model(self.manifest.model, folder / WEIGHTS)
        # A network already uses every core, so other threads decode while one predicts.
        self.turn = nullcontext() if self.manifest.model == "cascade" else threading.Lock()

    def score(self, source: Path | bytes, options: dict[str, Any]) -> Answer:
        """Never raises for a bad image, and may be called from several threads.

        Options, none required: `file` (a label), `pixel_mm`, `hints` (the fields of `ReadHints`); `raw`, for scores
        as out-of-fold predictions hold them, not calibrated and with every finding; `heat_map`, to add that array.
        """
        name = options.get("file")
        try:
            return self._blank(name) | self._result(source, options)
        except NotAnImage as error:
            return self.refusal(name, str(error), "not_an_image")
        except UserError as error:
            return self.refusal(name, str(error))
        except Exception as error:
            # Its text could quote the header, so only its type is told.
            return self.refusal(name, f"{name or 'image'}: the model failed ({type(error).__name__})", "model_failed")

    def refusal(self, name: str | None, message: str, kind: str = "refused") -> Answer:
        return self._blank(name) | {"error": message, "error_kind": kind}

    def _blank(self, name: str | None) -> Answer:
        return {
            "file": name,
            "error": None,
            "error_kind": None,
            **dict.fromkeys(RESULT_FIELDS),
            "findings": [],
            "model": f"{self.manifest.model}-{self.manifest.content_hash[:8]}",
            "synthetic": self.manifest.synthetic,
            "warning": SYNTHETIC_WARNING if self.manifest.synthetic else None,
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
        return heat | {
            "score": float(prediction.score),
            "laterality": mammogram.acquisition.laterality,
            "view": mammogram.acquisition.view,
            "pixel_mm": float(mammogram.acquisition.pixel_mm),
            "pixel_mm_source": mammogram.acquisition.pixel_mm_source,
            "findings": [
                _described(finding, not raw and self.calibration.is_marked(finding)) for finding in prediction.findings
            ],
        }


def _over_file(heat: NDArray[np.float32], mammogram: Mammogram) -> NDArray[np.float32]:
    """A map that covers the prepared picture, on the pixels of the file as given."""
    rows, columns = mammogram.pixels.shape
    frame = scaled_frame(mammogram.frame, columns / heat.shape[1], rows / heat.shape[0])
    to_file = np.array([[frame.step_x, 0, frame.origin_x], [0, frame.step_y, frame.origin_y]])
    return np.asarray(cv2.warpAffine(heat, to_file, (frame.file_columns, frame.file_rows)), np.float32)


def _described(finding: Finding, marked: bool) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "score": float(finding.score),
        "malignancy": finding.malignancy,
        "marked": bool(marked),
        "box": [float(edge) for edge in finding.box],
        "outline": [[float(x), float(y)] for x, y in finding.outline],
    }
