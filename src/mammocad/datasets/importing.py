"""A source folder into a study's data folder: whole or not at all, and never changing the source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from scipy.cluster.hierarchy import DisjointSet

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.records import PHANTOM_DATASET, Case
from mammocad.core.tables import read_records, write_records
from mammocad.datasets import manifest, store
from mammocad.datasets.checking import Checked, Look, check_images, copy_problem, look_key, same_pictures, stored_path
from mammocad.datasets.dataset import Dataset, Problem
from mammocad.datasets.inspection import Inspection
from mammocad.datasets.layouts import DDSM_EDITIONS, read_dataset
from mammocad.datasets.privacy import pseudonymised

Status = Literal["added", "updated", "unchanged"]

LOOKS = "looks.parquet"


@dataclass(frozen=True, slots=True)
class ImportResult:
    dataset: Dataset
    status: Status
    inspection: Inspection
    """Its problems name the source's files."""
    phantoms_removed: bool

    def __str__(self) -> str:
        counts = self.inspection
        return (
            f"{self.dataset.info.name} {self.status}: {counts.images} images of {counts.patients} patients, "
            f"{counts.lesions} lesions"
            + (f"; {counts.images_left_out} unreadable left out" if counts.images_left_out else "")
            + ("; the phantoms were removed" if self.phantoms_removed else "")
        )


def import_dataset(
    source: Path,
    data_folder: Path,
    name: str | None = None,
    *,
    skip_unreadable: bool = False,
    join_duplicates: bool = False,
    progress: Progress = silent,
) -> ImportResult:
    """`join_duplicates` treats patients who share a picture as one, where the import would otherwise stop."""
    if data_folder.resolve() in source.resolve().parents:
        raise UserError(f"{source}: lies inside the study's data folder; move it elsewhere and import it from there")
    given = read_dataset(source, name, progress)
    folder = data_folder / given.info.name
    present = store.load_datasets(data_folder)
    previous = next((dataset for dataset in present if dataset.root == folder), None)
    others = [dataset for dataset in present if dataset is not previous and not dataset.info.synthetic]
    _check_belongs(given, others)
    known = _looks(folder)

    with store.staging(folder) as stage:
        checked = check_images(given, progress, stage=stage, stored=folder, known=known)
        _check_readable(checked.dataset, skip_unreadable, given.problems if store.is_stored(source) else ())
        _check_is_update(checked.dataset, previous)
        copies = _copies_within(checked, others, progress, join_duplicates)
        problems = (*checked.dataset.problems, *(copy_problem(*pair) for pair in copies))
        dataset = _as_stored(checked, copies, problems, folder)
        phantoms = [old.root for old in present if old.info.synthetic and old is not previous]
        for phantom in phantoms:
            store.remove(phantom)
        # Committing an unchanged set writes the same bytes, and mends what a killed run or a deleted file left.
        write_records(stage / LOOKS, (checked.looks[key] for key in sorted(checked.looks)), Look)
        store.commit(dataset, stage)
    status: Status = "unchanged" if dataset == previous else "updated" if previous else "added"
    return ImportResult(dataset, status, Inspection.of(dataset, problems), bool(phantoms))


def _looks(folder: Path) -> list[Look]:
    try:
        return read_records(folder / LOOKS, Look)
    except (OSError, ValueError):  # absent or damaged: the images are decoded again
        return []


def _listed(summary: str, lines: Sequence[object]) -> UserError:
    return UserError("\n  ".join([summary, *map(str, lines)]))


def _check_belongs(given: Dataset, others: Sequence[Dataset]) -> None:
    if (given.info.name == PHANTOM_DATASET) != given.info.synthetic:
        raise UserError(f"{given.root}: phantoms, and nothing else, go by the name {PHANTOM_DATASET!r}")
    for other in others:
        if given.info.synthetic:
            raise UserError(f"{given.root}: phantoms are not mixed with real data, such as {other.info.name}")
        if len(DDSM_EDITIONS & {given.info.layout, other.info.layout}) == 2:
            raise UserError(
                f"{given.root}: {given.info.layout} and this study's {other.info.name} are editions of the same "
                "women's films; a study can hold only one"
            )


def _check_readable(dataset: Dataset, skip_unreadable: bool, accepted: Sequence[Problem]) -> None:
    lost = [problem for problem in dataset.problems if problem.left_out and problem not in accepted]
    if not dataset.cases:
        raise _listed(f"{dataset.root}: no image can be read:", lost)
    if lost and not skip_unreadable:
        advice = "mend them, or leave them out with --skip-unreadable"
        raise _listed(f"{dataset.root}: nothing was imported, as {len(lost)} image(s) cannot be read; {advice}:", lost)


def _check_is_update(dataset: Dataset, previous: Dataset | None) -> None:
    """Two manifests have the same default name, and the second must not wipe out the first."""
    if previous and {case.content for case in previous.cases}.isdisjoint(case.content for case in dataset.cases):
        raise UserError(
            f"{dataset.root}: shares no image with {previous.root}; give it another --name, or delete that folder"
        )


def _copies_within(
    checked: Checked, others: Sequence[Dataset], progress: Progress, join: bool
) -> list[tuple[Case, Case]]:
    """Stops at a picture that another data set has, and unless `join` at one under two patients."""
    dataset, looks = checked.dataset, dict(checked.looks)
    for other in others:
        looks |= {look.key: look for look in _looks(other.root)}
        if unseen := tuple(case for case in other.cases if look_key(case) not in looks):
            looks |= check_images(replace(other, cases=unseen), progress).looks
    pairs = same_pictures(dataset, others, looks)
    if across := [
        f"{case.path}: the same picture as {copy.image} in {copy.dataset}"
        for case, copy in pairs
        if case.dataset != copy.dataset
    ]:
        raise _listed(f"{dataset.root}: nothing was imported, as the study has {len(across)} of its pictures:", across)
    if not join and (shared := [copy_problem(case, copy) for case, copy in pairs if case.patient != copy.patient]):
        advice = "mend the table, or treat those patients as one with --join-duplicates"
        raise _listed(f"{dataset.root}: nothing was imported, as one picture is under two patients; {advice}:", shared)
    return pairs


def _as_stored(
    checked: Checked, copies: Sequence[tuple[Case, Case]], problems: Sequence[Problem], folder: Path
) -> Dataset:
    source = checked.dataset
    cases = pseudonymised(source.cases, checked.revealing)
    patient_of = {old.image: new.patient for old, new in zip(source.cases, cases, strict=True)}
    women = DisjointSet(patient_of.values())
    for case, copy in copies:
        women.merge(patient_of[case.image], patient_of[copy.image])
    stored = []
    for case in cases:
        if (woman := min(women.subset(case.patient))) != case.patient:
            case = replace(case, patient=woman, exam=f"{case.patient} {case.exam}".strip())  # her breasts stay apart
        stored.append(replace(case, path=stored_path(case)))
    if source.info.layout == manifest.NAME:
        # An unreadable file's name cannot be compared with its header, so only the count is kept.
        problems = [Problem("a row of the manifest", "could not be read", True) for lost in problems if lost.left_out]
    return Dataset(source.info, tuple(sorted(stored, key=lambda case: case.image)), folder, tuple(problems))
