"""An inner validation split, which draws curves, stops training early, and chooses the weights to keep."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import nn

from mammocad.core.grouping import grouped
from mammocad.core.mammogram import Sample
from mammocad.core.model import CurvePoint
from mammocad.core.records import Outcome, PatientKey, Prediction
from mammocad.core.storage import digest
from mammocad.datasets.splits import inner_split
from mammocad.metrics.bootstrap import observed
from mammocad.metrics.cohort import Cohort
from mammocad.training.loop import Loop, Phase

FEWEST_TO_JUDGE = 10
"""Validation breasts of each label. With one or two, an untrained network often has the best AUC."""


def hold_out(
    samples: Sequence[Sample], share: float, seed: int, most: int | None = None, seen: Collection[PatientKey] = ()
) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples, apart by patient.

    Parameters
    ----------
    most : int, optional
        The most validation patients of each label, so that screening's many negatives cost no time.
    seen : collection
        Patients whom the starting weights have learnt from. They never validate.
    """
    cases = [sample.case for sample in samples if sample.case.patient_key not in seen]
    _, held = inner_split(cases, share, seed)
    women = grouped((case for case in cases if case.patient_key in held), lambda case: case.split_key)
    shuffled = sorted(women, key=lambda key: digest(str(seed), *key))
    by_label = grouped(shuffled, lambda key: any(case.malignant for case in women[key])).values()
    held = {case.patient_key for keys in by_label for key in keys[:most] for case in women[key]}
    return [s for s in samples if s.case.patient_key not in held], [s for s in samples if s.case.patient_key in held]


def breast_auc(samples: Sequence[Sample], scores: Sequence[float]) -> float:
    """One half where the samples have a single class, so that such a check prefers no checkpoint."""
    pairs = zip(samples, scores, strict=True)
    cohort = Cohort((Outcome(sample.case, Prediction(score), sample.pixel_mm) for sample, score in pairs), min_dice=1)
    roc = cohort.breast_roc()
    return float(observed(roc.auc, cohort.patients)) if roc.exists else 0.5


def chance_margin(samples: Sequence[Sample]) -> float:
    """About one standard error of an AUC or a share found, on these samples. Too few can show no drop at all."""
    breasts = {sample.case.breast_key: sample.case.malignant for sample in samples}
    positives = sum(breasts.values())
    rarer = min(positives, len(breasts) - positives)
    return 0.35 / rarer**0.5 if rarer >= FEWEST_TO_JUDGE else np.inf


def evenly_spaced(steps: int, checks: int) -> list[int]:
    """The steps after which to check, the last included."""
    return np.unique(np.linspace(0, steps, checks + 1).astype(int))[1:].tolist()


@dataclass
class BestWeights:
    """Keeps the latest weights whose validation is within `margin` of the best.

    Attributes
    ----------
    measure : callable
        The network's validation metrics by the names of their curves. Their mean is judged, and higher is better.
    patience : int
        Training is over after this many checks in a row have fallen short. 0 never stops it.
    """

    network: nn.Module
    measure: Callable[[], Mapping[str, float]]
    loop: Loop
    margin: float = 0.0
    patience: int = 0
    best: float = field(default=-1.0, init=False)
    short: int = field(default=0, init=False)
    steps: int = field(default=0, init=False)
    kept: int = field(default=0, init=False)
    state: dict[str, Any] | None = field(default=None, init=False)

    @property
    def is_over(self) -> bool:
        return 0 < self.patience <= self.short

    def check(self, steps: int) -> None:
        """Validate the network as it is after this many steps."""
        metrics, self.steps = self.measure(), steps
        self.loop.curves += [CurvePoint(name, steps, value) for name, value in metrics.items()]
        value = torch.tensor(fmean(metrics.values()), device=self.loop.device)
        self.loop.replicas.align(value)  # A replica that stopped alone would leave the others waiting.
        self.best, self.short = max(self.best, value.item()), self.short + 1
        if value.item() >= self.best - self.margin:
            self.state, self.kept, self.short = copy.deepcopy(self.network.state_dict()), steps, 0

    def train(self, phase: Phase, checks: int) -> None:
        """Run the phase, with this many evenly spaced checks."""
        before, start = self.steps, 0
        for stop in evenly_spaced(phase.optimisation.steps, checks):
            self.loop.run(self.network, phase, start, stop)
            self.check(before + (start := stop))

    def restore(self) -> None:
        if self.state:
            self.network.load_state_dict(self.state)
