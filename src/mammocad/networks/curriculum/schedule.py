"""The presets: the published schedule, and two that are shorter."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mammocad.core.records import FindingKind
from mammocad.core.settings.networks import CurriculumSettings

Pooling = Literal["mean", "maximum"]
Shares = tuple[float, float, float]
"""Of normal, benign and malignant patches."""
THIRDS: Shares = (1 / 3, 1 / 3, 1 / 3)
MOSTLY_LESIONS: Shares = (0.2, 0.4, 0.4)
MULTIPLY_ADDS = 1400
"""For one pixel and one block a group."""
BREAST_SHARE = 0.5
"""Of a file's tiles, those that hold breast."""


@dataclass(frozen=True, slots=True)
class Scale:
    """A network, and the size at which it sees a breast: by `pixel_mm` if that is given, else by `target`."""

    kind: FindingKind
    target: tuple[int, int] | None
    """The paper's rule: the rows and columns that the whole file is resized towards, black margins and all."""
    blocks: int
    evened: bool = False
    """Whether it is shown the pictures of `networks.pictures`, in place of the paper's plain grey levels."""
    pixel_mm: tuple[float, float] | None = None
    """The finest and the coarsest spacing."""

    def factors(self, file_mm: tuple[float, float]) -> tuple[float, float]:
        """The range of resize factors, as patch pixels per mm, for a file of this height and width."""
        low, high = sorted(1 / np.array(self.pixel_mm) if self.pixel_mm else np.array(self.target) / file_mm)
        return float(low), float(high)

    def pixels(self, file_mm: tuple[float, float]) -> float:
        """How many a file of this size has at this scale."""
        return math.prod(self.factors(file_mm)) * math.prod(file_mm)


@dataclass(frozen=True, slots=True)
class Layout:
    """All that scoring needs besides the weights."""

    scales: tuple[Scale, ...] = (Scale("calcification", (2750, 1500), 2), Scale("mass", (1100, 600), 4))
    tile: int = 256
    test_sizes: int = 5
    test_flips: bool = True
    pooling: Pooling = "mean"


@dataclass(frozen=True, slots=True)
class Lessons:
    """One scale's patch stages."""

    detection: tuple[tuple[int, float], ...]
    """Patches, and the share of them on a lesion."""
    malignancy: int
    shares: Shares
    three_way: bool
    synthetic: float = 0.0
    """The share of the lesions that are synthetic clusters."""


@dataclass(frozen=True, slots=True)
class Schedule:
    layout: Layout
    lessons: tuple[Lessons, ...]
    whole_image: tuple[tuple[int, float], ...]
    """Images, and the learning rate."""
    validations: int
    validation_share: float
    method: Literal["rmsprop", "adamw"]
    learning_rate: float
    batch: int
    patch: int
    cell_loss: float = 0.0
    """The weight of a loss that tells each cell of the last feature map whether it lies on the lesion."""
    head_images: int = 0
    """Images whose frozen features start the whole-image classifier."""
    typical_file_mm: tuple[float, float] = (286, 233)
    """The height and width that budgets assume."""

    @property
    def multiply_adds(self) -> float:
        """Roughly, over the forward passes of all training: the budget that an ablation holds equal."""
        patches = [lessons.malignancy + sum(count for count, _ in lessons.detection) for lessons in self.lessons]
        pairs = zip(patches, self.layout.scales, strict=True)
        on_patches = sum(count * self.patch**2 * scale.blocks for count, scale in pairs) * MULTIPLY_ADDS
        return on_patches + sum(count for count, _ in self.whole_image) * self.multiply_adds_an_image

    @property
    def multiply_adds_an_image(self) -> float:
        return sum(BREAST_SHARE * s.pixels(self.typical_file_mm) * s.blocks * MULTIPLY_ADDS for s in self.layout.scales)

    def without_patches(self) -> "Schedule":
        """The same budget, all of it spent on whole images."""
        steps = round(self.multiply_adds / self.multiply_adds_an_image)
        rate = self.whole_image[0][1] if self.method == "rmsprop" else self.learning_rate / 10
        lessons = tuple(replace(each, detection=(), malignancy=0) for each in self.lessons)
        return replace(self, lessons=lessons, whole_image=((steps, rate),), validations=max(4, self.validations))


PAPER_DETECTION = ((50 * 10_000, 0.5), (125 * 15_000, 0.25))
PRESETS = {
    "paper": Schedule(
        Layout(),
        (
            Lessons(PAPER_DETECTION, 225 * 15_000, THIRDS, True),
            Lessons(PAPER_DETECTION, 150 * 15_000, MOSTLY_LESIONS, False),
        ),
        whole_image=((100_000, 2e-4), (50_000, 4e-5)),
        validations=15,
        validation_share=5 / 92,
        method="rmsprop",
        learning_rate=2e-4,
        batch=32,
        patch=256,
    ),
    "two-core": Schedule(
        Layout(
            (Scale("calcification", None, 2, True, (0.18, 0.26)), Scale("mass", None, 4, True, (0.26, 0.39))),
            test_sizes=2,
            pooling="maximum",
        ),
        (
            Lessons(((8_000, 0.5),), 2_000, THIRDS, True, synthetic=0.6),
            Lessons(((18_000, 0.35),), 6_000, MOSTLY_LESIONS, False),
        ),
        whole_image=((120, 2e-5),),
        validations=1,
        validation_share=0.1,
        method="adamw",
        learning_rate=2e-3,
        batch=16,
        patch=144,
        cell_loss=4.0,
        head_images=600,
    ),
    "quick": Schedule(
        Layout(
            (Scale("calcification", None, 2, True, (0.23, 0.24)), Scale("mass", None, 4, True, (0.35, 0.36))),
            tile=144,
            test_sizes=1,
            pooling="maximum",
        ),
        (
            Lessons(((1_200, 0.5),), 400, THIRDS, True, synthetic=0.6),
            Lessons(((2_000, 0.5),), 800, MOSTLY_LESIONS, False),
        ),
        whole_image=((16, 2e-5),),
        validations=1,
        validation_share=0.15,
        method="adamw",
        learning_rate=2e-3,
        batch=16,
        patch=96,
        cell_loss=4.0,
        head_images=100,
        typical_file_mm=(116, 78),
    ),
}


def schedule_for(settings: CurriculumSettings, preset: str) -> Schedule:
    """The preset, with the settings' effort and learning rate applied."""
    base = PRESETS[preset]

    def scaled(count: int) -> int:
        return max(1, round(count * settings.effort))

    lessons = tuple(
        replace(
            each, detection=tuple((scaled(n), share) for n, share in each.detection), malignancy=scaled(each.malignancy)
        )
        for each in base.lessons
    )
    schedule = replace(
        base,
        layout=base.layout if settings.size_augmentation else replace(base.layout, test_sizes=1),
        lessons=lessons,
        whole_image=tuple((scaled(count), rate * settings.learning_rate_factor) for count, rate in base.whole_image),
        learning_rate=base.learning_rate * settings.learning_rate_factor,
    )
    return schedule if settings.lesion_pretraining else schedule.without_patches()
