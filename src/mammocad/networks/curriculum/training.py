"""The curriculum from start to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mammocad.core.mammogram import Sample
from mammocad.core.model import Fitted
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Prediction
from mammocad.core.settings.networks import CurriculumSettings
from mammocad.networks.curriculum.image_stage import ImageStage
from mammocad.networks.curriculum.model import CurriculumModel
from mammocad.networks.curriculum.network import CurriculumNetwork
from mammocad.networks.curriculum.patch_stages import PatchStages, ScaleImages
from mammocad.networks.curriculum.schedule import schedule_for
from mammocad.networks.cutting import HostCutter, make_cutter
from mammocad.networks.loop import Loop
from mammocad.networks.patch_table import read_patch_table
from mammocad.networks.presets import resolve_preset
from mammocad.networks.sampling import unmarked_note
from mammocad.networks.validation import hold_out
from mammocad.networks.weights import placed


@dataclass(frozen=True)
class CurriculumTrainer:
    settings: CurriculumSettings
    patch_table: Path
    checkpoints: Path | None = None

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[CurriculumModel]:
        preset = resolve_preset(self.settings.preset, samples)
        schedule = schedule_for(self.settings, preset)
        training, validation = hold_out(samples, schedule.validation_share, seed)
        table = read_patch_table(self.patch_table, training)
        loop = Loop.begin(seed, self.checkpoints, progress)
        network = placed(CurriculumNetwork(schedule.layout), loop.device)
        notes = [f"Trained with the {preset} preset."]
        scales, tile_cutters, without_cell_loss = [], [], []
        for index, (scale, lessons) in enumerate(zip(schedule.layout.scales, schedule.lessons, strict=True)):
            images = ScaleImages(training, scale, self.settings.size_augmentation)
            cutter = make_cutter(HostCutter(images.picture, schedule.patch, scale.kind), len(training), loop.device)
            stages = PatchStages(
                images, table, cutter, schedule, network.scales[index], network.lesion_heads[index], lessons
            )
            if self.settings.lesion_pretraining:
                stages.run(loop)
            else:
                stages.settle_statistics(loop)
            if not stages.has_marks:
                notes.append(unmarked_note(scale.kind, bool(lessons.synthetic) and self.settings.lesion_pretraining))
            if not (schedule.cell_loss and stages.knows_places and self.settings.lesion_pretraining):
                without_cell_loss.append((index, schedule.layout.tile**2 / scale.pixels(schedule.typical_file_mm)))
            scales.append(images)
            tile_cutters.append(cutter.resized(schedule.layout.tile))
        ImageStage(network, scales, tile_cutters, schedule, loop).run(validation)
        # Nothing kept these scales' lesion heads in step with their features.
        for index, tile_share in without_cell_loss:
            network.outline_by_classifier(index, tile_share)
        return Fitted(CurriculumModel(network, schedule.layout), tuple(loop.curves), tuple(notes))

    def predict(self, model: CurriculumModel, sample: Sample) -> Prediction:
        return model.predict(sample.load())
