"""A registered model's versions and aliases, and the record of its champions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import TypeAdapter

from mammocad.core.errors import UserError
from mammocad.core.model import MODEL_NAMES
from mammocad.registry.store import CHAMPION, Store, registered_name

CONTENT_TAG, HISTORY_PREFIX = "content_hash", "history."


@dataclass(frozen=True, slots=True)
class Version:
    model: str
    number: int
    run_id: str
    tags: dict[str, str]

    @property
    def uri(self) -> str:
        return f"models:/{registered_name(self.model)}/{self.number}"

    @property
    def synthetic(self) -> bool:
        return self.tags.get("synthetic") == "true"


@dataclass(frozen=True, slots=True)
class Event:
    """A change of champion. `outside` is one found to have been made without mammocad, or cut short."""

    action: Literal["first", "promoted", "forced", "rolled back", "outside"]
    version: int
    time: str
    reason: str = ""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True, slots=True)
class Entry:
    """A registered model at one moment."""

    model: str
    versions: dict[int, Version]
    aliases: dict[str, int]
    recorded: dict[int, Event]
    """By the number in each one's tag, in order."""

    def aliased(self, alias: str) -> Version | None:
        return self.versions.get(self.aliases.get(alias, 0))

    @property
    def history(self) -> tuple[Event, ...]:
        """Oldest first. The alias has the last word, since anyone can move it in MLflow's own interface."""
        champion = self.aliases.get(CHAMPION)
        events = tuple(self.recorded.values())
        if champion is None or (events and events[-1].version == champion):
            return events
        return (*events, Event("outside", champion, now()))

    @property
    def lineage(self) -> list[Event]:
        """The changes that no rollback has undone. The last made today's champion."""
        standing: list[Event] = []
        for event in self.history:
            if event.action != "rolled back":
                standing.append(event)
                continue
            while standing and standing[-1].version != event.version:
                standing.pop()
        return standing


def read_entry(store: Store, model: str) -> Entry | None:
    """A version's tags are written with it and after its files, so one without them is not a whole one of ours."""
    if model not in MODEL_NAMES:
        raise UserError(f"{model}: no such model; choose from {', '.join(MODEL_NAMES)}")
    if not store.exists:
        return None
    client, name = store.client, registered_name(model)
    with store.explained():
        found = client.search_registered_models(f"name = '{name}'")
        if not found:
            return None
        rows = client.search_model_versions(f"name = '{name}'")
    versions = [
        Version(model, int(row.version), str(row.run_id), dict(row.tags)) for row in rows if CONTENT_TAG in row.tags
    ]
    tags = sorted((key, text) for key, text in found[0].tags.items() if key.startswith(HISTORY_PREFIX))
    try:
        events = {int(key.removeprefix(HISTORY_PREFIX)): TypeAdapter(Event).validate_json(text) for key, text in tags}
    except ValueError as error:
        raise UserError(f"{name}: one of its {HISTORY_PREFIX}* tags was edited; mend or delete it in MLflow") from error
    return Entry(
        model,
        {version.number: version for version in sorted(versions, key=lambda version: version.number)},
        {alias: int(number) for alias, number in client.get_registered_model(name).aliases.items()},
        events,
    )


def read_entries(store: Store, model: str | None) -> list[Entry]:
    """The model named, or else every registered one."""
    names: Sequence[str] = MODEL_NAMES if model is None else [model.removeprefix(registered_name(""))]
    entries = [entry for name in names if (entry := read_entry(store, name)) and entry.versions]
    if not entries:
        raise UserError(f"{model or 'No model'} is {'not ' if model else ''}registered yet; run `dvc repro` first")
    return entries


def crown(store: Store, entry: Entry, event: Event) -> None:
    """Move `champion` and record it; the caller holds the lock. The alias moves first, so the record never lies."""
    name = registered_name(entry.model)
    store.client.set_registered_model_alias(name, CHAMPION, str(event.version))
    for index, new in enumerate((*entry.history[len(entry.recorded) :], event), max(entry.recorded, default=0) + 1):
        text = TypeAdapter(Event).dump_json(new).decode()
        store.client.set_registered_model_tag(name, f"{HISTORY_PREFIX}{index:05d}", text)


def record_verdict(store: Store, version: Version, verdict: str) -> None:
    store.client.set_model_version_tag(registered_name(version.model), str(version.number), "verdict", verdict)
