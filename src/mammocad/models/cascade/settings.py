"""The SVM cascade: how candidates are found, how they are classified, and what a search may vary."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mammocad.core.settings.base import Section
from mammocad.core.settings.fields import advanced
from mammocad.core.settings.tune import Dimension

Length = Annotated[float, Field(gt=0, le=200)]
Positive = Annotated[float, Field(gt=0)]


class CandidateSettings(Section):
    """How the cascade finds candidate masses. Each list has a value for each scale, finest first."""

    pixel_mm: float = Field(0.28, ge=0.1, le=1)
    """Working size."""
    clahe_clip: float = advanced(1.0, gt=0, le=40)
    """CLAHE's clipping limit."""
    clahe_tiles: int = advanced(4, ge=1, le=16)
    """CLAHE's tiles along each side."""
    angles: int = advanced(18, ge=2, le=90)
    """Directions of the sifting lines."""
    line_mm: tuple[Length, ...] = advanced((4.8, 8.7, 17.6, 34.4, 68.6), min_length=2)
    """Sifting lines, one more than the scales: a scale keeps what is wider than one and narrower than the next."""
    shrink: tuple[Literal[1, 2, 4, 8], ...] = advanced((2, 2, 4, 8))
    """Working pixels to a pixel of the scale's own grid; 1 is the paper's, and much slower."""
    superpixel_mm: tuple[Length, ...] = advanced((6.3, 10.6, 19.0, 32.8))
    """Distance between SLIC's seeds."""
    compactness: tuple[Positive, ...] = advanced((0.153, 0.153, 0.153, 0.122))
    """SLIC's compactness, on a sifted image that runs from 0 to 1."""
    smoothing_mm: tuple[Length, ...] = advanced((1.4, 1.4, 1.4, 5.6))
    """Gaussian σ before SLIC."""
    prune_mm2: tuple[Positive, ...] = advanced((2.7, 5.5, 19.6, 78.4))
    """A superpixel is kept if its area times its mean sifted value (0 to 1) is above this."""
    ring_mm: tuple[Length, ...] = advanced((1.3, 1.7, 3.5, 6.9))
    """Width of the rim inside a candidate, and of the ring around it."""
    texture_mm: Length = advanced(1.4)
    """Distance between the pixel pairs of the co-occurrence matrix."""

    @model_validator(mode="after")
    def _scales_agree(self) -> Self:
        if list(self.line_mm) != sorted(set(self.line_mm)):
            raise ValueError("line_mm must rise")
        for name in ("shrink", "superpixel_mm", "compactness", "smoothing_mm", "prune_mm2", "ring_mm"):
            if len(getattr(self, name)) != len(self.line_mm) - 1:
                raise ValueError(f"{name} needs {len(self.line_mm) - 1} values, one fewer than line_mm")
        return self


class SvmSettings(Section):
    """The RBF SVMs of a stage."""

    c: float = Field(1.0, gt=0, le=1000)
    """Cost of a margin error, before the classes are balanced."""
    gamma: float = Field(0.5, gt=0, le=100)
    """The kernel's gamma times the number of features, which are standardised."""


class LastSvmSettings(SvmSettings):
    """The last stage's SVM."""

    gamma: float = Field(0.25, gt=0, le=100)
    """The kernel's gamma times the number of features, which are standardised."""


class TrainingSettings(Section):
    """What the stages learn from."""

    positive_dice: float = advanced(0.5, gt=0, le=1)
    """A candidate is a mass above this Dice with one."""
    negatives_per_positive: int = advanced(10, ge=1, le=50)
    """In each SVM of the first two stages, which therefore have (negatives / positives) / this many SVMs."""
    threshold: float = advanced(0.02, ge=0, lt=1)
    """A training candidate goes on to the next stage above this probability."""
    max_images: int = Field(4000, ge=10)
    """Larger studies train on a sample of this many images, half of them with masses if there are enough."""


class ThresholdSettings(Section):
    """The mean probability above which a candidate passes a stage when an image is scored."""

    first: float = Field(0.03, ge=0, lt=1)
    """Of the first stage."""
    second: float = Field(0.02, ge=0, lt=1)
    """Of the second stage."""


class FindingSettings(Section):
    """How the last stage's candidates become findings."""

    early_weight: float = Field(0.2, ge=0, le=1)
    """The second stage's share in a candidate's log odds; the rest is the last stage's."""
    heat_weight: float = Field(0.5, ge=0, le=1)
    """The heat map's share in a finding's score; the rest is its own candidate's probability."""
    max_overlap: float = Field(0.3, ge=0, lt=1)
    """A candidate is dropped if it shares more than this with a better finding, as a part of the smaller one."""


class CascadeSettings(Section):
    """The three stages of SVMs."""

    first: SvmSettings = advanced(SvmSettings())
    """The ensemble that sees every candidate."""
    second: SvmSettings = advanced(SvmSettings())
    """The ensemble that sees the first one's survivors."""
    last: LastSvmSettings = LastSvmSettings()
    """The single SVM that also sees Chan-Vese outlines, isocontours and margins."""
    training: TrainingSettings = TrainingSettings()
    thresholds: ThresholdSettings = ThresholdSettings()
    findings: FindingSettings = advanced(FindingSettings())


DEFAULT_SPACE = {
    "second.c": Dimension(low=0.3, high=3.0, log=True),
    "second.gamma": Dimension(low=0.25, high=1.0, log=True),
    "last.c": Dimension(low=0.3, high=3.0, log=True),
    "last.gamma": Dimension(low=0.12, high=0.5, log=True),
    "thresholds.first": Dimension(low=0.02, high=0.08, log=True),
    "thresholds.second": Dimension(low=0.015, high=0.05, log=True),
    "findings.early_weight": Dimension(low=0.0, high=0.4),
    "findings.heat_weight": Dimension(low=0.2, high=0.8),
    "findings.max_overlap": Dimension(low=0.1, high=0.5),
}

REFIT_KEYS: frozenset[str] = frozenset(
    [f"{stage}.{name}" for stage in ("first", "second", "last") for name in SvmSettings.model_fields]
    + [f"training.{name}" for name in TrainingSettings.model_fields]
)
"""The keys whose change fits SVMs anew. All others only change how a fitted cascade scores."""
