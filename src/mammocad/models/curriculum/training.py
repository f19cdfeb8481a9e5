"""The curriculum from start to end."""

from collections.abc import Sequence
from dataclasses import dataclass

from mammocad.core.mammogram import Sample
from mammocad.core.model import Fitted
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Prediction
from mammocad.models.curriculum.image_stage import ImageStage
from mammocad.models.curriculum.model import CurriculumModel
from mammocad.models.curriculum.network import CurriculumNetwork
from mammocad.models.curriculum.patch_stages import PatchStages, ScaleImages
from mammocad.models.curriculum.schedule import phase_costs, scaled_to
from mammocad.models.curriculum.settings import SCALES, CurriculumSettings
from mammocad.models.curriculum.tiling import pixel_count
from mammocad.models.family import Workspace
from mammocad.training.loop import Loop
from mammocad.training.patches.extraction import HostExtractor, make_extractor
from mammocad.training.patches.sampling import unmarked_note
from mammocad.training.patches.table import read_patch_table
from mammocad.training.validation import hold_out
from mammocad.training.weights import placed


@dataclass(frozen=True)
class CurriculumTrainer:
    """Runs each scale's patch stages on the patch table, then the whole-image stage."""

    settings: CurriculumSettings
    workspace: Workspace

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[CurriculumModel]:
        settings = scaled_to(self.settings.resolved(samples), len(samples))
        training, validation = hold_out(samples, settings.image_stage.validation_share, seed)
        table = read_patch_table(self.workspace.cache, training)
        loop = Loop.begin(seed, self.workspace, progress)
        loop.expect(phase_costs(settings))
        network = placed(CurriculumNetwork(settings), loop.device)
        notes = [f"Trained with the {settings.preset} preset."]
        scales, tile_extractors, without_cell_loss = [], [], []
        for index, kind in enumerate(SCALES):
            images = ScaleImages(training, settings, kind, self.workspace.scratch)
            images.input_image.fill(loop.threads, loop.progress)
            host = HostExtractor(images.input_image, settings.patch_stages.patch, kind)
            extractor = make_extractor(host, len(training), loop.device)
            stages = PatchStages(images, table, extractor, network.scales[index], network.lesion_heads[index])
            if settings.lesion_pretraining:
                stages.run(loop)
            else:
                stages.settle_statistics(loop)
            if not stages.has_marks:
                notes.append(unmarked_note(kind, bool(settings.of(kind).synthetic) and settings.lesion_pretraining))
            if not (settings.patch_stages.cell_loss and stages.has_locations and settings.lesion_pretraining):
                without_cell_loss.append((index, settings.tile**2 / pixel_count(settings, kind)))
            scales.append(images)
            tile_extractors.append(extractor.resized(settings.tile))
        ImageStage(network, scales, tile_extractors, settings, loop).run(validation)
        # Nothing kept these scales' lesion heads in step with their features.
        for index, tile_share in without_cell_loss:
            network.outline_by_classifier(index, tile_share)
        return Fitted(CurriculumModel(network, settings), tuple(loop.curves), tuple(notes))

    def predict(self, model: CurriculumModel, sample: Sample) -> Prediction:
        return model.predict(sample.load())
