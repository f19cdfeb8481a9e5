"""How good a trial's settings are, judged inside one search's own patients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.progress import Progress
from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.splits import make_folds
from mammocad.experiments.cohort import Partition, select
from mammocad.experiments.outcomes import predict_samples
from mammocad.experiments.spec import ModelSpec, Overrides
from mammocad.metrics.summary import point_metrics

InnerFold = tuple[list[Sample], list[Sample]]
"""The samples to fit on, and those to judge on."""


def inner_folds(spec: ModelSpec, samples: Sequence[Sample], part: Partition) -> list[InnerFold]:
    """Divide a part's training patients. Raises UserError if they are too few to tune on."""
    search = spec.params.search(spec.name)
    own = select(samples, part.training)
    if part.validation:
        folds = [(select(own, part.training - part.validation), select(own, part.validation))]
    else:
        split = SplitSettings(method="kfold", folds=search.inner_folds, seed=spec.params.seed)
        folds = [(select(own, f.train), select(own, f.test)) for f in make_folds([s.case for s in own], split)]
    if spec.parent:
        folds = [
            (fit, [one for one in judged if one.case.patient_key not in spec.parent.seen]) for fit, judged in folds
        ]
        if not all(judged for _, judged in folds):
            raise UserError(f"{spec.parent.name} has trained on all the patients who would judge a trial")
    if reason := spec.family.why_untrainable([[sample.case for sample in fit] for fit, _ in folds]):
        raise UserError(reason)
    return folds


def needs_refit(spec: ModelSpec, key: str) -> bool:
    """A trainer that remembers its fits does none for a trial that moves none of its family's `refit_keys`."""
    return spec.family.refit_keys is None or key in spec.family.refit_keys


@dataclass(frozen=True, slots=True)
class Objective:
    """Measures a trial's settings on the inner folds of one search."""

    spec: ModelSpec
    folds: list[InnerFold]
    progress: Progress

    def values(self, overrides: Overrides) -> Iterator[float | None]:
        """After each inner fold, the metric over all patients judged so far; None while it has no meaning."""
        params = self.spec.params
        counting = EvaluateSettings(min_dice=params.evaluate.min_dice)
        trainer = self.spec.trainer(overrides)
        outcomes: list[Outcome] = []
        for fit, judged in self.folds:
            model = trainer.fit(fit, params.seed, self.progress).model
            outcomes += predict_samples(trainer, model, judged)
            yield point_metrics(outcomes, counting).get(params.search(self.spec.name).metric)
