"""What all settings share."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A part of params.yaml. A field's docstring becomes its comment there; an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
