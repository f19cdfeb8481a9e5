"""The dense model from start to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from mammocad.core.mammogram import Sample
from mammocad.core.model import Fitted
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Prediction
from mammocad.core.settings.networks import DenseSettings
from mammocad.networks.backbones import weights_origin
from mammocad.networks.dense.lessons import Lessons
from mammocad.networks.dense.model import DenseModel
from mammocad.networks.dense.network import DenseNetwork
from mammocad.networks.dense.recipe import recipes_for
from mammocad.networks.loop import Loop
from mammocad.networks.patch_table import read_patch_table
from mammocad.networks.presets import resolve_preset
from mammocad.networks.sampling import unmarked_note
from mammocad.networks.weights import placed


@dataclass(frozen=True)
class DenseTrainer:
    settings: DenseSettings
    patch_table: Path
    checkpoints: Path | None = None

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[DenseModel]:
        settings = self.settings
        preset = resolve_preset(settings.preset, samples)
        weights = settings.weights if settings.weights != "auto" else "none" if preset == "quick" else "imagenet"
        table = read_patch_table(self.patch_table, samples)
        loop = Loop.begin(seed, self.checkpoints, progress)
        recipes = recipes_for(settings, preset)
        networks = [placed(DenseNetwork(recipe.scale, weights), loop.device) for recipe in recipes]
        notes = [f"Trained with the {preset} preset, from {weights_origin(settings.backbone, weights)}."]
        for recipe, network in zip(recipes, networks, strict=True):
            Lessons(samples, table, recipe, loop).run(network, settings.learning_rate, settings.weight_decay)
            if not (table["role"] == recipe.scale.kind).any():
                network.outline_by_malignancy()
                notes.append(unmarked_note(recipe.scale.kind, bool(recipe.mix.synthetic)))
        model = DenseModel(nn.ModuleList(networks), [recipe.scale for recipe in recipes])
        return Fitted(model, tuple(loop.curves), tuple(notes))

    def predict(self, model: DenseModel, sample: Sample) -> Prediction:
        return model.predict(sample.load())
