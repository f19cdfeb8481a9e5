"""Training that keeps the weights with the best validation AUC."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from torch import nn

from mammocad.core.mammogram import Sample
from mammocad.core.model import CurvePoint
from mammocad.core.records import Outcome, Prediction
from mammocad.datasets.splits import inner_split
from mammocad.metrics.bootstrap import observed
from mammocad.metrics.cohort import Cohort
from mammocad.training.loop import Loop, Phase


def hold_out(samples: Sequence[Sample], share: float, seed: int) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples, apart by patient."""
    _, held = inner_split([sample.case for sample in samples], share, seed)
    return [s for s in samples if s.case.patient_key not in held], [s for s in samples if s.case.patient_key in held]


def breast_auc(samples: Sequence[Sample], scores: Sequence[float]) -> float:
    """One half where the samples have a single class, so that such a check prefers no checkpoint."""
    pairs = zip(samples, scores, strict=True)
    cohort = Cohort((Outcome(sample.case, Prediction(score), sample.pixel_mm) for sample, score in pairs), min_dice=1)
    roc = cohort.breast_roc()
    return float(observed(roc.auc, cohort.patients)) if roc.exists else 0.5


@dataclass
class BestWeights:
    """Of equally good checkpoints, the last is kept."""

    network: nn.Module
    samples: Sequence[Sample]
    score_all: Callable[[Sequence[Sample]], list[float]]
    loop: Loop
    auc: float = -1.0
    steps: int = 0
    state: dict[str, Any] | None = None

    def check(self) -> None:
        """Score the validation samples, and keep the weights if they are the best yet."""
        auc = breast_auc(self.samples, self.score_all(self.samples))
        self.loop.curves.append(CurvePoint("validation_auc", self.steps, auc))
        if auc >= self.auc:
            self.auc, self.state = auc, copy.deepcopy(self.network.state_dict())

    def train(self, phase: Phase, checks: int) -> None:
        """Run the phase, with this many evenly spaced checks."""
        stops = np.unique(np.linspace(0, phase.optimisation.steps, checks + 1).astype(int)).tolist()
        for start, stop in pairwise(stops):
            self.loop.run(self.network, phase, start, stop)
            self.steps += stop - start
            self.check()

    def restore(self) -> None:
        if self.state:
            self.network.load_state_dict(self.state)
