"""One model of a study: its family, its settings, and what its results depend on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue, ValidationError

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.compute.cluster import scheduler_address
from mammocad.core.compute.parallel import worker_count
from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.model import Trainer
from mammocad.core.settings.editing import describe, overridden
from mammocad.core.settings.presets import PresetSettings
from mammocad.core.storage import digest, file_digest
from mammocad.core.workspace import Parent, Workspace
from mammocad.experiments.inheritance import inherited
from mammocad.experiments.params import Params
from mammocad.models.family import Family, address, resolved
from mammocad.models.table import family_address

Overrides = dict[str, JsonValue]
"""Values that a search puts in place of a model's settings, by dotted key."""


@dataclass(frozen=True)
class ModelSpec:
    """`name` is a family's or a variant's. `work` is the folder that holds the caches' folders."""

    name: str
    params: Params
    work: Path
    scratch: Path | None = field(default=None, kw_only=True)
    """Holds what the model's fits share."""
    parent: Parent | None = field(default=None, kw_only=True)

    @property
    def family(self) -> Family:
        return self.params.family(self.name)

    def settings(self, overrides: Overrides, samples: Sequence[Sample] = ()) -> Any:
        """The model's section with a trial's values. Given the samples to train on, a preset fills in the rest."""
        try:
            settings = overridden(self.params.settings_of(self.name), overrides)
            if self.parent and self.family.fine_tuning:
                settings = inherited(settings, self.parent, self.family.fine_tuning)
            return settings.resolved(samples) if samples and isinstance(settings, PresetSettings) else settings
        except ValidationError as error:
            raise UserError(f"params.yaml: {self.name}: {describe(error)}") from None

    def sections(self, overrides: Overrides, samples: Sequence[Sample] = ()) -> dict[str, JsonValue]:
        """The parts of params.yaml that decide what this model learns from prepared images, as `settings` gives them.

        Starting weights that come from a folder add their hash, as `weights_sha256`, and a parent adds `parent`.
        """
        cache, settings = self.family.cache, self.settings(overrides, samples)
        sha256 = self._weights_sha256(settings)
        return {
            "seed": self.params.seed,
            **({cache.name: self.params.section(cache.name).model_dump(mode="json")} if cache else {}),
            self.params.family_name(self.name): settings.model_dump(mode="json"),
            **({"weights_sha256": sha256} if sha256 else {}),
            **({"parent": self.parent.content_hash} if self.parent else {}),
        }

    def trainer(self, overrides: Overrides, checkpoints: Path | None = None, threads: int = 1) -> Trainer[Any]:
        """The trainer for a trial's values. It may save its state in `checkpoints`, and resume from there."""
        scratch = self.scratch and self.scratch / code_fingerprint(*self.training_code())[:16]
        workspace = Workspace(self.work, None, checkpoints, scratch, threads, self.parent)
        if cache := self.family.cache:
            workspace = replace(workspace, cache=self.work / cache.name, cache_settings=self.params.section(cache.name))
        return resolved(self.family.trainer)(self.settings(overrides), workspace)

    def threads(self, fits: int) -> int:
        """The cores for each of this many fits: all that the others leave idle. A cluster's worker gives one."""
        return 1 if scheduler_address() else max(1, worker_count() // max(1, min(fits, self.workers())))

    def workers(self) -> int:
        return resolved(self.family.workers)()

    def weights_digest(self) -> str:
        """A hash of the local weights that the model, or any trial of its search, starts from.

        Weights from a hub count by their name alone, which is a setting, so nothing is downloaded.
        """
        search = self.params.search(self.name)
        trials = [{key: choice} for key, span in search.space.items() for choice in span.choices if search.trials]
        hashes = (self._weights_sha256(self.settings(dict(trial))) for trial in ({}, *trials))
        return digest(*filter(None, hashes))

    def training_code(self) -> tuple[str, ...]:
        """The family's own part of the code that training runs, as `code_fingerprint` takes it."""
        return family_address(self.params.family_name(self.name)), address(self.family.trainer)

    def fingerprint(self, module: str) -> str:
        """A hash of the code that `module` runs to train this model."""
        return code_fingerprint(module, *self.training_code())

    def _weights_sha256(self, settings: Any) -> str | None:
        """A missing file is no error here: training reports it."""
        file = self.family.pretrained_weights(settings)
        return file_digest(file) if file and file.is_file() else None
