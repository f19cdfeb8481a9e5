"""Cross-validating the cascade on cached features, beside the same stages as scikit-learn's SVCs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mammocad.benchmark.timing import Timing, Workload, one_core, seconds, spread
from mammocad.core.arrays import Floats
from mammocad.core.mammogram import Sample
from mammocad.models.cascade.images import cached_image
from mammocad.models.cascade.model import FIRST_PASSES, SECOND_PASSES
from mammocad.models.cascade.settings import SvmSettings
from mammocad.models.cascade.svm import MAX_NEGATIVES, MAX_POSITIVES, Examples, member_count
from mammocad.models.cascade.training import CascadeTrainer, Pool

FOLDS = 10
MOST_PATIENTS = 120
TIMED_MEMBERS = 8
"""An ensemble's SVCs have equal shares of the work, and all of one fold's would take minutes."""


def cascade_folds(workload: Workload) -> Timing:
    """Cross-validating the cascade, beside doing so through scikit-learn's `SVC.predict_proba`."""
    params = workload.study.params
    samples = [sample for sample in workload.cached_samples("cascade") if sample.case.is_marked("mass")]
    patients = spread(sorted({sample.case.patient for sample in samples}), workload.size(MOST_PATIENTS, 3))
    fold_of = {patient: index % FOLDS for index, patient in enumerate(patients)}
    samples = [sample for sample in samples if sample.case.patient in fold_of]
    trainer = CascadeTrainer(
        params.section("candidates"), params.section("cascade"), workload.study.work / "candidates"
    )
    folds = min(FOLDS, len(patients))

    def part(fold: int, *, test: bool) -> list[Sample]:
        return [sample for sample in samples if (fold_of[sample.case.patient] == fold) == test]

    def cross_validate() -> None:
        for fold in range(max(folds, 1)):
            model = trainer.fit(part(fold, test=False), params.seed).model
            for sample in part(fold, test=True):
                trainer.predict(model, sample)

    with one_core():
        ours = seconds(cross_validate)
        plain = folds * _plain_fold(trainer, part(0, test=False), part(0, test=True))
    method = (
        f"{folds} folds of {len(samples)} images, outlines included; "
        f"plain: {folds} × one fold, counting only the SVCs, scaled from {TIMED_MEMBERS} of each ensemble"
    )
    return Timing(plain, ours, "speed-up", 10, method)


@dataclass
class _PlainStages:
    negatives_per_positive: int
    seconds: float = 0
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def run(self, examples: Examples, settings: SvmSettings, scored: Sequence[Floats], *, single: bool) -> list[Floats]:
        """Fit a stage, and return its mean probabilities for each image's rows."""
        scaler = StandardScaler().fit(examples.features)
        points = scaler.transform(examples.features)
        positives = self.random.permutation(np.flatnonzero(examples.positive))[:MAX_POSITIVES]
        negatives = self.random.permutation(np.flatnonzero(~examples.positive))
        count = 1 if single else member_count(len(positives), len(negatives), self.negatives_per_positive)
        wanted = scaler.transform(np.vstack(scored)) if scored else points[:1]
        total = np.zeros(len(wanted))
        shares, started = np.array_split(negatives, count)[:TIMED_MEMBERS], perf_counter()
        for share in shares:
            rows = np.concatenate([positives, share[:MAX_NEGATIVES]])
            svc = SVC(C=settings.c, gamma=settings.gamma / points.shape[1], class_weight="balanced", probability=True)
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # `probability` is deprecated
                total += svc.fit(points[rows], examples.positive[rows]).predict_proba(wanted)[:, 1]
        self.seconds += (perf_counter() - started) * count / len(shares)
        return np.split(total / len(shares), np.cumsum([len(rows) for rows in scored])[:-1])


def _plain_fold(trainer: CascadeTrainer, training: Sequence[Sample], test: Sequence[Sample]) -> float:
    """Test images go through the first stage alone, which favours this side a little."""
    settings = trainer.settings
    images, unseen = (
        tuple(cached_image(sample, trainer.candidates, trainer.cache_folder) for sample in samples)
        for samples in (training, test)
    )
    found = tuple(image.overlaps.masses_found(settings.training.positive_dice) for image in images)
    pool = Pool(images, found, tuple(np.arange(len(image.features)) for image in images), settings.training, 0)
    stages = _PlainStages(settings.training.negatives_per_positive)
    for svm, limits, others in ((settings.first, FIRST_PASSES, unseen), (settings.second, SECOND_PASSES, ())):
        scored = [image.features[rows] for image, rows in zip(images, pool.indices, strict=True)]
        scored += [image.features for image in others]
        pool = pool.passing(stages.run(pool.examples(refined=False), svm, scored, single=False)[: len(images)], limits)
    stages.run(pool.examples(refined=True), settings.last, [], single=True)
    return stages.seconds
