"""Settings that params.yaml leaves out until a user writes them."""

from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo


def advanced(default: Any, **constraints: Any) -> Any:
    """A field that is rarely changed. `constraints` are those of `pydantic.Field`."""
    return Field(default, json_schema_extra={"advanced": True}, **constraints)


def from_preset(**constraints: Any) -> Any:
    """An advanced field without a default of its own: it reads None until `PresetSettings.resolved` fills it."""
    return advanced(None, **constraints)


def is_advanced(field: FieldInfo) -> bool:
    """Whether the setting is left out of a new params.yaml."""
    return field.json_schema_extra == {"advanced": True}
