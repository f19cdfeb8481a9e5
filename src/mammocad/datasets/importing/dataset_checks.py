"""A data set as `inspect`, `import` and `evaluate --data` all see it: every image read, and every woman known."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress
from mammocad.core.records import Case
from mammocad.datasets.dataset import Dataset, Problem
from mammocad.datasets.importing.image_checks import (
    ImageSummary,
    check_images,
    copy_problem,
    same_pictures,
    stored_summaries,
)
from mammocad.datasets.labels import disagreements
from mammocad.datasets.patients.clues import EDITIONS, FILE, clue, edition_of, kind_of
from mammocad.datasets.patients.exams import with_exams_joined
from mammocad.datasets.patients.identity import with_women


@dataclass(frozen=True, slots=True)
class CheckedDataset:
    """A data set whose images have all been read."""

    dataset: Dataset
    """The readable cases, identified among themselves and still with the source's paths, and every problem."""
    summaries: Mapping[str, ImageSummary]
    revealing: frozenset[str]
    """The ids that hold a header's patient name, birth date or accession number."""
    patient_conflicts: tuple[Problem, ...]
    """The pictures under two patient ids. In `dataset` those are one patient."""


def check_dataset(
    given: Dataset, progress: Progress, *, stage: Path | None = None, stored: Path | None = None
) -> CheckedDataset:
    """Copies of the files go into `stage`, unless the stored set in the folder `stored` has them already."""
    checked = check_images(given, progress, stage=stage, stored=stored, known=stored_summaries(stored or given.root))
    copies = same_pictures(checked.dataset, (), checked.summaries)
    (dataset,) = with_women([replace(checked.dataset, cases=tuple(linked(checked.dataset.cases, copies)))])
    patient_conflicts = tuple(copy_problem(*pair) for pair in copies if spans_patients(*pair))
    problems = (*dataset.problems, *(copy_problem(*pair) for pair in copies), *_joined(dataset))
    return CheckedDataset(replace(dataset, problems=problems), checked.summaries, checked.revealing, patient_conflicts)


def spans_patients(case: Case, copy: Case) -> bool:
    """Whether two copies of a picture are under patients who have not been joined."""
    joined = clue(FILE, copy.content) in case.links or clue(FILE, case.content) in copy.links
    return case.patient != copy.patient and not joined


def linked(cases: Iterable[Case], copies: Sequence[tuple[Case, Case]]) -> list[Case]:
    """The first of each pair of copies is given a link to the second, unless both are under one id of one set."""
    apart = (pair for pair in copies if len({(case.dataset, case.patient) for case in pair}) > 1)
    pairs = grouped(apart, lambda pair: pair[0].image)
    return [
        replace(case, links=tuple(sorted({*case.links, *(clue(FILE, copy.content) for _, copy in pairs[case.image])})))
        if case.image in pairs
        else case
        for case in cases
    ]


def editions_of(dataset: Dataset) -> set[str]:
    """The editions of DDSM that an identified set is, or holds films of."""
    kinds = {edition_of(dataset.info), *(kind_of(clue) for case in dataset.cases for clue in case.clues)}
    return {edition for edition in EDITIONS if edition in kinds}


def _joined(dataset: Dataset) -> list[Problem]:
    ids, women = len({case.patient for case in dataset.cases}), len({case.patient_key for case in dataset.cases})
    joined = with_exams_joined(dataset.cases)
    cause = f"are {women} women, going by their files; each woman counts as one patient"
    return [Problem(f"{ids} patient ids", cause), *disagreements(dataset.cases, joined)] if women < ids else []
