"""What reports and plots are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from mammocad.core.records import DatasetInfo, FindingKind, Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.experiments.card import ModelCard
from mammocad.metrics.bands import ConfidenceBand, Reliability, bands_of, reliability_of
from mammocad.metrics.cohort import Cohort, by_dataset
from mammocad.metrics.held_out import HeldOutCalibrations, ModelOutcomes
from mammocad.metrics.paired import Difference, paired_differences
from mammocad.metrics.summary import Estimate

Comparisons = dict[tuple[str, str], dict[str, dict[str, Difference]]]
"""By the names of the later and the earlier model, then by data set and metric."""
COMPARED = (
    *("breast_auc", "pr_auc", "sensitivity_at_90_specificity", "sensitivity", "specificity"),
    *("tpr_mean", "cancer_tpr_mean", "calcification_tpr_mean"),
)
"""The rates whose differences the report and the terminal show."""


@dataclass(frozen=True, slots=True)
class Evaluation:
    """A model's or a predictions file's outcomes, and what `metrics.summary.measure` made of them."""

    name: str
    model: ModelOutcomes
    metrics: dict[str, dict[str, float]]
    datasets: tuple[DatasetInfo, ...]
    """Those that it was measured on."""
    card: ModelCard | None = None
    """None for a predictions file."""
    version: str = ""
    """In words: "version 3, champion". A study's models have none until they are registered."""
    notes: tuple[str, ...] = ()
    """What a reader must know to trust the figures."""

    @property
    def outcomes(self) -> Sequence[Outcome]:
        return self.model.outcomes


@dataclass(frozen=True, eq=False)
class DatasetEvaluation:
    """One model on one data set."""

    model: str
    cohort: Cohort
    kinds: Sequence[FindingKind]
    calibrations: HeldOutCalibrations | None
    metrics: dict[str, float]
    settings: EvaluateSettings

    @cached_property
    def bands(self) -> dict[str, ConfidenceBand]:
        return bands_of(self.cohort, self.kinds, self.settings)

    @cached_property
    def reliability(self) -> Reliability | None:
        """A predictions file's scores are taken for probabilities if they can be."""
        outcomes = self.cohort.outcomes
        scores = [outcome.prediction.score for outcome in outcomes]
        if self.calibrations:
            own = self.calibrations.by_patient(outcomes)
            scores = [own[one.case.patient_key].probability(one.prediction.score) for one in outcomes]
        return reliability_of(self.cohort, scores, self.settings) if min(scores) >= 0 and max(scores) <= 1 else None

    @property
    def doubts(self) -> list[str]:
        """A sentence each if the model is no better than chance, and no better than a constant."""
        if (auc := self.estimate("breast_auc")) is None:
            return []
        doubts, bins = [], self.reliability
        if auc.low <= 0.5:
            verdict = "worse than chance, as if its scores ran backwards" if auc.high < 0.5 else "no better than chance"
            doubts.append(
                f"{self.model} is {verdict}: its breast AUC is {auc.value:.2f} ({auc.low:.2f} to {auc.high:.2f})."
            )
        if bins and not bins.beats_constant:
            gap = ", a gap that chance can explain" if bins.brier < bins.constant_brier else ""
            doubts.append(
                f"As probabilities, the scores of {self.model} are no better than a constant: their Brier score is "
                f"{bins.brier:.3f}, and the share of positives as every score gives {bins.constant_brier:.3f}{gap}."
            )
        return doubts

    def estimate(self, name: str) -> Estimate | None:
        """The rate of this name, if it applies."""
        if name not in self.metrics:
            return None
        return Estimate(self.metrics[name], self.metrics[f"{name}_low"], self.metrics[f"{name}_high"])


def results_by_dataset(
    evaluations: Sequence[Evaluation], settings: EvaluateSettings
) -> dict[DatasetInfo, list[DatasetEvaluation]]:
    """The models' results on each data set, in order of its name."""
    infos = {info.name: info for evaluation in evaluations for info in evaluation.datasets}
    results: dict[str, list[DatasetEvaluation]] = {}
    for one in evaluations:
        for name, outcomes in by_dataset(one.outcomes).items():
            cohort, model = Cohort(outcomes, settings.min_dice), one.model
            result = DatasetEvaluation(one.name, cohort, model.kinds, model.calibrations, one.metrics[name], settings)
            results.setdefault(name, []).append(result)
    return {infos[name]: results[name] for name in sorted(results)}


def comparisons_of(evaluations: Sequence[Evaluation], settings: EvaluateSettings) -> Comparisons:
    """Each pair of models on the same images and resamples."""
    return {
        (later.name, earlier.name): paired_differences(later.model, earlier.model, settings)
        for earlier, later in combinations(evaluations, 2)
    }


def p_text(p: float | None) -> str:
    """A p-value as journals print it."""
    return "" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"
