"""The stage that lists the positions which both networks learn from."""

from mammocad.core.model import ModelName
from mammocad.core.progress import Progress
from mammocad.imaging.store import load_samples
from mammocad.pipeline.stages.cache_keys import write_cache_key
from mammocad.pipeline.study import Study

NETWORKS: tuple[ModelName, ...] = ("curriculum", "dense")


def run(study: Study, progress: Progress) -> None:
    samples = load_samples(study.prepared)
    folder = study.cache("dense")
    folder.mkdir(parents=True, exist_ok=True)
    if set(NETWORKS) & set(study.params.models):
        from mammocad.training.patches.table import build_patch_table

        build_patch_table(samples, study.params.patches, folder, progress)
    for network in NETWORKS:
        write_cache_key(study, network, samples)
