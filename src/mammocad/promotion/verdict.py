"""The gate's rules, and its findings as a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from mammocad.core.settings.gate import GateSettings
from mammocad.metrics.paired import Difference
from mammocad.registry.tracking import Metrics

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
class MetricPair:
    """One metric of both models. A value is None where that model lacks it; `interval` is of their difference."""

    baseline: float | None = None
    challenger: float | None = None
    interval: tuple[float, float] | None = None
    is_too_small: bool = False
    """Whether it rests on fewer patients than `min_patients`."""

    @classmethod
    def of(cls, paired: Difference) -> "MetricPair":
        return cls(paired.baseline, paired.challenger, (paired.low, paired.high))


MetricPairs = Mapping[tuple[str, str], MetricPair]
"""By data set and metric."""


@dataclass(frozen=True, slots=True)
class GateCheck:
    """One row of the gate's table."""

    dataset: str
    metric: str
    values: MetricPair
    status: Status
    result: str

    @property
    def severity(self) -> tuple[bool, float]:
        """Orders the checks of one metric: a regression above all, then by the size of the drop."""
        drop = (self.values.baseline or 0) - (self.values.challenger or 0)
        return self.status is Status.REGRESSION, round(drop, 9)


@dataclass(frozen=True, slots=True)
class Verdict:
    """The gate's answer for one model."""

    model: str
    status: Status
    summary: str
    checks: tuple[GateCheck, ...] = ()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.status.label}: {self.summary}"

    def extended(self, checks: Sequence[GateCheck], notes: Sequence[str] = ()) -> "Verdict":
        """With these checks and notes too, and the worst status of all."""
        status = worst([self.status, *(check.status for check in checks)])
        return replace(self, status=status, checks=(*self.checks, *checks), notes=(*self.notes, *notes))


def judge(
    model: str, pairs: MetricPairs, own: Metrics, settings: GateSettings, summary: str, notes: Sequence[str] = ()
) -> Verdict:
    """Hold `pairs` to the tolerances, and the challenger's `own` figures on all its patients to the floors.

    A data set with too few patients shows neither a regression nor its absence: only other sets can pass a model.
    """
    checks, status = tolerance_checks(model, pairs, settings), Status.PASSED
    if not checks:
        judged = ", ".join(settings.tolerances_for(model))
        status, notes = Status.CANNOT_COMPARE, [*notes, f"The baseline has none of the judged metrics ({judged})."]
    elif all(check.values.is_too_small for check in checks):
        needed = f"Too few patients for a verdict: gate.min_patients is {settings.min_patients}."
        status, notes = Status.CANNOT_COMPARE, [*notes, needed]
    elif unjudged := sorted(settings.listed_tolerances(model).keys() - {check.metric for check in checks}):
        notes = [*notes, f"Not judged, since the baseline has no such figure: {', '.join(unjudged)}."]
    return Verdict(model, status, summary).extended([*checks, *floor_checks(model, own, settings)], notes)


def judge_unpaired(
    model: str, own: Metrics, baseline: Metrics, settings: GateSettings, summary: str, notes: Sequence[str] = ()
) -> Verdict:
    """`judge`, from two models' figures alone."""
    pairs = {
        (dataset, metric): MetricPair(
            value,
            own.get(dataset, {}).get(metric),
            is_too_small=_too_few(values, settings) or _too_few(own.get(dataset, {}), settings),
        )
        for dataset, values in baseline.items()
        for metric, value in values.items()
    }
    return judge(model, pairs, own, settings, summary, notes)


def judge_first(model: str, number: int | None, own: Metrics, settings: GateSettings) -> Verdict:
    """A model with nothing to be compared with must still meet the floors."""
    summary = "it has no baseline" if number is None else f"version {number} has no champion to beat"
    return Verdict(model, Status.PASSED, summary).extended(floor_checks(model, own, settings))


def tolerance_checks(model: str, pairs: MetricPairs, settings: GateSettings) -> list[GateCheck]:
    """A check for each metric that has a tolerance and that the baseline has."""
    tolerances = settings.tolerances_for(model)
    return [
        GateCheck(dataset, metric, pair, *_weighed(*_against_baseline(pair, tolerances[metric]), pair))
        for (dataset, metric), pair in sorted(pairs.items())
        if metric in tolerances and pair.baseline is not None
    ]


def floor_checks(model: str, own: Metrics, settings: GateSettings) -> list[GateCheck]:
    """A check for each of the model's floors, on its own figures."""
    checks, figures = [], {dataset.lower(): values for dataset, values in own.items()}
    for dataset, limits in sorted(settings.floors_for(model).items()):
        values = figures.get(dataset)
        for metric, floor in limits.items():
            pair = MetricPair(challenger=(values or {}).get(metric))
            if values is None:
                found = Status.CANNOT_COMPARE, f"gate.floors: no data set {dataset!r}; choose from {', '.join(own)}"
            elif _too_few(values, settings):
                found = Status.CANNOT_COMPARE, f"too few patients to hold to the floor of {floor:g}"
            else:
                found = _against_floor(pair.challenger, floor)
            checks.append(GateCheck(dataset, metric, pair, *found))
    return checks


def _too_few(values: Mapping[str, float], settings: GateSettings) -> bool:
    return values.get("patients", math.inf) < settings.min_patients


def _weighed(status: Status, result: str, pair: MetricPair) -> tuple[Status, str]:
    if not pair.is_too_small or status is Status.CANNOT_COMPARE:
        return status, result
    if status is Status.PASSED:
        return status, "too few patients"
    return Status.CANNOT_COMPARE, f"{result}, on too few patients"


def _against_baseline(pair: MetricPair, tolerance: float) -> tuple[Status, str]:
    if pair.challenger is None or pair.baseline is None:
        return Status.CANNOT_COMPARE, "missing from the challenger"
    if not all(map(math.isfinite, (pair.baseline, pair.challenger, *(pair.interval or ())))):
        return Status.CANNOT_COMPARE, "not a number"
    if pair.baseline - pair.challenger > tolerance + ROUNDING:
        return Status.REGRESSION, f"dropped by more than {tolerance:g}"
    if pair.interval and pair.interval[1] < -ROUNDING:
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
        (verdict.model, check.dataset, check.metric, *_figures(check.values), check.result)
        for verdict in verdicts
        for check in verdict.checks
    ]


def _figures(pair: MetricPair) -> tuple[str, ...]:
    baseline, challenger = pair.baseline, pair.challenger
    return (
        "" if baseline is None else f"{baseline:.3f}",
        "" if challenger is None else f"{challenger:.3f}",
        "" if baseline is None or challenger is None else f"{challenger - baseline:+z.3f}",
        "" if pair.interval is None else "{:+z.3f} to {:+z.3f}".format(*pair.interval),
    )
