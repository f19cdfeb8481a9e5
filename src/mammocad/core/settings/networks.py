"""The networks' settings, which have a module each."""

from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.models.dense.settings import DenseSettings
from mammocad.training.settings import PatchSettings

__all__ = ["CurriculumSettings", "DenseSettings", "PatchSettings"]
