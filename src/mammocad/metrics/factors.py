"""The ways in which images divide into subgroups. No level gives away one patient's own value."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mammocad.core.grouping import grouped
from mammocad.core.records import Case
from mammocad.datasets.attributes.names import AGE, is_quantity

UNKNOWN, OTHER = "not given", "other"
AGE_EDGES = (50, 60, 70)
FEWEST_PATIENTS = 3
"""A category that fewer share is not named."""
MOST_CATEGORIES = 12


@dataclass(frozen=True, slots=True)
class Factor:
    """One division of a cohort, such as by age."""

    value_of: Callable[[Case], str]
    level_of_value: Mapping[str, str]
    """In the order in which the levels are shown."""

    @property
    def levels(self) -> list[str]:
        """Those that some case has."""
        return list(dict.fromkeys(self.level_of_value.values()))

    def level_of(self, case: Case) -> str:
        """For one of the cases that the factor was made from."""
        return self.level_of_value[self.value_of(case)]


def factors_of(cases: Sequence[Case]) -> dict[str, Factor]:
    """Density, view, and each attribute that divides these cases, by the name to show.

    Ages fall into decades and other measures into quarters. Rare categories are pooled as "other", and an attribute
    that is mostly such is left out, since it is an id or free text. No label or score has any part in this.
    """
    factors = {}
    for name, factor in (
        ("Density", _as_given(cases, lambda case: case.density or "")),
        ("View", _as_given(cases, lambda case: case.view or "")),
    ):
        if set(factor.levels) - {UNKNOWN}:
            factors[name] = factor
    for name in sorted({name for case in cases for name in case.all_attributes}):
        if (attribute := _of_attribute(cases, name)) and len(attribute.levels) > 1:
            factors.setdefault(name.capitalize(), attribute)
    return factors


def _as_given(cases: Sequence[Case], value_of: Callable[[Case], str]) -> Factor:
    values = sorted(set(map(value_of, cases)), key=lambda value: (not value, value))
    return Factor(value_of, {value: value or UNKNOWN for value in values})


def _of_attribute(cases: Sequence[Case], name: str) -> Factor | None:
    def value_of(case: Case) -> str:
        return case.all_attributes.get(name, "")

    holders = {value: {case.patient_key for case in group} for value, group in grouped(cases, value_of).items()}
    unknown = {"": UNKNOWN} if holders.pop("", None) else {}
    numbers = {value: number for value in holders if (number := _number(value)) is not None}
    levels: dict[str, str] = {}
    if is_quantity(name, numbers.values()):
        by_patient = [number for value, number in numbers.items() for _ in holders[value]]
        levels = _binned(numbers, AGE_EDGES if name == AGE else _rounded_quartiles(by_patient))
    counts = Counter({value: len(holders[value]) for value in sorted(holders) if value not in levels})
    levels |= _categories(counts, numbers)
    rare = {value: OTHER for value in counts if value not in levels}
    if 2 * sum(counts[value] for value in rare if counts[value] < FEWEST_PATIENTS) > sum(map(len, holders.values())):
        return None
    return Factor(value_of, levels | rare | unknown)


def _categories(patients: Counter[str], numbers: Mapping[str, float]) -> dict[str, str]:
    """The level of each common value: its commonest spelling, whatever the letter case."""
    spellings = grouped((value for value, _ in patients.most_common()), str.casefold).values()
    sized = sorted(((sum(patients[value] for value in group), group) for group in spellings), reverse=True)
    common = [group for size, group in sized[:MOST_CATEGORIES] if size >= FEWEST_PATIENTS]
    common.sort(key=lambda group: (numbers.get(group[0], math.inf), group[0].casefold()))
    return {value: group[0] for group in common for value in group}


def _rounded_quartiles(numbers: Sequence[float]) -> list[float]:
    """To one or two digits of their spread, so that an edge is nobody's own value but by chance."""
    quartiles = np.percentile(numbers, (25, 50, 75))
    spread = (quartiles[2] - quartiles[0]) or np.ptp(numbers)
    return sorted({round(float(edge), -math.floor(math.log10(spread / 2))) for edge in quartiles})


def _binned(numbers: Mapping[str, float], edges: Sequence[float]) -> dict[str, str]:
    """A bin holds its lower edge and not its upper one."""
    texts = [f"{edge:.12g}" for edge in edges]
    names = [f"under {texts[0]}", *(f"{low} to {high}" for low, high in pairwise(texts)), f"{texts[-1]} and more"]
    return {value: names[bisect_right(edges, numbers[value])] for value in sorted(numbers, key=numbers.__getitem__)}


def _number(value: str) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except ValueError:
        return None
