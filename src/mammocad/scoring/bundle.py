"""A logged model's folder, and the way into its own code.

Later releases must open today's models, so all that crosses between them is plain. The model's package has
`scoring.scorer.Scorer(folder).score(source, options)`, which takes a path or bytes and a dict, and returns a dict.
From format 2 it also has `sees_exams` and `score_views`, as in `Runtime`.
"""

import importlib
import importlib.util
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, Protocol

from pydantic import JsonValue, TypeAdapter, ValidationError

from mammocad.core.errors import UserError
from mammocad.core.records import DatasetInfo
from mammocad.scoring.code_cache import cached_copy

FORMAT_VERSION = 2
SCORER_MODULES = {1: "registry.runtime", 2: "scoring.scorer"}
"""By format, the module of a model's own code that has its `Scorer`."""
BUNDLE = "bundle"
INSTALLED_PACKAGE = "mammocad"
"""The `package` of a bare bundle, which has no code of its own."""
MANIFEST, CALIBRATION, TRAINING_PATIENTS = "manifest.json", "calibration.json", "roster.json"
SYNTHETIC_WARNING = "Trained on synthetic phantoms only: its scores say nothing about real mammograms."
MASK_VERSION = 2
"""Raised when the way of finding the breast is found faulty and replaced. Manifests without one are of version 1."""
OLD_MASK_WARNING = (
    "This model was registered with an old breast mask, which can leave out part of the breast. "
    "It should be retrained: run `dvc repro` in its study."
)

Answer = dict[str, Any]
"""One image's result in plain types, as `score --json` prints it. `scoring.answer` has its fields."""
Request = tuple[Path | bytes, dict[str, Any]]
"""An image, and the options that `Scorer.score` lists."""


@dataclass(frozen=True, slots=True)
class Manifest:
    """What a logged model says of itself. `package` is the name under which its code is imported."""

    format_version: int
    model: str
    content_hash: str
    package: str
    synthetic: bool
    datasets: tuple[DatasetInfo, ...]
    prepare: dict[str, JsonValue]
    settings: dict[str, JsonValue]
    metrics: dict[str, dict[str, float]]
    mask_version: int = MASK_VERSION
    family: str = ""
    loader: str = ""
    """The address, within the model's package, of the function that loads its weights."""
    uses_all_cores: bool = False

    @property
    def has_old_mask(self) -> bool:
        return self.mask_version < MASK_VERSION

    @property
    def warning(self) -> str | None:
        """What each of the model's answers warns of."""
        return " ".join([SYNTHETIC_WARNING] * self.synthetic + [OLD_MASK_WARNING] * self.has_old_mask) or None


class Runtime(Protocol):
    """A loaded model. `scoring.scorer.Scorer` describes the methods."""

    @property
    def sees_exams(self) -> bool: ...

    def score(self, source: Path | bytes, options: dict[str, Any]) -> Answer: ...

    def score_views(self, views: Sequence[Request]) -> list[Answer]: ...


@dataclass(frozen=True)
class LoggedModel:
    """A registered version's files on this machine."""

    folder: Path
    """Holds the MLmodel file, or is a bare bundle."""

    @property
    def files(self) -> Path:
        return self.folder if (self.folder / MANIFEST).is_file() else self.folder / "artifacts" / BUNDLE

    @cached_property
    def manifest(self) -> Manifest:
        try:
            fields = json.loads((self.files / MANIFEST).read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise UserError(f"{self.folder}: model format {fields['format_version']} needs a newer mammocad")
            return TypeAdapter(Manifest).validate_python({"mask_version": 1} | fields)
        except (OSError, KeyError, TypeError, json.JSONDecodeError, ValidationError) as error:
            raise UserError(f"{self.folder}: not a logged mammocad model, or its files are lost") from error

    @property
    def code(self) -> Path:
        return self.folder / "code" / self.manifest.package

    def start(self) -> Runtime:
        """Load the weights with the code that the model was logged with. `scoring.batch.start` suits every format."""
        module = SCORER_MODULES[self.manifest.format_version]
        is_bare = self.manifest.package == INSTALLED_PACKAGE
        if not is_bare and not self.code.joinpath(*module.split(".")).with_suffix(".py").is_file():
            raise UserError(f"{self.folder}: the model's code is lost")
        try:
            package = INSTALLED_PACKAGE if is_bare else self._import_own_code()
            return importlib.import_module(f"{package}.{module}").Scorer(self.files)
        except ImportError as error:
            raise UserError(f"{self.folder}: {error}; install the model's requirements.txt") from error
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise UserError(f"{self.folder}: the model cannot be loaded, and may be damaged: {cause}") from error

    def _import_own_code(self) -> str:
        """The package's name is made from its hash, so one that is already imported is the same code."""
        spec = ModuleSpec(self.manifest.package, None, is_package=True)
        package = sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
        package.__path__ = [str(copy := cached_copy(self.code))]
        # MLflow's server has by now imported a few modules from the model's folder, and their packages point there.
        for name, module in list(sys.modules.items()):
            if name.startswith(f"{spec.name}.") and hasattr(module, "__path__"):
                module.__path__ = [str(copy.joinpath(*name.split(".")[1:]))]
        return spec.name
