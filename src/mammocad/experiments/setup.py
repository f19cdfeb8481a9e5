"""A model's trainer by its name. Only the family that is asked for is imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue, ValidationError

from mammocad.core.errors import UserError
from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.mammogram import Sample
from mammocad.core.model import ModelName, Trainer
from mammocad.core.parallel import worker_count
from mammocad.experiments.params import Params, describe, overridden
from mammocad.core.settings.presets import PresetSettings
from mammocad.core.storage import digest
from mammocad.training.pretrained import local_weights_sha256

Overrides = dict[str, JsonValue]
"""Values that a search puts in place of a model's settings, by dotted key."""

TRAINING_MODULES = {
    "cascade": "models.cascade.training",
    "curriculum": "models.curriculum.training",
    "dense": "models.dense.training",
}
FAMILY_CODE = ("cascade", "networks", *(f"core.settings.{name}" for name in (*TRAINING_MODULES, "networks", "patches")))
"""Tuning and training import every family but run one, whose own part of this is reached from its trainer."""


@dataclass(frozen=True)
class Family:
    """One model of a study. `cache` is the folder of its candidates or its patch table."""

    name: ModelName
    params: Params
    cache: Path

    def settings(self, overrides: Overrides, samples: Sequence[Sample] = ()) -> Any:
        """The model's section with a trial's values. Given the samples to train on, a preset fills in the rest."""
        try:
            settings = overridden(getattr(self.params, self.name), overrides)
            return settings.resolved(samples) if samples and isinstance(settings, PresetSettings) else settings
        except ValidationError as error:
            raise UserError(f"params.yaml: {self.name}: {describe(error)}") from None

    def sections(self, overrides: Overrides, samples: Sequence[Sample] = ()) -> dict[str, JsonValue]:
        """The parts of params.yaml that decide what this model learns from prepared images, as `settings` gives them.

        Starting weights that come from a folder add their hash, as `weights_sha256`.
        """
        cache = "candidates" if self.name == "cascade" else "patches"
        settings = self.settings(overrides, samples)
        sha256 = local_weights_sha256(getattr(settings, "weights", "none"))
        return {
            "seed": self.params.seed,
            cache: getattr(self.params, cache).model_dump(mode="json"),
            self.name: settings.model_dump(mode="json"),
            **({"weights_sha256": sha256} if sha256 else {}),
        }

    def trainer(self, overrides: Overrides, checkpoints: Path | None = None) -> Trainer[Any]:
        """The trainer for a trial's values. A network saves its state in `checkpoints`, and resumes from there."""
        settings = self.settings(overrides)
        match self.name:
            case "cascade":
                from mammocad.models.cascade.training import CascadeTrainer

                return CascadeTrainer(self.params.candidates, settings, self.cache)
            case "curriculum":
                from mammocad.models.curriculum.training import CurriculumTrainer

                return CurriculumTrainer(settings, self.cache, checkpoints)
            case "dense":
                from mammocad.models.dense.training import DenseTrainer

                return DenseTrainer(settings, self.cache, checkpoints)

    def workers(self) -> int:
        """Fits to run at once: a core each is faster than all cores on one fit, but a GPU is not shared."""
        if self.name == "cascade":
            return worker_count()
        from mammocad.training.devices import best_device

        return 1 if best_device().type == "cuda" else worker_count()


def external_inputs_digest(model: ModelName, params: Params) -> str:
    """A hash of the files outside the study's data that a model, or any trial of its search, starts from.

    It is constant for a model that reads none. Weights from the hub count by their name alone, which is a setting,
    so nothing is downloaded. A missing file is no error here: training reports it.
    """
    if model not in params.models:
        return digest()
    search = params.tune.of(model)
    searched = search.space["weights"].choices if search.trials and "weights" in search.space else ()
    sources = [getattr(getattr(params, model), "weights", "none"), *searched]
    return digest(*filter(None, (local_weights_sha256(str(source)) for source in sources)))


def family_fingerprint(model: ModelName, *modules: str) -> str:
    """A hash of the code that these modules run for one model. They import every family, but run only this one."""
    return digest(code_fingerprint(*modules, without=FAMILY_CODE), code_fingerprint(TRAINING_MODULES[model]))
