"""The multi-scale curriculum CNN."""

from typing import Literal

from pydantic import Field

from mammocad.core.records import FindingKind
from mammocad.core.settings.fields import advanced, from_preset
from mammocad.core.settings.presets import OptionalSection, PresetSettings
from mammocad.core.settings.tune import Dimension
from mammocad.models.curriculum.presets import PAPER, QUICK, TWO_CORE
from mammocad.training.settings import ClusterSettings, InputSettings, Positive

SCALES: tuple[FindingKind, ...] = ("calcification", "mass")
"""In the order of training, and of the classifier's features."""


class ScaleSettings(OptionalSection):
    """The network for one kind of finding, and its patch stages. Counts are before effort."""

    min_pixel_mm: float = from_preset(ge=0.04)
    """The finest spacing, if sizing is millimetres."""
    max_pixel_mm: float = from_preset(le=2)
    """The coarsest."""
    target_rows: int = from_preset(ge=48)
    """The height that a file is resized towards, if sizing is file."""
    target_columns: int = from_preset(ge=48)
    """The width."""
    blocks: int = from_preset(ge=1)
    """Residual blocks in each of the five groups."""
    detection_patches: int = from_preset(ge=1)
    """Patches of the first detection stage."""
    detection_lesions: float = from_preset(gt=0, lt=1)
    """The share of them on a lesion."""
    second_detection_patches: int = from_preset(ge=0)
    """Patches of the second detection stage. 0 leaves it out."""
    second_detection_lesions: float = Field(0.25, gt=0, lt=1)
    """The share of them on a lesion."""
    malignancy_patches: int = from_preset(ge=1)
    """Patches of the malignancy stage."""
    normal_share: float = from_preset(gt=0, lt=1)
    """The share of them on normal tissue."""
    malignant_share: float = Field(0.5, gt=0, lt=1)
    """Of those on a lesion, the share on a malignant one."""
    three_way: bool = from_preset()
    """Whether that stage also tells normal from benign."""
    synthetic: float = from_preset(ge=0, le=1)
    """The share of the lesions that are synthetic clusters."""


class PatchStageSettings(OptionalSection):
    """What the patch stages of both scales share."""

    batch: int = from_preset(ge=2)
    """Patches in a step."""
    patch: int = from_preset(ge=48)
    """A patch's side in pixels."""
    learning_rate: float = from_preset(gt=0)
    """Of the detection stages."""
    malignancy_rate_factor: float = from_preset(gt=0)
    """Multiplies it in the malignancy stage."""
    weight_decay: float = Field(0.05, ge=0)
    """AdamW's."""
    cell_loss: float = from_preset(ge=0)
    """Weight of a loss that tells each cell of the last feature map whether it lies on the lesion."""
    rotation: float = Field(30.0, ge=0, le=180)
    """The greatest random rotation, in degrees."""
    min_zoom: float = Field(0.75, gt=0)
    """The least random zoom."""
    max_zoom: float = Field(1.25, gt=0)
    """The greatest."""
    shift: float = Field(0.3, ge=0, le=0.5)
    """How far a lesion may lie from the centre, as a share of the side."""
    clearance: float = Field(0.6, ge=0)
    """How far a normal patch's centre keeps from every mark, as a share of the side."""
    statistics_steps: int = Field(50, ge=1)
    """Steps that only set batch normalisation's statistics, if there is no lesion pre-training."""


class ImageStageSettings(OptionalSection):
    """End-to-end training on whole images, one a step. Steps are before effort."""

    steps: int = from_preset(ge=1)
    """Of the first phase."""
    learning_rate: float = from_preset(gt=0)
    """Of the first phase."""
    second_steps: int = from_preset(ge=0)
    """Of the second phase. 0 leaves it out."""
    second_learning_rate: float = from_preset(gt=0)
    """Of the second phase."""
    min_zoom: float = Field(0.8, gt=0)
    """The least random zoom."""
    max_zoom: float = Field(1.2, gt=0)
    """The greatest."""
    probe_images: int = from_preset(ge=0)
    """Images on whose frozen features a logistic regression starts the classifier. 0 starts it at random."""
    probe_c: float = Field(0.01, gt=0)
    """That regression's C, on standardised features."""
    validations: int = from_preset(ge=1)
    """Checks of the validation AUC in each phase; at least 4 without lesion pre-training."""
    validation_share: float = from_preset(gt=0, lt=1)
    """The share of a fit's patients kept for them."""


class ScoringSettings(OptionalSection):
    """How an image is scored."""

    test_sizes: int = from_preset(ge=1)
    """Sizes, spread evenly over a scale's range."""
    test_flips: bool = True
    """Whether each is also scored mirrored."""
    heat_mm: float = Field(2.0, ge=0.2, le=5)
    """Spacing of the heat map."""
    outline_level: float = Field(0.7, gt=0, lt=1)
    """A finding is outlined at this share of its peak's height."""
    findings: int = Field(12, ge=1, le=60)
    """The most findings of each kind."""


class CurriculumSettings(PresetSettings):
    """The multi-scale curriculum CNN."""

    presets = {"paper": PAPER, "two-core": TWO_CORE, "quick": QUICK}  # noqa: RUF012

    preset: Literal["auto", "quick", "two-core", "paper"] = "auto"
    """Gives the settings that are left out or null. auto is quick on phantoms and two-core on real data."""
    effort: float = Field(1.0, gt=0)
    """Multiplies the steps of every phase."""
    learning_rate_factor: float = Field(1.0, gt=0)
    """Multiplies every learning rate."""
    schedule_images: int = from_preset(ge=0)
    """A fit on more images than this gets more steps in proportion, so that its epochs stay. 0 never adds any."""
    size_augmentation: bool = advanced(True)
    """Whether images are resized at random in training, and to several sizes at test."""
    lesion_pretraining: bool = advanced(True)
    """Whether the patch stages run first. If not, the whole-image stage gets their budget."""
    optimiser: Literal["rmsprop", "adamw"] = from_preset()
    """rmsprop keeps a constant rate; adamw warms up and then decays along a cosine."""
    warm_up: float = advanced(0.1, gt=0, lt=1)
    """The share of a phase over which AdamW's learning rate rises."""
    sizing: Literal["millimetres", "file"] = from_preset()
    """millimetres sets each scale's spacing; file resizes the whole file, black margins and all."""
    normalise: bool = from_preset()
    """Whether the networks see images normalised as inputs says, or plain grey levels."""
    pooling: Literal["mean", "maximum"] = from_preset()
    """Of each feature over a whole image: mean or maximum."""
    tile: int = from_preset(ge=48)
    """Side in pixels of the tiles that cover a whole image."""
    typical_file_mm: tuple[Positive, Positive] = from_preset()
    """The height and width of a file, as the budget of an ablation assumes them."""
    mass: ScaleSettings = advanced(ScaleSettings())
    calcification: ScaleSettings = advanced(ScaleSettings())
    patch_stages: PatchStageSettings = advanced(PatchStageSettings())
    image_stage: ImageStageSettings = advanced(ImageStageSettings())
    scoring: ScoringSettings = advanced(ScoringSettings())
    inputs: InputSettings = advanced(InputSettings())
    clusters: ClusterSettings = advanced(ClusterSettings())

    def of(self, kind: FindingKind) -> ScaleSettings:
        return getattr(self, kind)


DEFAULT_SPACE = {"learning_rate_factor": Dimension(low=0.3, high=3.0, log=True)}
