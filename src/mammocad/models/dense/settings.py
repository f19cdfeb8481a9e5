"""The dense detector."""

from typing import Literal

from pydantic import Field

from mammocad.core.records import FindingKind
from mammocad.core.settings.fields import advanced, from_preset
from mammocad.core.settings.presets import OptionalSection, Preset, PresetSettings, merged
from mammocad.core.settings.tune import Dimension
from mammocad.training.settings import ClusterSettings, InputSettings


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
    """Images in a round. An effort above 1 multiplies them."""
    peaks: int = Field(3, ge=1)
    """The most false peaks taken from one image."""


class DetectorSettings(OptionalSection):
    """The network for one kind of finding."""

    steps: int = from_preset(ge=1)
    """Training steps, before effort."""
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
    test_sizes: int = from_preset(ge=1, le=3)
    """Sizes at which an image is scored, each half the one before."""
    test_rotation: bool = from_preset()
    """Whether each size is also scored upside down."""
    evidence_mm2: float = from_preset(gt=0)
    """An image's logit of cancer is the mean over this much of its most suspicious tissue."""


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
    """The greatest unsharp masking, or blur, for calcifications."""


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


TWO_CORE: Preset = {
    "weights": "imagenet",
    "mass": {
        "steps": 900,
        "batch": 24,
        "patch": 144,
        "min_zoom": 0.45,
        "max_zoom": 1.45,
        "mix": {"lesions": 0.375, "synthetic": 0, "tissue": 0.3, "hard_negatives": 0.3, "top_instances": 0.05},
        "mining": {"rounds": 2, "first": 0.35, "last": 0.65, "images": 520},
        "deepest_stride": 16,
        "test_sizes": 2,
        "test_rotation": True,
        "evidence_mm2": 60,
    },
    "calcification": {
        "steps": 450,
        "batch": 24,
        "patch": 112,
        "min_zoom": 0.8,
        "max_zoom": 1.25,
        "mix": {"lesions": 0.15, "synthetic": 0.2, "tissue": 0.25, "hard_negatives": 0.3, "top_instances": 0.1},
        "mining": {"rounds": 1, "first": 0.4, "last": 0.65, "images": 400},
        "deepest_stride": 8,
        "test_sizes": 1,
        "test_rotation": False,
        "evidence_mm2": 40,
    },
}
QUICK = merged(
    TWO_CORE,
    {
        "weights": "none",
        "mass": {"steps": 130, "batch": 16, "patch": 96, "mining": {"rounds": 1, "first": 0.5}},
        "calcification": {"steps": 70, "batch": 16, "patch": 80, "mining": {"images": 30}},
    },
)


class DenseSettings(PresetSettings):
    """The dense detector."""

    presets = {"two-core": TWO_CORE, "quick": QUICK}  # noqa: RUF012

    preset: Literal["auto", "quick", "two-core"] = "auto"
    """Gives the settings that are left out or null. auto is quick on phantoms and two-core on real data."""
    effort: float = Field(1.0, gt=0)
    """Multiplies the steps of every phase."""
    backbone: str = "resnet18.a1_in1k"
    """A timm model with features at strides 8 and 16."""
    weights: str = "auto"
    """imagenet, none, or a folder with the backbone's model.safetensors. auto is none if quick, else imagenet."""
    pixel_mm: float = Field(0.45, ge=0.2, le=1.5)
    """The spacing at which the backbone looks for masses."""
    learning_rate: float = Field(1e-3, gt=0)
    """The peak of the one-cycle schedule."""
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
    mass: DetectorSettings = advanced(DetectorSettings())
    calcification: DetectorSettings = advanced(DetectorSettings())
    augmentation: AugmentationSettings = advanced(AugmentationSettings())
    targets: TargetSettings = advanced(TargetSettings())
    loss: LossSettings = advanced(LossSettings())
    scoring: ScoringSettings = advanced(ScoringSettings())
    inputs: InputSettings = advanced(InputSettings())
    clusters: ClusterSettings = advanced(ClusterSettings())

    def of(self, kind: FindingKind) -> DetectorSettings:
        return getattr(self, kind)

    def pixel_mm_of(self, kind: FindingKind) -> float:
        return self.pixel_mm if kind == "mass" else self.calcification_pixel_mm


DEFAULT_SPACE = {
    "learning_rate": Dimension(low=3e-4, high=3e-3, log=True),
    "weight_decay": Dimension(low=0.005, high=0.3, log=True),
}
