"""What a trainer is given beside its settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mammocad.core.records import PatientKey


@dataclass(frozen=True, slots=True)
class Parent:
    """The registered model that a fit continues."""

    name: str
    content_hash: str
    weights: Path
    """The folder that its `Model.save` wrote."""
    settings: dict[str, Any]
    """Its family's section of params.yaml, as it was logged."""
    seen: frozenset[PatientKey] = frozenset()
    """The study's patients whom it trained on. Nothing may be judged on them."""


@dataclass(frozen=True, slots=True)
class Workspace:
    cache: Path
    """The folder of the family's cache. Without a cache, this means nothing and `cache_settings` is None."""
    cache_settings: Any = None
    checkpoints: Path | None = None
    """A folder for one fit's state, from which a killed fit may resume. None during a search."""
    scratch: Path | None = None
    """A folder that all of a model's fits share, until it is trained or its code changes."""
    threads: int = 1
    """The cores that this fit may use."""
    parent: Parent | None = None
