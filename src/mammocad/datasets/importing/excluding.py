"""Leaving images out of a study's data sets and bringing them back, without their source."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.datasets import store
from mammocad.datasets.dataset import Dataset, Problem
from mammocad.datasets.importing.adding import check_is_new
from mammocad.datasets.importing.exclusion_lists import read_requests
from mammocad.datasets.importing.exclusions import Selection, apply_requests, rejoined, with_exclusions
from mammocad.datasets.importing.image_checks import summaries_of
from mammocad.datasets.importing.result import ImportResult
from mammocad.datasets.patients.identity import identified


def exclude_images(
    table: Path | None, data_folder: Path, *, undo: bool = False, progress: Progress = silent
) -> list[ImportResult]:
    """Set aside the images that a list names, or bring them back. A list with a fault changes nothing.

    Parameters
    ----------
    table : Path or None
        The list. None, which needs `undo`, stands for every excluded image.
    data_folder : Path
        A study's. Each of its sets that the list is about gets a result.
    undo : bool
        Bring back the images that the list would leave out.
    """
    present = {dataset.info.name: dataset for dataset in store.load_datasets(data_folder)}
    if not present:
        raise UserError(f"{data_folder}: holds no data; run `mammocad import PATH --exclude FILE`")
    whole = {name: rejoined(dataset) for name, dataset in present.items()}
    if table:
        requests = read_requests(table)
        if undo:
            requests = [replace(request, exclude=False) for request in requests if request.exclude]
        selections = {name: Selection(dataset) for name, dataset in whole.items()}
        named = apply_requests(requests, selections)
        exclusions = {name: selections[name].exclusions for name in named}
    else:
        exclusions = {name: [] for name, dataset in present.items() if dataset.exclusions}

    changed = {name: with_exclusions(whole[name], exclusions[name]) for name in exclusions}
    for name, dataset in changed.items():
        _check_returning(
            present[name], dataset, [each for key, each in (present | changed).items() if key != name], progress
        )
    for dataset in changed.values():
        with store.staging(dataset.root) as stage:
            store.commit(dataset, stage)
    known = {dataset.info.name: dataset for dataset in identified(list((present | changed).values()))}
    return [
        ImportResult.of(present[name], dataset, known[name], _not_at_hand(present[name], dataset))
        for name, dataset in changed.items()
    ]


def _check_returning(before: Dataset, after: Dataset, others: Sequence[Dataset], progress: Progress) -> None:
    """While an image was out, another set may have taken in the same picture."""
    aside = {case.image for case in before.set_aside}
    returning = replace(after, cases=tuple(case for case in after.cases if case.image in aside))
    if returning.cases and others:
        summaries = {key: value for each in (returning, *others) for key, value in summaries_of(each, progress).items()}
        check_is_new(returning, others, summaries)


def _not_at_hand(before: Dataset, after: Dataset) -> list[Problem]:
    count = sum(not each.case for each in before.exclusions) - sum(not each.case for each in after.exclusions)
    cause = "are no longer excluded, but the study has no copy of them; import their source again"
    return [Problem(f"{count} images", cause)] if count > 0 else []
