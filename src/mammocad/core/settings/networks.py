"""The networks."""

from mammocad.core.settings.base import Section


class PatchSettings(Section):
    """The networks."""


class CurriculumSettings(Section):
    """The networks."""


class DenseSettings(Section):
    """The networks."""
