"""How results are counted."""

from mammocad.core.settings.base import Section


class EvaluateSettings(Section):
    """How results are counted."""
