"""Who and what a data set holds, with and without cancer: a paper's first table."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from mammocad.core.grouping import grouped
from mammocad.core.records import Case
from mammocad.metrics.factors import factors_of

UNITS: dict[str, Callable[[Case], Hashable]] = {
    "Patients": lambda case: case.patient_key,
    "Exams": lambda case: case.exam_key,
    "Breasts": lambda case: case.breast_key,
    "Images": lambda case: case.image,
}


@dataclass(frozen=True, slots=True)
class CohortRow:
    """A count of units, or of the images at one level of a factor."""

    label: str
    positive: int
    negative: int


def cohort_table(cases: Sequence[Case]) -> dict[str, list[CohortRow]]:
    """The rows under each factor's name, after the UNITS under "". A unit is positive if any of its images is."""

    def row(label: str, labels: Sequence[bool]) -> CohortRow:
        return CohortRow(label, sum(labels), len(labels) - sum(labels))

    table = {
        "": [
            row(unit, [any(case.malignant for case in own) for own in grouped(cases, key).values()])
            for unit, key in UNITS.items()
        ]
    }
    for name, factor in factors_of(cases).items():
        by_level = grouped(cases, factor.level_of)
        table[name] = [row(level, [case.malignant for case in by_level[level]]) for level in factor.levels]
    return table
