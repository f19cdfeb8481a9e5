"""Prepared images on disk: a .npy file each, and an index of their cases."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.mammogram import Acquisition, Frame, Sample
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Case, ReadHints
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.storage import DIGEST_PATTERN, atomic, digest, file_digest, read_json, write_json
from mammocad.core.tables import read_records, write_records
from mammocad.imaging.errors import naming

INDEX = "samples.parquet"
IMAGES = "images"


@dataclass(frozen=True, slots=True)
class StoredGeometry:
    """Written after an image's pixels, so that its file marks them as whole."""

    pixel_mm: float
    frame: Frame
    acquisition: Acquisition


def prepare_samples(
    cases: Sequence[Case], data_folder: Path, folder: Path, settings: PrepareSettings, progress: Progress = silent
) -> list[Sample]:
    """Prepare the images that `folder` lacks, and delete those that no case needs any more.

    Unreadable images are reported together, once all the others are done and kept.
    """
    paths = [folder / IMAGES / f"{_key(case, data_folder, settings)}.npy" for case in cases]
    missing = {
        path: (path, data_folder / case.dataset / case.path, case.hints)
        for path, case in zip(paths, cases, strict=True)
        if not (path.exists() and path.with_suffix(".json").exists())
    }
    results = parallel_map(partial(_prepare, settings=settings), list(missing.values()), "Preparing images", progress)
    if problems := [problem for problem in results if problem]:
        raise UserError("\n".join([f"{len(problems)} of {len(cases)} images cannot be read:", *problems]))

    index = []
    for path, case in zip(paths, cases, strict=True):
        geometry = read_json(path.with_suffix(".json"), StoredGeometry)
        index.append(Sample(case, Path(path.name), geometry.pixel_mm, geometry.frame, geometry.acquisition))
    write_records(folder / INDEX, index, Sample)
    keys = {path.stem for path in paths}
    for path in (folder / IMAGES).glob(f"{DIGEST_PATTERN}.*"):
        if path.stem not in keys:
            path.unlink()
    for path in (folder / IMAGES).glob(".partial-*"):
        path.unlink()
    return _located(index, folder)


def load_samples(folder: Path) -> list[Sample]:
    """The samples that `prepare_samples` left in this folder, wherever it has since been moved."""
    if not (folder / INDEX).exists():
        raise UserError(f"{folder}: holds no prepared images; run `dvc repro` first")
    return _located(read_records(folder / INDEX, Sample), folder)


def is_current(sample: Sample, data_folder: Path, settings: PrepareSettings) -> bool:
    """Whether these settings and the present code are the ones that prepared the sample."""
    return sample.pixels_path.stem == _key(sample.case, data_folder, settings)


def _located(index: list[Sample], folder: Path) -> list[Sample]:
    return [replace(sample, pixels_path=folder / IMAGES / sample.pixels_path) for sample in index]


def _key(case: Case, data_folder: Path, settings: PrepareSettings) -> str:
    path = data_folder / case.dataset / case.path
    with naming(str(path)):
        content = case.content or file_digest(path)
    return digest(content, repr(case.hints), settings.model_dump_json(), code_fingerprint(f"{__name__}:_prepare"))


def _prepare(job: tuple[Path, Path, ReadHints], settings: PrepareSettings) -> str | None:
    """Returns the problem, if there is one."""
    from mammocad.imaging.read import read_mammogram  # Loading samples must work without pydicom.

    path, source, hints = job
    try:
        mammogram = read_mammogram(source, settings, hints)
    except UserError as error:
        return str(error)
    content = io.BytesIO()  # NumPy's own error on a full disk does not name the cause.
    np.save(content, mammogram.pixels)
    with atomic(path) as partial_file:
        partial_file.write_bytes(content.getbuffer())
    write_json(
        path.with_suffix(".json"),
        StoredGeometry(mammogram.pixel_mm, mammogram.frame, mammogram.acquisition),
        StoredGeometry,
    )
    return None
