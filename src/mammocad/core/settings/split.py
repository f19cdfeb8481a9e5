"""How patients are divided."""

from mammocad.core.settings.base import Section


class SplitSettings(Section):
    """How patients are divided."""
