"""The named metrics of reports/metrics.json."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.records import FindingKind, Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bootstrap import PatientWeights, Statistic, interval, observed, ratio, resampled
from mammocad.metrics.cohort import Cohort, by_dataset, counted_kinds, is_positive
from mammocad.metrics.curves import Curve
from mammocad.metrics.held_out import HeldOutCalibrations, ModelOutcomes, threshold_rates
from mammocad.metrics.matching import dice

MEAN_FPIS = (0.1, 0.25, 0.5, 1.0, 2.0)
FPIS = (*MEAN_FPIS, 4.0)
PLURALS: dict[FindingKind, str] = {"mass": "masses", "calcification": "calcifications"}


def tpr_name(fpi: float) -> str:
    return f"tpr_at_{fpi:g}_fpi".replace(".", "_")


@dataclass(frozen=True, slots=True)
class Estimate:
    """A rate and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Rates:
    """The rates that apply to a cohort. Each statistic gives one column for each of its names."""

    statistics: dict[tuple[str, ...], Statistic]
    patients: int

    def observed(self) -> dict[str, float]:
        """A rate with nothing to count, such as the PPV of a model that flags nobody, is left out."""
        return {
            name: float(value)
            for names, statistic in self.statistics.items()
            for name, value in zip(names, np.atleast_1d(observed(statistic, self.patients)), strict=True)
            if math.isfinite(value)
        }

    def resampled(self, settings: EvaluateSettings) -> dict[str, Floats]:
        values = resampled(list(self.statistics.values()), self.patients, settings.resamples, settings.seed)
        return {
            name: column
            for names, table in zip(self.statistics, values, strict=True)
            for name, column in zip(names, np.atleast_2d(table.T), strict=True)
        }

    def estimates(self, settings: EvaluateSettings) -> dict[str, Estimate]:
        samples = self.resampled(settings)
        return {name: Estimate(value, *interval(samples[name]).tolist()) for name, value in self.observed().items()}


def rates_of(
    cohort: Cohort,
    kinds: Collection[FindingKind],
    settings: EvaluateSettings,
    calibrations: HeldOutCalibrations | None = None,
) -> Rates:
    """The rates of breasts, images and these kinds of findings; with `calibrations`, those at its thresholds too."""
    breasts = cohort.breast_roc()
    rocs = {"breast_auc": breasts, "image_auc": cohort.image_roc()}
    frocs: dict[str, Curve] = {}
    cancers = cohort.cancers()
    if "mass" in kinds:
        rocs["mass_malignancy_auc"] = cohort.malignancy_roc()
        frocs |= {"": cohort.froc("mass"), "cancer_": cancers.froc("mass")}
        if settings.mass_free_fpi:
            frocs["mass_free_"] = cohort.froc("mass", lesion_free_only=True)
    if "calcification" in kinds:
        frocs["calcification_"] = cohort.froc("calcification")
        frocs["calcification_cancer_"] = cancers.froc("calcification")
    statistics: dict[tuple[str, ...], Statistic] = {(name,): roc.auc for name, roc in rocs.items() if roc.exists}
    if breasts.exists:
        statistics[("pr_auc",)] = breasts.average_precision
        statistics[("sensitivity_at_90_specificity",)] = partial(breasts.rates, limits=[0.1])
    if calibrations:
        statistics |= threshold_rates(cohort, kinds, calibrations)
    for prefix, froc in frocs.items():
        if froc.exists:
            statistics[(*(prefix + tpr_name(fpi) for fpi in FPIS), f"{prefix}tpr_mean")] = _tprs(froc)
    if mean_dice := _mean_dice(cohort):
        statistics[("mass_dice",)] = mean_dice
    return Rates(statistics, cohort.patients)


def _tprs(froc: Curve) -> Statistic:
    def statistic(weights: PatientWeights) -> Floats:
        rates = froc.rates(weights, FPIS)
        return np.column_stack([rates, rates[:, : len(MEAN_FPIS)].mean(axis=1)])

    return statistic


def _mean_dice(cohort: Cohort) -> Statistic | None:
    found = [
        (cohort.patient(outcome), dice(finding.outline, target.region))
        for outcome, matches in cohort.matches("mass")
        for target, finding in matches.pairs
        if finding and target.outlined
    ]
    if not found:
        return None
    patients, overlaps = (np.array(column) for column in zip(*found, strict=True))

    def statistic(weights: PatientWeights) -> Floats:
        counted = weights.take(patients, axis=1)
        return ratio((counted * overlaps).sum(axis=1), counted.sum(axis=1))

    return statistic


def _counts(cohort: Cohort, kinds: Collection[FindingKind]) -> dict[str, float]:
    counts: dict[str, float] = {
        "patients": cohort.patients,
        "images": len(cohort.outcomes),
        "breasts": len(cohort.breasts),
        "positive_breasts": sum(map(is_positive, cohort.breasts)),
    }
    for kind in kinds:
        if images := cohort.matches(kind):
            counts[PLURALS[kind]] = sum(len(matches.pairs) for _, matches in images)
            counts[f"{kind}_froc_images"] = len(images)
            cancers = (one.case.is_cancer(target.malignant) for one, matches in images for target, _ in matches.pairs)
            counts[f"malignant_{PLURALS[kind]}"] = sum(cancers)
    return counts


def point_metrics(outcomes: Sequence[Outcome], settings: EvaluateSettings) -> dict[str, float]:
    """Counts and rates over all data sets pooled, without intervals."""
    cohort, kinds = Cohort(outcomes, settings.min_dice), counted_kinds(outcomes)
    return _counts(cohort, kinds) | rates_of(cohort, kinds, settings).observed()


def summarise(outcomes: Sequence[Outcome], settings: EvaluateSettings) -> dict[str, dict[str, float]]:
    """`measure` for out-of-fold outcomes. Each fold is judged at thresholds that were fitted on the others."""
    return measure(ModelOutcomes.out_of_fold(outcomes, settings), settings)


def measure(model: ModelOutcomes, settings: EvaluateSettings) -> dict[str, dict[str, float]]:
    """By data set: counts, and each rate with `_low` and `_high`. What does not apply is left out."""
    summary = {}
    for dataset, own in by_dataset(model.outcomes).items():
        cohort = Cohort(own, settings.min_dice)
        summary[dataset] = _counts(cohort, model.kinds)
        for name, rate in rates_of(cohort, model.kinds, settings, model.calibrations).estimates(settings).items():
            summary[dataset] |= {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
    return summary
