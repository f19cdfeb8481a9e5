"""The study's own record of a registered model: a text file that git keeps, read and written without MLflow.

Lines are only ever added, and none depends on its place in the file. Git therefore merges two clones' records by
keeping the lines of both, and every clone reads the same entry from the result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from mammocad.core.errors import UserError
from mammocad.core.storage import atomic, digest
from mammocad.registry.entry import CONTENT_TAG, VERDICT_TAG, Action, Entry, Event, Version, now
from mammocad.registry.store import CHAMPION
from mammocad.registry.tables import REGISTRY

Kind = Literal["version", "champion", "alias", "verdict", "metrics", "deleted"]
KEPT_TAGS = ("model", "family", "datasets", "synthetic", "commit", "data_hash", CONTENT_TAG)
"""Tags that people add in MLflow could say anything, and stay out of git."""
CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")


@dataclass(frozen=True, slots=True)
class Line:
    """One fact about the version `id`."""

    kind: Kind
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


LINE = TypeAdapter(Line)


@dataclass(frozen=True)
class Record:
    model: str
    path: Path
    rows: tuple[bytes, ...]

    @classmethod
    def read(cls, study: Path, model: str) -> "Record":
        """Empty if the study has none. A merge that left its marks still holds the lines of both sides."""
        path = study / REGISTRY / f"{model}.jsonl"
        rows = path.read_bytes().splitlines() if path.exists() else []
        return cls(model, path, tuple(row for row in rows if row.strip() and not row.startswith(CONFLICT_MARKS)))

    @property
    def hash(self) -> str:
        return digest(*(row.decode(errors="replace") for row in self.rows))

    def folder(self, version: Version) -> Path:
        """The version's logged model, which DVC keeps."""
        return self.path.with_name(self.model) / f"model-{digest(version.id)[:12]}"

    @cached_property
    def _lines(self) -> list[Line]:
        try:
            lines = [LINE.validate_json(row) for row in self.rows]
        except ValidationError as error:
            raise UserError(f"{self.path}: damaged, or from a newer mammocad; git can restore it") from error
        return sorted(lines, key=lambda line: (line.number, line.time, line.id))

    def _of(self, kind: Kind) -> list[Line]:
        return [line for line in self._lines if line.kind == kind]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """By id, deleted versions included. Of two that were given one number, the later moves up."""
        numbers: dict[str, int] = {}
        for line in self._of("version"):
            numbers.setdefault(line.id, max(line.number, max(numbers.values(), default=0) + 1))
        return numbers

    @cached_property
    def entry(self) -> Entry:
        verdicts = {line.id: line.text for line in self._of("verdict")}
        metrics = {line.id: line.metrics for line in self._of("metrics")}
        deleted = {line.id for line in self._of("deleted")}
        versions = {}
        for line in self._of("version"):
            if line.id not in deleted:
                number, tags = self.numbers[line.id], line.tags | {VERDICT_TAG: verdicts.get(line.id, "")}
                versions[number] = Version(self.model, number, line.id, tags, line.settings, metrics.get(line.id, {}))
        events, champion = [], ""
        for line in {(line.time, line.id): line for line in self._of("champion") if line.id in self.numbers}.values():
            stands = line.replaces == champion or line.action in ("forced", "outside")
            events.append(Event(line.action if stands else "superseded", self.numbers[line.id], line.time, line.text))
            champion = champion if events[-1].action == "superseded" else line.id
        named = {line.text: line.id for line in self._of("alias")} | {CHAMPION: champion}
        aliases = {alias: self.numbers[id_] for alias, id_ in named.items() if self.numbers.get(id_) in versions}
        return Entry(self.model, versions, aliases, dict(enumerate(events, 1)))

    def with_versions(self, versions: Sequence[Version]) -> "Record":
        """With what is new about these versions."""
        known, lines = {version.id: version for version in self.entry.versions.values()}, []
        for version in versions:
            before = known.get(version.id)
            if version.id not in self.numbers:
                tags = {tag: version.tags.get(tag, "") for tag in KEPT_TAGS}
                lines.append(Line("version", version.number, now(), version.id, tags=tags, settings=version.settings))
            elif before is None:
                continue
            if version.metrics and (before is None or before.metrics != version.metrics):
                lines.append(replace(self._next("metrics", version.id), metrics=version.metrics))
            verdict = version.tags.get(VERDICT_TAG, "")
            if before is None or before.tags[VERDICT_TAG] != verdict:
                lines.append(self._next("verdict", version.id, verdict))
        return self._with(lines)

    def with_entry(self, entry: Entry, *, is_whole: bool) -> "Record":
        """With what is new in this entry. If it `is_whole`, what it lacks has been deleted."""
        record = self.with_versions(list(entry.versions.values()))
        ids = {number: id_ for id_, number in record.numbers.items()} if is_whole else {}
        ids |= {number: version.id for number, version in entry.versions.items()}
        lines = []
        for number in sorted({event.version for event in entry.history} - ids.keys()):
            ids[number] = f"deleted-{number}"
            if ids[number] not in record.numbers:
                lines += [Line("version", number, now(), ids[number]), record._next("deleted", ids[number])]
        before = {alias: record.entry.versions[number].id for alias, number in record.entry.aliases.items()}
        after = {alias: ids[number] for alias, number in entry.aliases.items() if number in entry.versions}
        if is_whole:
            after = dict.fromkeys(before, "") | after
            gone = (version for number, version in record.entry.versions.items() if number not in entry.versions)
            lines += [record._next("deleted", version.id) for version in gone]
        moved = {alias: id_ for alias, id_ in after.items() if alias != CHAMPION and id_ != before.get(alias)}
        lines += [record._next("alias", id_, alias) for alias, id_ in moved.items()]
        return record._with([*lines, *record._new_champions(entry, ids)])

    def _new_champions(self, entry: Entry, ids: dict[int, str]) -> Iterator[Line]:
        known, champion = {(line.time, line.id) for line in self._of("champion")}, ""
        for place, event in enumerate(entry.history, 1):
            if (event.time, ids[event.version]) not in known:
                yield Line("champion", place, event.time, ids[event.version], event.action, champion, event.reason)
            champion = champion if event.action == "superseded" else ids[event.version]

    def _next(self, kind: Kind, id_: str, text: str = "") -> Line:
        return Line(kind, max((line.number for line in self._of(kind)), default=0) + 1, now(), id_, text=text)

    def _with(self, lines: Sequence[Line]) -> "Record":
        rows = (LINE.dump_json(line, exclude_defaults=True) for line in lines)
        return Record(self.model, self.path, (*self.rows, *rows))

    def write(self) -> None:
        with atomic(self.path) as partial:
            partial.write_bytes(b"".join(row + b"\n" for row in self.rows))
