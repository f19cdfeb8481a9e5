"""What the server takes and answers, in MLflow's types."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow.models import ModelSignature


def signature() -> "ModelSignature":
    """`image` is text, not binary: the server would fail a whole request for one row of bad base64."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import Array, ColSpec, DataType, Object, Property, Schema

    text, number, flag = DataType.string, DataType.double, DataType.boolean
    finding: dict[str, DataType | Array] = {
        "kind": text,
        "score": number,
        "malignancy": number,
        "marked": flag,
        "box": Array(number),
        "outline": Array(Array(number)),
    }
    answer: dict[str, DataType | Array] = {
        **dict.fromkeys(("file", "error", "error_kind"), text),
        "score": number,
        **dict.fromkeys(("laterality", "view"), text),
        "pixel_mm": number,
        "pixel_mm_source": text,
        "findings": Array(Object([Property(name, kind, name != "malignancy") for name, kind in finding.items()])),
        "model": text,
        "synthetic": flag,
        "warning": text,
    }
    inputs = [
        ColSpec(text, "image"),
        ColSpec(number, "pixel_mm", required=False),
        ColSpec(text, "file", required=False),
    ]
    outputs = [ColSpec(kind, name, required=False) for name, kind in answer.items()]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))
