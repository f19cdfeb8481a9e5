"""The dense model's two scales, and how each trains."""

from dataclasses import dataclass, replace

from mammocad.core.records import FindingKind
from mammocad.core.settings.networks import DenseSettings


@dataclass(frozen=True, slots=True)
class Scale:
    """All that scoring needs of one scale besides its weights."""

    kind: FindingKind
    backbone: str
    pixel_mm: float
    strides: tuple[int, ...]
    shrinks: tuple[int, ...]
    """A picture is scored at each of these fractions of its size; the largest masses show only in a smaller one."""
    turned: bool
    """Whether each size is also scored upside down."""
    evidence_mm2: float
    """The image's evidence of cancer is the mean logit over this much of its most suspicious tissue."""


@dataclass(frozen=True, slots=True)
class Mix:
    """The shares of a batch."""

    lesions: float
    synthetic: float
    tissue: float
    hard_negatives: float
    witnesses: float


@dataclass(frozen=True, slots=True)
class Recipe:
    scale: Scale
    steps: int
    batch: int
    patch: int
    zoom: tuple[float, float]
    mix: Mix
    mining: tuple[float, ...]
    """When whole images are scanned, as shares of the steps."""
    mined_images: int


def recipes_for(settings: DenseSettings, preset: str) -> tuple[Recipe, ...]:
    mass = Recipe(
        Scale("mass", settings.backbone, settings.pixel_mm, (8, 16), shrinks=(1, 2), turned=True, evidence_mm2=60),
        steps=900,
        batch=24,
        patch=144,
        zoom=(0.45, 1.45),
        mix=Mix(lesions=0.375, synthetic=0, tissue=0.3, hard_negatives=0.3, witnesses=0.05),
        mining=(0.35, 0.65),
        mined_images=round(520 * max(1, settings.effort)),
    )
    calcification = Recipe(
        Scale("calcification", settings.backbone, 0.2, (8,), shrinks=(1,), turned=False, evidence_mm2=40),
        steps=450,
        batch=24,
        patch=112,
        zoom=(0.8, 1.25),
        mix=Mix(lesions=0.15, synthetic=0.2, tissue=0.25, hard_negatives=0.3, witnesses=0.1),
        mining=(0.4,),
        mined_images=round(400 * max(1, settings.effort)),
    )
    if preset == "quick":
        mass = replace(mass, steps=130, batch=16, patch=96, mining=(0.5,))
        calcification = replace(calcification, steps=70, batch=16, patch=80, mined_images=30)
    return tuple(replace(each, steps=max(2, round(each.steps * settings.effort))) for each in (mass, calcification))
