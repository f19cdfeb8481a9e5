"""Moving `champion` forward through the gate, and back."""

from dataclasses import dataclass

from mammocad.core.errors import UserError
from mammocad.registry.catalogue import Entry, Event, Version, crown, now, read_entries, record_verdict
from mammocad.registry.gate import Gate, contender
from mammocad.registry.store import CHAMPION, Store
from mammocad.registry.verdict import Status, Verdict

MAX_REASON = 1000


@dataclass(frozen=True, slots=True)
class Promotion:
    verdict: Verdict
    status: Status
    """The verdict's, unless it was overruled."""
    message: str


def promote(
    gate: Gate, model: str | None = None, number: int | None = None, *, force: bool = False, reason: str = ""
) -> list[Promotion]:
    """The lock is held from reading the champion to replacing it, so a second promotion is judged against the first."""
    reason = _checked(reason)
    if force and not reason:
        raise UserError("--force needs --reason, which is recorded with the version")
    read_entries(gate.store, model)  # fails before the lock can leave files in a folder that has no registry
    with gate.store.locked():
        time = now()
        entries = read_entries(gate.store, model)
        return [_promote(gate, entry, contender(entry, number), force, reason, time) for entry in entries]


def _promote(gate: Gate, entry: Entry, version: Version, force: bool, reason: str, time: str) -> Promotion:
    verdict, champion = gate.compare(entry, version), entry.aliased(CHAMPION)
    name = f"{entry.model} version {version.number}"
    if version == champion:
        return Promotion(verdict, verdict.status, f"{name} is already champion.")
    if verdict.status is Status.PASSED:
        crown(gate.store, entry, Event("promoted", version.number, time, reason))
        return Promotion(verdict, Status.PASSED, f"{name} is now champion.")
    if not force or (champion and version.synthetic and not champion.synthetic):
        return Promotion(verdict, verdict.status, f"{name} was not promoted.")
    record_verdict(gate.store, version, f"forced ({reason}) despite {verdict}")
    crown(gate.store, entry, Event("forced", version.number, time, reason))
    return Promotion(verdict, Status.PASSED, f"{name} is now champion, by force.")


def rollback(store: Store, model: str | None = None, reason: str = "") -> list[Version]:
    """Restore the champion before this one; with no model named, undo the latest `promote`. Returns the restored."""
    reason = _checked(reason)
    read_entries(store, model)
    with store.locked():
        steps = [(entry, earlier) for entry in read_entries(store, model) if (earlier := _predecessor(entry))]
        if not steps:
            raise UserError(f"{model or 'No model'} has {'no' if model else 'an'} earlier champion to go back to")
        times = [entry.lineage[-1].time for entry, _ in steps]
        latest = [step for step, time in zip(steps, times, strict=True) if time == max(times)]
        for entry, earlier in latest:
            crown(store, entry, Event("rolled back", earlier.number, now(), reason))
    return [earlier for _, earlier in latest]


def _predecessor(entry: Entry) -> Version | None:
    """Deleted versions are passed over, and so are phantom models once real data has arrived."""
    champion = entry.aliased(CHAMPION)
    for event in reversed(entry.lineage):
        earlier = entry.versions.get(event.version)
        if earlier and earlier != champion and (champion is None or champion.synthetic or not earlier.synthetic):
            return earlier
    return None


def _checked(reason: str) -> str:
    if len(reason) > MAX_REASON:
        raise UserError(f"--reason may have {MAX_REASON} characters, and this one has {len(reason)}")
    return " ".join(reason.split())
