"""The dense model from start to end: lesions from patches, then whole images from their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from torch import nn

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.model import Fitted
from mammocad.core.progress import Progress, silent
from mammocad.core.records import FindingKind, Prediction
from mammocad.core.workspace import Workspace
from mammocad.models.dense.fitting.context import Context
from mammocad.models.dense.fitting.detector_stage import DetectorStage
from mammocad.models.dense.fitting.image_stage import image_stage_cost, train_classifier
from mammocad.models.dense.fitting.parent import Inheritance, inheritance
from mammocad.models.dense.model import Config, DenseModel, halved
from mammocad.models.dense.network import CLASSIFIER, DenseNetwork, check_backbone, make_network, parts_of
from mammocad.models.dense.settings import DenseSettings
from mammocad.training.backbones import weights_origin
from mammocad.training.loop import Loop
from mammocad.training.patches.sampling import unmarked_note
from mammocad.training.validation import hold_out
from mammocad.training.weights import placed


@dataclass(frozen=True)
class DenseTrainer:
    settings: DenseSettings
    workspace: Workspace

    def fit(self, samples: Sequence[Sample], seed: int, progress: Progress = silent) -> Fitted[DenseModel]:
        settings, parent = self.settings.resolved(samples), self.workspace.parent
        check_backbone(settings)
        own = settings.validation
        training, validation = hold_out(samples, own.share, seed, own.patients, parent.seen if parent else ())
        loop, inherited = Loop.begin(seed, self.workspace, progress), inheritance(parent)
        context = Context(settings, self.workspace, loop, training, validation)
        stages, notes = _detector_stages(context, inherited)
        finds = tuple(kind for kind in settings.finds if kind in stages or kind in inherited.tensors)
        if not finds:
            raise UserError(f"params.yaml: no training image is fine enough to show a {' or '.join(settings.finds)}")
        networks = {part: _start(context, part, inherited) for part in parts_of(finds, settings.classifier.use)}
        teachers = {"mass": _teacher(context)} if settings.teacher.backbone != "none" and "mass" in stages else {}

        costs = {CLASSIFIER: image_stage_cost(context) * settings.classifier.use}
        for kind, stage in stages.items():
            costs |= stage.costs(kind in teachers, kind in inherited.tensors)
        loop.expect(costs)
        for kind, stage in stages.items():
            notes += stage.run(networks[kind], teachers.get(kind), kind in inherited.tensors)
            if not stage.has_marks:
                networks[kind].outline_by_malignancy()
                notes.append(unmarked_note(kind, bool(settings.of(kind).mix.synthetic)))
        located = tuple(k for k in finds if (stages[k].has_marks if k in stages else k in inherited.located))
        if settings.classifier.use:
            if "mass" in located and CLASSIFIER not in inherited.tensors:
                _begin_as(networks[CLASSIFIER], networks["mass"])
            notes += train_classifier(networks[CLASSIFIER], context)

        trained = nn.ModuleList(networks.values())
        trained.load_state_dict({name: halved(value) for name, value in trained.state_dict().items()})
        config = Config(settings.model_copy(update={"finds": finds}), located, _classifier_share(context, located))
        origin = parent.name if parent else weights_origin(settings.backbone, settings.weights)
        notes.insert(0, f"Trained with the {settings.preset} preset, from {origin}.")
        return Fitted(DenseModel(trained, config), tuple(loop.curves), tuple(notes))

    def predict(self, model: DenseModel, sample: Sample) -> Prediction:
        return model.predict(sample.load())


def _detector_stages(context: Context, inherited: Inheritance) -> tuple[dict[FindingKind, DetectorStage], list[str]]:
    """Those that have something to learn here, and a note on each of the others."""
    stages, notes = {}, []
    for kind in context.settings.finds:
        coarsest_mm = context.settings.of(kind).coarsest_mm
        if not any(sample.pixel_mm <= coarsest_mm for sample in context.training):
            notes.append(f"Pixels above {coarsest_mm} mm cannot show a {kind}, so no detector was trained for that.")
        elif not (stage := DetectorStage(context, kind)).has_marks and kind in inherited.located:
            notes.append(f"No {kind} is marked, so that detector stays as it learnt from marks before.")
        else:
            stages[kind] = stage
    return stages, notes


def _start(context: Context, part: str, inherited: Inheritance) -> DenseNetwork:
    network = make_network(context.settings, part, "none" if part in inherited.tensors else context.settings.weights)
    if part in inherited.tensors:
        network.load_state_dict(inherited.tensors[part])
    return placed(network, context.loop.device)


def _teacher(context: Context) -> DenseNetwork:
    settings = context.settings.model_copy(update={"backbone": context.settings.teacher.backbone})
    check_backbone(settings)
    return placed(
        make_network(settings, "mass", "none" if settings.weights == "none" else "imagenet"), context.loop.device
    )


def _begin_as(classifier: DenseNetwork, detector: DenseNetwork) -> None:
    """The layers that both have start from what the detector learnt of lesions."""
    classifier.load_state_dict(detector.state_dict(), strict=False)


def _classifier_share(context: Context, located: Sequence[FindingKind]) -> float:
    own = context.settings.classifier
    unmarked = fmean(not sample.case.annotated for sample in context.training)
    return own.min_share + unmarked * (own.max_share - own.min_share) if located else 1.0
