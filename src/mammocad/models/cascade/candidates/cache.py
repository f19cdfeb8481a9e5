"""Each image's candidates on disk, named by its pixels, the settings and the code that found them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mammocad.core.arrays import Floats
from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.progress import Progress, silent
from mammocad.core.storage import atomic, digest
from mammocad.models.cascade.candidates.enhancement import working_breast
from mammocad.models.cascade.candidates.search import Superpixels, find_candidates
from mammocad.models.cascade.settings import CandidateSettings


def build_candidates(
    samples: Sequence[Sample], settings: CandidateSettings, folder: Path, progress: Progress = silent
) -> None:
    """Make `folder` hold the candidates of just these samples, computing only those that it lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = {cache_path(sample, settings, folder): sample for sample in samples}
    for stale in set(folder.glob("*.npz")) - set(wanted):
        stale.unlink()
    missing = [sample for path, sample in wanted.items() if not path.exists()]
    list(parallel_map(partial(_write, settings=settings, folder=folder), missing, "Finding candidates", progress))


def cache_path(sample: Sample, settings: CandidateSettings, folder: Path) -> Path:
    """Candidates depend on no label or mark, so the name holds none."""
    return folder / f"{digest(sample.key, settings.model_dump_json(), code_fingerprint(__name__))}.npz"


def read_features(path: Path) -> Floats:
    """Candidates × features."""
    if not path.exists():
        raise UserError(f"{path.parent}: the candidates are out of date for these images and settings; run `dvc repro`")
    with np.load(path) as arrays:
        return arrays["features"]


def read_superpixels(path: Path) -> Superpixels:
    with np.load(path) as arrays:
        return Superpixels(tuple(arrays[name] for name in arrays.files if name != "features"))


def _write(sample: Sample, settings: CandidateSettings, folder: Path) -> None:
    superpixels, features = find_candidates(working_breast(sample.load(), settings.pixel_mm), settings)
    labels = [image.astype(np.min_scalar_type(image.max())) for image in superpixels.labels]
    with atomic(cache_path(sample, settings, folder)) as path:
        np.savez_compressed(path, *labels, features=features)
