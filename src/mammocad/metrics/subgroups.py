"""Results by density, view and mass size."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bootstrap import Statistic
from mammocad.metrics.cohort import Cohort
from mammocad.metrics.matching import Target
from mammocad.metrics.summary import Estimate, Rates

SIZE_EDGES_MM = (10, 20, 30)
SIZES = ("under 10 mm", "10 to 20 mm", "20 to 30 mm", "30 mm and more")
UNKNOWN = "not given"
IMAGE_FACTORS: dict[str, Callable[[Outcome], str]] = {
    "Density": lambda outcome: outcome.case.density or UNKNOWN,
    "View": lambda outcome: outcome.case.view or UNKNOWN,
}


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
    """A factor that no image has is left out, and so is a size that no mass has."""
    subgroups = []
    for factor, level_of in IMAGE_FACTORS.items():
        levels = {level_of(outcome) for outcome in cohort.outcomes}
        if levels != {UNKNOWN}:
            subgroups += [_of_images(cohort, factor, level, settings) for level in sorted(levels)]
    sizes = (_of_size(cohort, size, settings) for size in SIZES)
    return subgroups + [subgroup for subgroup in sizes if subgroup.masses]


def _of_images(cohort: Cohort, factor: str, level: str, settings: EvaluateSettings) -> Subgroup:
    def counts(outcome: Outcome) -> bool:
        return IMAGE_FACTORS[factor](outcome) == level

    roc = cohort.image_roc(counts)
    auc = _estimate(roc.auc, cohort, settings) if roc.exists else None
    masses, tpr = _found(cohort, lambda outcome, _: counts(outcome), settings)
    return Subgroup(factor, level, len(roc.targets) + len(roc.units), masses, auc, tpr)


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
