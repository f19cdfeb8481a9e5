"""What reports and plots are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mammocad.core.grouping import grouped
from mammocad.core.records import DatasetInfo, FindingKind, Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.experiments.card import ModelCard
from mammocad.metrics.bands import ConfidenceBand, bands_of
from mammocad.metrics.cohort import Cohort, by_dataset, counted_kinds
from mammocad.metrics.reliability import Reliability, cross_fitted, reliability_of
from mammocad.metrics.summary import Estimate


@dataclass(frozen=True, slots=True)
class Evaluation:
    """A model's card, its out-of-fold outcomes, and what `metrics.summary.summarise` made of them."""

    card: ModelCard
    outcomes: Sequence[Outcome]
    metrics: dict[str, dict[str, float]]


@dataclass(frozen=True, eq=False)
class DatasetEvaluation:
    """One model on one data set."""

    model: str
    cohort: Cohort
    kinds: list[FindingKind]
    metrics: dict[str, float]
    reliability: Reliability
    settings: EvaluateSettings

    @cached_property
    def bands(self) -> dict[str, ConfidenceBand]:
        return bands_of(self.cohort, self.kinds, self.settings)

    def estimate(self, name: str) -> Estimate | None:
        if name not in self.metrics:
            return None
        return Estimate(self.metrics[name], self.metrics[f"{name}_low"], self.metrics[f"{name}_high"])


def results_by_dataset(
    evaluations: Sequence[Evaluation], settings: EvaluateSettings
) -> dict[DatasetInfo, list[DatasetEvaluation]]:
    infos = {info.name: info for evaluation in evaluations for info in evaluation.card.datasets}
    results: dict[str, list[DatasetEvaluation]] = {}
    for evaluation in evaluations:
        model, kinds = evaluation.card.model, counted_kinds(evaluation.outcomes)
        calibrated = cross_fitted(Cohort(evaluation.outcomes, settings.min_dice))
        scored = grouped(calibrated, lambda pair: pair[0].case.dataset)
        for name, outcomes in by_dataset(evaluation.outcomes).items():
            cohort, reliability = Cohort(outcomes, settings.min_dice), reliability_of(scored[name])
            result = DatasetEvaluation(model, cohort, kinds, evaluation.metrics[name], reliability, settings)
            results.setdefault(name, []).append(result)
    return {infos[name]: results[name] for name in sorted(results)}
