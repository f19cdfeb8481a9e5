"""The bootstrap of AUC and FROC on made-up scores, beside a loop over scikit-learn's functions."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score, roc_curve

from mammocad.benchmark.timing import Timing, Workload, one_core, seconds
from mammocad.core.arrays import Floats
from mammocad.metrics.bootstrap import Indices, resampled
from mammocad.metrics.curves import Curve, Ranking
from mammocad.metrics.summary import FPIS

VIEWS = 4
FALSE_POSITIVES = 4
POSITIVE_SHARE = 0.1
SEED = 0


@dataclass(frozen=True, eq=False)
class LabelledScores:
    """Images or findings."""

    scores: Floats
    true: NDArray[np.bool_]
    patients: Indices

    def ranking(self, *, true: bool) -> Ranking:
        chosen = self.true == true
        return Ranking.of(zip(self.scores[chosen].tolist(), self.patients[chosen].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class SyntheticCohort:
    """Each positive image has one mass, which is found at some score."""

    images: LabelledScores
    findings: LabelledScores
    patients: int

    @classmethod
    def made_up(cls, patients: int) -> Self:
        random = np.random.default_rng(SEED)
        owners = np.arange(patients).repeat(VIEWS)
        positive = random.random(len(owners)) < POSITIVE_SHARE
        finders = np.concatenate([owners[positive], owners.repeat(FALSE_POSITIVES)])
        hit = np.arange(len(finders)) < positive.sum()
        images = LabelledScores(random.normal(positive), positive, owners)
        return cls(images, LabelledScores(random.normal(2.0 * hit), hit, finders), patients)

    def bootstrap(self, resamples: int) -> Floats:
        """A row a resample: the AUC, then the share of masses found at each of `FPIS`."""
        roc = Curve.roc(self.images.ranking(true=True), self.images.ranking(true=False))
        hits = self.findings.ranking(true=True)
        froc = Curve(hits, self.findings.ranking(true=False), hits.patients, self.images.patients)
        return np.column_stack(resampled([roc.auc, partial(froc.rates, limits=FPIS)], self.patients, resamples, SEED))

    def plain_bootstrap(self, resamples: int) -> Floats:
        random, images, findings = np.random.default_rng(SEED), self.images, self.findings
        rows = []
        for _ in range(resamples):
            drawn = np.bincount(random.integers(self.patients, size=self.patients), minlength=self.patients)
            auc = roc_auc_score(images.true, images.scores, sample_weight=drawn[images.patients])
            weights = drawn[findings.patients]
            wrong, found, _ = roc_curve(findings.true, findings.scores, sample_weight=weights, drop_intermediate=False)
            rows.append([auc, *(found[wrong * FALSE_POSITIVES <= limit + 1e-12].max() for limit in FPIS)])
        return np.array(rows)


def bootstrap(workload: Workload) -> Timing:
    """Resamples of AUC and FROC, beside a loop over scikit-learn's functions."""
    scores, resamples, timed = SyntheticCohort.made_up(12_500), workload.size(10_000, 100), workload.size(100)
    with one_core():
        ours = seconds(lambda: scores.bootstrap(resamples))
        plain = seconds(lambda: scores.plain_bootstrap(timed)) * resamples / timed
    method = (
        f"{resamples:,} resamples of {len(scores.images.scores):,} made-up images with {FALSE_POSITIVES} false "
        f"positives each; plain: scaled from {timed} resamples"
    )
    return Timing(plain, ours, "speed-up", 10, method)
