"""Results by density, view, attributes such as age and site, and mass size."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bootstrap import Statistic
from mammocad.metrics.cohort import Cohort
from mammocad.metrics.factors import Factor, factors_of
from mammocad.metrics.matching import Target
from mammocad.metrics.summary import Estimate, Rates

SIZE_EDGES_MM = (10, 20, 30)
SIZES = ("under 10 mm", "10 to 20 mm", "20 to 30 mm", "30 mm and more")


@dataclass(frozen=True, slots=True)
class Subgroup:
    """`tpr` is the share of its masses found at the operating point of the whole data set, as users would meet it."""

    factor: str
    level: str
    images: int | None
    masses: int
    image_auc: Estimate | None
    tpr: Estimate | None


def subgroups_of(cohort: Cohort, settings: EvaluateSettings) -> list[Subgroup]:
    """One for each level of each of the cohort's `factors_of`, then for each size that a mass has."""
    subgroups = [
        _of_images(cohort, name, factor, level, settings)
        for name, factor in factors_of([outcome.case for outcome in cohort.outcomes]).items()
        for level in factor.levels
    ]
    sizes = (_of_size(cohort, size, settings) for size in SIZES)
    return subgroups + [subgroup for subgroup in sizes if subgroup.masses]


def _of_images(cohort: Cohort, name: str, factor: Factor, level: str, settings: EvaluateSettings) -> Subgroup:
    def counts(outcome: Outcome) -> bool:
        return factor.level_of(outcome.case) == level

    roc = cohort.image_roc(counts)
    auc = _estimate(roc.auc, cohort, settings) if roc.exists else None
    masses, tpr = _found(cohort, lambda outcome, _: counts(outcome), settings)
    return Subgroup(name, level, len(roc.targets) + len(roc.units), masses, auc, tpr)


def _of_size(cohort: Cohort, size: str, settings: EvaluateSettings) -> Subgroup:
    def counts(outcome: Outcome, target: Target) -> bool:
        return SIZES[bisect_right(SIZE_EDGES_MM, target.diameter_mm(outcome.pixel_mm))] == size

    masses, tpr = _found(cohort, counts, settings)
    return Subgroup("Mass size", size, None, masses, None, tpr)


def _found(
    cohort: Cohort, counts: Callable[[Outcome, Target], bool], settings: EvaluateSettings
) -> tuple[int, Estimate | None]:
    froc = cohort.froc("mass", counts=counts)
    statistic = partial(froc.rates, limits=[settings.operating_fpi])
    return len(froc.targets), _estimate(statistic, cohort, settings) if froc.exists else None


def _estimate(statistic: Statistic, cohort: Cohort, settings: EvaluateSettings) -> Estimate:
    return Rates({("rate",): statistic}, cohort.patients).estimates(settings)["rate"]
