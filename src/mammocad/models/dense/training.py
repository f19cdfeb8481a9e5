"""The dense model from start to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from mammocad.core.mammogram import Sample
from mammocad.core.model import Fitted
from mammocad.core.progress import Progress, silent
from mammocad.core.records import FINDING_KINDS, Prediction
from mammocad.models.dense.detector_training import DetectorTraining
from mammocad.models.dense.model import DenseModel
from mammocad.models.dense.network import DenseNetwork
from mammocad.models.dense.settings import DenseSettings
from mammocad.models.family import Workspace
from mammocad.training.backbones import weights_origin
from mammocad.training.loop import Loop
from mammocad.training.patches.sampling import unmarked_note
from mammocad.training.patches.table import read_patch_table
from mammocad.training.weights import placed


@dataclass(frozen=True)
class DenseTrainer:
    """`patch_table` is the folder of `build_patch_table`. A killed fit resumes from the folder `checkpoints`."""

    settings: DenseSettings
    patch_table: Path
    checkpoints: Path | None = None

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[DenseModel]:
        settings = self.settings.resolved(samples)
        table = read_patch_table(self.patch_table, samples)
        loop = Loop.begin(seed, self.checkpoints, progress)
        networks = [placed(DenseNetwork(settings, kind, settings.weights), loop.device) for kind in FINDING_KINDS]
        origin = weights_origin(settings.backbone, settings.weights)
        notes = [f"Trained with the {settings.preset} preset, from {origin}."]
        for kind, network in zip(FINDING_KINDS, networks, strict=True):
            DetectorTraining(samples, table, settings, kind, loop).run(network)
            if not (table["role"] == kind).any():
                network.outline_by_malignancy()
                notes.append(unmarked_note(kind, bool(settings.of(kind).mix.synthetic)))
        model = DenseModel(nn.ModuleList(networks), settings)
        return Fitted(model, tuple(loop.curves), tuple(notes))

    def predict(self, model: DenseModel, sample: Sample) -> Prediction:
        return model.predict(sample.load())


def trainer(settings: DenseSettings, workspace: Workspace) -> DenseTrainer:
    return DenseTrainer(settings, workspace.cache, workspace.checkpoints)
