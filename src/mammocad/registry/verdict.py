"""The gate's rules, and its findings as a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from mammocad.core.settings.gate import GateSettings

ROUNDING = 1e-9
"""So that a drop of exactly the tolerance passes, whatever binary fractions make of it."""
COLUMNS = ("Model", "Data set", "Metric", "Baseline", "Challenger", "Difference", "95% interval", "Result")


class Status(IntEnum):
    """Also the exit code."""

    PASSED = 0
    REGRESSION = 1
    CANNOT_COMPARE = 2

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


def worst(statuses: Iterable[Status]) -> Status:
    """A regression that was found outweighs something else that could not be compared."""
    found = set(statuses)
    return Status.REGRESSION if Status.REGRESSION in found else max(found, default=Status.CANNOT_COMPARE)


@dataclass(frozen=True, slots=True)
class Measure:
    """One metric of both models. A value is None where that model lacks it; `interval` is of their difference."""

    baseline: float | None = None
    challenger: float | None = None
    interval: tuple[float, float] | None = None


Measures = Mapping[tuple[str, str], Measure]
"""By data set and metric."""


@dataclass(frozen=True, slots=True)
class Check:
    dataset: str
    metric: str
    measure: Measure
    status: Status
    result: str


@dataclass(frozen=True, slots=True)
class Verdict:
    model: str
    status: Status
    summary: str
    checks: tuple[Check, ...] = ()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.status.label}: {self.summary}"


def judge(
    model: str,
    measures: Measures,
    own: Mapping[str, Mapping[str, float]],
    settings: GateSettings,
    summary: str,
    notes: Sequence[str] = (),
) -> Verdict:
    """Hold `measures` to the tolerances, and the challenger's `own` figures on all its patients to the floors."""
    tolerances, floors = settings.tolerances_for(model), settings.floors_for(model)
    checks = [
        Check(dataset, metric, measure, *_against_baseline(measure, tolerances[metric]))
        for (dataset, metric), measure in sorted(measures.items())
        if metric in tolerances and measure.baseline is not None
    ]
    if not checks:
        notes = [*notes, f"The baseline has none of the judged metrics ({', '.join(tolerances)})."]
        return Verdict(model, Status.CANNOT_COMPARE, summary, (), tuple(notes))
    for dataset, limits in sorted(floors.items()):
        if dataset not in own:
            notes = [*notes, f"The floors for {dataset} were not applied: the challenger has no such data set."]
            continue
        for metric, floor in limits.items():
            value = own[dataset].get(metric)
            checks.append(Check(dataset, metric, Measure(challenger=value), *_against_floor(value, floor)))
    return Verdict(model, worst(check.status for check in checks), summary, tuple(checks), tuple(notes))


def _against_baseline(measure: Measure, tolerance: float) -> tuple[Status, str]:
    if measure.challenger is None or measure.baseline is None:
        return Status.CANNOT_COMPARE, "missing from the challenger"
    if not all(map(math.isfinite, (measure.baseline, measure.challenger, *(measure.interval or ())))):
        return Status.CANNOT_COMPARE, "not a number"
    if measure.baseline - measure.challenger > tolerance + ROUNDING:
        return Status.REGRESSION, f"dropped by more than {tolerance:g}"
    if measure.interval and measure.interval[1] < -ROUNDING:
        return Status.REGRESSION, "interval wholly below zero"
    return Status.PASSED, "ok"


def _against_floor(value: float | None, floor: float) -> tuple[Status, str]:
    if value is None or not math.isfinite(value):
        return Status.CANNOT_COMPARE, f"no value to hold to the floor of {floor:g}"
    if value < floor - ROUNDING:
        return Status.REGRESSION, f"below the floor of {floor:g}"
    return Status.PASSED, f"meets the floor of {floor:g}"


def rows_of(verdicts: Sequence[Verdict]) -> list[tuple[str, ...]]:
    """A row of `COLUMNS` for each check."""
    return [
        (verdict.model, check.dataset, check.metric, *_figures(check.measure), check.result)
        for verdict in verdicts
        for check in verdict.checks
    ]


def _figures(measure: Measure) -> tuple[str, ...]:
    baseline, challenger = measure.baseline, measure.challenger
    return (
        "" if baseline is None else f"{baseline:.3f}",
        "" if challenger is None else f"{challenger:.3f}",
        "" if baseline is None or challenger is None else f"{challenger - baseline:+z.3f}",
        "" if measure.interval is None else "{:+z.3f} to {:+z.3f}".format(*measure.interval),
    )
