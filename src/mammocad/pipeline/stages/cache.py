"""The stages that fill the families' caches.

Each also writes a key for every family that shares its cache. Tuning and training depend on that key in place of the
cache's many files.
"""

from collections.abc import Sequence

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.mammogram import Sample
from mammocad.core.progress import Progress
from mammocad.core.storage import atomic, digest
from mammocad.experiments.cohort import samples_hash
from mammocad.imaging.store import load_samples
from mammocad.models.family import Cache, address, resolved
from mammocad.pipeline.study import Study


def run(study: Study, name: str, progress: Progress) -> None:
    """Build the cache of this name, if a listed model uses it."""
    params, samples = study.params, load_samples(study.prepared)
    cache, folder = params.caches[name], study.work / name
    folder.mkdir(parents=True, exist_ok=True)
    sharing = {key: family for key, family in params.families.items() if family.cache == cache}
    used = sharing.keys() & map(params.family_name, params.models)
    if any(not sharing[family].why_untrainable([[sample.case for sample in samples]]) for family in used):
        resolved(cache.build)(samples, params.section(name), folder, progress)
    for family in sharing:
        with atomic(study.cache_key_file(family)) as partial:
            partial.write_text(_key(study, cache, samples) if family in used else "unused")


def has_current_cache(study: Study, model: str, samples: Sequence[Sample]) -> bool:
    """Whether the model's cache was built from these samples with today's settings and code."""
    if not (cache := study.params.family(model).cache):
        return True
    path = study.cache_key_file(study.params.family_name(model))
    return path.exists() and path.read_text() == _key(study, cache, samples)


def cache_module(cache: Cache) -> str:
    """A cache may name its files by the hash of this whole module, so its stage must rerun whenever that changes."""
    return address(cache.build).partition(":")[0]


def _key(study: Study, cache: Cache, samples: Sequence[Sample]) -> str:
    settings = study.params.section(cache.name), study.params.prepare
    return digest(code_fingerprint(cache_module(cache)), *map(repr, settings), samples_hash(samples))
