"""ROC and FROC under patient weights. Equal scores are one step, and rates are read as steps, not interpolated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.metrics.bootstrap import Indices, PatientWeights, ratio, running_total

ROUNDING = 1e-9
"""Keeps 0.29 × 100 from allowing only 28 false positives."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """Scores from best to worst, and the index of each one's patient."""

    scores: Floats
    patients: Indices

    @classmethod
    def of(cls, scored: Iterable[tuple[float, int]]) -> Self:
        """From pairs of score and patient."""
        scores, patients = np.array(list(scored), np.float64).reshape(-1, 2).T
        order = np.argsort(-scores, kind="stable")
        return cls(scores[order], patients[order].astype(np.intp))

    def above(self, scores: Floats, *, or_equal: bool = False) -> Indices:
        """How many of the ranking lie above each of these scores."""
        return np.searchsorted(-self.scores, -scores, side="right" if or_equal else "left")


@dataclass(frozen=True, eq=False)
class Curve:
    """The share of targets found against false positives per unit.

    In a FROC, targets are lesions and units are images. In a ROC, targets are the positives and units the negatives.
    `targets` and `units` hold each one's patient.
    """

    hits: Ranking
    false_positives: Ranking
    targets: Indices
    units: Indices

    @classmethod
    def roc(cls, positives: Ranking, negatives: Ranking) -> Self:
        return cls(positives, negatives, positives.patients, negatives.patients)

    @property
    def exists(self) -> bool:
        return bool(len(self.targets) and len(self.units))

    @cached_property
    def _hits_before(self) -> Indices:
        """The hits that outrank each false positive, and then all of them."""
        return np.append(self.hits.above(self.false_positives.scores), len(self.hits.scores))

    @cached_property
    def _false_positives_before(self) -> tuple[Indices, Indices]:
        """The false positives that outrank each hit, without and with its ties."""
        above = self.false_positives.above
        return above(self.hits.scores), above(self.hits.scores, or_equal=True)

    def rates(self, weights: PatientWeights, limits: Sequence[float]) -> Floats:
        """The best rate with at most each limit of false positives per unit, shaped (resamples, limits)."""
        units = weights.take(self.units, axis=1).sum(axis=1, keepdims=True)
        targets = weights.take(self.targets, axis=1).sum(axis=1, keepdims=True)
        allowed = (units * np.asarray(limits) + ROUNDING).astype(np.int64)
        spent = running_total(weights, self.false_positives.patients)
        passed = np.array([row.searchsorted(most, "right") for row, most in zip(spent, allowed, strict=True)]) - 1
        found = np.take_along_axis(running_total(weights, self.hits.patients), self._hits_before[passed], axis=1)
        return ratio(found, targets * (units > 0))

    def auc(self, weights: PatientWeights) -> Floats:
        """Of a ROC: the chance that a positive outranks a negative, a tie counting half."""
        negatives = running_total(weights, self.false_positives.patients)
        positives = weights.take(self.hits.patients, axis=1)
        strictly, with_ties = self._false_positives_before
        lost = (positives * (negatives.take(strictly, axis=1) + negatives.take(with_ties, axis=1))).sum(axis=1)
        pairs = 2 * positives.sum(axis=1) * negatives[:, -1]
        return ratio(pairs - lost, pairs)

    def average_precision(self, weights: PatientWeights) -> Floats:
        """Of a ROC: the area under the precision-recall curve, read as steps. It is the positives' mean precision."""
        found = running_total(weights, self.hits.patients)
        true = found.take(self.hits.above(self.hits.scores, or_equal=True), axis=1)
        false = running_total(weights, self.false_positives.patients).take(self._false_positives_before[1], axis=1)
        precisions = true / np.maximum(true + false, 1)
        return ratio((weights.take(self.hits.patients, axis=1) * precisions).sum(axis=1), found[:, -1])

    def threshold(self, limit: float) -> float:
        """The score to lie above for at most `limit` false positives per unit; 0 if all of them fit."""
        allowed = int(len(self.units) * limit + ROUNDING)
        scores = self.false_positives.scores
        return float(scores[allowed]) if allowed < len(scores) else 0.0
