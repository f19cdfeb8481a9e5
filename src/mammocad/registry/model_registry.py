"""A registered model in MLflow: reading it, and writing its aliases, verdicts and history."""

import math
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from mammocad.core.errors import UserError
from mammocad.core.settings.evaluate import HEADLINES
from mammocad.models.table import is_family, load_family
from mammocad.registry.registered_model import CONTENT_TAG, VERDICT_TAG, ChampionChange, RegisteredModel, Version
from mammocad.registry.store import CHAMPION, Store, registered_name
from mammocad.registry.tracking import Metrics

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

HISTORY_PREFIX, CURVES_PREFIX = "history.", "training/"
DISCLAIMER = "Research software, not a medical device."


def create_registered(store: Store, model: str, family: str) -> RegisteredModel:
    """A clone may restore a model whose family is not installed there, and then lacks its summary."""
    summary = f"{load_family(family).summary} " if is_family(family) else ""
    store.client.create_registered_model(registered_name(model), description=summary + DISCLAIMER)
    return RegisteredModel(model, {}, {}, {})


def read_registered(store: Store, model: str) -> RegisteredModel | None:
    """A version's tags are written with it and after its files, so one without them is not a whole one of ours."""
    if not store.exists:
        return None
    client, name = store.client, registered_name(model)
    with store.explained():
        found = client.search_registered_models(f"name = '{name}'")
        if not found:
            return None
        in_order = sorted(client.search_model_versions(f"name = '{name}'"), key=lambda logged: int(logged.version))
        versions = {
            int(logged.version): _version(store, model, logged) for logged in in_order if CONTENT_TAG in logged.tags
        }
        aliases = {alias: int(number) for alias, number in client.get_registered_model(name).aliases.items()}
    tags = sorted((key, text) for key, text in found[0].tags.items() if key.startswith(HISTORY_PREFIX))
    try:
        events = {
            int(key.removeprefix(HISTORY_PREFIX)): TypeAdapter(ChampionChange).validate_json(text) for key, text in tags
        }
    except ValueError as error:
        raise UserError(f"{name}: one of its {HISTORY_PREFIX}* tags was edited; mend or delete it in MLflow") from error
    return RegisteredModel(model, versions, aliases, events)


def _version(store: Store, model: str, version: "ModelVersion") -> Version:
    from mlflow.exceptions import MlflowException

    try:
        run = store.client.get_run(str(version.run_id)).data
        settings, logged = dict(sorted(run.params.items())), run.metrics
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        settings, logged = {}, {}
    metrics: dict[str, dict[str, float]] = {}
    for key, value in sorted(logged.items()):
        dataset, _, metric = key.rpartition("/")
        # A data set may be called "training", but its name is then followed by the metric's alone.
        if not dataset.startswith(CURVES_PREFIX) and math.isfinite(value):
            metrics.setdefault(dataset, {})[metric] = value
    number, description = int(version.version), version.description or ""
    return Version(
        model, number, str(version.run_id), dict(version.tags), settings, metrics, str(version.source), description
    )


def set_champion(store: Store, registered: RegisteredModel, event: ChampionChange) -> None:
    """Move `champion` and note it; the caller holds the lock. The alias moves first, so the history never lies."""
    store.client.set_registered_model_alias(registered_name(registered.model), CHAMPION, str(event.version))
    add_history(store, registered, event)


def add_history(store: Store, registered: RegisteredModel, *events: ChampionChange) -> None:
    """Append these events, after any change of champion that the registered model shows to have been made outside."""
    for index, new in enumerate(
        (*registered.history[len(registered.recorded) :], *events), max(registered.recorded, default=0) + 1
    ):
        text = TypeAdapter(ChampionChange).dump_json(new).decode()
        store.client.set_registered_model_tag(registered_name(registered.model), f"{HISTORY_PREFIX}{index:05d}", text)


def set_verdict(store: Store, version: Version, verdict: str) -> None:
    """Keep the gate's latest verdict as a tag of the version."""
    store.client.set_model_version_tag(registered_name(version.model), str(version.number), VERDICT_TAG, verdict)


def headline_list(metrics: Metrics) -> str:
    """A Markdown list of the main figures, for a version's description."""
    return "\n".join(
        f"- {dataset}: `{name}` {values[name]:.3f} ({values[f'{name}_low']:.3f} to {values[f'{name}_high']:.3f})"
        for dataset, values in metrics.items()
        for name in HEADLINES
        if f"{name}_low" in values
    )
