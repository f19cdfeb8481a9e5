"""The SVM cascade."""

from mammocad.core.settings.base import Section


class CandidateSettings(Section):
    """The SVM cascade."""


class CascadeSettings(Section):
    """The SVM cascade."""
