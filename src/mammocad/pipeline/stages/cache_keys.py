"""What a model's cache was made from. Tuning and training depend on this key in place of the cache's many files."""

from collections.abc import Sequence

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.mammogram import Sample
from mammocad.core.model import ModelName
from mammocad.core.storage import atomic, digest
from mammocad.experiments.cohort import samples_hash
from mammocad.pipeline.dvc_file import CACHE_MODULES
from mammocad.pipeline.study import Study


def write_cache_key(study: Study, model: ModelName, samples: Sequence[Sample]) -> None:
    with atomic(study.cache_key_file(model)) as partial:
        partial.write_text(_key(study, model, samples) if model in study.params.models else "unused")


def has_current_cache(study: Study, model: ModelName, samples: Sequence[Sample]) -> bool:
    path = study.cache_key_file(model)
    return path.exists() and path.read_text() == _key(study, model, samples)


def _key(study: Study, model: ModelName, samples: Sequence[Sample]) -> str:
    params = study.params
    stage, settings = ("candidates", params.candidates) if model == "cascade" else ("patches", params.patches)
    return digest(code_fingerprint(CACHE_MODULES[stage]), repr(settings), repr(params.prepare), samples_hash(samples))
