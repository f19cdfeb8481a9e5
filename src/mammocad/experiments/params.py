"""params.yaml as a whole."""

from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mammocad.core.errors import UserError
from mammocad.core.model import MODEL_NAMES, ModelName
from mammocad.core.settings.base import Section
from mammocad.models.cascade.settings import CandidateSettings, CascadeSettings
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.gate import GateSettings
from mammocad.core.settings.networks import CurriculumSettings, DenseSettings, PatchSettings
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.settings.split import SplitSettings
from mammocad.core.settings.tune import Choice, Dimension, TuneSettings

STUDY_FORMAT = 1


class Params(Section):
    format: int = Field(STUDY_FORMAT, ge=1)
    """The version of the study's layout. Leave it as it is."""
    models: tuple[ModelName, ...] = Field(MODEL_NAMES, min_length=1)
    """The models to train, of cascade, curriculum and dense."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds training and searches. The split has a seed of its own."""
    prepare: PrepareSettings = PrepareSettings()
    split: SplitSettings = SplitSettings()
    candidates: CandidateSettings = CandidateSettings()
    cascade: CascadeSettings = CascadeSettings()
    patches: PatchSettings = PatchSettings()
    curriculum: CurriculumSettings = CurriculumSettings()
    dense: DenseSettings = DenseSettings()
    tune: TuneSettings = TuneSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    gate: GateSettings = GateSettings()

    @field_validator("format")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version > STUDY_FORMAT:
            raise ValueError(f"this mammocad reads study formats up to {STUDY_FORMAT}, not {version}; upgrade it")
        return version

    @field_validator("models")
    @classmethod
    def _are_distinct(cls, models: tuple[ModelName, ...]) -> tuple[ModelName, ...]:
        if len(set(models)) < len(models):
            raise ValueError("a model is listed twice")
        return models

    @model_validator(mode="after")
    def _spaces_fit_their_models(self) -> Self:
        for model in self.models:
            if self.tune.of(model).trials:
                self.search_space(model)
        return self

    def search_space(self, model: ModelName) -> dict[str, Dimension]:
        """The model's space with each value as its setting reads it, so a range is whole only for a whole setting."""

        def read(key: str, value: Choice) -> Choice:
            try:
                tree: Any = overridden(getattr(self, model), {key: value}).model_dump()
                return reduce(getitem, _path(key), tree)
            except ValidationError as error:
                raise ValueError(f"tune.{model}.space: {describe(error)}") from None
            except (LookupError, TypeError):
                raise ValueError(f"tune.{model}.space: {model} has no setting {key}") from None

        return {
            key: dimension.model_copy(
                update={"choices": tuple(read(key, choice) for choice in dimension.choices)}
                if dimension.choices
                else {"low": read(key, dimension.low), "high": read(key, dimension.high)}
            )
            for key, dimension in self.tune.of(model).space.items()
        }


def _path(key: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in key.split(".")]


def overridden(section: Section, values: dict[str, Any]) -> Any:
    """The section with other values under these dotted keys, validated again. A number in a key indexes a list."""
    tree: Any = section.model_dump(mode="json")
    for key, value in values.items():
        *parents, last = _path(key)
        reduce(getitem, parents, tree)[last] = value
    return type(section).model_validate(tree)


def describe(error: ValidationError) -> str:
    """The first fault, in one line."""
    fault = error.errors()[0]
    if fault["type"] == "extra_forbidden":
        cause = "no such setting"
    elif fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        cause = "missing"
    else:
        cause = f"{'should hold named settings' if fault['type'] == 'model_type' else fault['msg']}"
        cause += f", not {fault['input']!r:.80}"
    return ": ".join(filter(None, (".".join(map(str, fault["loc"])), cause)))


def read_yaml(path: Path, yaml: YAML) -> Any:
    try:
        return yaml.load(path)
    except MarkedYAMLError as error:
        raise UserError(f"{path}, line {error.problem_mark.line + 1}: {error.problem}") from None
    except (YAMLError, ValueError) as error:
        raise UserError(f"{path}: {str(error).splitlines()[0]}") from None


def load_params(path: Path) -> Params:
    try:
        return Params.model_validate(read_yaml(path, YAML(typ="safe")) or {})
    except ValidationError as error:
        raise UserError(f"{path}: {describe(error)}") from None
