"""The dense model's two scales, and how long each trains."""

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
    flips: int
    channels: str = "plain"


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
    mix: Mix
    mining: tuple[float, ...]
    """When whole images are scanned, as shares of the steps."""
    mined_images: int
    zoom: tuple[float, float] = (0.7, 1.4)
    sharpen: float = 1.0
    others: bool = True
    peak_loss: float = 0.0


def recipes_for(settings: DenseSettings, preset: str) -> tuple[Recipe, ...]:
    mass = Recipe(
        Scale("mass", settings.backbone, settings.pixel_mm, (8, 16), flips=4),
        steps=900,
        batch=24,
        patch=128,
        mix=Mix(0.375, 0.0, 0.3, 0.3, 0.05),
        mining=(0.35, 0.65),
        mined_images=600,
    )
    calcification = Recipe(
        Scale("calcification", settings.backbone, 0.2, (8,), flips=1),
        steps=400,
        batch=24,
        patch=112,
        mix=Mix(0.15, 0.2, 0.25, 0.3, 0.1),
        mining=(0.4,),
        mined_images=400,
        zoom=(0.8, 1.25),
    )
    if preset == "quick":
        mass = replace(mass, steps=110, batch=16, patch=80, mining=(0.5,))
        calcification = replace(calcification, steps=60, batch=16, patch=80, mined_images=30)
    return tuple(replace(each, steps=max(2, round(each.steps * settings.effort))) for each in (mass, calcification))
