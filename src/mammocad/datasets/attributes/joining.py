"""Attributes stay in a study's data folder. Training never sees them, so a new column trains nothing again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mammocad.core.records import Outcome
from mammocad.datasets.attributes.headers import read_header_attributes
from mammocad.datasets.store import load_datasets


def with_attributes(outcomes: Sequence[Outcome], data_folder: Path) -> list[Outcome]:
    """The outcomes of a study's images, each case with the attributes that its data set has for it now."""
    stored = {(case.dataset, case.image): case for dataset in load_datasets(data_folder) for case in dataset.cases}

    def joined(outcome: Outcome) -> Outcome:
        case = stored.get((outcome.case.dataset, outcome.case.image), outcome.case)
        of_header = case.header_attributes
        if of_header is None:
            of_header = read_header_attributes(data_folder / case.dataset / case.path)
        return replace(outcome, case=replace(outcome.case, attributes=case.attributes, header_attributes=of_header))

    return list(map(joined, outcomes))
