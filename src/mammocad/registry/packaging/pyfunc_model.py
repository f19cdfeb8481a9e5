"""The script that MLflow runs to load a logged model: rows of base64 files in, answers out."""

import os
import sys
from dataclasses import replace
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
    """What `mlflow models serve` and `mlflow.pyfunc.load_model` run."""

    def load_context(self, context: PythonModelContext) -> None:
        # MLflow also runs this script while saving, before the model's package can be imported.
        # Until the model is started, its modules come from its own folder, which must stay as it is.
        writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            from mammocad.scoring.bundle import BUNDLE, LoggedModel
        finally:
            sys.dont_write_bytecode = writing
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        set_telemetry_client()
        self.scorer: Any = LoggedModel(Path(context.artifacts[BUNDLE]).parents[1]).start()

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> Any:
        """An answer for each row. Views are grouped within one request."""
        from mammocad.scoring.exams import score_images

        if len(model_input) > MAX_IMAGES:
            message = f"A request may hold {MAX_IMAGES} images, and this one has {len(model_input)}."
            raise MlflowException.invalid_parameter_value(message)
        rows = model_input.to_dict("records")
        read = [_read({key: value for key, value in row.items() if pd.notna(value) is True}) for row in rows]
        answers = score_images(self.scorer, [image for image, _ in read])
        return [answer | refusal for answer, (_, refusal) in zip(answers, read, strict=True)]


def _read(row: dict[Any, Any]) -> tuple[Any, dict[str, str]]:
    """Only bytes reach the reader, so no request can make it open a path.

    A bad row goes on as an empty file, so that it counts against its exam, and comes with the error to report for it.
    """
    from mammocad.core.errors import UserError
    from mammocad.scoring.grouping import ImageInput

    name, image = str(row["file"]) if "file" in row else None, row.get("image", "")
    empty = ImageInput(b"", name, row.get("exam"))
    try:
        empty = replace(empty, laterality=row.get("laterality"))
        content = image if isinstance(image, bytes) else pybase64.b64decode(image)
    except UserError as error:
        return empty, {"error": str(error), "error_kind": "refused"}
    except (TypeError, ValueError):
        cause = f"{name or 'image'}: `image` must hold the file's bytes in base64"
        return empty, {"error": cause, "error_kind": "refused"}
    return replace(empty, image=content, pixel_mm=row.get("pixel_mm")), {}


mlflow.models.set_model(MammogramModel())
