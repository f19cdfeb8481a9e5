"""A logged model's folder, and the way into its own code.

Later releases must open today's models, so all that crosses between them is plain. The model's package has
`registry.runtime.Scorer(folder).score(source, options)`, which takes a path or bytes and a dict, and returns a dict.
"""

import importlib
import importlib.util
import json
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import psutil
from pydantic import JsonValue, TypeAdapter, ValidationError

from mammocad.core.errors import UserError
from mammocad.core.model import ModelName
from mammocad.core.records import DatasetInfo
from mammocad.core.storage import file_digest

FORMAT_VERSION = 1
BUNDLE = "bundle"
MANIFEST, CALIBRATION, ROSTER = "manifest.json", "calibration.json", "roster.json"
SYNTHETIC_WARNING = "Trained on synthetic phantoms only: its scores say nothing about real mammograms."

Answer = dict[str, Any]
"""One image's result, as `score --json` prints it."""


@dataclass(frozen=True, slots=True)
class Manifest:
    format_version: int
    model: ModelName
    content_hash: str
    package: str
    sources: dict[str, str]
    """The SHA-256 of each of the package's files as it was in mammocad, before its imports were renamed."""
    synthetic: bool
    datasets: tuple[DatasetInfo, ...]
    prepare: dict[str, JsonValue]
    settings: dict[str, JsonValue]
    metrics: dict[str, dict[str, float]]


class Runtime(Protocol):
    def score(self, source: Path | bytes, options: dict[str, Any]) -> Answer: ...


@dataclass(frozen=True)
class LoggedModel:
    folder: Path
    """Holds the MLmodel file."""

    @property
    def files(self) -> Path:
        return self.folder / "artifacts" / BUNDLE

    @cached_property
    def manifest(self) -> Manifest:
        try:
            fields = json.loads((self.files / MANIFEST).read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise UserError(f"{self.folder}: model format {fields['format_version']} needs a newer mammocad")
            return TypeAdapter(Manifest).validate_python(fields)
        except (OSError, KeyError, TypeError, json.JSONDecodeError, ValidationError) as error:
            raise UserError(f"{self.folder}: not a logged mammocad model, or its files are lost") from error

    def start(self) -> Runtime:
        """Load the weights with the code that the model was logged with."""
        package = "mammocad" if self._is_installed_code() else self._import_own_code()
        return importlib.import_module(f"{package}.registry.runtime").Scorer(self.files)

    def _is_installed_code(self) -> bool:
        """Whether mammocad holds the very same bytes, and so can lend the kernels that training compiled.

        A file written since this process began may differ from the module in memory, and does not count.
        """
        installed = importlib.util.find_spec("mammocad")
        if installed is None or installed.origin is None:
            return False
        started = psutil.Process().create_time()
        files = {Path(installed.origin).parent / name: digest for name, digest in self.manifest.sources.items()}
        return all(
            path.is_file() and path.stat().st_mtime < started and file_digest(path) == digest
            for path, digest in files.items()
        )

    def _import_own_code(self) -> str:
        """The package's name is made from its hash, so one that is already imported is the same code."""
        package = self.manifest.package
        if package not in sys.modules:
            start = self.folder / "code" / package / "__init__.py"
            spec = importlib.util.spec_from_file_location(package, start)
            if spec is None or not start.is_file():
                raise UserError(f"{self.folder}: the model's code is lost")
            sys.modules[package] = importlib.util.module_from_spec(spec)
        return package
