"""A model's trainer by its name. Only the family that is asked for is imported."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from mammocad.core.fingerprint import PACKAGE, source_files
from mammocad.core.model import ModelName, Trainer
from mammocad.core.parallel import worker_count
from mammocad.core.settings.params import Params, overridden
from mammocad.core.storage import digest, file_digest

Overrides = dict[str, JsonValue]
"""Values that a search puts in place of a model's settings, by dotted key."""

TRAINING_MODULES = {
    "cascade": "cascade.training",
    "curriculum": "networks.curriculum.training",
    "dense": "networks.dense.training",
}


@dataclass(frozen=True)
class Family:
    name: ModelName
    params: Params
    cache: Path

    def settings(self, overrides: Overrides) -> Any:
        return overridden(getattr(self.params, self.name), overrides)

    def sections(self, overrides: Overrides) -> dict[str, JsonValue]:
        """The parts of params.yaml that decide what this model learns from prepared images."""
        cache = "candidates" if self.name == "cascade" else "patches"
        return {
            "seed": self.params.seed,
            cache: getattr(self.params, cache).model_dump(mode="json"),
            self.name: self.settings(overrides).model_dump(mode="json"),
        }

    def trainer(self, overrides: Overrides, checkpoints: Path | None = None) -> Trainer[Any]:
        settings = self.settings(overrides)
        match self.name:
            case "cascade":
                from mammocad.cascade.training import CascadeTrainer

                return CascadeTrainer(self.params.candidates, settings, self.cache)
            case "curriculum":
                from mammocad.networks.curriculum.training import CurriculumTrainer

                return CurriculumTrainer(settings, self.cache, checkpoints)
            case "dense":
                from mammocad.networks.dense.training import DenseTrainer

                return DenseTrainer(settings, self.cache, checkpoints)

    def workers(self) -> int:
        """Fits to run at once: a core each is faster than all cores on one fit, but a GPU is not shared."""
        if self.name == "cascade":
            return worker_count()
        from mammocad.networks.devices import best_device

        return 1 if best_device().type == "cuda" else worker_count()


def family_fingerprint(model: ModelName, *modules: str) -> str:
    """A hash of the code that these modules run for one model. They import every family, but run only this one."""
    families = (PACKAGE / "cascade", PACKAGE / "networks")
    shared = [path for path in source_files(*modules) if not any(map(path.is_relative_to, families))]
    return digest(*map(file_digest, sorted({*shared, *source_files(TRAINING_MODULES[model])})))
