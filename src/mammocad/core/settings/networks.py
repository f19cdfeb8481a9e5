"""The networks' settings, which have a module each."""

from mammocad.core.settings.curriculum import CurriculumSettings
from mammocad.core.settings.dense import DenseSettings
from mammocad.core.settings.patches import PatchSettings

__all__ = ["CurriculumSettings", "DenseSettings", "PatchSettings"]
