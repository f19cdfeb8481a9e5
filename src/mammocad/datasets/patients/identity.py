"""Which images are of the same woman. Import, splits, the gate and `evaluate --data` all ask here.

Evidence is either certain, and makes one patient, or only an equal id that two clinics could both have given. The
latter makes namesakes: two patients, who stay on one side of a split all the same.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from mammocad.core.grouping import grouped
from mammocad.core.records import Case, PatientKey
from mammocad.datasets.dataset import Dataset
from mammocad.datasets.patients.clues import (
    BORN,
    COUNTED,
    EDITIONS,
    FILE,
    ISSUER,
    LONG,
    PERSON,
    SHORT,
    STUDY,
    clues_of,
    given_id,
    kind_of,
    read_header_ids,
)
from mammocad.datasets.patients.exams import with_exams_joined
from mammocad.datasets.store import load_datasets

CERTAIN = (FILE, STUDY, PERSON, *EDITIONS)
IDS = (COUNTED, SHORT, LONG)
COUNTING = 100
"""Sets that share this many small numbers are both counting, so their larger numbers coincide too."""
MOST_NAMESAKES = 2
"""Of one data set in one group. Tables and headers that count in different orders would else chain everybody."""


@dataclass(frozen=True, slots=True)
class _TablePatient:
    """A patient as one table lists her."""

    key: PatientKey
    clues: frozenset[str]
    table_id: str
    header_ids: frozenset[str]

    def of_kind(self, kind: str) -> set[str]:
        return {clue for clue in self.clues if kind_of(clue) == kind}


_Match = tuple[_TablePatient, _TablePatient, str]
"""Two patients, and an id that both have."""


def study_cases(data_folder: Path) -> list[Case]:
    """Every case of a study's data sets as training sees it: identified, and without its attributes."""
    datasets = identified(load_datasets(data_folder))
    return [replace(case, attributes=(), header_attributes=None) for dataset in datasets for case in dataset.cases]


def identified(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Work out which images are of one woman, and of one exam.

    Parameters
    ----------
    datasets : sequence of Dataset
        All that are to be told apart. Sets of one name are taken to number their patients alike.

    Returns
    -------
    list of Dataset
        The same sets, with each case's `clues`, `woman` and `namesake` filled in. Where a table gives the images of
        one exam several patient ids, they have the first, and labels hold for each whole breast.
    """
    return [replace(each, cases=tuple(with_exams_joined(each.cases))) for each in with_women(datasets)]


def with_women(datasets: Sequence[Dataset]) -> list[Dataset]:
    """As `identified`, but every case keeps the id and label that its table gave, as a stored row must."""
    datasets = [_with_clues(dataset) for dataset in datasets]
    listed = [
        _TablePatient(
            key,
            clues := frozenset(clue for case in cases for clue in case.clues),
            given_id(cases[0]),
            clues.intersection(case.header.patient for case in cases if case.header),
        )
        for key, cases in sorted(grouped((case for each in datasets for case in each.cases), _listed_key).items())
    ]
    groups = DisjointSet(patient.key for patient in listed)
    holders = defaultdict(list)
    for patient in listed:
        for clue in patient.clues:
            holders[clue].append(patient)
    matches: list[_Match] = []
    for clue, patients in sorted(holders.items()):
        if kind_of(clue) in CERTAIN:
            for other in patients[1:]:
                groups.merge(patients[0].key, other.key)
        elif kind_of(clue) in IDS:
            matches += [(one, other, clue) for one, other in combinations(patients, 2) if _may_be(one, other, clue)]
    _join_by_ids(groups, matches, Counter(patient.key[0] for patient in listed))
    women = _first_of_each(groups)
    _join_namesakes(groups, matches, women)
    namesakes = _first_of_each(groups)

    def resolved(case: Case) -> Case:
        key = _listed_key(case)
        woman, namesake = women[key], namesakes[key]
        return replace(case, woman=None if woman == key else woman, namesake=None if namesake == woman else namesake)

    return [replace(dataset, cases=tuple(map(resolved, dataset.cases))) for dataset in datasets]


def sharing(cases: Iterable[Case], others: Iterable[Case], key: Callable[[Case], Hashable]) -> set[PatientKey]:
    """The patients among `cases` who have the same `key` as one of the `others`."""
    keys = set(map(key, others))
    return {case.patient_key for case in cases if key(case) in keys}


def _listed_key(case: Case) -> PatientKey:
    return case.dataset, case.patient


def with_headers(dataset: Dataset) -> Dataset:
    """Sets that were stored without their headers' ids have the files to read them from."""
    cases = (replace(case, header=case.header or read_header_ids(dataset.root / case.path)) for case in dataset.cases)
    return replace(dataset, cases=tuple(cases))


def _with_clues(dataset: Dataset) -> Dataset:
    if dataset.info.synthetic:  # every cohort of phantoms counts from 1, and has no other ids
        return dataset
    cases = with_headers(dataset).cases
    found = zip(cases, clues_of(dataset.info, cases), strict=True)
    return replace(dataset, cases=tuple(replace(case, clues=tuple(sorted(clues))) for case, clues in found))


def _differ(one: _TablePatient, other: _TablePatient, kind: str) -> bool:
    ours, theirs = one.of_kind(kind), other.of_kind(kind)
    return bool(ours and theirs and ours.isdisjoint(theirs))


def _may_be(one: _TablePatient, other: _TablePatient, clue: str) -> bool:
    """Within a set, one woman's small number in the table may well be another's in the headers."""
    alike = one.table_id == other.table_id or clue in one.header_ids & other.header_ids
    return (one.key[0] != other.key[0] or kind_of(clue) != COUNTED or alike) and not _differ(one, other, ISSUER)


def _join_by_ids(groups: DisjointSet, matches: Sequence[_Match], sizes: Counter[str]) -> None:
    """An equal id is certain if it is long, or if both come from one numbering and the birth dates allow it."""
    joins = []
    for (first, second), between in grouped(matches, lambda match: (match[0].key[0], match[1].key[0])).items():
        kinds = Counter(kind_of(clue) for clue in {clue for _, _, clue in between})
        one_numbering = (
            first == second
            or any(groups.connected(one.key, other.key) for one, other, _ in between)
            or (kinds[COUNTED] < COUNTING and 4 * kinds[SHORT] >= min(sizes[first], sizes[second]))
        )
        for one, other, clue in between:
            if kind_of(clue) == LONG or (
                one_numbering and not _differ(one, other, BORN) and _same_column(one, other, clue)
            ):
                joins.append((one.key, other.key))
    for pair in joins:
        groups.merge(*pair)


def _same_column(one: _TablePatient, other: _TablePatient, clue: str) -> bool:
    """Where both have header ids, a small number must be in both headers: tables often number their rows anew."""
    in_both = one.header_ids & other.header_ids
    return kind_of(clue) != COUNTED or clue in in_both or not (one.header_ids and other.header_ids)


def _join_namesakes(groups: DisjointSet, matches: Sequence[_Match], women: dict[PatientKey, PatientKey]) -> None:
    for one, other, _ in sorted(matches, key=lambda match: match[2] not in match[0].header_ids & match[1].header_ids):
        together = {women[key] for key in groups.subset(one.key) | groups.subset(other.key)}
        if one.key[0] == other.key[0] or max(Counter(name for name, _ in together).values()) <= MOST_NAMESAKES:
            groups.merge(one.key, other.key)


def _first_of_each(groups: DisjointSet) -> dict[PatientKey, PatientKey]:
    return {key: first for subset in groups.subsets() for first in [min(subset)] for key in subset}
