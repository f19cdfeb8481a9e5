"""The study's own journal of a registered model: a text file that git keeps, read and written without MLflow.

Lines are only ever added, and none depends on its place in the file. Git therefore merges two clones' journals by
keeping the lines of both, and every clone reads the same registered model from the result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from mammocad.core.errors import UserError
from mammocad.core.storage import atomic, digest
from mammocad.registry.registered_model import (
    CONTENT_TAG,
    VERDICT_TAG,
    Action,
    ChampionChange,
    RegisteredModel,
    Version,
    now,
)
from mammocad.registry.store import CHAMPION
from mammocad.registry.tables import REGISTRY

EntryKind = Literal["version", "champion", "alias", "verdict", "metrics", "deleted"]
KEPT_TAGS = ("model", "family", "datasets", "synthetic", "commit", "data_hash", CONTENT_TAG)
"""Tags that people add in MLflow could say anything, and stay out of git."""
CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")


@dataclass(frozen=True, slots=True)
class JournalEntry:
    """What was learnt about the version `id`."""

    kind: EntryKind
    number: int
    """Its place among the lines of its kind, as its writer saw them, so that no two clocks need agree."""
    time: str
    id: str
    action: Action = "outside"
    replaces: str = ""
    """The champion until then."""
    text: str = ""
    """A reason, an alias or a verdict."""
    tags: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)


ENTRY = TypeAdapter(JournalEntry)


@dataclass(frozen=True)
class Journal:
    """The lines of `registry/MODEL.jsonl`. Each method that adds to them returns a new journal."""

    model: str
    path: Path
    lines: tuple[bytes, ...]

    @classmethod
    def read(cls, study: Path, model: str) -> "Journal":
        """Empty if the study has none. A merge that left its marks still holds the lines of both sides."""
        path = study / REGISTRY / f"{model}.jsonl"
        lines = path.read_bytes().splitlines() if path.exists() else []
        return cls(model, path, tuple(line for line in lines if line.strip() and not line.startswith(CONFLICT_MARKS)))

    @property
    def hash(self) -> str:
        return digest(*(line.decode(errors="replace") for line in self.lines))

    def folder(self, version: Version) -> Path:
        """The version's logged model, which DVC keeps."""
        return self.path.with_name(self.model) / f"model-{digest(version.id)[:12]}"

    @cached_property
    def _entries(self) -> list[JournalEntry]:
        try:
            entries = [ENTRY.validate_json(line) for line in self.lines]
        except ValidationError as error:
            raise UserError(f"{self.path}: damaged, or from a newer mammocad; git can restore it") from error
        return sorted(entries, key=lambda entry: (entry.number, entry.time, entry.id))

    def _of(self, kind: EntryKind) -> list[JournalEntry]:
        return [entry for entry in self._entries if entry.kind == kind]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """By id, deleted versions included. Of two that were given one number, the later moves up."""
        numbers: dict[str, int] = {}
        for entry in self._of("version"):
            numbers.setdefault(entry.id, max(entry.number, max(numbers.values(), default=0) + 1))
        return numbers

    @cached_property
    def registered(self) -> RegisteredModel:
        verdicts = {entry.id: entry.text for entry in self._of("verdict")}
        metrics = {entry.id: entry.metrics for entry in self._of("metrics")}
        deleted = {entry.id for entry in self._of("deleted")}
        versions = {}
        for entry in self._of("version"):
            if entry.id not in deleted:
                number, tags = self.numbers[entry.id], entry.tags | {VERDICT_TAG: verdicts.get(entry.id, "")}
                versions[number] = Version(
                    self.model, number, entry.id, tags, entry.settings, metrics.get(entry.id, {})
                )
        events, champion = [], ""
        for entry in {
            (entry.time, entry.id): entry for entry in self._of("champion") if entry.id in self.numbers
        }.values():
            stands = entry.replaces == champion or entry.action in ("forced", "outside")
            events.append(
                ChampionChange(entry.action if stands else "superseded", self.numbers[entry.id], entry.time, entry.text)
            )
            champion = champion if events[-1].action == "superseded" else entry.id
        named = {entry.text: entry.id for entry in self._of("alias")} | {CHAMPION: champion}
        aliases = {alias: self.numbers[id_] for alias, id_ in named.items() if self.numbers.get(id_) in versions}
        return RegisteredModel(self.model, versions, aliases, dict(enumerate(events, 1)))

    def with_versions(self, versions: Sequence[Version]) -> "Journal":
        """With what is new about these versions."""
        known, entries = {version.id: version for version in self.registered.versions.values()}, []
        for version in versions:
            before = known.get(version.id)
            if version.id not in self.numbers:
                tags = {tag: version.tags.get(tag, "") for tag in KEPT_TAGS}
                entries.append(
                    JournalEntry("version", version.number, now(), version.id, tags=tags, settings=version.settings)
                )
            elif before is None:
                continue
            if version.metrics and (before is None or before.metrics != version.metrics):
                entries.append(replace(self._next("metrics", version.id), metrics=version.metrics))
            verdict = version.tags.get(VERDICT_TAG, "")
            if before is None or before.tags[VERDICT_TAG] != verdict:
                entries.append(self._next("verdict", version.id, verdict))
        return self._with(entries)

    def with_registered(self, registered: RegisteredModel, *, is_whole: bool) -> "Journal":
        """With what is new in this registered model. If it `is_whole`, what it lacks has been deleted."""
        journal = self.with_versions(list(registered.versions.values()))
        ids = {number: id_ for id_, number in journal.numbers.items()} if is_whole else {}
        ids |= {number: version.id for number, version in registered.versions.items()}
        entries = []
        for number in sorted({event.version for event in registered.history} - ids.keys()):
            ids[number] = f"deleted-{number}"
            if ids[number] not in journal.numbers:
                entries += [JournalEntry("version", number, now(), ids[number]), journal._next("deleted", ids[number])]
        before = {alias: journal.registered.versions[number].id for alias, number in journal.registered.aliases.items()}
        after = {alias: ids[number] for alias, number in registered.aliases.items() if number in registered.versions}
        if is_whole:
            after = dict.fromkeys(before, "") | after
            gone = (
                version for number, version in journal.registered.versions.items() if number not in registered.versions
            )
            entries += [journal._next("deleted", version.id) for version in gone]
        moved = {alias: id_ for alias, id_ in after.items() if alias != CHAMPION and id_ != before.get(alias)}
        entries += [journal._next("alias", id_, alias) for alias, id_ in moved.items()]
        return journal._with([*entries, *journal._new_champions(registered, ids)])

    def _new_champions(self, registered: RegisteredModel, ids: dict[int, str]) -> Iterator[JournalEntry]:
        known, champion = {(entry.time, entry.id) for entry in self._of("champion")}, ""
        for place, event in enumerate(registered.history, 1):
            if (event.time, ids[event.version]) not in known:
                yield JournalEntry(
                    "champion", place, event.time, ids[event.version], event.action, champion, event.reason
                )
            champion = champion if event.action == "superseded" else ids[event.version]

    def _next(self, kind: EntryKind, id_: str, text: str = "") -> JournalEntry:
        return JournalEntry(kind, max((entry.number for entry in self._of(kind)), default=0) + 1, now(), id_, text=text)

    def _with(self, entries: Sequence[JournalEntry]) -> "Journal":
        added = (ENTRY.dump_json(entry, exclude_defaults=True) for entry in entries)
        return Journal(self.model, self.path, (*self.lines, *added))

    def write(self) -> None:
        """Replace the file, whole or not at all."""
        with atomic(self.path) as partial:
            partial.write_bytes(b"".join(line + b"\n" for line in self.lines))
