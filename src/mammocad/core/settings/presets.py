"""Presets: named defaults for a model's settings."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from pydantic import model_validator

from mammocad.core.mammogram import Sample
from mammocad.core.records import PHANTOM_DATASET
from mammocad.core.settings.base import Section

Preset = Mapping[str, Any]
"""Values nested as in params.yaml."""


def merged(base: Preset, changes: Preset) -> Preset:
    """`base` with the values of `changes`, at any depth."""
    nested = {key: merged(base.get(key, {}), value) for key, value in changes.items() if isinstance(value, Mapping)}
    return {**base, **changes, **nested}


class OptionalSection(Section):
    """A section in which null means the same as leaving a setting out. No `min_x` may exceed its `max_x`."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name in (name.removeprefix("min_") for name, _ in self if name.startswith("min_")):
            low, high = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
            if None not in (low, high) and low > high:
                raise ValueError(f"min_{name} ({low}) exceeds max_{name} ({high})")
        return self


class PresetSettings(OptionalSection):
    """A model's section, whose `from_preset` fields take the values of the preset that it names."""

    presets: ClassVar[Mapping[str, Preset]]
    preset: str

    def auto_preset(self, samples: Sequence[Sample]) -> str:
        return "quick" if all(sample.case.dataset == PHANTOM_DATASET for sample in samples) else "two-core"

    def resolved(self, samples: Sequence[Sample]) -> Self:
        """These settings with every value filled in, for training on these samples."""
        name = self.auto_preset(samples) if self.preset == "auto" else self.preset
        chosen = {**self.model_dump(exclude_defaults=True), "preset": name}
        return self.model_validate(merged(self.presets[name], chosen))
