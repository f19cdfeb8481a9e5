"""Fitting one stage: SVMs that share the positives and divide the negatives, with Platt's probabilities."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from mammocad.core.arrays import Floats, Integers, Mask
from mammocad.models.cascade.ensemble import Ensemble, kernel, kernel_sums, scale_features
from mammocad.models.cascade.settings import SvmSettings

MAX_POSITIVES = 600
MAX_NEGATIVES = 12_000
"""In one SVM, whose cost grows with the square of its examples."""
MAX_MEMBERS = 100
MAX_VECTORS = 1024
"""An ensemble with more support vectors is projected onto this many."""
PLATT_FOLDS = 3
NEAR_MARGIN = -1.25
TOLERANCE = 0.05


@dataclass(frozen=True, slots=True, eq=False)
class Examples:
    features: Floats
    positive: Mask
    patients: Integers


@dataclass(frozen=True, slots=True, eq=False)
class Svm:
    support: Integers
    """Rows of the points that it was fitted on."""
    weights: Floats
    bias: float

    def decide(self, points: Floats, rows: Integers) -> Floats:
        return kernel_sums(points[rows], points[self.support], self.weights) + self.bias


def member_count(positives: int, negatives: int, negatives_per_positive: int) -> int:
    """The paper's N = (F / T) / 10."""
    return min(max(round(negatives / positives / negatives_per_positive), 1), MAX_MEMBERS)


def fit_stage(examples: Examples, settings: SvmSettings, negatives_per_positive: int | None, seed: int) -> Ensemble:
    """Fit one stage's SVMs, with probabilities by Platt's sigmoid.

    Parameters
    ----------
    examples : Examples
        (N, features) with (N,) labels and patients.
    negatives_per_positive : int or None
        In each SVM, which sets their number. With None the stage is a single SVM.
    """
    random = np.random.default_rng(seed)
    features, positive = examples.features, examples.positive
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    deviation = np.maximum((features - mean).std(axis=0), np.float32(1e-4))
    gamma = np.array([settings.gamma / features.shape[1]], np.float32)
    points = scale_features(features, mean, deviation, float(gamma[0]))

    positives = random.permutation(np.flatnonzero(positive))[:MAX_POSITIVES]
    negatives = random.permutation(np.flatnonzero(~positive))
    count = member_count(len(positives), len(negatives), negatives_per_positive) if negatives_per_positive else 1
    shares = [np.concatenate([positives, share[:MAX_NEGATIVES]]) for share in np.array_split(negatives, count)]
    pilot = fit_svm(points, positive, shares[0], settings.c)
    members = [pilot, *(fit_svm(points, positive, rows, settings.c, pilot) for rows in shares[1:])]
    slope, offset = _platt(points, examples, shares[0], settings.c, pilot)

    vectors, weights = _shared_vectors(points, positive, members, random)
    bias = np.array([member.bias for member in members]) * slope + offset
    return Ensemble(mean, deviation, gamma, vectors, (weights * slope).astype(np.float32), bias.astype(np.float32))


def fit_svm(points: Floats, positive: Mask, rows: Integers, c: float, pilot: Svm | None = None) -> Svm:
    """The class-balanced SVM of these rows.

    Most negatives lie far from the margin and change nothing, so libsvm is given only those that a similar SVM finds
    near it, and again with more for as long as one that was left out violates the margin.
    """
    truth = positive[rows]
    costs = {side: len(rows) / (2 * np.count_nonzero(truth == side)) for side in (0, 1)}
    if pilot:
        working = truth | (pilot.decide(points, rows) > NEAR_MARGIN)
    else:
        working = truth | (np.cumsum(~truth) <= 4 * truth.sum())
    working[truth.argmin()] = True
    while True:
        chosen = rows[working]
        with config_context(assume_finite=True, skip_parameter_validation=True):
            solver = SVC(C=c, kernel="precomputed", class_weight=costs, tol=0.01, shrinking=False)
            solver.fit(kernel(points[chosen], points[chosen]), positive[chosen].astype(int))
        svm = Svm(chosen[solver.support_], solver.dual_coef_[0].astype(np.float32), float(solver.intercept_[0]))
        decisions = svm.decide(points, rows)
        if not (decisions[~working] > TOLERANCE - 1).any():
            return svm
        working |= decisions > -1.1


def _platt(points: Floats, examples: Examples, rows: Integers, c: float, pilot: Svm) -> tuple[float, float]:
    """Slope and offset from decisions to log odds, fitted on patients that the deciding SVM has not seen."""
    truth, patients = examples.positive[rows], examples.patients[rows]
    # Positives come first and shuffled, so dealing patients out in order of appearance spreads them over the folds.
    _, first_rows, inverse = np.unique(patients, return_index=True, return_inverse=True)
    folds = (first_rows.argsort().argsort() % PLATT_FOLDS)[inverse]
    decisions = pilot.decide(points, rows)
    for fold in range(PLATT_FOLDS):
        held = folds == fold
        if len(set(truth[~held])) == 2:
            svm = fit_svm(points, examples.positive, rows[~held], c, pilot)
            decisions[held] = svm.decide(points, rows[held])
    line = LogisticRegression(C=10).fit(decisions[:, None].astype(np.float64), truth)
    # A handful of masses can give a slope near or below zero, which would turn the ranking over.
    return max(float(line.coef_[0, 0]), 0.5), float(line.intercept_[0])


def _shared_vectors(
    points: Floats, positive: Mask, members: list[Svm], random: np.random.Generator
) -> tuple[Floats, Floats]:
    """One set of vectors for all members, and each member's weights on them.

    Sixty members have tens of thousands of support vectors between them, which span much the same functions. Each
    member is then replaced by the nearest function, in the kernel's norm, that a sample of those vectors can express.
    """
    rows = np.unique(np.concatenate([member.support for member in members]))
    if len(members) == 1 or len(rows) <= MAX_VECTORS:
        weights = np.zeros((len(rows), len(members)))
        for column, member in enumerate(members):
            weights[np.searchsorted(rows, member.support), column] = member.weights
        return points[rows], weights
    rows = random.permutation(rows)
    vectors = points[rows[np.argsort(~positive[rows], kind="stable")[:MAX_VECTORS]]]
    values = np.column_stack([kernel_sums(vectors, points[member.support], member.weights) for member in members])
    gram = kernel(vectors.astype(np.float64), vectors.astype(np.float64))
    return vectors, np.linalg.solve(gram + 1e-4 * np.eye(len(vectors)), values)
