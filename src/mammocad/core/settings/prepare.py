"""How a file becomes the picture that models see."""

from pydantic import Field

from mammocad.core.settings.base import Section


class PrepareSettings(Section):
    """How a file becomes the picture that models see."""

    pixel_mm: float = Field(0.14, ge=0.04, le=1)
    """Finest spacing kept. Coarser files keep their own, and each model resamples from here."""
