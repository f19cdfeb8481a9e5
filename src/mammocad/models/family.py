"""What a model family declares. Nothing else in mammocad knows one family from another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mammocad.core.compute.parallel import worker_count
from mammocad.core.mammogram import Sample
from mammocad.core.records import Case
from mammocad.core.settings.base import Section
from mammocad.core.settings.tune import SearchSettings
from mammocad.core.workspace import Workspace as Workspace

Reference = str | Callable[..., Any]
"""A top-level function or class, or its address "package.module:name", which is imported only when it is needed."""


@dataclass(frozen=True, slots=True)
class Cache:
    """Work on prepared images that no split changes, done once in a DVC stage for all the families that name it.

    Attributes
    ----------
    name : str
        Of the stage, of its section in params.yaml, and of its folder under work/.
    summary : str
        One sentence for dvc.yaml.
    settings : type
        The class of that section.
    build : Reference
        Called as `build(samples, settings, folder, progress)`. The folder holds what earlier runs left.
    """

    name: str
    summary: str
    settings: type[Section]
    build: Reference


@dataclass(frozen=True, slots=True)
class FineTuning:
    """How a family whose settings have `start_from` continues a registered model of its own kind.

    Attributes
    ----------
    architecture : tuple of str
        The dotted keys whose values must be the parent's.
    inherited : tuple of str
        Those that take the parent's values unless params.yaml changes them.
    suits_starter : callable
        Given the settings and the study's samples, whether `start_from: auto` may mean the starter model.
    """

    architecture: tuple[str, ...]
    inherited: tuple[str, ...]
    suits_starter: Callable[[Any, Sequence[Sample]], bool]


def always_trainable(training_sets: Sequence[Sequence[Case]]) -> str | None:
    return None


def no_pretrained_weights(settings: Any) -> Path | None:
    return None


@dataclass(frozen=True, slots=True)
class Family:
    """A kind of model. docs/families.md shows a whole one in one file.

    Attributes
    ----------
    summary : str
        One sentence, for the registry.
    settings : type
        The class of the family's section in params.yaml.
    trainer : Reference
        `trainer(settings, workspace)` returns a `mammocad.core.model.Trainer`.
    loader : Reference
        `loader(folder)` returns the `mammocad.core.model.Model` that was saved there. Its module, and all that it
        imports from its own package and from mammocad, is logged with each registered model.
    cache : Cache, optional
    search : SearchSettings
        The defaults of `tune.NAME`.
    refit_keys : frozenset of str, optional
        If the trainer remembers its fits, the dotted keys whose change needs a new one. Others allow quick trials.
    requirements : tuple of str
        The distributions that the loader needs beyond those that read an image.
    why_untrainable : callable
        Given each fit's training cases, a sentence that says why the family is left out, or None.
    pretrained_weights : callable
        Given the settings, the local file that training starts from, or None. A change to it retrains the model.
    workers : Reference
        `workers()` is the number of fits to run at once.
    uses_all_cores : bool
        Whether one prediction keeps the machine busy, so that threads should take turns at it.
    distributed : bool
        Whether it trains through `mammocad.training.loop`, so that several ranks of torchrun can share one fit.
    fine_tuning : FineTuning, optional
    """

    summary: str
    settings: type[Section]
    trainer: Reference
    loader: Reference
    cache: Cache | None = None
    search: SearchSettings = field(default_factory=SearchSettings)
    refit_keys: frozenset[str] | None = None
    requirements: tuple[str, ...] = ()
    why_untrainable: Callable[[Sequence[Sequence[Case]]], str | None] = always_trainable
    pretrained_weights: Callable[[Any], Path | None] = no_pretrained_weights
    workers: Reference = worker_count
    uses_all_cores: bool = False
    distributed: bool = False
    fine_tuning: FineTuning | None = None

    def __post_init__(self) -> None:
        for settings in (self.settings, *([self.cache.settings] if self.cache else [])):
            if not (isinstance(settings, type) and issubclass(settings, Section)):
                raise TypeError("settings must be a subclass of mammocad.core.settings.base.Section")
        if isinstance(self.requirements, str):
            raise TypeError(f'requirements must be a tuple, such as ("{self.requirements}",)')


def address(reference: Reference) -> str:
    """The reference as "package.module:name"."""
    if not isinstance(reference, str):
        return f"{reference.__module__}:{reference.__qualname__}"
    return reference if ":" in reference else ":".join(reference.rsplit(".", 1))


def resolved(reference: Reference) -> Callable[..., Any]:
    """The function or class itself, imported if it was given by its address."""
    return resolve_name(reference) if isinstance(reference, str) else reference
