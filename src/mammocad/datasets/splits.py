"""Divisions by patient, stratified by data set, by label and by having a mass.

Patients are lined up stratum by stratum, shuffled within each by a hash of the seed and their key, and dealt out
along that line. So a split depends neither on the order of rows nor on a library's random numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mammocad.core.errors import UserError
from mammocad.core.records import Case
from mammocad.core.settings.split import SplitSettings
from mammocad.core.storage import digest

PatientKey = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Fold:
    train: tuple[PatientKey, ...]
    validation: tuple[PatientKey, ...]
    """Only a hold-out split has any."""
    test: tuple[PatientKey, ...]
    on_both_sides: tuple[PatientKey, ...] = ()
    """The test patients whom an official split also lists for training. They are kept out of `train`."""


def make_folds(cases: Sequence[Case], settings: SplitSettings) -> list[Fold]:
    line = _lined_up(cases, settings.seed)
    positive = _positive(cases)
    if settings.method == "official":
        fold = _official(cases)
        _require_both_labels(fold.train, positive, 1, "training on the official split")
        return [fold]
    if settings.method == "holdout":
        _require_both_labels(line, positive, 3 if settings.validation_fraction else 2, "a hold-out split")
        test = _share(line, positive, settings.test_fraction)
        rest = [patient for patient in line if patient not in test]
        validation = _share(rest, positive, settings.validation_fraction / (1 - settings.test_fraction))
        return [_fold(set(line), test, validation)]
    _require_both_labels(line, positive, 2, "cross-validation")
    tests = _by_dataset(line) if settings.method == "across-sets" else _dealt(line, settings.folds)
    folds = [_fold(set(line), test, set()) for test in tests]
    for fold in folds:
        _require_both_labels(fold.train, positive, 1, "training in each fold")
    return folds


def inner_split(cases: Sequence[Case], fraction: float, seed: int) -> tuple[set[PatientKey], set[PatientKey]]:
    """The patients to fit on, and those held out. A label with two patients or more is on both sides."""
    line = _lined_up(cases, seed)
    held_out = _share(line, _positive(cases), fraction)
    return set(line) - held_out, held_out


def _dealt(line: Sequence[PatientKey], folds: int) -> list[set[PatientKey]]:
    if len(line) < folds:
        raise UserError(f"{len(line)} patients are too few for {folds} folds; lower split.folds in params.yaml")
    return [set(line[start::folds]) for start in range(folds)]


def _by_dataset(line: Sequence[PatientKey]) -> list[set[PatientKey]]:
    names = sorted({dataset for dataset, _ in line})
    if len(names) < 2:
        raise UserError("split.method across-sets needs two data sets or more; import another, or use kfold")
    return [{patient for patient in line if patient[0] == name} for name in names]


def _positive(cases: Sequence[Case]) -> set[PatientKey]:
    return {case.patient_key for case in cases if case.malignant}


def _lined_up(cases: Sequence[Case], seed: int) -> list[PatientKey]:
    positive = _positive(cases)
    with_mass = {case.patient_key for case in cases if case.lesions_of("mass")}
    # Positives with a mass stand next to negatives with one, so the masses are dealt evenly too.
    return sorted(
        {case.patient_key for case in cases},
        key=lambda key: (key[0], key in positive, (key in with_mass) != (key in positive), digest(str(seed), *key)),
    )


def _share(line: Sequence[PatientKey], positive: set[PatientKey], fraction: float) -> set[PatientKey]:
    """Evenly spaced patients of each label: at least one if any are wanted, and never all."""
    chosen = set()
    for label in (False, True):
        group = [patient for patient in line if (patient in positive) == label]
        count = min(max(round(fraction * len(group)), int(fraction > 0)), len(group) - 1)
        chosen |= {group[int((index + 0.5) * len(group) / count)] for index in range(count)}
    return chosen


def _fold(patients: set[PatientKey], test: set[PatientKey], validation: set[PatientKey]) -> Fold:
    return Fold(tuple(sorted(patients - test - validation)), tuple(sorted(validation)), tuple(sorted(test)))


def _official(cases: Sequence[Case]) -> Fold:
    """A data set without a split of its own is all training data."""
    test = {case.patient_key for case in cases if case.official_split in ("test", "both")}
    if not test:
        raise UserError("no data set of this study has official test patients; set split.method to kfold or holdout")
    train = {case.patient_key for case in cases if case.official_split != "test"}
    return Fold(tuple(sorted(train - test)), (), tuple(sorted(test)), tuple(sorted(train & test)))


def _require_both_labels(patients: Sequence[PatientKey], positive: set[PatientKey], least: int, purpose: str) -> None:
    with_cancer = len(positive.intersection(patients))
    without = len(patients) - with_cancer
    if min(with_cancer, without) < least:
        raise UserError(
            f"too few patients: {purpose} needs at least {least} with a malignant label and {least} without, "
            f"but has {with_cancer} and {without}"
        )
