"""The gate on the registry: a challenger against the champion, on the same patients."""

from dataclasses import dataclass
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.gate import GateSettings
from mammocad.metrics.cohort import by_dataset
from mammocad.metrics.paired import Difference, paired_differences
from mammocad.registry.bundle import SYNTHETIC_WARNING
from mammocad.registry.catalogue import Entry, Version, read_entries, record_verdict
from mammocad.registry.locate import locate
from mammocad.registry.pairing import Side, pair
from mammocad.registry.store import CHALLENGER, CHAMPION, Store
from mammocad.registry.tracking import Metrics
from mammocad.registry.verdict import Measure, Status, Verdict, judge


@dataclass(frozen=True, slots=True)
class Gate:
    store: Store
    data_folder: Path
    settings: GateSettings
    evaluate: EvaluateSettings
    progress: Progress = silent

    def check(self, model: str | None = None, number: int | None = None) -> list[Verdict]:
        """Verdicts on the challengers of the model named, or of all, or else on one numbered version."""
        return [self.compare(entry, contender(entry, number)) for entry in read_entries(self.store, model)]

    def compare(self, entry: Entry, challenger: Version) -> Verdict:
        """The verdict is recorded on the challenger, unless that is the champion, which keeps the one it won by."""
        champion = entry.aliased(CHAMPION)
        if champion is None:
            return Verdict(entry.model, Status.PASSED, f"version {challenger.number} has no champion to beat")
        summary = f"version {challenger.number} against the champion, version {champion.number}"
        if challenger.synthetic and not champion.synthetic:
            note = "A model trained on phantoms never takes the place of one trained on real data."
            verdict = Verdict(entry.model, Status.CANNOT_COMPARE, summary, notes=(note,))
        elif champion.synthetic and not challenger.synthetic:
            verdict = Verdict(entry.model, Status.PASSED, summary, notes=("Phantoms are no baseline for real data.",))
        else:
            try:
                verdict = self._paired(challenger, champion, summary)
            except UserError as error:
                verdict = Verdict(entry.model, Status.CANNOT_COMPARE, summary, notes=(str(error),))
        if challenger != champion:
            with self.store.explained():
                record_verdict(self.store, challenger, str(verdict))
        return verdict

    def _paired(self, challenger: Version, champion: Version, summary: str) -> Verdict:
        new_model, old_model = locate(self.store, challenger.uri), locate(self.store, champion.uri)
        own, baseline = new_model.manifest.metrics, old_model.manifest.metrics
        notes = [SYNTHETIC_WARNING] if challenger.synthetic else []
        if challenger == champion:
            measures = {
                (dataset, metric): Measure(value, value) for dataset in own for metric, value in own[dataset].items()
            }
            return judge(champion.model, measures, own, self.settings, f"version {champion.number} is champion", notes)
        if challenger.number > champion.number:
            new, old = pair(new_model, old_model, self.data_folder, self.progress)
        else:
            old, new = pair(old_model, new_model, self.data_folder, self.progress)
        differences = paired_differences(new.paired, old.paired, self.evaluate)
        measures, remarks = self._measures(old, baseline, differences)
        remarks += [
            f"{dataset} was not compared: the champion has no honest prediction for it."
            for dataset in own.keys() - differences.keys() - baseline.keys()
        ]
        return judge(champion.model, measures, own, self.settings, summary, notes + remarks)

    def _measures(
        self, champion: Side, baseline: Metrics, differences: dict[str, dict[str, Difference]]
    ) -> tuple[dict[tuple[str, str], Measure], list[str]]:
        """Every figure of the champion's is owed a counterpart. A renamed data set is followed by its images."""
        measures = {
            (dataset, metric): Measure(row.baseline, row.challenger, (row.low, row.high))
            for dataset, rows in differences.items()
            for metric, row in rows.items()
        }
        paired = {outcome.case.content: outcome.case.dataset for outcome in champion.paired}
        counts = {name: len({row.case.patient for row in rows}) for name, rows in by_dataset(champion.paired).items()}
        notes = [f"{dataset}: paired on {count} patients." for dataset, count in counts.items()]
        for dataset, outcomes in by_dataset(champion.logged).items():
            names = {paired[row.case.content] for row in outcomes if row.case.content in paired}
            names = names or {dataset} & counts.keys()
            needed = min(self.settings.min_patients, len({row.case.patient for row in outcomes}))
            if (found := sum(counts[name] for name in names)) < needed:
                notes.append(
                    f"{dataset}: {found} patients have a prediction from both models without having been trained on, "
                    f"and {needed} are needed. If the study's data/ is incomplete, `dvc pull` may restore it."
                )
                names = set()
            for metric, value in baseline.get(dataset, {}).items():
                if not any(metric in differences[name] for name in names):
                    measures[dataset, metric] = Measure(value, None)
        return measures, notes


def contender(entry: Entry, number: int | None) -> Version:
    version = entry.aliased(CHALLENGER) if number is None else entry.versions.get(number)
    if version is None:
        wanted = CHALLENGER if number is None else f"version {number}"
        raise UserError(f"{entry.model} has no {wanted}; `mammocad versions` lists what is registered")
    return version
