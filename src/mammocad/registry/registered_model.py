"""A registered model: its versions, their aliases and the history of its champions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from mammocad.registry.store import CHAMPION, registered_name

CONTENT_TAG, VERDICT_TAG, ID_TAG = "content_hash", "verdict", "first_run"
Action = Literal["first", "promoted", "forced", "rolled back", "outside", "superseded"]


@dataclass(frozen=True, slots=True)
class Version:
    """One version of a registered model."""

    model: str
    number: int
    run_id: str
    tags: dict[str, str]
    settings: dict[str, str]
    metrics: dict[str, dict[str, float]]
    """By data set, then by metric."""
    source: str = ""
    description: str = ""

    @property
    def id(self) -> str:
        """The same in every clone, which a number is not until their work is merged: the run that first logged it."""
        return self.tags.get(ID_TAG, self.run_id)

    @property
    def uri(self) -> str:
        return f"models:/{registered_name(self.model)}/{self.number}"

    @property
    def synthetic(self) -> bool:
        return self.tags.get("synthetic") == "true"


@dataclass(frozen=True, slots=True)
class ChampionChange:
    """A change of champion.

    `outside` is one found to have been made without mammocad, or cut short. `superseded` is one that a merge made void,
    because another clone had already replaced the champion that it was judged against.
    """

    action: Action
    version: int
    time: str
    reason: str = ""


def now() -> str:
    """The time in UTC, as text that sorts."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True, slots=True)
class RegisteredModel:
    """A registered model at one moment."""

    model: str
    versions: dict[int, Version]
    aliases: dict[str, int]
    recorded: dict[int, ChampionChange]
    """By position, in order."""

    def aliased(self, alias: str) -> Version | None:
        """The version that has this alias, if any."""
        return self.versions.get(self.aliases.get(alias, 0))

    @property
    def history(self) -> tuple[ChampionChange, ...]:
        """Oldest first. The alias has the last word, since anyone can move it in MLflow's own interface."""
        champion = self.aliases.get(CHAMPION)
        events = tuple(self.recorded.values())
        last = next((event.version for event in reversed(events) if event.action != "superseded"), None)
        return (
            events if champion in (None, last) else (*events, ChampionChange("outside", self.aliases[CHAMPION], now()))
        )

    @property
    def lineage(self) -> list[ChampionChange]:
        """The changes that no rollback has undone. The last made today's champion."""
        standing: list[ChampionChange] = []
        for event in self.history:
            if event.action == "rolled back":
                while standing and standing[-1].version != event.version:
                    standing.pop()
            elif event.action != "superseded":
                standing.append(event)
        return standing
