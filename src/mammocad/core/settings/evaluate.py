"""How results are counted."""

from pydantic import Field

from mammocad.core.settings.base import Section

HEADLINES = ("breast_auc", "tpr_mean")
"""The metrics that sum a model up, wherever only a few are shown, compared or gated."""


class EvaluateSettings(Section):
    """How results are counted."""

    min_dice: float = Field(default=0.2, gt=0, le=1)
    """A finding hits an outlined mass at this Dice or more."""
    operating_fpi: float = Field(default=0.5, gt=0, le=4)
    """False positives per image, for each kind of finding, at the operating point."""
    operating_specificity: float = Field(default=0.9, gt=0, lt=1)
    """The share of negative breasts that stay under a model's cancer threshold."""
    mass_free_fpi: bool = False
    """Also report mass_free_tpr_*, which counts false positives on mass-free images only."""
    resamples: int = Field(default=2000, ge=100, le=1_000_000)
    """Bootstrap resamples of patients behind each 95% interval."""
    seed: int = Field(default=0, ge=0)
    """Seeds the bootstrap."""
