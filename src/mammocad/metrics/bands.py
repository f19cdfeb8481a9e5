"""Whole curves with pointwise 95% bands, for plots."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.records import FindingKind
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bootstrap import interval, observed, resampled
from mammocad.metrics.cohort import Cohort
from mammocad.metrics.summary import FPIS

FPR_GRID = np.linspace(0, 1, 201).round(3).tolist()
FPI_GRID = sorted({*np.geomspace(0.02, FPIS[-1], 120).round(4).tolist(), *FPIS})


@dataclass(frozen=True, slots=True, eq=False)
class ConfidenceBand:
    """The true positive rate, and its interval, at each limit of false positives."""

    limits: list[float]
    rates: Floats
    low: Floats
    high: Floats


def bands_of(cohort: Cohort, kinds: Collection[FindingKind], settings: EvaluateSettings) -> dict[str, ConfidenceBand]:
    """Those that apply of the ROC by "breast", and the FROC of "mass" and "calcification"."""
    curves = {"breast": (cohort.breast_roc(), FPR_GRID)}
    curves |= {kind: (cohort.froc(kind), FPI_GRID) for kind in kinds}
    statistics = {name: partial(curve.rates, limits=grid) for name, (curve, grid) in curves.items() if curve.exists}
    samples = resampled(list(statistics.values()), cohort.patients, settings.resamples, settings.seed)
    return {
        name: ConfidenceBand(curves[name][1], observed(statistic, cohort.patients), *interval(values))
        for (name, statistic), values in zip(statistics.items(), samples, strict=True)
    }
