"""The dense detector."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field, field_validator

from mammocad.core.mammogram import Sample
from mammocad.core.records import FINDING_KINDS, FindingKind
from mammocad.core.settings.fields import advanced, from_preset
from mammocad.core.settings.presets import OptionalSection, PresetSettings
from mammocad.core.settings.tune import Dimension
from mammocad.models.dense.presets import GPU, QUICK, TWO_CORE
from mammocad.training.settings import ClusterSettings, InputSettings, ValidationSettings


class MixSettings(OptionalSection):
    """The shares of a batch. They need not sum to 1, and that of an empty group goes to the others."""

    lesions: float = from_preset(ge=0)
    """Patches on marked lesions."""
    synthetic: float = from_preset(ge=0)
    """Patches of tissue with a synthetic cluster."""
    tissue: float = from_preset(gt=0)
    """Patches anywhere in an image that gives negatives."""
    hard_negatives: float = from_preset(ge=0)
    """Patches on the false peaks that mining found."""
    top_instances: float = from_preset(ge=0)
    """Patches on the highest peak of a positive image with no marked cause."""


class MiningSettings(OptionalSection):
    """When whole images are scored during training, to find hard negatives and top instances."""

    rounds: int = from_preset(ge=0, le=100)
    """Rounds of mining, spread evenly from the first to the last."""
    first: float = from_preset(gt=0, lt=1)
    """The share of the steps after which the first round runs."""
    last: float = from_preset(gt=0, lt=1)
    """The same for the last round, if there are several."""
    images: int = from_preset(ge=1)
    """Images in a round of the fewest steps. A schedule n times as long takes √n times as many."""
    peaks: int = Field(3, ge=1)
    """The most false peaks taken from one image."""


class DetectorSettings(OptionalSection):
    """The network for one kind of finding."""

    epochs: float = from_preset(ge=0)
    """Patches drawn for each training image that marks this kind, before effort."""
    least_steps: int = from_preset(ge=1)
    """The fewest steps, however few those images."""
    batch: int = from_preset(ge=2)
    """Patches in a step."""
    patch: int = from_preset(ge=32, multiple_of=8)
    """A patch's side in pixels, a multiple of 8."""
    min_zoom: float = from_preset(gt=0)
    """The least random zoom of a patch."""
    max_zoom: float = from_preset(gt=0)
    """The greatest."""
    mix: MixSettings = MixSettings()
    mining: MiningSettings = MiningSettings()
    deepest_stride: Literal[8, 16, 32] = from_preset()
    """The backbone's features are merged from stride 8 to this one."""
    coarsest_mm: float = from_preset(gt=0)
    """An image with larger pixels cannot show this kind, and is neither searched nor learnt from."""
    test_sizes: int = from_preset(ge=1, le=3)
    """Sizes at which an image is scored, each half the one before."""
    test_rotation: bool = from_preset()
    """Whether each size is also scored upside down."""
    evidence_mm2: float = from_preset(gt=0)
    """An image's logit of cancer is the mean over this much of its most suspicious tissue."""


class ClassifierSettings(OptionalSection):
    """The network that learns whole images from their labels."""

    use: bool = True
    """Whether there is this second stage."""
    epochs: float = from_preset(ge=0)
    """Images drawn, as a multiple of the training images, before effort."""
    least_steps: int = from_preset(ge=1)
    """The fewest steps, however few the images."""
    batch: int = from_preset(ge=2)
    """Images in a step."""
    rows: int = from_preset(ge=32, multiple_of=32)
    """The height to which a breast is stretched."""
    columns: int = from_preset(ge=32, multiple_of=32)
    """The width."""
    deepest_stride: Literal[16, 32] = from_preset()
    """The backbone is used up to this stride."""
    top_cells: int = Field(4, ge=1)
    """The most suspicious cells of its malignancy map, which are averaged."""
    learning_rate_factor: float = Field(0.5, gt=0)
    """Multiplies the detectors' learning rate."""
    rotation: float = Field(15.0, ge=0, le=180)
    """The greatest random turn, in degrees."""
    log_zoom: float = Field(0.15, ge=0)
    """The greatest logarithm of the random zoom."""
    shift: float = Field(0.06, ge=0, le=0.5)
    """The greatest random shift, as a share of the side."""
    min_share: float = Field(0.3, ge=0, le=1)
    """Its share in an image's logit if every training image has marks. Where marks taught no detector, it is 1."""
    max_share: float = Field(0.6, ge=0, le=1)
    """Its share if none has."""


class TeacherSettings(OptionalSection):
    """A larger mass detector that is trained first, and whose maps the kept one learns too (Hinton et al. 2015)."""

    backbone: str = "none"
    """A timm model, which starts from ImageNet. none trains no teacher."""
    steps_factor: float = Field(0.5, gt=0)
    """Multiplies the mass detector's steps."""
    learning_rate_factor: float = Field(0.6, gt=0)
    """Multiplies the learning rate."""
    weight: float = Field(20.0, ge=0)
    """Of the divergence from its maps, in the loss."""
    temperature: float = Field(2.0, gt=0)
    """Softens both networks' logits in that term."""


class ExamSettings(OptionalSection):
    """How an exam's views bear on each other."""

    agreement: float = Field(2.0, ge=0)
    """Logits that a mass gains from a sure match in the breast's other view, over one without any."""
    usual_support: float = Field(0.3, ge=0, le=1)
    """The strength of a match, from 0 to 1, that leaves a score as it is in a lone view."""
    distance_mm: float = Field(12.0, gt=0)
    """The usual difference between the two views in a mass's distance from the nipple."""
    log_size: float = Field(0.4, gt=0)
    """The same for the logarithm of its width."""
    asymmetry: float = Field(0.1, ge=0)
    """A breast's logit gains this share of its excess over the other breast's."""


class AugmentationSettings(OptionalSection):
    """How far a patch is changed at random, either way."""

    shift: float = Field(0.3, ge=0, le=0.5)
    """The greatest shift of its centre, as a share of its side."""
    log_gamma: float = Field(0.4, ge=0)
    """The greatest change of log gamma, for masses."""
    log_gain: float = Field(0.25, ge=0)
    """The greatest change of log gain."""
    offset: float = Field(0.08, ge=0)
    """The greatest change of the grey level, for masses."""
    sharpening: float = Field(0.7, ge=0)
    """The greatest unsharp masking, or blur."""


class TargetSettings(OptionalSection):
    """Which pixels around a mark are left out of the loss."""

    loose_core: float = Field(0.75, gt=0, le=1)
    """This much of a circle's or a box's width is lesion, and its rim is left out."""
    point_mm: float = Field(3.0, gt=0)
    """Left out around a single calcification."""
    cluster_rim_mm: float = Field(2.0, gt=0, le=50)
    """Left out around a synthetic cluster."""


class LossSettings(OptionalSection):
    """The weights of the loss's terms."""

    cross_entropy: float = Field(2.0, ge=0)
    """Cross-entropy on pixels."""
    dice: float = Field(1.0, ge=0)
    """Soft Dice over the batch."""
    peaks: float = Field(0.2, ge=0)
    """Each patch's highest true and highest false peak."""
    malignancy: float = Field(0.2, ge=0)
    """Each lesion's mean logit of malignancy against its label, so that a small one weighs as much as a large one."""
    top_instances: float = Field(1.0, ge=0)
    """The highest malignancy in the patch of a top instance."""


class ScoringSettings(OptionalSection):
    """How logits become a score and findings."""

    pass_temperature: float = Field(2.0, gt=0)
    """Of the soft maximum over sizes and rotations, in logits. A mass may show at one size only."""
    temperature: float = Field(4.0, gt=0)
    """Divides the image's logit, so that a breast's mean score weighs both views."""
    heat_mm: float = Field(1.12, ge=0.2, le=5)
    """Spacing of the heat map."""
    outline_level: float = Field(0.4, gt=0, lt=1)
    """A finding is outlined at this share of its peak's height."""
    findings: int = Field(12, ge=1, le=60)
    """The most findings of each kind."""


class DenseSettings(PresetSettings):
    """The dense detector."""

    presets = {"two-core": TWO_CORE, "quick": QUICK, "gpu": GPU}  # noqa: RUF012

    preset: Literal["auto", "quick", "two-core", "gpu"] = "auto"
    """Gives the settings that are left out or null. auto is quick on phantoms, gpu with CUDA, and else two-core."""
    start_from: str = Field("auto", min_length=1)
    """The model to fine-tune: starter, anything that --model takes, or none. auto is starter wherever it suits."""
    effort: float = Field(1.0, gt=0)
    """Multiplies the steps of every phase."""
    backbone: str = "auto"
    """A timm model. auto is that of the model to fine-tune, or else the preset's."""
    weights: str = "auto"
    """imagenet, none, or a folder with the backbone's model.safetensors. auto is none if quick, else imagenet."""
    pixel_mm: float = Field(0.45, ge=0.2, le=1.5)
    """The spacing at which the backbone looks for masses."""
    learning_rate: float = Field(1e-3, gt=0)
    """The peak of the one-cycle schedule."""
    fine_tuning_rate_factor: float = advanced(0.4, gt=0)
    """Multiplies it for a network that continues another model's."""
    layer_norm_rate_factor: float = advanced(0.45, gt=0)
    """Multiplies it for a backbone without batch normalisation, such as ConvNeXt."""
    weight_decay: float = advanced(0.05, ge=0)
    """AdamW's."""
    warm_up: float = advanced(0.1, gt=0, lt=1)
    """The share of the steps over which the learning rate rises."""
    calcification_pixel_mm: float = advanced(0.2, ge=0.05, le=1)
    """The spacing at which the backbone looks for calcifications."""
    head_channels: int = advanced(64, ge=1)
    """Width of the layers that merge the backbone's features."""
    prior_logit: float = advanced(-4.0)
    """What both maps say before training."""
    finds: tuple[FindingKind, ...] = advanced(FINDING_KINDS, min_length=1)
    """The kinds of finding that get a detector."""
    classifier: ClassifierSettings = advanced(ClassifierSettings())
    mass: DetectorSettings = advanced(DetectorSettings())
    calcification: DetectorSettings = advanced(DetectorSettings())
    teacher: TeacherSettings = advanced(TeacherSettings())
    validation: ValidationSettings = advanced(ValidationSettings())
    exam: ExamSettings = advanced(ExamSettings())
    augmentation: AugmentationSettings = advanced(AugmentationSettings())
    targets: TargetSettings = advanced(TargetSettings())
    loss: LossSettings = advanced(LossSettings())
    scoring: ScoringSettings = advanced(ScoringSettings())
    inputs: InputSettings = advanced(InputSettings())
    clusters: ClusterSettings = advanced(ClusterSettings())

    @field_validator("finds")
    @classmethod
    def _in_order(cls, kinds: tuple[FindingKind, ...]) -> tuple[FindingKind, ...]:
        return tuple(kind for kind in FINDING_KINDS if kind in kinds)

    def auto_preset(self, samples: Sequence[Sample]) -> str:
        from mammocad.training.hardware.devices import best_device

        name = super().auto_preset(samples)
        return "gpu" if name == "two-core" and best_device().type == "cuda" else name

    def of(self, kind: FindingKind) -> DetectorSettings:
        return getattr(self, kind)

    def pixel_mm_of(self, kind: FindingKind) -> float:
        return self.pixel_mm if kind == "mass" else self.calcification_pixel_mm


DEFAULT_SPACE = {
    "learning_rate": Dimension(low=3e-4, high=3e-3, log=True),
    "weight_decay": Dimension(low=0.005, high=0.3, log=True),
}
LARGE_STUDY = 2000
"""Images from which, on a GPU, the larger backbone is expected to gain more than the starter model gives."""


def suits_starter(settings: DenseSettings, samples: Sequence[Sample]) -> bool:
    """Not where the user has chosen other starting weights, nor where the preset has its own reason."""
    preset = settings.resolved(samples).preset
    return settings.weights == "auto" and preset != "quick" and not (preset == "gpu" and len(samples) >= LARGE_STUDY)
