"""What the networks share: the patch table, their input images, and synthetic calcifications."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from mammocad.core.settings.base import Section
from mammocad.core.settings.fields import advanced, from_preset
from mammocad.core.settings.presets import OptionalSection

Positive = Annotated[float, Field(gt=0)]
Length = Annotated[float, Field(gt=0, le=200)]


class PatchSettings(Section):
    """The table of positions that both networks cut their patches around."""

    per_image: int = Field(256, ge=8)
    """Positions drawn inside each image's Otsu mask."""
    per_lesion: int = advanced(32, ge=1)
    """Positions drawn inside each lesion."""
    grid_mm: float = advanced(0.56, ge=0.1, le=2)
    """Spacing of the grid on which positions lie."""
    seed: int = advanced(0, ge=0, lt=2**31)
    """Seeds the positions, together with each file's content. The study's seed picks among them."""


class InputSettings(OptionalSection):
    """How a breast is normalised, so that it looks alike from any scanner."""

    band_mm: tuple[Length, ...] = Field((0.6, 2.0, 6.0, 18.0), min_length=1)
    """For masses: the Gaussian σ at which each band of detail ends."""
    band_contrast: tuple[Positive, ...] = (0.011, 0.017, 0.025, 0.03)
    """The median amplitude that each band is given, in an image from 0 to 1."""
    tissue_level: float = Field(0.33, gt=0, lt=1)
    """The level of median tissue."""
    shading: float = Field(0.5, ge=0)
    """The share that is kept of what is coarser than the bands."""
    skin_mm: Length = 9.5
    """Side of the square that erodes the breast before the bands are measured."""
    detail_mm: Length = 1.0
    """For calcifications: the reach of the blur that is subtracted."""
    detail_skin_mm: Length = 3.0
    """Side of the square that erodes the breast to hide its skin line."""
    texture_mm: Length = 4.0
    """Gaussian σ over which the texture around a pixel is measured."""
    min_texture: Positive = 0.7
    """The least local texture, as a multiple of the breast's median."""
    max_texture: Positive = 4.0
    """The most that a pixel adds to it, so that a cluster does not hide itself."""

    @model_validator(mode="after")
    def _bands_agree(self) -> Self:
        if list(self.band_mm) != sorted(set(self.band_mm)):
            raise ValueError("band_mm must rise")
        if len(self.band_contrast) != len(self.band_mm):
            raise ValueError(f"band_contrast needs {len(self.band_mm)} values, as band_mm has")
        return self


class ClusterSettings(OptionalSection):
    """Synthetic clusters of microcalcifications."""

    min_spots: int = Field(5, ge=3)
    """The fewest spots in a cluster."""
    max_spots: int = Field(40, le=1000)
    """The most."""
    min_sigma_mm: Length = 0.11
    """The least Gaussian σ of a spot."""
    max_sigma_mm: Length = 0.24
    """The greatest."""
    min_contrast: Positive = 4.0
    """The least contrast of a cluster's typical spot, in units of the local texture."""
    max_contrast: Positive = 9.0
    """The greatest."""
    contrast_spread: float = Field(0.35, ge=0)
    """Standard deviation of the log contrast within a cluster."""
    min_spread_mm: Length = 0.4
    """The least spread along each axis, which is multiplied by the root of the spots' number."""
    max_spread_mm: Length = 1.0
    """The greatest."""


class ValidationSettings(OptionalSection):
    """The patients that a fit sets aside to watch its own training."""

    share: float = Field(0.1, ge=0, le=0.5)
    """The share of a fit's patients. 0 trains on all, with no curves and no early stop."""
    patients: int = Field(150, ge=1)
    """The most patients of each label."""
    checks: int = from_preset(ge=1, le=100)
    """Validations in each phase."""
    patience: int = Field(2, ge=0)
    """A phase stops after this many in a row are clearly below its best. 0 never stops it."""
    averaging: float = Field(0.08, ge=0, le=0.3)
    """The share of a phase's steps over which its weights are averaged."""
