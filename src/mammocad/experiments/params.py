"""params.yaml as a whole: the study's own sections, and one for each family and cache."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, JsonValue, ValidationError, field_validator, model_validator
from ruamel.yaml import YAML

from mammocad.core.errors import UserError
from mammocad.core.model import MODEL_NAME, STARTER
from mammocad.core.settings.base import Section
from mammocad.core.settings.editing import by_dotted_key, describe, overridden, read_yaml, value_at
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.gate import GateSettings
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.settings.split import SplitSettings
from mammocad.core.settings.tune import Choice, Dimension, SearchSettings
from mammocad.models.family import Cache, Family
from mammocad.models.table import BUILT_IN, installed_families, is_family, load_family

STUDY_FORMAT = 1
SCRATCH_FOLDERS = ("outputs", "tuning")
"""A model's unfinished fits lie beside these, under its own name."""


class Variant(Section):
    """A further model. Its other keys, nested or dotted, are those of its family's section that it changes."""

    model_config = ConfigDict(extra="allow")
    family: str

    @property
    def changes(self) -> dict[str, Any]:
        return by_dotted_key(self.model_extra or {})


class Params(Section):
    """The families' sections are kept as written. `section`, `settings_of` and `search` add their defaults."""

    model_config = ConfigDict(extra="allow")

    models: tuple[str, ...] = Field(tuple(BUILT_IN), min_length=1)
    """The models to train: families, and variants from below."""
    variants: dict[str, Variant] = Field(default_factory=dict)
    """Further models, such as {large: {family: dense, backbone: resnet50.a1_in1k}}. List them in models too."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds training and searches. The split has a seed of its own."""
    split: SplitSettings = SplitSettings()
    tune: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    """Hyperparameter searches, by model. No trial sees a patient whose prediction is reported."""
    evaluate: EvaluateSettings = EvaluateSettings()
    gate: GateSettings = GateSettings()
    prepare: PrepareSettings = PrepareSettings()
    format: int = Field(STUDY_FORMAT, ge=1)
    """The version of the study's layout. Leave it as it is."""

    @field_validator("format")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version > STUDY_FORMAT:
            raise ValueError(f"this mammocad reads study formats up to {STUDY_FORMAT}, not {version}; upgrade it")
        return version

    @field_validator("variants", mode="before")
    @classmethod
    def _may_be_empty(cls, variants: Any) -> Any:
        return {} if variants is None else variants

    @field_validator("models")
    @classmethod
    def _are_distinct(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(models)) < len(models):
            raise ValueError("a model is listed twice")
        return models

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name, variant in self.variants.items():
            if not re.fullmatch(MODEL_NAME, name):
                raise ValueError(f"variants: {name!r} cannot name a model: use lower-case letters, digits, - and _")
            taken = dict.fromkeys(SCRATCH_FOLDERS, "a folder of work/scratch") | {STARTER: "the package's own model"}
            if owner := "a family" if is_family(name) else taken.get(name):
                raise ValueError(f"variants.{name}: {owner} has this name; choose another")
            if not is_family(variant.family):
                raise ValueError(f"variants.{name}.family: {variant.family!r} is none of {_listed_families()}")
        for key, names in ("models", self.models), ("tune", self.tune), ("gate.models", self.gate.models):
            for name in names:
                if name not in self.variants and not is_family(name):
                    raise ValueError(f"{key}: {name!r} is neither a variant nor one of {_listed_families()}")
        return self

    @model_validator(mode="after")
    def _each_section_has_one_owner(self) -> Self:
        owners: dict[str, object] = dict.fromkeys(Params.model_fields)
        for name, family in self.families.items():
            for key, owner in ((name, family), *([(family.cache.name, family.cache)] if family.cache else [])):
                if owners.setdefault(key, owner) != owner:
                    raise ValueError(f"the family {name}: another section of params.yaml is named {key}; rename it")
        return self

    @model_validator(mode="after")
    def _sections_are_sound(self) -> Self:
        for name in self.model_extra or ():
            if name in self.variants and name not in self.caches:
                raise ValueError(f"{name}: a variant has no section of its own; put these keys under variants.{name}")
            if name not in self.families and name not in self.caches:
                raise ValueError(f"{name}: no such setting")
            self.section(name)
        for model in (*self.models, *self.variants, *self.tune):
            self.settings_of(model)
            if self.search(model).trials and model in self.models:
                self.search_space(model)
        return self

    @property
    def families(self) -> dict[str, Family]:
        """mammocad's own, and the others that this file names. A package that it does not name is not imported."""
        named = {*map(self.family_name, (*self.models, *self.variants))}
        outside = sorted((named | {*(self.model_extra or ())} - _built_in_caches()) - {*BUILT_IN})
        return {name: load_family(name) for name in (*BUILT_IN, *filter(is_family, outside))}

    @property
    def caches(self) -> dict[str, Cache]:
        """Those of `families`, by name."""
        return {family.cache.name: family.cache for family in self.families.values() if family.cache}

    def family_name(self, model: str) -> str:
        """`model` is the name of a variant or of a family."""
        return self.variants[model].family if model in self.variants else model

    def family(self, model: str) -> Family:
        """The family of a model, which may be a variant."""
        return load_family(self.family_name(model))

    def section(self, name: str) -> Any:
        """The settings of the family or the cache of this name."""
        kind = self.caches[name].settings if name in self.caches else load_family(name).settings
        with _under(name):
            return kind.model_validate((self.model_extra or {}).get(name, {}))

    def settings_of(self, model: str) -> Any:
        """A model's settings: its family's section, with a variant's changes."""
        settings = self.section(self.family_name(model))
        if model not in self.variants:
            return settings
        try:
            with _under("variants", model):
                return overridden(settings, self.variants[model].changes)
        except KeyError as error:
            raise ValueError(f"variants.{model}.{error.args[0]}: no such setting") from None

    def search(self, model: str) -> SearchSettings:
        """A variant's search is its family's, less the keys that the variant fixes, changed by `tune.VARIANT`."""
        if model in self.variants:
            inherited = self.search(self.family_name(model))
            space = {key: span for key, span in inherited.space.items() if key not in self.variants[model].changes}
            defaults = inherited.model_copy(update={"space": space, "trials": inherited.trials if space else 0})
        else:
            defaults = load_family(model).search
        with _under("tune", model):
            return SearchSettings.model_validate(defaults.model_dump() | self.tune.get(model, {}))

    def search_space(self, model: str) -> dict[str, Dimension]:
        """The model's space with each value as its setting reads it, so a range is whole only for a whole setting."""

        def read(key: str, value: Choice) -> Choice:
            try:
                return value_at(overridden(self.settings_of(model), {key: value}).model_dump(), key)
            except ValidationError as error:
                raise ValueError(f"tune.{model}.space: {describe(error)}") from None
            except KeyError:
                raise ValueError(f"tune.{model}.space: {model} has no setting {key}") from None

        return {
            key: dimension.model_copy(
                update={"choices": tuple(read(key, choice) for choice in dimension.choices)}
                if dimension.choices
                else {"low": read(key, dimension.low), "high": read(key, dimension.high)}
            )
            for key, dimension in self.search(model).space.items()
        }


def _built_in_caches() -> set[str]:
    return {cache.name for name in BUILT_IN if (cache := load_family(name).cache)}


def _listed_families() -> str:
    return ", ".join(installed_families())


@contextmanager
def _under(*keys: str) -> Iterator[None]:
    """Name a section's fault by its whole path in the file."""
    try:
        yield
    except ValidationError as error:
        raise ValueError(describe(error, *keys)) from None


def load_params(path: Path) -> Params:
    """Raises `UserError`, with the key and the cause, for a file that cannot be used."""
    try:
        return Params.model_validate(read_yaml(path, YAML(typ="safe")) or {})
    except ValidationError as error:
        raise UserError(f"{path}: {describe(error)}") from None
