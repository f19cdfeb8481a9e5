"""The gate on the registry: a challenger against the champion and those before it, on the same patients."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.gate import GateSettings
from mammocad.promotion.comparison import Comparison
from mammocad.promotion.pairing import pair
from mammocad.promotion.verdict import (
    GateCheck,
    Status,
    Verdict,
    judge,
    judge_first,
    judge_unpaired,
    tolerance_checks,
    worst,
)
from mammocad.registry.journal.synchronising import changing_registry, read_registry
from mammocad.registry.locate import locate
from mammocad.registry.model_registry import set_verdict
from mammocad.registry.registered_model import RegisteredModel, Version
from mammocad.registry.store import CHALLENGER, CHAMPION, Store
from mammocad.scoring.bundle import SYNTHETIC_WARNING


@dataclass(frozen=True, slots=True)
class Gate:
    """Judges registered versions against their champions."""

    store: Store
    data_folder: Path
    settings: GateSettings
    evaluate: EvaluateSettings
    progress: Progress = silent

    def check(self, model: str | None = None, number: int | None = None) -> list[Verdict]:
        """Verdicts on the challengers of the model named, or of all, or else on one numbered version."""
        models = [registered.model for registered in read_registry(self.store, model)]
        with changing_registry(self.store, models) if self.store.writable else nullcontext():
            return [
                self.compare(registered, challenger_of(registered, number))
                for registered in read_registry(self.store, model)
            ]

    def compare(self, registered: RegisteredModel, challenger: Version) -> Verdict:
        """The verdict is recorded on the challenger, unless that is the champion, which keeps the one it won by."""
        champion = registered.aliased(CHAMPION)
        if champion is None or is_first(registered, challenger):
            verdict = judge_first(registered.model, challenger.number, challenger.metrics, self.settings)
        elif challenger == champion:
            own, summary = champion.metrics, f"version {champion.number} is champion"
            verdict = judge_unpaired(registered.model, own, own, self.settings, summary)
        else:
            summary = f"version {challenger.number} against the champion, version {champion.number}"
            try:
                verdict = self._paired(registered, challenger, champion, summary)
            except UserError as error:
                verdict = Verdict(registered.model, Status.CANNOT_COMPARE, summary, notes=(str(error),))
        if challenger != champion and self.store.writable:
            set_verdict(self.store, challenger, str(verdict))
        return replace(verdict, notes=(SYNTHETIC_WARNING, *verdict.notes)) if challenger.synthetic else verdict

    def _paired(self, registered: RegisteredModel, challenger: Version, champion: Version, summary: str) -> Verdict:
        if challenger.synthetic and not champion.synthetic:
            raise UserError("A model trained on phantoms never takes the place of one trained on real data.")
        comparison = self._comparison(challenger, champion)
        pairs, notes = comparison.metric_pairs(self.settings.min_patients)
        verdict = judge(
            registered.model, pairs, challenger.metrics, self.settings, summary, notes + comparison.changes()
        )
        try:
            earlier, remarks = self._against_earlier(registered, challenger, verdict.checks)
        except UserError as error:
            # An earlier champion that cannot be run must not hide what the comparison with today's has shown.
            verdict = replace(verdict, status=worst([verdict.status, Status.CANNOT_COMPARE]))
            earlier, remarks = [], [f"It could not be held to the earlier champions: {error}"]
        shown = comparison.at_operating_points(self.settings.tolerances_for(registered.model))
        return verdict.extended(earlier + shown, remarks)

    def _against_earlier(
        self, registered: RegisteredModel, challenger: Version, against_champion: tuple[GateCheck, ...]
    ) -> tuple[list[GateCheck], list[str]]:
        """For each data set and metric, the check against the best earlier champion, if that beats today's.

        Each is paired with the challenger on patients of its own, so the best is the one that it falls furthest below.
        """
        hardest = {(one.dataset, one.metric): one for one in against_champion if one.values.baseline is not None}
        found, notes = {}, []
        for version in earlier_champions(registered):
            if version == challenger:
                continue
            pairs, _ = self._comparison(challenger, version).metric_pairs(self.settings.min_patients)
            paired = {key: one for key, one in pairs.items() if one.challenger is not None and not one.is_too_small}
            if unpaired := sorted({dataset for dataset, _ in pairs} - {dataset for dataset, _ in paired}):
                notes.append(f"Version {version.number} shares too few patients to judge by on {', '.join(unpaired)}.")
            for check in tolerance_checks(registered.model, paired, self.settings):
                key = check.dataset, check.metric
                if key not in hardest or check.severity > hardest[key].severity:
                    hardest[key] = check
                    found[key] = replace(check, result=f"{check.result}, against version {version.number}")
        return [found[key] for key in sorted(found)], notes

    def _comparison(self, challenger: Version, baseline: Version) -> Comparison:
        models = locate(self.store, challenger.uri), locate(self.store, baseline.uri)
        if challenger.number > baseline.number:
            new, old = pair(models[0], models[1], self.data_folder, self.progress)
        else:
            old, new = pair(models[1], models[0], self.data_folder, self.progress)
        return Comparison(*models, new, old, self.evaluate)


def is_first(registered: RegisteredModel, version: Version) -> bool:
    """Whether it has no champion to beat. Phantoms are no baseline for real data."""
    champion = registered.aliased(CHAMPION)
    return champion is None or (champion.synthetic and not version.synthetic)


def earlier_champions(registered: RegisteredModel) -> list[Version]:
    """Those that still set the standard, oldest first.

    One that was rolled back was withdrawn. A forced promotion accepted its loss, with a reason, so the standard starts
    again from it; otherwise every later promotion would need force too.
    """
    numbers: list[int] = []
    for event in registered.lineage:
        numbers = [event.version] if event.action == "forced" else [*numbers, event.version]
    champion = registered.aliased(CHAMPION)
    earlier = (registered.versions[number] for number in dict.fromkeys(numbers) if number in registered.versions)
    return [
        version for version in earlier if champion and version != champion and version.synthetic == champion.synthetic
    ]


def challenger_of(registered: RegisteredModel, number: int | None) -> Version:
    """The version with this number, or else the challenger. Raises `UserError` if there is none."""
    version = registered.aliased(CHALLENGER) if number is None else registered.versions.get(number)
    if version is None:
        wanted = CHALLENGER if number is None else f"version {number}"
        raise UserError(f"{registered.model} has no {wanted}; `mammocad versions` lists what is registered")
    return version
