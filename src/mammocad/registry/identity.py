"""What a logged model is, in the terms of a report: its version and aliases, and its card."""

from contextlib import suppress

from mammocad.core.errors import UserError
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.experiments.card import ModelCard
from mammocad.registry.journal.synchronising import read_registry
from mammocad.registry.registered_model import CONTENT_TAG
from mammocad.registry.store import Store
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.predictions import calibration_outcomes


def registered_as(store: Store, model: str, content_hash: str) -> str | None:
    """Such as "version 3, challenger and champion"; None if the store has no such version of this model."""
    with suppress(UserError):
        (registered,) = read_registry(store, model)
        numbers = [number for number, one in registered.versions.items() if one.tags[CONTENT_TAG] == content_hash]
        # Two clones may each have registered it.
        for number in sorted(numbers, key=lambda number: number not in registered.aliases.values()):
            aliases = sorted(alias for alias, aliased in registered.aliases.items() if aliased == number)
            return f"version {number}, {' and '.join(aliases) or 'no alias'}"
    return None


def version_text(store: Store | None, model: LoggedModel) -> str:
    """`registered_as`, or else the label that the model's answers carry."""
    name, content_hash = model.manifest.model, model.manifest.content_hash
    return (store and registered_as(store, name, content_hash)) or f"{name}-{content_hash[:8]}, not registered here"


def card_of(model: LoggedModel) -> ModelCard:
    """As much of its card as a logged model still knows."""
    manifest = model.manifest
    prepare = PrepareSettings.model_validate(manifest.prepare)
    local = sorted({outcome.case.dataset for outcome in calibration_outcomes(model)})
    notes = tuple(f"It was calibrated on {dataset}." for dataset in local)
    return ModelCard(
        manifest.model, manifest.settings, prepare, manifest.datasets, "", "", {}, (), notes, manifest.family
    )
