"""A study's prepared images, and who among them trains and tests each fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mammocad.core.mammogram import Sample
from mammocad.core.records import Case, DatasetInfo
from mammocad.core.storage import digest
from mammocad.datasets.splits import Fold, PatientKey

REFIT = "refit"


@dataclass(frozen=True, slots=True)
class Split:
    """The study's folds, as the split stage stores them."""

    description: str
    datasets: tuple[DatasetInfo, ...]
    data_hash: str
    folds: tuple[Fold, ...]


@dataclass(frozen=True, slots=True)
class Partition:
    """The patients of one fit: "fold-0", ..., or "refit", which tests nobody."""

    name: str
    training: frozenset[PatientKey]
    validation: frozenset[PatientKey]
    """The training patients on whom a hold-out split's search judges its trials."""
    test: frozenset[PatientKey]


def partitions_of(folds: Sequence[Fold]) -> list[Partition]:
    """Each fold, then the refit on all who train in any fold: never the test patients of a single split."""
    parts = [
        Partition(
            f"fold-{index}", frozenset(fold.train + fold.validation), frozenset(fold.validation), frozenset(fold.test)
        )
        for index, fold in enumerate(folds)
    ]
    everyone = frozenset().union(*(part.training for part in parts))
    return [*parts, Partition(REFIT, everyone, parts[0].validation, frozenset())]


def select(samples: Iterable[Sample], patients: Iterable[PatientKey]) -> list[Sample]:
    """The samples of these patients, in their order."""
    wanted = set(patients)
    return [sample for sample in samples if sample.case.patient_key in wanted]


def data_hash(cases: Iterable[Case]) -> str:
    """Changes with any image's content, label, marks or patient."""
    return digest(*sorted(map(repr, cases)))


def samples_hash(samples: Sequence[Sample]) -> str:
    """Changes also with the way the images were prepared."""
    return digest(data_hash(sample.case for sample in samples), *(sample.key for sample in samples))
