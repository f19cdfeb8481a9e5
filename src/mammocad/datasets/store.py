"""The form in which a study keeps a data set.

    data/NAME/dataset.json          format version, description, problems, and the name of the table
    data/NAME/cases-HASH.parquet    a row for each image
    data/NAME/excluded-HASH.parquet the images that a user has left out, if there are any
    data/NAME/looks.parquet         what decoding each image showed, for later imports
    data/NAME/images/SHA256.dcm     the source's files, byte for byte

Replacing dataset.json is the one step that changes what a reader sees, so a set is always whole.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.records import Case, DatasetInfo
from mammocad.core.storage import digest, read_json, write_json
from mammocad.core.tables import read_records, write_records
from mammocad.datasets.dataset import Dataset, Exclusion, Problem

FORMAT_VERSION = 1
HEADER = "dataset.json"
IMAGES = "images"
WINDOWS_DEVICES = r"con|prn|aux|nul|com\d|lpt\d"


@dataclass(frozen=True, slots=True)
class _Version:
    format_version: int


@dataclass(frozen=True, slots=True)
class _Header(_Version):
    info: DatasetInfo
    table: str
    problems: tuple[Problem, ...]
    exclusions: str = ""


def check_name(name: str) -> None:
    """A name becomes a folder, and part of metric names, on every system that a study is copied to."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) or re.fullmatch(WINDOWS_DEVICES, name):
        raise UserError(f"{name!r} cannot name a data set: use up to 40 lower-case letters, digits, '-' and '_'")


def is_stored(folder: Path) -> bool:
    """Other tools write a dataset.json too."""
    return (folder / HEADER).is_file() and any(folder.glob("cases-*.parquet"))


def dataset_folders(data_folder: Path) -> list[Path]:
    """The folder of each of a study's sets, by name."""
    return sorted(path for path in data_folder.glob("[!.]*") if path.is_dir())


def load_datasets(data_folder: Path) -> list[Dataset]:
    """A study's data sets by name; none if the folder is empty or absent."""
    return [load_dataset(folder, folder.name) for folder in dataset_folders(data_folder)]


def load_dataset(folder: Path, name: str | None = None) -> Dataset:
    """A stored set, under `name` if one is given. Its images are not opened."""
    if not (folder / HEADER).is_file():
        raise UserError(f"{folder}: not an imported data set; move it out of the study and run `mammocad import` on it")
    try:
        version = read_json(folder / HEADER, _Version).format_version
        if version != FORMAT_VERSION:
            raise UserError(f"{folder}: stored in format {version}, not {FORMAT_VERSION}; upgrade mammocad")
        header = read_json(folder / HEADER, _Header)
        cases = read_records(folder / header.table, Case)
        exclusions = read_records(folder / header.exclusions, Exclusion) if header.exclusions else []
    except (OSError, ValueError) as error:
        raise UserError(f"{folder}: damaged; restore it with `dvc checkout`, or delete it and import again") from error
    info = replace(header.info, name=name or header.info.name)
    if info != header.info:
        cases = [replace(case, dataset=info.name) for case in cases]
        exclusions = [replace(each, case=each.case and replace(each.case, dataset=info.name)) for each in exclusions]
    return Dataset(info, tuple(cases), folder, header.problems, tuple(exclusions))


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden, empty folder beside a data set's own, for images that are not yet part of it."""
    stage = folder.with_name(f".partial-{folder.name}")
    shutil.rmtree(stage, ignore_errors=True)  # what a killed run left
    try:
        (stage / IMAGES).mkdir(parents=True)
        yield stage
    except OSError as error:
        raise UserError(f"{folder}: cannot be written: {error.strerror or error}") from error
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def commit(dataset: Dataset, stage: Path) -> None:
    """Make `dataset.root` hold this set. Each of its images is either staged or already there."""
    folder = dataset.root
    table = f"cases-{digest(*map(_described, dataset.cases))[:12]}.parquet"
    write_records(stage / table, dataset.cases, Case)
    excluded = ""
    if dataset.exclusions:
        excluded = f"excluded-{digest(repr(dataset.exclusions), *map(_described, dataset.set_aside))[:12]}.parquet"
        write_records(stage / excluded, dataset.exclusions, Exclusion)
    write_json(stage / HEADER, _Header(FORMAT_VERSION, dataset.info, table, dataset.problems, excluded), _Header)
    if folder.exists():
        (folder / IMAGES).mkdir(exist_ok=True)
        for file in sorted((path for path in stage.rglob("*") if path.is_file()), key=lambda path: path.name == HEADER):
            file.replace(folder / file.relative_to(stage))
    else:
        stage.rename(folder)
    needed = {table, excluded, *(case.path for case in (*dataset.cases, *dataset.set_aside))}
    for file in (*folder.glob("cases-*.parquet"), *folder.glob("excluded-*.parquet"), *(folder / IMAGES).iterdir()):
        if file.relative_to(folder).as_posix() not in needed:
            file.unlink()


def _described(case: Case) -> str:
    """All that is stored of a case. Its repr lacks the attributes."""
    return f"{case!r}{case.attributes or ''}{case.header_attributes or ''}"


def remove(folder: Path) -> None:
    """Delete a stored set, whole or not at all."""
    with staging(folder) as stage:
        folder.rename(stage / "removed")
