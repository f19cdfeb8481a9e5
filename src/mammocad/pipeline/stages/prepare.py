"""The stage that turns each file into the picture that models see."""

from dataclasses import replace
from pathlib import Path

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.mammogram import Sample
from mammocad.core.progress import Progress
from mammocad.core.tables import write_records
from mammocad.datasets.patients.identity import study_cases
from mammocad.datasets.patients.sketches import sketch
from mammocad.imaging.store import INDEX, prepare_samples
from mammocad.pipeline.study import Study


def run(study: Study, progress: Progress) -> None:
    """Prepare the images that are new, and write the index of all."""
    samples = prepare_samples(study_cases(study.data), study.data, study.prepared, study.params.prepare, progress)
    index = parallel_map(_with_sketch, samples, "Sketching images", progress, prefer="threads")
    write_records(study.prepared / INDEX, index, Sample)


def _with_sketch(sample: Sample) -> Sample:
    """As the index lists it. The sketch travels with the case to each model that trains on it."""
    case = replace(sample.case, sketch=sketch(sample.load()))
    return replace(sample, case=case, pixels_path=Path(sample.pixels_path.name))
