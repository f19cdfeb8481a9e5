"""The bootstrap over patients.

A resample is a row of weights: how often each patient was drawn. Scores are therefore sorted once, and a statistic
costs one running sum a resample.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from mammocad.core.arrays import Floats

Indices = NDArray[np.intp]
PatientWeights = NDArray[np.int64]
"""Shaped (resamples, patients)."""
Statistic = Callable[[PatientWeights], Floats]
"""Gives one value, or one row of values, a resample: NaN where the resample has nothing to measure."""

BLOCK_WEIGHTS = 2**14
"""Weights drawn at a time. It keeps the running sums in the processor's cache, and memory flat."""


def observed(statistic: Statistic, patients: int) -> Floats:
    """The statistic with every patient counted once."""
    return statistic(np.ones((1, patients), np.int64))[0]


def resampled(statistics: Sequence[Statistic], patients: int, resamples: int, seed: int) -> list[Floats]:
    """Each statistic on the same resamples, which depend on `patients` and `seed` alone."""
    generator = np.random.default_rng(seed)
    block = max(1, BLOCK_WEIGHTS // patients)
    values: list[Floats] = [np.empty((resamples, *observed(statistic, patients).shape)) for statistic in statistics]
    for start in range(0, resamples, block):
        rows = min(block, resamples - start)
        drawn = generator.integers(patients, size=(rows, patients)) + patients * np.arange(rows)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        for statistic, filled in zip(statistics, values, strict=True):
            filled[start : start + rows] = statistic(weights)
    return values


def interval(values: Floats) -> Floats:
    """The 2.5th and 97.5th percentiles over the resamples in which the statistic exists."""
    return np.nanpercentile(values, (2.5, 97.5), axis=0)


def running_total(weights: PatientWeights, patients: Indices) -> PatientWeights:
    """Column k is the weight of the first k items, whose patients are given."""
    totals = np.zeros((len(weights), len(patients) + 1), np.int64)
    np.cumsum(weights.take(patients, axis=1), axis=1, out=totals[:, 1:])
    return totals


def ratio(part: NDArray[np.number], whole: NDArray[np.number]) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
