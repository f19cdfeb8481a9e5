"""What tuning and training read from the stages before them."""

from dataclasses import dataclass

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.storage import read_json
from mammocad.experiments.cohort import Partition, Split, data_hash, partitions_of, select
from mammocad.experiments.spec import ModelSpec
from mammocad.imaging.store import is_current, load_samples
from mammocad.pipeline.parents import Lineage, judged_apart, lineage
from mammocad.pipeline.stages.cache import has_current_cache
from mammocad.pipeline.study import Study


@dataclass(frozen=True, slots=True)
class Inputs:
    """What tuning and training need of the earlier stages."""

    spec: ModelSpec
    samples: list[Sample]
    split: Split
    parts: list[Partition]
    lineage: Lineage

    @property
    def why_untrainable(self) -> str | None:
        training_sets = [[sample.case for sample in select(self.samples, part.training)] for part in self.parts]
        return self.spec.family.why_untrainable(training_sets)


def load_inputs(study: Study, model: str) -> Inputs:
    """DVC keeps the earlier stages current. Someone who calls a stage by hand is told if they are not."""
    study.require_listed(model)
    stale = UserError(f"{study.work}: the earlier stages are missing or out of date; run `dvc repro train@{model}`")
    if not (study.split_file.exists() and study.prepared.exists()):
        raise stale
    samples, split = load_samples(study.prepared), read_json(study.split_file, Split)
    if split.data_hash != data_hash(sample.case for sample in samples) or not has_current_cache(study, model, samples):
        raise stale
    if not all(is_current(sample, study.data, study.params.prepare) for sample in samples):
        raise stale
    origin = lineage(study, model, samples, split.datasets)
    spec = ModelSpec(model, study.params, study.work, scratch=study.scratch / model / "shared", parent=origin.parent)
    return Inputs(spec, samples, split, judged_apart(partitions_of(split.folds), origin.parent), origin)
