"""The stage that finds and describes the cascade's candidates."""

from mammocad.core.progress import Progress
from mammocad.experiments.cohort import has_marked_masses
from mammocad.imaging.store import load_samples
from mammocad.pipeline.stages.cache_keys import write_cache_key
from mammocad.pipeline.study import Study


def run(study: Study, progress: Progress) -> None:
    samples = load_samples(study.prepared)
    folder = study.cache("cascade")
    folder.mkdir(parents=True, exist_ok=True)
    if "cascade" in study.params.models and has_marked_masses(sample.case for sample in samples):
        from mammocad.models.cascade.candidates.cache import build_candidates

        build_candidates(samples, study.params.candidates, folder, progress)
    write_cache_key(study, "cascade", samples)
