"""What the server takes and answers, in MLflow's types."""

from typing import TYPE_CHECKING, Any

from mammocad.scoring.answer import ANSWER_FIELDS, ERROR_FIELDS, RESULT

if TYPE_CHECKING:
    from mlflow.models import ModelSignature


def signature() -> "ModelSignature":
    """`image` is text, not binary: the server would fail a whole request for one row of bad base64."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import ColSpec, DataType, Schema

    inputs = [
        ColSpec(DataType.string, "image"),
        ColSpec(DataType.double, "pixel_mm", required=False),
        *(ColSpec(DataType.string, name, required=False) for name in ("file", "exam", "laterality")),
    ]
    result = RESULT.json_schema(mode="serialization")
    schemas = result["properties"] | {name: {"type": "string"} for name in ERROR_FIELDS}
    outputs = [ColSpec(_mlflow_type(schemas[name], result["$defs"]), name, required=False) for name in ANSWER_FIELDS]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))


def _mlflow_type(schema: dict[str, Any], definitions: dict[str, Any]) -> Any:
    """From a JSON schema, in which only a value that may be null has `anyOf`."""
    from mlflow.types.schema import Array, DataType, Object, Property

    match schema:
        case {"$ref": reference}:
            return _mlflow_type(definitions[reference.rpartition("/")[2]], definitions)
        case {"anyOf": [value, _]}:
            return _mlflow_type(value, definitions)
        case {"items": item} | {"prefixItems": [item, *_]}:
            return Array(_mlflow_type(item, definitions))
        case {"properties": parts}:
            return Object(
                [Property(name, _mlflow_type(part, definitions), "anyOf" not in part) for name, part in parts.items()]
            )
    return DataType[{"number": "double", "integer": "long"}.get(schema["type"], schema["type"])]
