"""Divisions by patient, stratified by data set, by label and by having a mass.

Patients are lined up stratum by stratum, shuffled within each by a hash of the seed and their key, and dealt out
along that line. So a split depends neither on the order of rows nor on a library's random numbers. Namesakes, who may
be one woman, take one place in the line.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Case
from mammocad.core.records import PatientKey as PatientKey
from mammocad.core.settings.split import SplitSettings
from mammocad.core.storage import digest

Namesakes = tuple[PatientKey, ...]
"""Mostly one patient alone."""


@dataclass(frozen=True, slots=True)
class Fold:
    """The patients on each side of one split."""

    train: tuple[PatientKey, ...]
    validation: tuple[PatientKey, ...]
    """Only a hold-out split has any."""
    test: tuple[PatientKey, ...]
    on_both_sides: tuple[PatientKey, ...] = ()
    """Test patients, and their namesakes, whom an official split lists for training. They are kept out of `train`."""


def make_folds(cases: Sequence[Case], settings: SplitSettings) -> list[Fold]:
    """`cases` are identified, as `datasets.patients.identity.study_cases` gives them."""
    line = _lined_up(cases, settings.seed)
    everyone, positive = _members(line), _positive(cases)
    if settings.method == "official":
        fold = _official(cases)
        _require_both_labels(fold.train, positive, 1, "training on the official split")
        return [fold]
    if settings.method == "holdout":
        _require_both_labels(everyone, positive, 3 if settings.validation_fraction else 2, "a hold-out split")
        test = _share(line, positive, settings.test_fraction)
        rest = [group for group in line if test.isdisjoint(group)]
        validation = _share(rest, positive, settings.validation_fraction / (1 - settings.test_fraction))
        return [_fold(everyone, test, validation)]
    _require_both_labels(everyone, positive, 2, "cross-validation")
    tests = _by_dataset(cases) if settings.method == "across-sets" else _dealt(line, settings.folds)
    folds = [_fold(_members(tests), test, set()) for test in tests]
    for fold in folds:
        _require_both_labels(fold.train, positive, 1, "training in each fold")
    return folds


def inner_split(cases: Sequence[Case], fraction: float, seed: int) -> tuple[set[PatientKey], set[PatientKey]]:
    """The patients to fit on, and those held out. A label with two patients or more is on both sides."""
    line = _lined_up(cases, seed)
    held_out = _share(line, _positive(cases), fraction)
    return _members(line) - held_out, held_out


def _members(groups: Iterable[Iterable[PatientKey]]) -> set[PatientKey]:
    return {patient for group in groups for patient in group}


def _dealt(line: Sequence[Namesakes], folds: int) -> list[set[PatientKey]]:
    if len(line) < folds:
        raise UserError(f"{len(line)} patients are too few for {folds} folds; lower split.folds in params.yaml")
    return [_members(line[start::folds]) for start in range(folds)]


def _by_dataset(cases: Sequence[Case]) -> list[set[PatientKey]]:
    """A woman who is in two sets belongs to neither. Namesakes are as unrelated as this method declares their sets."""
    sets = {name: {case.patient_key for case in rows} for name, rows in grouped(cases, lambda row: row.dataset).items()}
    if len(sets) < 2:
        raise UserError("split.method across-sets needs two data sets or more; import another, or use kfold")
    own = {name: sets[name] - _members(sets[other] for other in sets if other != name) for name in sorted(sets)}
    if shared := [name for name, patients in own.items() if not patients]:
        raise UserError(f"every patient of {shared[0]} is in another data set too; set split.method to kfold")
    return list(own.values())


def _positive(cases: Sequence[Case]) -> set[PatientKey]:
    return {case.patient_key for case in cases if case.malignant}


def _lined_up(cases: Sequence[Case], seed: int) -> list[Namesakes]:
    positive = _positive(cases)
    with_mass = {case.patient_key for case in cases if case.lesions_of("mass")}

    def place(group: Namesakes) -> tuple[object, ...]:
        # Positives with a mass stand next to negatives with one, so the masses are dealt evenly too.
        masses = [(key in with_mass) != (key in positive) for key in group]
        return [key[0] for key in group], [key in positive for key in group], masses, digest(str(seed), *group[0])

    groups = grouped(cases, lambda case: case.split_key).values()
    return sorted((tuple(sorted({case.patient_key for case in group})) for group in groups), key=place)


def _share(line: Sequence[Namesakes], positive: set[PatientKey], fraction: float) -> set[PatientKey]:
    """Evenly spaced patients of each label: at least one if any are wanted, and never all."""
    chosen = set()
    for label in (False, True):
        groups = [group for group in line if positive.isdisjoint(group) != label]
        count = min(max(round(fraction * len(groups)), int(fraction > 0)), len(groups) - 1)
        chosen |= _members(groups[int((index + 0.5) * len(groups) / count)] for index in range(count))
    return chosen


def _fold(patients: set[PatientKey], test: set[PatientKey], validation: set[PatientKey]) -> Fold:
    return Fold(tuple(sorted(patients - test - validation)), tuple(sorted(validation)), tuple(sorted(test)))


def _official(cases: Sequence[Case]) -> Fold:
    """A data set without a split of its own is all training data."""
    test = {case.patient_key for case in cases if case.official_split in ("test", "both")}
    if not test:
        raise UserError("no data set of this study has official test patients; set split.method to kfold or holdout")
    train = {case.patient_key for case in cases if case.official_split != "test"}
    # A set that is all test is declared to be from elsewhere, so its ids say nothing of the others'.
    divided = {case.dataset for case in cases if case.official_split != "test"}
    tested = {case.split_key for case in cases if case.patient_key in test and case.dataset in divided}
    barred = test | {case.patient_key for case in cases if case.split_key in tested}
    return Fold(tuple(sorted(train - barred)), (), tuple(sorted(test)), tuple(sorted(train & barred)))


def _require_both_labels(patients: Collection[PatientKey], positive: set[PatientKey], least: int, purpose: str) -> None:
    with_cancer = len(positive.intersection(patients))
    without = len(patients) - with_cancer
    if min(with_cancer, without) < least:
        raise UserError(
            f"too few patients: {purpose} needs at least {least} with a malignant label and {least} without, "
            f"but has {with_cancer} and {without}"
        )
