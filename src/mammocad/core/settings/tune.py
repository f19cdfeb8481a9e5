"""Hyperparameter searches."""

from mammocad.core.settings.base import Section


class TuneSettings(Section):
    """Hyperparameter searches."""
