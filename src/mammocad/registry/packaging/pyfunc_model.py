"""The script that MLflow runs to load a logged model: rows of base64 files in, answers out."""

import os
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
import pybase64
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from mlflow.telemetry import set_telemetry_client

MAX_IMAGES = 64


class MammogramModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        # MLflow also runs this script while saving, before the model's package can be imported.
        from mammocad.scoring.bundle import BUNDLE, LoggedModel

        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        set_telemetry_client()
        self.scorer: Any = LoggedModel(Path(context.artifacts[BUNDLE]).parents[1]).start()

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> Any:
        if len(model_input) > MAX_IMAGES:
            message = f"A request may hold {MAX_IMAGES} images, and this one has {len(model_input)}."
            raise MlflowException.invalid_parameter_value(message)
        rows = model_input.to_dict("records")
        return [self._answer({key: value for key, value in row.items() if pd.notna(value) is True}) for row in rows]

    def _answer(self, row: dict[Any, Any]) -> dict[str, Any]:
        """Only bytes reach the reader, so no request can make it open a path."""
        name, image = str(row["file"]) if "file" in row else None, row.get("image", "")
        try:
            content = image if isinstance(image, bytes) else pybase64.b64decode(image)
        except (TypeError, ValueError):
            return self.scorer.refusal(name, f"{name or 'image'}: `image` must hold the file's bytes in base64")
        return self.scorer.score(content, {"file": name, "pixel_mm": row.get("pixel_mm")})


mlflow.models.set_model(MammogramModel())
