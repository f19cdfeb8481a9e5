"""How a file becomes the picture that models see."""

from typing import Literal

from pydantic import Field

from mammocad.core.settings.base import Section

VoiPolicy = Literal["curves", "none"]


class PrepareSettings(Section):
    """How a file becomes the picture that models see."""

    pixel_mm: float = Field(0.14, ge=0.04, le=1)
    """Finest spacing kept. Coarser files keep their own, and each model resamples from here."""
    voi: VoiPolicy = "curves"
    """curves: apply a DICOM file's first VOI LUT or sigmoid window, but no linear window. none: apply no VOI."""
