"""What a challenger must meet."""

from mammocad.core.settings.base import Section


class GateSettings(Section):
    """What a challenger must meet."""
