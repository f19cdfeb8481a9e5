"""What two registered models' paired predictions show, and what else differs between them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from mammocad.core.records import FINDING_KINDS, Case
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.cohort import by_dataset
from mammocad.metrics.held_out import ModelOutcomes
from mammocad.metrics.paired import paired_differences
from mammocad.promotion.pairing import PairedOutcomes
from mammocad.promotion.verdict import GateCheck, MetricPair, Status
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.predictions import frozen_calibration, held_out_calibrations

SHOWN = ("sensitivity", "specificity", *(f"{kind}_{rate}" for kind in FINDING_KINDS for rate in ("sensitivity", "fpi")))


@dataclass(frozen=True)
class Comparison:
    """Two versions' outcomes on the same images."""

    challenger: LoggedModel
    baseline: LoggedModel
    new: PairedOutcomes
    """The challenger's predictions, as `old` are the baseline's."""
    old: PairedOutcomes
    settings: EvaluateSettings

    def metric_pairs(self, min_patients: int) -> tuple[dict[tuple[str, str], MetricPair], list[str]]:
        """By data set and metric, with notes.

        Every figure of the baseline's is owed a counterpart. A renamed data set is followed by its images.
        """
        found, owed = self._paired_rates, self.baseline.manifest.metrics
        paired = {outcome.case.content: outcome.case.dataset for outcome in self.old.paired}
        counts = {
            name: len({outcome.case.patient for outcome in own}) for name, own in by_dataset(self.old.paired).items()
        }
        notes = [f"{dataset}: paired on {count} patients." for dataset, count in counts.items()]
        pairs = {
            (dataset, metric): replace(pair, is_too_small=counts[dataset] < min_patients)
            for dataset, own in found.items()
            for metric, pair in own.items()
        }
        for dataset, outcomes in by_dataset(self.old.logged).items():
            names = {paired[outcome.case.content] for outcome in outcomes if outcome.case.content in paired}
            names = names or {dataset} & counts.keys()
            shared = sum(counts[name] for name in names)
            if shared < min(min_patients, len({outcome.case.patient for outcome in outcomes})):
                notes.append(
                    f"{dataset}: {shared} patients have a prediction from both models without having been trained on, "
                    f"and {min_patients} are needed. If the study's data/ is incomplete, `dvc pull` may restore it."
                )
                names = set()
            for metric, value in owed.get(dataset, {}).items():
                if not any(metric in found[name] for name in names):
                    pairs[dataset, metric] = MetricPair(value, None)
        notes += [
            f"{dataset} was not compared: the champion has no honest prediction for it."
            for dataset in sorted(self.challenger.manifest.metrics.keys() - found.keys() - owed.keys())
        ]
        return pairs, notes

    @cached_property
    def _paired_rates(self) -> dict[str, dict[str, MetricPair]]:
        """A challenger that never reports a kind of finding, which the baseline does, has missed every such lesion."""
        old = ModelOutcomes.of(self.old.paired, held_out_calibrations(self.baseline, self.settings))
        new = ModelOutcomes(self.new.paired, old.kinds, held_out_calibrations(self.challenger, self.settings))
        return {
            dataset: {name: MetricPair.of(one) for name, one in rates.items()}
            for dataset, rates in paired_differences(new, old, self.settings).items()
        }

    def at_operating_points(self, judged: Collection[str]) -> list[GateCheck]:
        """What each model flags and marks at its own thresholds. These are a choice, so they are only shown."""
        return [
            GateCheck(dataset, name, rates[name], Status.PASSED, "at the operating point")
            for dataset, rates in self._paired_rates.items()
            for name in SHOWN
            if name in rates and name not in judged
        ]

    def changes(self) -> list[str]:
        """Notes on what differs between the two, apart from their weights."""
        notes = []
        before = {outcome.case.content: outcome.case for outcome in self.old.logged}
        for dataset, outcomes in by_dataset(self.new.logged).items():
            shared = [
                (before[outcome.case.content], outcome.case) for outcome in outcomes if outcome.case.content in before
            ]
            if counts := Counter(part for old, new in shared for part in _changed_truth(old, new)):
                parts = " and ".join(f"the {part} of {count}" for part, count in sorted(counts.items()))
                notes.append(
                    f"{dataset}: the truth changed: {parts} of {len(shared)} images. "
                    "Both models are judged on the newer version's truth."
                )
        old, new = frozen_calibration(self.baseline), frozen_calibration(self.challenger)
        if old.operating_fpi != new.operating_fpi:
            moved = ", ".join(
                f"{kind} threshold {old.operating_points[kind]:.3f} to {new.operating_points[kind]:.3f}"
                for kind in FINDING_KINDS
                if old.operating_points[kind] != new.operating_points[kind]
            )
            notes.append(
                f"The operating point changed from {old.operating_fpi:g} to {new.operating_fpi:g} false positives "
                f"per image ({moved or 'same thresholds'})."
            )
        if old.goal and new.goal and old.goal != new.goal:
            notes.append(f"The cancer threshold was set for {old.goal}, and is now set for {new.goal}.")
        return notes


def _changed_truth(old: Case, new: Case) -> list[str]:
    marks = [(set(case.lesions), set(case.annotated), set(case.unlocated)) for case in (old, new)]
    differs = {"labels": old.malignant != new.malignant, "lesion marks": marks[0] != marks[1]}
    return [part for part, is_changed in differs.items() if is_changed]
