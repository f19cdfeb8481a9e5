"""The stage that turns each file into the picture that models see."""

from mammocad.core.progress import Progress
from mammocad.datasets.store import load_datasets
from mammocad.imaging.store import prepare_samples
from mammocad.pipeline.study import Study


def run(study: Study, progress: Progress) -> None:
    cases = [case for dataset in load_datasets(study.data) for case in dataset.cases]
    prepare_samples(cases, study.data, study.prepared, study.params.prepare, progress)
