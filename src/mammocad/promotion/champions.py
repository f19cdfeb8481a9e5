"""Moving `champion` forward through the gate, and back."""

from dataclasses import dataclass
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.settings.gate import GateSettings
from mammocad.promotion.gate import Gate, challenger_of, is_first
from mammocad.promotion.verdict import Status, Verdict, judge_first
from mammocad.registry.journal.synchronising import changing_registry, read_registry
from mammocad.registry.model_registry import read_registered, set_champion, set_verdict
from mammocad.registry.registered_model import CONTENT_TAG, ChampionChange, RegisteredModel, Version, now
from mammocad.registry.registration import Registrable, register
from mammocad.registry.store import CHALLENGER, CHAMPION, Store, open_store, registered_name

MAX_REASON = 1000


@dataclass(frozen=True, slots=True)
class Promotion:
    """What `promote` did with one model."""

    verdict: Verdict
    status: Status
    """The verdict's, unless it was overruled."""
    message: str


@dataclass(frozen=True, slots=True)
class Submission:
    """What registering a trained model did."""

    name: str
    version: int
    content_hash: str
    is_new: bool
    is_champion: bool
    faults: tuple[str, ...] = ()
    """What keeps a first version from being champion."""

    def __str__(self) -> str:
        state = "registered" if self.is_new else "was already registered"
        line = f"{self.name} version {self.version} {state}, and is {CHAMPION if self.is_champion else CHALLENGER}"
        return "\n".join([line, *(f"  Not promoted: {fault}" for fault in self.faults)])


def submit(root: Path, trained: Registrable, settings: GateSettings) -> Submission:
    """Register a model as challenger in the study at `root`.

    If it meets the floors, it also becomes champion when there is none, or as the first to learn from real data.
    """
    store, model, faults = open_store(root), trained.card.model, []
    with changing_registry(store, [model]):
        version, is_new = register(store, root, trained)
        registered = read_registered(store, model) or RegisteredModel(model, {}, {}, {})
        is_champion = registered.aliases.get(CHAMPION) == version.number
        if is_first(registered, version):
            verdict = judge_first(model, version.number, version.metrics, settings)
            faults = [f"{check.dataset} {check.metric}: {check.result}" for check in verdict.checks if check.status]
            reason = "first version trained on real data" if registered.aliased(CHAMPION) else "first version"
            set_verdict(store, version, str(verdict) if faults else reason)
            if is_champion := not faults:
                set_champion(store, registered, ChampionChange("first", version.number, now(), reason))
    name, content_hash = registered_name(model), version.tags[CONTENT_TAG]
    return Submission(name, version.number, content_hash, is_new, is_champion, tuple(faults))


def promote(
    gate: Gate, model: str | None = None, number: int | None = None, *, force: bool = False, reason: str = ""
) -> list[Promotion]:
    """The lock is held from reading the champion to replacing it, so a second promotion is judged against the first."""
    reason = _checked(reason)
    if force and not reason:
        raise UserError("--force needs --reason, which is recorded with the version")
    with changing_registry(gate.store, [registered.model for registered in read_registry(gate.store, model)]):
        time = now()
        models = read_registry(gate.store, model)
        return [
            _promote(gate, registered, challenger_of(registered, number), force, reason, time) for registered in models
        ]


def _promote(
    gate: Gate, registered: RegisteredModel, version: Version, force: bool, reason: str, time: str
) -> Promotion:
    verdict, champion = gate.compare(registered, version), registered.aliased(CHAMPION)
    name = f"{registered.model} version {version.number}"
    if version == champion:
        return Promotion(verdict, verdict.status, f"{name} is already champion.")
    if verdict.status is Status.PASSED:
        set_champion(gate.store, registered, ChampionChange("promoted", version.number, time, reason))
        return Promotion(verdict, Status.PASSED, f"{name} is now champion.")
    if not force or (champion and version.synthetic and not champion.synthetic):
        return Promotion(verdict, verdict.status, f"{name} was not promoted.")
    set_verdict(gate.store, version, f"forced ({reason}) despite {verdict}")
    set_champion(gate.store, registered, ChampionChange("forced", version.number, time, reason))
    return Promotion(verdict, Status.PASSED, f"{name} is now champion, by force.")


def rollback(store: Store, model: str | None = None, reason: str = "") -> list[Version]:
    """Restore the champion before this one; with no model named, undo the latest `promote`. Returns the restored."""
    reason = _checked(reason)
    with changing_registry(store, [registered.model for registered in read_registry(store, model)]):
        steps = [
            (registered, earlier) for registered in read_registry(store, model) if (earlier := _predecessor(registered))
        ]
        if not steps:
            raise UserError(f"{model or 'No model'} has {'no' if model else 'an'} earlier champion to go back to")
        times = [registered.lineage[-1].time for registered, _ in steps]
        latest = [step for step, time in zip(steps, times, strict=True) if time == max(times)]
        for registered, earlier in latest:
            set_champion(store, registered, ChampionChange("rolled back", earlier.number, now(), reason))
    return [earlier for _, earlier in latest]


def _predecessor(registered: RegisteredModel) -> Version | None:
    """Deleted versions are passed over, and so are phantom models once real data has arrived."""
    champion = registered.aliased(CHAMPION)
    for event in reversed(registered.lineage):
        earlier = registered.versions.get(event.version)
        if earlier and earlier != champion and (champion is None or champion.synthetic or not earlier.synthetic):
            return earlier
    return None


def _checked(reason: str) -> str:
    if len(reason) > MAX_REASON:
        raise UserError(f"--reason may have {MAX_REASON} characters, and this one has {len(reason)}")
    return " ".join(reason.split())
